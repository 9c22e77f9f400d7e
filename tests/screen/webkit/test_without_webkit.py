"""The parts that need no WebKit: finding an inspector, and judging web processes from their samples."""

import os
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from harness.screen.diagnose.desktop import Box, DesktopSeen, NativeWindow, Paint
from harness.screen.diagnose.desktop_rules import judge_beside_pages
from harness.screen.diagnose.diagnosis import diagnose
from harness.screen.diagnose.observations import AppSeen, Geometry, ProcessSeen, RendererCrash
from harness.screen.webkit.inspector import VARIABLE, free_inspectors, port_in

WINDOW = NativeWindow(box=Box(0, 0, 640, 480), paint=Paint(colour="#ffffff", area=307200, pane=307200, ink=900))
APP = AppSeen(unreachable="no inspector", desktop=DesktopSeen(windows=(WINDOW,)))
SERVER = """
import socket, sys
listener = socket.socket(fileno=int(sys.argv[1]))
print("listening")
client = listener.accept()
print("serving")
sys.stdin.read()
"""


@pytest.mark.parametrize(
    ("state", "still_for", "verdict"),
    [
        ("idle", 0, "GREEN healthy"),
        (None, 0, "UNKNOWN loading"),
        ("stopped", 0, "RED renderer-frozen"),
        ("spinning", 2, "RED renderer-busy"),
        ("starved", 2, "UNKNOWN loading"),
        ("spinning", 0.5, "UNKNOWN loading"),
        ("spinning", None, "GREEN healthy"),
    ],
)
def test_a_window_that_paints_is_judged_by_its_web_process(state, still_for, verdict):
    process = ProcessSeen("renderer", 7, state, 1, "WebKitWebProcess")
    found = diagnose(replace(APP, processes=(process,), still_for=still_for))
    assert f"{found.colour} {found.cause}" == verdict


@pytest.mark.parametrize("desktop", [APP.desktop, DesktopSeen(unreadable="it is a Wayland display")])
def test_a_dead_web_process_is_red_on_any_display(desktop):
    found = diagnose(replace(APP, desktop=desktop, lost_view=RendererCrash("crashed", 11, program="WebKitWebProcess")))
    assert (found.colour, found.detail) == ("RED", "WebKitWebProcess was killed by SIGSEGV")


@pytest.mark.parametrize(
    ("box", "cause"),
    [(Box(640, 0, 1280, 480), "window-hung"), (Box(640, 0, 740, 100), None), (WINDOW.box, None)],
    ids=["large", "a palette", "holds the page"],
)
def test_a_hung_window_counts_if_it_is_large_and_holds_no_page(box, cause):
    desktop = DesktopSeen(windows=(WINDOW, replace(WINDOW, box=box, silent_for=2)))
    sizes = {"width": 640, "height": 480, "inner_width": 640, "inner_height": 480}
    found = judge_beside_pages(desktop, [Geometry(left=0, top=0, **sizes, scale=1, has_focus=True, has_painted=True)])
    assert (found and found.cause) == cause


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:65536", "[::1]:x", "1:" + "9" * 5000])
def test_an_address_without_a_usable_port(address):
    assert port_in(address) is None


def test_an_inspector_is_free_only_while_it_has_no_client():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, number = listener.getsockname(), listener.fileno()
        env, pipes = os.environ | {VARIABLE: f"127.0.0.1:{address[1]}"}, subprocess.PIPE
        argv = [sys.executable, "-uc", SERVER, str(number)]
        with subprocess.Popen(argv, env=env, pass_fds=[number], stdin=pipes, stdout=pipes) as app:
            app.stdout.readline()
            before = free_inspectors([app.pid])
            with socket.create_connection(address):
                app.stdout.readline()
                assert (before, free_inspectors([app.pid])) == ([(app.pid, address)], [])
