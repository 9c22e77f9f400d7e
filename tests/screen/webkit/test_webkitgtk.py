"""A WebKitGTK view under a native menu bar, with and without its inspector: ./dev webkit"""

import json
import os
import signal
import time
from contextlib import closing

import pytest
from desktop import says, stopped
from later_documents import WAITING, assert_later_document_is_doubted, go_to
from page_verdicts import NO_APP, SPARSE, STAND_INS
from support import until
from webkit_apps import GTK, WebKitScreen, attach, driver_of, web_processes

from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.explain import explanation
from harness.screen.pages.examine import Examination
from harness.screen.probe.attaching import find_app
from harness.screen.probe.connecting import connect
from harness.screen.webkit.inspector import VARIABLE

pytestmark = pytest.mark.webkit
DIFFERENT = {
    "written-and-pending": ("UNKNOWN loading", ["it waits for an answer from", "/never"]),
    # WebKit shows no error page in a frame, and keeps the frame's first, empty document.
    "remote?dropped": ("UNKNOWN loading", ["in the frame", "/dropped"]),
}
PAGES = {page: ("GREEN healthy", []) for page in [*SPARSE, "webgl", "stubbed-frames"]}
PAGES |= {page: (verdict, texts) for page, verdict, texts in [*NO_APP, *STAND_INS]} | DIFFERENT
PAGES |= {"lost-pane": ("RED gpu-black", []), "breaks-the-survey": ("UNKNOWN page-unreadable", [])}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    screen = WebKitScreen(tmp_path_factory.mktemp("webkit"))
    with closing(screen), attach(screen.start_inspected([*GTK, "healthy"])) as browser:
        yield browser


@pytest.mark.parametrize("page", PAGES)
def test_a_page_gets_the_answer_that_it_gets_in_chromium(browser, page):
    driver, (verdict, texts) = go_to(browser, page), PAGES[page]
    examination, deadline = Examination(browser, ScreenCriteria(), launched=False), time.monotonic() + 10
    if page == "lost-pane":
        until(lambda: driver.evaluate("gl.isContextLost()", {})["value"])
    while time.monotonic() < deadline:
        told = "\n".join([*explanation(diagnosis := examination.step()), *diagnosis.warnings])
        if told.startswith(verdict) and all(each in told for each in texts):
            return
        browser.pause(deadline)
    pytest.fail(told)


@pytest.mark.parametrize(("page", "script"), WAITING)
def test_a_healthy_document_does_not_vouch_for_the_next(browser, page, script):
    assert_later_document_is_doubted(browser, page, script)


def test_scripts_give_their_last_value_and_their_errors(browser):
    driver = driver_of(browser)
    for script, value in {
        "1; 2 // two": 2,
        "const one = await 1;\nif (one)\n  one + 1; // two": 2,
        "await (async () => 'a;b')()": "a;b",
        "const text = `;\n${await 1}`\n;({ text,\n  more: [] })": {"text": ";\n1", "more": []},
        "for (const each of [1]) { await each }": None,
        "0 / 0": "NaN",
    }.items():
        assert driver.value_of(driver.evaluate(script, {})) == value, script
    for script, message in {"await 1 +": "bad JavaScript", "JSON.parse('{')": "the script threw: "}.items():
        with pytest.raises(Exception, match=message):
            driver.evaluate(script, {})


def test_without_an_inspector_a_stopped_or_dead_web_process_is_red(harness, screen):
    app = screen.start([*GTK, "healthy"])
    assert says(harness("probe", "--pid", app.pid, "--timeout", "60s"), "GREEN", "healthy")["saw"] == ["screen"]
    with stopped(web_processes(app)):
        says(harness("probe", "--pid", app.pid), "RED", "renderer-frozen", "WebKitWebProcess", "is stopped")
    os.kill(*web_processes(app), signal.SIGKILL)
    says(harness("probe", "--pid", app.pid), "RED", "renderer-crashed", "WebKitWebProcess is dead")


@pytest.mark.parametrize(
    ("page", "colour", "cause"), [("busy", "RED", "renderer-busy"), ("hard-at-work", "GREEN", "healthy")]
)
def test_without_an_inspector_spinning_is_red_only_while_the_pixels_stand_still(harness, screen, page, colour, cause):
    says(harness("probe", "--pid", screen.start([*GTK, page]).pid, "--timeout", "6s"), colour, cause)


def test_a_view_that_the_app_has_closed_is_no_crash(harness, screen):
    app = screen.start([*GTK, "healthy", "--closed"])
    until(lambda: not web_processes(app))
    says(harness("probe", "--pid", app.pid, "--timeout", "60s"), "GREEN", "healthy")


def test_without_an_inspector_a_closed_view_that_the_app_holds_on_to_is_not_called_dead(harness, screen):
    app = screen.start([*GTK, "healthy", "--closed", "--kept"])
    until(lambda: not web_processes(app))
    says(harness("probe", "--pid", app.pid), "UNKNOWN", "no-cdp", "either that died, or the app closed the view")


def test_an_empty_view_in_a_corner_of_a_native_app_does_not_decide(harness, screen):
    app = screen.start_inspected([*GTK, "helper", "--aside"])
    assert says(harness("probe", "--pid", app.pid, "--timeout", "60s"), "GREEN", "healthy")["saw"] == ["screen"]
    assert says(harness("probe", "--", *GTK, "helper", "--aside"), "GREEN", "healthy")["saw"] == ["screen"]


@pytest.mark.parametrize("has_inspector", [True, False])
def test_a_watch_sees_one_of_two_web_processes_die(harness, screen, has_inspector):
    app = (screen.start_inspected if has_inspector else screen.start)([*GTK, "healthy", "titled"])
    watch = harness.start("probe", "--pid", app.pid, "--watch", "60s", "--timeout", "10s", "--out", "watched")
    until(lambda: [*(harness.folder / "watched").glob("*.json")], 60)
    os.kill(web_processes(app)[0], signal.SIGKILL)
    says(harness.finish(watch), "RED", "renderer-crashed", "WebKitWebProcess")


@pytest.mark.parametrize("has_inspector", [True, False])
def test_one_of_two_web_processes_died_before_the_probe_began(harness, screen, has_inspector):
    app = (screen.start_inspected if has_inspector else screen.start)([*GTK, "healthy", "titled"])
    says(harness("probe", "--pid", app.pid, "--timeout", "60s"), "GREEN", "healthy")
    os.kill(web_processes(app)[0], signal.SIGKILL)
    says(harness("probe", "--pid", app.pid), "RED", "renderer-crashed", "WebKitWebProcess")


def test_without_shared_frames_only_the_inspector_tells_a_dead_view_from_a_closed_one(harness, screen):
    screen.env["WEBKIT_DISABLE_COMPOSITING_MODE"] = "1"
    app = screen.start([*GTK, "healthy", "titled"])
    says(harness("probe", "--pid", app.pid, "--timeout", "60s"), "GREEN", "healthy")
    os.kill(web_processes(app)[0], signal.SIGKILL)
    says(harness("probe", "--pid", app.pid), "UNKNOWN", "no-cdp", "either that died, or the app closed the view")


def test_a_closed_view_that_a_launched_app_holds_on_to_is_no_crash(harness):
    says(harness("probe", "--", *GTK, "healthy", "--closed", "--kept"), "GREEN", "healthy")


def test_a_healthy_native_window_beside_a_healthy_page_is_green(harness):
    says(harness("probe", "--", *GTK, "healthy", "--list"), "GREEN", "healthy")


def test_a_black_native_window_beside_a_healthy_page_is_red(harness, screen):
    app = screen.start_inspected([*GTK, "healthy", "--black"])
    says(harness("probe", "--pid", app.pid), "RED", "window-blank", "in the native window 'Messages'")
    says(harness("probe", "--pid", app.pid, "--window", "healthy", "--timeout", "60s"), "GREEN", "healthy")


def test_a_late_probe_does_not_trust_a_few_words_that_may_wait_for_an_answer(harness, screen):
    app = screen.start_inspected([*GTK, "written-and-pending"])
    says(harness("probe", "--pid", app.pid), "UNKNOWN", "loading", "'Wird geladen'")


def test_a_developers_inspector_is_left_alone(harness, screen):
    app = screen.start_inspected([*GTK, "healthy"])
    with attach(app) as developer:
        driver = driver_of(developer)
        assert says(harness("probe", "--pid", app.pid, "--timeout", "60s"), "GREEN", "healthy")["saw"] == ["screen"]
        assert driver.evaluate("1 + 1", {})["value"] == 2


def test_a_watch_gives_way_to_a_developer_who_opens_the_inspector(harness, screen):
    app = screen.start_inspected([*GTK, "healthy"])
    inspector = find_app(app.pid)
    watch = harness.start("probe", "--pid", app.pid, "--watch", "6s", "--timeout", "10s", "--out", "watched")
    until(lambda: [*(harness.folder / "watched").glob("*.json")], 60)
    with closing(connect(inspector)):
        assert says(harness.finish(watch), "GREEN", "healthy")["saw"] == ["screen"]


def test_errors_from_before_a_late_probe_are_not_ruled_out(harness, screen):
    outcome = harness("probe", "--pid", screen.start_inspected([*GTK, "empty"]).pid)
    says(outcome, "RED", "empty-page", "bundle.js", "what the page logged before we attached")
    assert "has logged none" not in outcome.stderr


def test_only_the_app_gets_an_inspector_and_only_on_loopback(harness):
    harness.run(f"""
        app: {{command: [sh, -c, 'echo "app [$${VARIABLE}]"; exec "$$@"', sh, {json.dumps([*GTK, "healthy"])[1:]}}}
        steps:
          - launch
          - wait: ^app \\[127\\.0\\.0\\.1:\\d+\\]$
          - wait: {{screen: green, shows: h1}}
          - shell: "! env | grep WEBKIT_INSPECTOR"
    """).passes()


def test_the_mouse_and_the_keyboard_reach_the_right_page(harness):
    harness.run(f"""
        app: {{command: {json.dumps([*GTK, "healthy", "remote?form"])}, display: true}}
        timeout: 10s
        steps:
          - launch
          - wait: {{screen: green, window: form}}
          - {{type: aB, into: "#field", window: form}}
          - wait: ^key B KeyB 66 true false$
          - {{click: , text: Count, count: 2, window: form}}
          - wait: ^dblclick Count
          - {{click: "#bin", at: [30, 5], button: right, window: form}}
          - wait: ^contextmenu Bin 3[123] [678]$
          - {{drag: "#slider", by: [200, 0], window: form}}
          - wait: ^slid to 100$
          - {{drag: "#card", to: "#bin", window: form}}
          - wait: ^dropped card$
          - {{eval: "onclick = (e) => console.log('clicked', e.target.id)", window: healthy}}
          - {{click: h1, window: healthy}}
          - wait: ^clicked title$
    """).passes()


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("dialog: accept", "does not tell of a page's dialogs"),
        ("upload: $python", "has nothing like Chromium's"),
        ("expect: {heap_growth: 1MB}", "cannot be measured"),
    ],
)
def test_what_webkit_cannot_do_is_unknown(harness, step, why):
    harness.run(f"""
        app: {{command: {json.dumps([*GTK, "form"])}, display: true}}
        steps: [launch, {{wait: {{screen: green}}}}, {{{step}}}]
    """).is_unknown(why)
