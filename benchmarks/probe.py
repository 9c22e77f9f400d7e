"""`crash-harness probe PORT` beside a Playwright script that connects and evaluates.

Both are timed as whole processes, in turns, against one headless Chromium; the figures are medians. Then each
verdict that needs the deadline is timed once, with the default timeout. Last, the race is run on Electron.
Name `speed`, `deadline` or `electron` to run one part.
"""

import os
import statistics
import subprocess
import sys
from contextlib import closing

from _measure import COMMAND, ROOT, finish, report, timed, workspace

sys.path.append(str(ROOT / "tests"))
import electron_apps
from desktop import App, Desktop, get, stopped

from harness.process.display import VirtualDisplay

ROUNDS = 9
# Without no_defaults, Playwright asks for a download setting that Electron does not have, and cannot connect.
PLAYWRIGHT = """
import sys
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    browser = playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{sys.argv[1]}", timeout=60_000, no_defaults=True)
    print("GREEN", browser.contexts[0].pages[0].evaluate("document.readyState"))
"""


def seconds(argv, expected):
    def run():
        done = subprocess.run(argv, capture_output=True, text=True, cwd=folder)
        if expected not in done.stdout:
            sys.exit(f"expected {expected}:\n{done.stdout}{done.stderr}")

    return timed(run)


def probe(desktop, cause):
    return seconds([*COMMAND, "probe", str(desktop.port)], f'"cause":"{cause}"')


def beside_playwright(desktop, page, what):
    target = desktop.open(page, newWindow=True, width=1280, height=800)
    return target, race(desktop, what, 3)


def race(desktop, what, lead):
    peer = [sys.executable, "-c", PLAYWRIGHT, str(desktop.port)]
    # This one waits for the page to settle. The first frame and the byte code are not what is measured either.
    seconds([*COMMAND, "probe", str(desktop.port), "--timeout", "60s"], "GREEN")
    turns = [(probe(desktop, "healthy"), seconds(peer, "GREEN")) for _ in range(ROUNDS)]
    green, theirs = map(statistics.median, zip(*turns, strict=True))
    report(
        f"{what}, sooner than Playwright", theirs / green, "×", at_least=lead, beside=f"{green:.3f}s and {theirs:.3f}s"
    )
    return theirs


def electron():
    """Time a healthy Electron app that has a hidden worker window, on a real display, and then a crash of it."""
    script = "ready(() => { open(NOTES); global.worker = open('<div></div>', { show: false }); });"
    argv = [electron_apps.electron(), electron_apps.write_app(folder / "jot", script), "--remote-debugging-port=0"]
    with closing(VirtualDisplay(folder)) as display:
        os.environ.update(display.environment())
        with closing(App(argv, folder / "jot-home", electron_apps.ENVIRONMENT)) as app:
            theirs = race(app, "GREEN on Electron with a hidden window", 2)
            app.crash(get(app.port, "/json/list")[0]["id"])
            red = statistics.median(probe(app, "renderer-crashed") for _ in range(ROUNDS))
            what = "a crashed Electron renderer, sooner than that GREEN of Playwright's"
            report(what, theirs / red, "×", at_least=2, beside=f"{red:.3f}s")


def speed(desktop):
    beside_playwright(desktop, "large", "GREEN on 50,000 nodes")
    desktop.close_windows()
    target, theirs = beside_playwright(desktop, "healthy", "GREEN")
    desktop.crash(target)
    red = statistics.median(probe(desktop, "renderer-crashed") for _ in range(ROUNDS))
    report(
        "a crashed renderer, sooner than that GREEN of Playwright's",
        theirs / red,
        "×",
        at_least=3,
        beside=f"{red:.3f}s",
    )
    desktop.close_windows()


def deadline(desktop):
    times = {"no-window": probe(desktop, "no-window")}
    for page, cause in [("covered", "covered"), ("empty", "empty-page"), ("loading", "loading")]:
        desktop.open(page, wait=page != "loading")
        times[cause] = probe(desktop, cause)
        desktop.close_windows()
    for page, cause in [("reloading", "reload-loop"), ("remote?only-border", "empty-page"), ("healthy", "healthy")]:
        desktop.close_windows()
        desktop.open(page)
        times[f"{page}: {cause}"] = probe(desktop, cause)
    for kind, cause in [("renderer", "renderer-frozen"), ("GPU", "no-frames"), ("browser", "main-unresponsive")]:
        with stopped(desktop.pids(kind)):
            times[cause] = probe(desktop, cause)
    for script, cause in [("alert()", "renderer-blocked"), ("for (;;);", "renderer-busy")]:
        desktop.close_windows()
        desktop.plant(script)
        times[cause] = probe(desktop, cause)
    slowest = max(times, key=times.get)
    report(f"the slowest of {len(times)} verdicts that wait", times[slowest], "s", at_most=3.0, beside=slowest)


with workspace() as folder:
    parts = sys.argv[1:] or ["speed", "deadline", "electron"]
    with closing(Desktop(folder / "desktop")) as desktop:
        for part in (speed, deadline):
            if part.__name__ in parts:
                part(desktop)
    if "electron" in parts:
        electron()
finish()
