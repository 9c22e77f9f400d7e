"""Windows with no DevTools, on Tk and plain X. test_toolkits.py has the other toolkits."""

import json
import sys
import time
from contextlib import closing

import pytest
from desktop import says, stopped
from PIL import Image, ImageDraw
from support import program, until
from toolkits import Screen, native

from harness.screen.chromium import launching
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.desktop import Box, DesktopSeen, NativeWindow, PagePicture
from harness.screen.diagnose.desktop_rules import compare_with_pages, judge_native
from harness.screen.probe.native import NativeProbe
from harness.screen.x11.paint import measure


@pytest.fixture
def screen(tmp_path):
    with closing(Screen(tmp_path)) as screen:
        yield screen


def comes_to(process, cause, wanted=None):
    """The probe's first diagnosis of that cause. Until then it must never be GREEN."""

    def look():
        diagnosis = NativeProbe.of(process.pid, wanted or ScreenCriteria()).probe(time.monotonic() + patience).diagnosis
        assert diagnosis.cause in (cause, "loading", "no-cdp"), diagnosis.detail
        return diagnosis.cause == cause and diagnosis

    patience = {"healthy": 30, "window-hung": 1.5, "loading": 1}.get(cause, 0.5)
    return until(look, 60)


@pytest.mark.parametrize(
    ("state", "colour", "cause"),
    [
        ("one-word", "GREEN", "healthy"),
        ("black", "RED", "window-blank"),
        ("hung", "RED", "window-hung"),
        ("off-screen", "RED", "off-screen"),
        ("unshown", "RED", "no-window"),
        ("error", "RED", "error-dialog"),
    ],
)
def test_tk(screen, state, colour, cause):
    assert comes_to(screen.start(native("tk", state)), cause).colour == colour


def test_another_programs_window_is_neither_the_apps_fault_nor_its_content(screen):
    healthy = screen.start(native("tk", "healthy"))
    cover = screen.cover()
    assert comes_to(healthy, "window-unseen").colour == "UNKNOWN"
    cover.configure(width=100)
    screen.display.sync()
    comes_to(healthy, "healthy")
    assert comes_to(healthy, "text-unseen", ScreenCriteria(text="Three new messages")).colour == "UNKNOWN"
    black = screen.start(native("tk", "black"))
    screen.start(native("tk", "healthy"))
    comes_to(black, "window-unseen")


def test_the_command_on_a_window_that_takes_no_ping(harness, screen):
    xcalc = screen.start([program("xcalc")], ready="")
    until(lambda: screen.display.screen().root.query_tree().children)
    outcome = harness("probe", "--pid", xcalc.pid, "--timeout", "60s", "--out", "out")
    line = says(outcome, "GREEN", "healthy", "responsiveness was not tested")
    assert (line["saw"], line["title"], line["windows"]) == (["screen"], "Calculator", 1)
    (screenshot,) = harness.folder.glob("out/*.png")
    assert len(Image.open(screenshot).getcolors()) > 1
    with stopped([xcalc.pid]):
        comes_to(xcalc, "window-hung")


def test_launching_needs_no_option(harness):
    says(harness("probe", "--", program("xcalc")), "GREEN", "healthy")
    script = harness.write("calculate", '#!/bin/sh\nexec xcalc "$@"\n')
    script.chmod(0o755)
    says(harness("probe", "--", script), "GREEN", "healthy", "launched again without")


def test_who_takes_chromiums_switches(tmp_path):
    assert all(map(launching.takes_switches, ["npm", "env", sys.executable, program("chromium")]))
    assert not launching.takes_switches(program("xcalc"))
    (app := tmp_path / "app").write_bytes(b"\x7fELF")
    assert not launching.takes_switches(app)
    (tmp_path / "resources.pak").touch()
    assert launching.takes_switches(app)


def test_a_scenario_drives_and_judges_a_native_window(harness):
    harness.run(f"""
        app: {{command: {json.dumps(native("tk", "healthy"))}, display: true}}
        steps:
          - shell: test "$DISPLAY" != :4321
          - run: dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetId
          - launch
          - wait: {{screen: green, window: Inbox}}
          - type: Hi, é € 1!x
          - press: Backspace
          - press: Enter
          - wait: ^typed Hi, é € 1!$
          - press: Control+s
          - wait: ^saved$
          - {{click: , at: [200, 200]}}
          - wait: ^clicked$
          - crash
          - {{launch: [], command: {json.dumps(native("tk", "black"))}}}
          - wait: ready
          - expect: {{screen: green, within: 1s}}
    """, env={"DISPLAY": ":4321"}).fails("window-blank", "#000000")  # fmt: skip
    assert list(harness.folder.glob("reports/*/**/*screenshot*.png"))


def test_keys_never_go_to_a_display_that_is_not_ours(harness, screen):
    scenario = f"{{app: {json.dumps(native('tk', 'healthy'))}, steps: [launch, wait: ready, type: x]}}"
    harness.run(scenario, env=screen.env).is_unknown("app.display")


def picture(background, *shapes, size=(400, 300)):
    image = Image.new("RGB", size, background)
    draw = ImageDraw.Draw(image)
    for method, *arguments in shapes:
        getattr(draw, method)(*arguments)
    return image


def showing(image, *pages, **more):
    window = NativeWindow(box=Box(0, 0, *image.size), paint=measure(image), is_turning=False, **more)
    pictures = tuple(PagePicture("", each.width * each.height, measure(each)) for each in pages)
    return DesktopSeen(windows=(window,), pages=pictures, watched_for=2)


WORD = ("text", (150, 150), "Inbox", "grey")
TOOLBAR = [("rectangle", (0, 0, 400, 30), "silver"), ("text", (10, 10), "File Edit", "black")]


def test_what_counts_as_content():
    blank = {
        "a border": picture("black", ("rectangle", (8, 8, 391, 291), None, "red", 2)),
        "a gradient": Image.linear_gradient("L").convert("RGB"),
        "panels": picture("white", ("rectangle", (0, 0, 90, 300), "grey"), ("rectangle", (91, 220, 400, 300), "blue")),
        "a black view under a toolbar": picture("black", *TOOLBAR),
        "a speck": picture("black", ("point", (99, 99), "white")),
    }
    content = {
        "a word": picture("black", WORD),
        "a prompt": picture("black", ("text", (2, 2), "user$", "white")),
        "a caret": picture("white", ("line", (20, 20, 20, 36), "black")),
        "a shape": picture("black", ("rectangle", (100, 100, 300, 200), "red")),
    }
    causes = {name: judge_native(showing(each)).cause for name, each in (blank | content).items()}
    assert causes == dict.fromkeys(blank, "window-blank") | dict.fromkeys(content, "healthy")
    empty_editor = judge_native(showing(picture("white", *TOOLBAR)))
    assert (empty_editor.cause, len(empty_editor.warnings)) == ("healthy", 1)


def test_a_palette_does_not_stand_for_a_main_window_that_is_off_the_screen():
    (seen,) = showing(picture("white", WORD)).windows
    for side, cause in [(900, "off-screen"), (100, "healthy")]:
        away = NativeWindow(box=Box(0, 0, side, side).moved(5000, 0), on_screen=0)
        assert judge_native(DesktopSeen(windows=(away, seen))).cause == cause


def test_the_screen_against_the_page():
    page, dark = picture("white", WORD, size=(400, 270)), picture("black", WORD, size=(400, 270))
    for on_screen, in_page, cause in [
        (picture("white", WORD, *TOOLBAR), page, "healthy"),
        (picture("black", WORD, *TOOLBAR), dark, "healthy"),
        (picture("white", *TOOLBAR), picture("white", *TOOLBAR), "healthy"),
        (picture("black", *TOOLBAR), page, "window-black"),
        (picture("black", WORD), page, "window-black"),
        (picture("black"), dark, "window-black"),
        (picture("white"), page, "window-black"),
    ]:
        assert compare_with_pages(showing(on_screen, in_page)).cause == cause
    for innocent in ({"under_others": 0.5}, {"state": "put-away"}):
        assert compare_with_pages(showing(picture("black"), page, **innocent)).cause == "window-unseen"


def test_a_splash_does_not_stand_for_an_app_that_was_given_a_debugging_port(harness):
    harness.run(f"""
        app: {{command: {json.dumps([*native("tk", "healthy"), "--remote-debugging-port=0"])}, display: true}}
        steps:
          - launch
          - wait: ready
          - {{expect: {{screen: green, within: 1s}}, timeout: 1s}}
    """).is_unknown("app.native")
