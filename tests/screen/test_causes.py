"""Each cause is planted in real Chromium, and the probe attaches afterwards."""

import json
import os
import signal

import pytest
from desktop import says, stopped
from PIL import Image
from support import until

from harness.process import table

SOON = ("--timeout", "60s")
"""For a verdict that does not wait for the deadline."""
LATE = ("--timeout", "6s")
"""For one that does: room for a loaded machine."""


def test_odd_but_healthy_pages_are_green(harness, desktop):
    pages = ["healthy", "one-word", "canvas", "webgl", "handled-error", "stubbed-frames", "long-tasks"]
    for page in pages:
        desktop.open(page)
    outcome = harness("probe", desktop.port, *SOON)
    assert says(outcome, "GREEN", "healthy")["windows"] == len(pages)
    assert outcome.stderr.count("    healthy: ") == len(pages)
    assert outcome.stdout.startswith('BLACK_SCREEN_REPRO: GREEN {"ok":true,"cause":"healthy"')


def test_a_hidden_window_counts_only_when_picked_or_crashed(harness, desktop):
    desktop.open("healthy")
    hidden = desktop.open("empty", background=True)
    says(harness("probe", desktop.port, *SOON), "GREEN", "healthy", "hidden: 'empty'")
    says(harness("probe", desktop.port, "--window", "empty", *LATE), "RED", "empty-page")
    desktop.crash(hidden)
    says(harness("probe", desktop.port, *SOON), "RED", "renderer-crashed")


def test_blank_windows_are_told_apart(harness, desktop):
    expected = {
        "covered": ("covered", "div#splash covers it"),
        "covered-and-scrolling": ("covered", "div.veil covers it"),
        "transparent": ("covered", "div#root has opacity: 0"),
        "undisplayed": ("covered", "div#root has display: none"),
        "empty": ("empty-page", "Uncaught SyntaxError", "at boot", "bundle.js", "a GPU crash: Chromium counts none"),
        "not-found": ("load-failed", "an error page for"),
    }
    for page in ["healthy", *expected]:
        desktop.open(page)
    probes = {
        page: harness.start("probe", desktop.port, "--window", f"/{page}$", "--timeout", "9s") for page in expected
    }
    for page, probe in probes.items():
        says(harness.finish(probe), "RED", *expected[page])


def test_the_worst_window_decides_and_evidence_is_saved(harness, desktop):
    desktop.open("healthy")
    desktop.open("covered")
    found = says(harness("probe", desktop.port, "--out", "evidence", *LATE), "RED", "covered")
    stored = json.loads((harness.folder / found["evidence"]).read_text())
    assert (stored["format"], stored["cause"], len(stored["seen"]["windows"])) == (1, "covered", 2)
    (screenshot,), (words,) = (list(harness.folder.glob(f"evidence/*{end}")) for end in ("screenshot.png", ".txt"))
    assert [colour for _, colour in Image.open(screenshot).convert("RGB").getcolors()] == [(0, 0, 0)]
    assert "ruled out" in words.read_text()


def test_what_is_asked_for_must_be_on_screen(harness, desktop):
    with desktop.page(desktop.open("healthy")) as page:
        page.evaluate("""document.body.insertAdjacentHTML("beforeend", `
            <p>Split <b>in</b>   two</p><p style="color: #0a0a0b">Camouflaged</p><p id=gone hidden>Gone</p>
            <p style="position: relative"><b id=under>Under</b><i style="position: absolute; inset: 0; background: red">
            </i></p><p style="margin-top: 200vh">Far below</p>`)""")
    desktop.open("one-word")
    says(harness("probe", desktop.port, "--shows", "#title", "--text", "Split in two", *SOON), "GREEN", "healthy")
    missing = {
        ("--shows", "#nothing"): "is not in the DOM",
        ("--shows", "#gone"): "display: none",
        ("--shows", "#under"): "is covered by i",
        ("--text", "Camouflaged"): "left no pixels",
        ("--text", "Far below"): "outside the viewport",
    }
    probes = {o: harness.start("probe", desktop.port, *o, "--window", "healthy", "--timeout", "9s") for o in missing}
    for option, probe in probes.items():
        says(harness.finish(probe), "RED", "content-missing", missing[option])
    harness("probe", desktop.port, "--shows", "p[", *SOON).is_refused("'p[' is not a CSS selector")


def test_a_page_may_recover_before_the_deadline(harness, desktop):
    with desktop.page(desktop.open("covered")) as page:
        page.evaluate("setTimeout(() => splash.remove(), 1500)")
    says(harness("probe", desktop.port, *SOON), "GREEN", "healthy")


def test_a_crashed_renderer_beside_a_healthy_one(harness, desktop):
    desktop.open("healthy")
    desktop.crash(desktop.open("one-word"))
    found = says(harness("probe", desktop.port, *SOON), "RED", "renderer-crashed", "MISSING for")
    assert found["url"].endswith("/one-word")
    assert "SIG" not in found["detail"], "a late client cannot know how it ended"
    until(lambda: "SIGTRAP at address" in harness("probe", desktop.port, *SOON).stderr)
    says(harness("probe", desktop.port, "--window", "healthy", *SOON), "GREEN", "healthy")


def test_a_busy_loop(harness, own_desktop):
    own_desktop.plant("for (;;);")
    outcome = harness("probe", own_desktop.port, *LATE)
    says(outcome, "RED", "renderer-busy", "(spinning)")
    assert outcome.stdout.startswith('BLACK_SCREEN_REPRO: RED {"ok":false,"reason":"renderer CDP unresponsive","cause"')


@pytest.mark.parametrize("script", ["x = new XMLHttpRequest(); x.open('GET', '/never', false); x.send()", "alert(1)"])
def test_a_blocked_renderer(harness, desktop, script):
    desktop.plant(script)
    says(harness("probe", desktop.port, *LATE), "RED", "renderer-blocked")


def test_the_browsers_own_toolbar_is_not_blamed(harness, desktop):
    desktop.plant("alert(1)")
    toolbars = [pid for pid in desktop.pids("renderer") if "--top-chrome-webui" in table.command_line(pid)]
    with stopped(toolbars):
        says(harness("probe", desktop.port, *LATE), "RED", "renderer-blocked")


def test_a_frozen_renderer(harness, desktop):
    desktop.open("healthy")
    with stopped(desktop.pids("renderer")):
        says(harness("probe", desktop.port, *LATE), "RED", "renderer-frozen", "(stopped)")


def test_a_paused_debugger_is_named_and_left_paused(harness, desktop):
    with desktop.page(desktop.open("healthy")) as page:
        page.call("Page.captureScreenshot")
        page.call("Debugger.enable")
        page.send("Runtime.evaluate", expression="setTimeout(function openInbox() { debugger; window.went_on = true })")
        page.await_event("Debugger.paused")
        assert "openInbox" in says(harness("probe", desktop.port, *SOON), "RED", "debugger-paused")["stack"][0]
        assert page.call("Runtime.evaluate", expression="window.went_on")["result"]["type"] == "undefined"


def test_attaching_changes_nothing(harness, desktop):
    state = "JSON.stringify([Object.keys(window), document.documentElement.outerHTML, innerWidth, events])"
    with desktop.page(desktop.open("debugger-statements")) as page:
        page.call("Page.captureScreenshot")
        page.evaluate(
            "events = []; for (const e of ['resize', 'visibilitychange']) addEventListener(e, () => events.push(e))"
        )
        before = page.evaluate(state)
        says(harness("probe", desktop.port, "--watch", "1s", *SOON), "GREEN", "healthy")
        assert page.evaluate(state) == before


def test_a_stopped_gpu_process_paints_no_frames(harness, own_desktop):
    with own_desktop.page(own_desktop.open("healthy")) as page:
        page.call("Page.captureScreenshot")
    with stopped(own_desktop.pids("GPU")):
        says(harness("probe", own_desktop.port, *LATE), "RED", "no-frames", "is stopped")


def test_a_gpu_crash_blanks_webgl_and_spares_the_dom(harness, own_desktop):
    own_desktop.open("healthy")
    with own_desktop.page(target := own_desktop.open("webgl")) as page:
        page.call("Page.captureScreenshot")
        os.kill(*own_desktop.pids("GPU"), signal.SIGKILL)
        until(lambda: page.evaluate("gl.isContextLost()"))
    says(harness("probe", own_desktop.port, "--window", "healthy", *SOON), "GREEN", "healthy")
    says(harness("probe", own_desktop.port, *LATE), "RED", "gpu-black")
    with own_desktop.page(target) as page:  # a repaint brings Chromium's icon of a broken canvas
        page.evaluate("c.width = 200; c.style.left = '1px'")
    says(harness("probe", own_desktop.port, *LATE), "RED", "gpu-black")


def test_a_lost_context(harness, desktop):
    with desktop.page(desktop.open("webgl")) as page:
        page.evaluate("gl.getExtension('WEBGL_lose_context').loseContext()")
    says(harness("probe", desktop.port, *LATE), "RED", "gpu-black", "context was lost")


@pytest.mark.parametrize("page", ["loading", "never"])
def test_a_page_that_is_still_loading_is_unknown(harness, desktop, page):
    desktop.open(page, wait=False)
    says(harness("probe", desktop.port, *LATE), "UNKNOWN", "loading")


def test_no_window(harness, desktop):
    says(harness("probe", desktop.port), "RED", "no-window")
    desktop.open("healthy")
    says(harness("probe", desktop.port, "--window", "settings"), "RED", "no-window", "no window matches", "/healthy")


def test_a_stopped_main_process_and_then_a_dead_one(harness, own_desktop):
    own_desktop.open("healthy")
    (main,) = own_desktop.pids("browser")
    with stopped([main]):
        says(harness("probe", own_desktop.port, *LATE), "RED", "main-unresponsive")
    own_desktop.kill()
    says(harness("probe", own_desktop.port, "--pid", main), "RED", "app-exited")
    says(harness("probe", own_desktop.port), "UNKNOWN", "no-cdp", "nothing listens")
