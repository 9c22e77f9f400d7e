"""Drives a WebKit page. The inspector has no input, so keys and clicks go through the X11 display, as a user's do."""

import math
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from harness.errors import NoAnswer, Unknown
from harness.screen.diagnose.causes import PATIENCE
from harness.screen.diagnose.desktop import Box
from harness.screen.pages.driving import Driver
from harness.screen.pages.keys import modifier_names
from harness.screen.pages.protocol import Json, PageInterrupted
from harness.screen.pages.window import Window
from harness.screen.x11.address import Address
from harness.screen.x11.connection import open_display
from harness.screen.x11.driving import NativeDriver
from harness.screen.x11.tree import WindowTree

_READ_INPUT_LOG = """(() => {
  if (!globalThis.crashHarnessInput) {
    const log = (globalThis.crashHarnessInput = { count: 0 });
    for (const kind of ["keydown", "keyup", "mousedown", "mouseup"]) addEventListener(kind, () => log.count++, true);
    for (const kind of ["mouseover", "mousemove"])
      addEventListener(kind, (e) => (log.at = [e.clientX, e.clientY]), true);
  }
  const log = { ...crashHarnessInput, hasFocus: document.hasFocus() };
  crashHarnessInput.at = null;
  return log;
})()"""
"""This script returns how many keys and clicks a document has had, and where it saw the mouse since it last ran."""
_QUIET_ROUNDS = 2
"""WebKit hands a page one event at a time. If this many readings in a row find no new event, no more are waiting."""
_MOST_CORRECTIONS = 8
"""How often the mouse may be moved nearer to its goal. We chose the value; only a zoomed page needs more than one."""
_CORNERS: "WeakKeyDictionary[Window, tuple[float, float]]" = WeakKeyDictionary()
"""The latest known position of each page's top left corner in its native window."""


@dataclass
class WebKitDriver(Driver):
    display: Address | str
    """The display to send input to, or the reason why there is none that may be used."""

    can_start_crash = False
    hears_dialogs = False

    def start_crash(self, *, out_of_memory: bool, answers: bool) -> None:
        raise Unknown("WebKit's web process can only be killed; leave `reason` out")

    def renderer_pid(self) -> int:
        self.result(self.browser.list_processes())
        if len(pids := self.browser.pids("renderer")) != 1:
            raise Unknown(f"WebKit does not say which web process draws the window {self.window}")
        return pids[0]

    def send_input(self, method: str, events: list[Json]) -> None:
        is_keys = method == "Input.dispatchKeyEvent"
        with ExitStack() as connections, suppress(PageInterrupted):  # The input may make the page navigate or close.
            native, box = self._focus(connections, needs_keyboard=is_keys)
            before = self._count_events()
            if is_keys:
                pressed = [each for each in events if each["type"] != "keyUp" and "location" not in each]
                native.press([(modifier_names(each["modifiers"]), each["key"]) for each in pressed])
            for each in () if is_keys else events:
                if each["type"] == "mouseMoved":
                    self._move(native, box, each["x"], each["y"])
                else:
                    native.set_button(each["button"], is_down=each["type"] == "mousePressed")
            self._await_events(before)

    def _focus(self, connections: ExitStack, *, needs_keyboard: bool) -> tuple[NativeDriver, Box]:
        """Bring the page's native window to the front, and return a driver for that window and its place."""
        if isinstance(self.display, str):
            raise Unknown(self.display)
        self.result(self.window.ask_whereabouts())
        if not (geometry := self.window.geometry) or not self.browser.find_processes:
            raise Unknown(f"the window {self.window} does not say where it is")
        display = connections.enter_context(closing(open_display(self.display)))
        windows = WindowTree(display, self.browser.find_processes()).toplevels()
        shown = [each for each in windows if each.outline.state == "shown"]
        nearest = min((geometry.distance_to(each.outline.box) for each in shown), default=0)
        fitting = [each for each in shown if geometry.distance_to(each.outline.box) == nearest]
        # If several windows are in the same place, the right one is the one that gives the page the focus.
        for each in reversed(fitting):
            native = connections.enter_context(closing(NativeDriver(self.display, each)))
            native.press([])
            has_focus = any(self._read_log()["hasFocus"] for _ in range(1 + _QUIET_ROUNDS))
            if has_focus or (len(fitting) == 1 and not needs_keyboard):
                return native, each.outline.box
        raise Unknown(f"the page of the window {self.window} does not get the keyboard focus; click in it first")

    def _read_log(self) -> Json:
        log: Json = self.result(self.window.evaluate(_READ_INPUT_LOG))["result"].get("value") or {}
        return {"count": 0, "hasFocus": False} | log

    def _count_events(self) -> int:
        """Return how many keys and clicks the page and its frames have had."""
        contexts = [each for frame, each in self.window.contexts.copy().items() if frame != self.window.id]
        frames = [self.window.evaluate(_READ_INPUT_LOG, contextId=each) for each in contexts]
        count: int = self._read_log()["count"]  # Answers come in order, so the frames have answered too.
        return count + sum((each.value or {}).get("count", 0) for each in frames)

    def _await_events(self, count: int) -> None:
        """Wait until the page has handled all the input, or has stopped answering, as it does in a dialog."""
        deadline, quiet_rounds = self.deadline, 0
        with suppress(NoAnswer):
            while quiet_rounds < _QUIET_ROUNDS:
                self.deadline = time.monotonic() + PATIENCE
                count, earlier = self._count_events(), count
                quiet_rounds = quiet_rounds + 1 if count == earlier else 0
                if time.monotonic() > deadline:
                    raise Unknown(f"the window {self.window} was still handling its input when the time was up")
        self.deadline = deadline

    def _move(self, native: NativeDriver, box: Box, x: float, y: float) -> None:
        """Move the mouse to a point of the page.

        Nothing tells where the page lies in its window, so that is learnt from where the page sees the mouse. The page
        sees nothing while the mouse stays outside it or inside one of its frames.
        """
        size = self.window.geometry
        assert size

        def point_at(left: float, top: float) -> tuple[float, float] | None:
            left, top = min(max(round(left), 0), box.width - 1), min(max(round(top), 0), box.height - 1)
            native.point_at((left, top))
            if at := next(filter(None, (self._read_log().get("at") for _ in range(_QUIET_ROUNDS))), None):
                _CORNERS[self.window] = left - at[0] * size.scale, top - at[1] * size.scale
            return at

        if self.window not in _CORNERS and not (point_at(0, 0) or point_at(box.width / 2, box.height / 2)):
            _CORNERS[self.window] = 0, box.height - size.inner_height * size.scale  # A frame fills the page.
        for _ in range(_MOST_CORRECTIONS):
            left, top = _CORNERS[self.window]
            if not (at := point_at(left + x * size.scale, top + y * size.scale)) or math.dist(at, (x, y)) < 2:
                return
            if not (0 <= x < size.inner_width and 0 <= y < size.inner_height):  # A drag may aim past the window's edge.
                return
        raise Unknown(f"the mouse could not be brought to {x:.0f},{y:.0f} in the window {self.window}")
