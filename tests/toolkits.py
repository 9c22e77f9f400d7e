"""Real windows on a virtual display, for the tests of native apps."""

import os
import signal
import subprocess
from contextlib import ExitStack, closing, suppress

from support import FIXTURES, until

from harness.process.child import Command
from harness.process.display import VirtualDisplay
from harness.process.session_bus import SessionBus
from harness.screen.x11.address import address_in
from harness.screen.x11.connection import open_display

SYSTEM_PYTHON = "/usr/bin/python3"
"""The one that has Debian's bindings."""


def native(toolkit, state):
    return [SYSTEM_PYTHON, str(FIXTURES / "native.py"), toolkit, state]


class Screen:
    """A display and a bus of the test's own. All that was started on it ends with it."""

    def __init__(self, folder):
        self._stack, self._folder = ExitStack(), folder
        self.env = {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder), "NO_AT_BRIDGE": "1"}
        self.env |= self._stack.enter_context(closing(VirtualDisplay(folder))).environment()
        bus = SessionBus(Command([], folder, os.environ | self.env), folder / "bus.log")
        self.env |= self._stack.enter_context(closing(bus)).environment()
        self.display = self._stack.enter_context(closing(open_display(address_in(self.env))))

    def start(self, argv, ready="ready"):
        log = self._folder / f"{os.urandom(4).hex()}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                argv, stdout=file, stderr=file, env=os.environ | self.env, cwd=self._folder, start_new_session=True
            )
        self._stack.callback(self.end, process)
        until(lambda: ready in log.read_text() or process.poll() is not None, 90)
        assert process.poll() is None, log.read_text()
        return process

    def end(self, process):
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def cover(self, left=0, top=0, width=1280, height=800):
        """With a black window of the test's own."""
        screen = self.display.screen()
        window = screen.root.create_window(
            left, top, width, height, 0, screen.root_depth, background_pixel=screen.black_pixel, override_redirect=True
        )
        window.map()
        self.display.sync()
        return window

    def close(self):
        self._stack.close()
