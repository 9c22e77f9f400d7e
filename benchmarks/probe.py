"""`crash-harness probe PORT` beside a Playwright script that connects and evaluates.

Both are timed as whole processes, in turns, against one headless Chromium; the figures are medians. Then each
verdict that needs the deadline is timed once, with the default timeout. Name `speed` or `deadline` to run one half.
"""

import statistics
import subprocess
import sys
from contextlib import closing

from _measure import COMMAND, ROOT, finish, report, timed, workspace

sys.path.append(str(ROOT / "tests"))
from desktop import Desktop, stopped

ROUNDS = 9
PLAYWRIGHT = """
import sys
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    browser = playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{sys.argv[1]}", timeout=60_000)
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
    peer = [sys.executable, "-c", PLAYWRIGHT, str(desktop.port)]
    # This one waits for the page to settle. The first frame and the byte code are not what is measured either.
    seconds([*COMMAND, "probe", str(desktop.port), "--timeout", "60s"], "GREEN")
    turns = [(probe(desktop, "healthy"), seconds(peer, "GREEN")) for _ in range(ROUNDS)]
    green, theirs = map(statistics.median, zip(*turns, strict=True))
    report(f"{what}, sooner than Playwright", theirs / green, "×", at_least=4, beside=f"{green:.3f}s and {theirs:.3f}s")
    return target, theirs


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


with workspace() as folder, closing(Desktop(folder / "desktop")) as desktop:
    for half in (speed, deadline):
        if half.__name__ in (sys.argv[1:] or [half.__name__]):
            half(desktop)
finish()
