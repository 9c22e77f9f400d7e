"""GTK, Qt, Tk, SDL and Chromium on a real screen, with and without a window manager: ./dev toolkits"""

import json
import os
import shutil
import signal
import sys
from contextlib import closing

import pytest
from desktop import says
from support import FIXTURES, program, until
from toolkits import SYSTEM_PYTHON, Screen, native
from Xlib import X, Xutil
from Xlib.protocol import event

from harness.process.table import family
from harness.screen.x11.address import address_in
from harness.screen.x11.reading import DisplayReader
from harness.screen.x11.tree import WindowTree

pytestmark = pytest.mark.toolkits
TOOLKITS = ["gtk", "qt", "tk", "sdl"]
CAUSES = {
    "healthy": "healthy",
    "one-word": "healthy",
    "black": "window-blank",
    "bars": "window-blank",
    "hung": "window-hung",
    "off-screen": "off-screen",
    "unshown": "no-window",
}


@pytest.fixture
def screen(tmp_path):
    with closing(Screen(tmp_path)) as screen:
        yield screen


@pytest.fixture
def managed(screen):
    """With a window manager and a compositor, as on a desktop."""
    display = screen.display
    screen.start([program("openbox"), "--startup", "echo ready"])
    screen.start([program("xcompmgr")], ready="")
    until(lambda: display.get_selection_owner(display.get_atom("_NET_WM_CM_S0")))
    return screen


def probe(harness, process, cause, *texts, env=None):
    """A healthy app may take its time on a loaded machine. A RED takes all the time that it is given."""
    colour = {"healthy": "GREEN", "window-unseen": "UNKNOWN", "window-stale": "UNKNOWN"}.get(cause, "RED")
    timeout = "60s" if cause == "healthy" else "20s" if env else "10s"
    return says(harness("probe", "--pid", process.pid, "--timeout", timeout, env=env), colour, cause, *texts)


def window_of(screen, process):
    def shown():
        return [
            each
            for each in WindowTree(screen.display, family(process.pid)).toplevels()
            if each.outline.state == "shown"
        ]

    return until(shown, 90)[0].handle


@pytest.mark.parametrize("state", CAUSES)
@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_each_toolkit(harness, screen, toolkit, state):
    assert probe(harness, screen.start(native(toolkit, state)), CAUSES[state])["saw"] == ["screen"]


@pytest.mark.parametrize("toolkit", ["gtk", "qt"])
def test_an_error_dialog(harness, screen, toolkit):
    probe(harness, screen.start(native(toolkit, "error")), "error-dialog", "'Error'")


@pytest.mark.parametrize("toolkit", ["gtk", "tk"])
def test_a_spinner_is_not_the_app(harness, toolkit):
    says(harness("probe", "--timeout", "12s", "--", *native(toolkit, "spinner")), "RED", "loading", "spinner")


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_keys_and_clicks(harness, toolkit):
    text = "Hi, é € 1! " + "".join(map(chr, range(0x3B1, 0x3CA)))
    harness.run(f"""
        app: {{command: {json.dumps(native(toolkit, "healthy"))}, display: true}}
        steps:
          - launch
          - wait: {{screen: green}}
          - type: {text}
          - press: Enter
          - wait: ^typed {text}$
          - press: Control+s
          - wait: ^saved$
          - {{click: , at: [200, 200]}}
          - wait: ^clicked$
          - quit: SIGKILL
          - expect: {{processes: 0}}
    """).passes()


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_under_a_window_manager(harness, managed, toolkit):
    black = managed.start(native(toolkit, "black"))
    probe(harness, black, "window-blank")  # the frame's title is not its content
    managed.end(black)
    app = managed.start(native(toolkit, "healthy"))
    probe(harness, app, "healthy")
    window, display = window_of(managed, app), managed.display
    request = event.ClientMessage(
        window=window, client_type=display.get_atom("WM_CHANGE_STATE"), data=(32, [Xutil.IconicState, 0, 0, 0, 0])
    )
    display.screen().root.send_event(request, X.SubstructureRedirectMask | X.SubstructureNotifyMask)
    until(lambda: window.get_attributes().map_state != X.IsViewable)
    probe(harness, app, "window-unseen", "minimised")


def test_what_shows_through_a_window_is_not_its_content(harness, screen):
    screen.start([program("xcompmgr")], ready="")
    until(lambda: screen.display.get_selection_owner(screen.display.get_atom("_NET_WM_CM_S0")))
    screen.start(native("tk", "healthy"))
    probe(harness, screen.start(native("tk", "see-through")), "window-blank")


@pytest.mark.parametrize(
    ("toolkit", "state", "is_alone"),
    [
        ("gtk", "never-paints", False),
        ("qt", "never-paints", False),
        ("tk", "never-paints", False),
        ("qt", "never-paints", True),
        ("tk", "paints-a-bar", False),
        ("tk", "paints-a-bar", True),
    ],
)
def test_pixels_left_from_another_program_are_not_content(harness, screen, toolkit, state, is_alone):
    other = screen.start(native("tk", "healthy"))
    app = screen.start(native(toolkit, state))
    if is_alone:
        screen.end(other)
    says(harness("probe", "--pid", app.pid), "UNKNOWN", "window-stale", "left from another program")


def test_a_window_that_is_black_until_it_is_uncovered_is_not_cured_by_the_probe(harness, screen):
    script = """
import os
from Xlib import X
from harness.screen.x11.address import address_in
from harness.screen.x11.connection import open_display
server = open_display(address_in(os.environ))
window = server.screen().root.create_window(50, 50, 600, 400, 0, X.CopyFromParent, event_mask=X.ExposureMask)
def fill(colour, *box):
    window.fill_rectangle(window.create_gc(foreground=colour), *box)
window.map()
server.next_event()
fill(0, 0, 0, 600, 400)
fill(0xDDDDDD, 0, 0, 600, 30)
for left in range(10, 200, 20):
    fill(0, left, 10, 10, 10)
server.sync()
print("ready", flush=True)
while server.next_event():
    fill(0xFFFFFF, 0, 0, 600, 400)
    for left in range(10, 500, 20):
        fill(0, left, 200, 10, 10)
"""
    says(harness("probe", "--pid", screen.start([sys.executable, "-c", script]).pid), "RED", "window-blank")


def test_a_picture_that_the_server_paints_for_a_window_is_content_and_is_left_as_it_is(screen):
    """Image viewers such as feh make the picture their window's background, and never draw."""
    root, depth = screen.display.screen().root, screen.display.screen().root_depth
    tile = root.create_pixmap(40, 40, depth)
    tile.fill_rectangle(tile.create_gc(foreground=0xFFFFFF), 0, 0, 40, 40)
    tile.fill_rectangle(tile.create_gc(foreground=0), 10, 10, 12, 12)
    window = root.create_window(50, 50, 400, 300, 0, depth, background_pixmap=tile)
    window.map()
    window.fill_rectangle(window.create_gc(foreground=0xFF0000), 0, 0, 30, 30)
    before = window.get_image(0, 0, 400, 300, X.ZPixmap, 0xFFFFFF).data
    with closing(DisplayReader(address_in(screen.env))) as reader:
        (seen,) = reader.look([os.getpid()]).windows
    assert seen.paint.ink
    assert not seen.may_be_stale
    assert window.get_image(0, 0, 400, 300, X.ZPixmap, 0xFFFFFF).data == before


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_a_window_that_paints_over_another_program_is_healthy(harness, screen, toolkit):
    screen.start(native("tk", "healthy"))
    probe(harness, screen.start(native(toolkit, "healthy")), "healthy")


def test_like_and_the_screenshot_of_any_failure(harness):
    harness.run(f"""
        app: {{command: {json.dumps(native("gtk", "healthy"))}, display: true}}
        steps:
          - launch
          - wait: {{screen: green}}
          - snapshot: before
          - crash
          - launch
          - wait: {{screen: green, like: before}}
          - expect: {{file: absent}}
    """).fails("absent")
    assert list(harness.folder.glob("reports/*/**/*screenshot*.png"))


def test_init_proposes_a_scenario_that_a_black_window_fails(harness):
    harness("init", "--output", "app.yaml", "--", *native("tk", "healthy")).ends(0, "display: true")
    harness("run", "app.yaml").passes()
    proposed = (harness.folder / "app.yaml").read_text()
    harness.run(proposed.replace("healthy", "black") + "timeout: 10s\n").fails("window-blank")


@pytest.mark.parametrize("argv", [["xcalc"], ["xterm"], ["xclock"], ["mousepad"]], ids=" ".join)
def test_programs_that_we_did_not_write(harness, argv):
    says(harness("probe", "--", *argv), "GREEN", "healthy")


@pytest.mark.parametrize(
    ("film", "colour", "cause"), [("testsrc", "GREEN", "healthy"), ("color", "RED", "window-blank")]
)
def test_a_real_sdl_player(harness, film, colour, cause):
    says(harness("probe", "--timeout", "20s", "--", program("ffplay"), "-f", "lavfi", film), colour, cause)


def test_watching_until_it_hangs(harness, screen):
    app = screen.start(native("gtk", "healthy"))
    says(harness("probe", "--pid", app.pid, "--watch", "2s", "--timeout", "60s"), "GREEN", "healthy", "watched for")
    watcher = harness.start("probe", "--pid", app.pid, "--watch", "100s", "--out", "out")
    app.send_signal(signal.SIGSTOP)
    says(harness.finish(watcher), "RED", "window-hung")
    assert list(harness.folder.glob("out/*-journal.json"))


@pytest.mark.parametrize(
    ("over", "cause"),
    [("nothing", "healthy"), ("widget", "window-black"), ("window", "window-black")],
)
def test_a_web_view_under_something_native(harness, over, cause):
    outcome = harness("probe", "--timeout", "25s", "--", SYSTEM_PYTHON, FIXTURES / "qt_covered.py", over)
    assert says(outcome, "GREEN" if cause == "healthy" else "RED", cause)["saw"] == ["page", "screen"]


def test_a_compiled_launcher_of_chromium_gets_the_switches_in_the_end(harness):
    launcher = shutil.copy(program("env"), harness.folder / "launcher")
    outcome = harness("probe", "--", launcher, sys.executable, FIXTURES / "pages.py", "healthy")
    assert "page" in says(outcome, "GREEN", "healthy", "launched again with a debugging port")["saw"]


def test_chromium(harness, screen):
    argv = [sys.executable, FIXTURES / "pages.py", "healthy", "--remote-debugging-port=0"]
    app = screen.start(argv, ready="DevTools listening")
    assert probe(harness, app, "healthy", env=screen.env)["saw"] == ["page", "screen"]
    cover = screen.cover(top=30)
    assert probe(harness, app, "healthy", "another program's window", env=screen.env)["saw"] == ["page"]
    cover.destroy()
    cover = screen.cover()
    probe(harness, app, "window-unseen", "another program's window", env=screen.env)
    cover.destroy()
    window_of(screen, app).configure(x=5000)
    screen.display.sync()
    probe(harness, app, "off-screen", env=screen.env)


def test_keys_wait_for_a_late_window_and_do_not_close_one_that_takes_no_ping(harness):
    harness.run(r"""
        app: [sh, -c, 'echo starting; sleep 1; exec xterm -e "head -n 1 > got"']
        steps: [launch, wait: {on_terminal: starting}, type: "hi\n", wait: {file: got, contains: hi}]
    """).passes()
