"""Sends keys and clicks through the XTEST extension.

The input goes to whichever window is in front, so use this only on a display that the harness started.
"""

import re
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any

from Xlib import XK, X
from Xlib.protocol import event

from harness.errors import Failed
from harness.screen.x11.address import Address
from harness.screen.x11.connection import BROKEN, open_display
from harness.screen.x11.pings import Pings
from harness.screen.x11.tree import Toplevel, WindowTree
from harness.wording import clip

_KEYSYMS = {"Enter": "Return", "Backspace": "BackSpace", "PageUp": "Prior", "PageDown": "Next"}
_MODIFIERS = {"Alt": "Alt_L", "Control": "Control_L", "Meta": "Super_L", "Shift": "Shift_L"}
_BUTTONS = {"left": 1, "middle": 2, "right": 3}
_UNICODE = 0x01000000
"""X11 defines the keysym of a character beyond Latin-1 as its code point plus this number."""
# The numbers below are our own choices. No standard or other program fixes them.
_CATCHING_UP = 2.0
"""The longest wait, in seconds, for a window to confirm that it has read its input."""
_BLIND_WAIT = 0.1
"""The seconds to wait after sending input to a window that does not support pings."""


def find_windows(
    address: Address, pids: Collection[int], pattern: re.Pattern[str] | None, *, dialogs_only: bool
) -> list[Toplevel]:
    """Return the visible windows of these processes whose title matches the pattern, the topmost first."""
    found = []
    with suppress(*BROKEN), closing(open_display(address)) as display:
        for each in reversed(WindowTree(display, pids).toplevels()):
            window = each.outline
            is_wanted = window.kind == "dialog" or (window.kind == "normal" and not dialogs_only)
            if is_wanted and window.state == "shown" and (not pattern or pattern.search(window.title)):
                found.append(each)
    return found


class NativeDriver:
    def __init__(self, address: Address, window: Toplevel) -> None:
        self._display, self._window = open_display(address), window
        self._handle = self._display.create_resource_object("window", window.outline.id)
        self._pings = Pings(self._display)
        first, last = self._display.display.info.min_keycode, self._display.display.info.max_keycode
        layout = list(enumerate(self._display.get_keyboard_mapping(first, last - first + 1), first))
        self._spare = [code for code, row in layout if not any(row) or _was_lent(row)]
        fixed = [(code, row) for code, row in reversed(layout) if code not in self._spare]
        self._keys = {row[level]: (code, level) for code, row in fixed for level in (1, 0) if row[level]}
        self._lent: dict[int, int] = {}
        """Maps each keysym that the keyboard layout lacks to the spare key code that we have assigned to it."""

    def close(self) -> None:
        self._display.close()

    def press(self, strokes: Iterable[tuple[Sequence[str], str]]) -> None:
        """Press each stroke, which is a list of modifiers to hold, and a character or the DOM's name for a key."""
        self._focus()
        for modifiers, key in strokes:
            code, is_shifted = self._key_for(_keysym(key))
            held = dict.fromkeys([*modifiers, *["Shift"] * is_shifted])
            codes = [*(self._keys[XK.string_to_keysym(_MODIFIERS[each])][0] for each in held), code]
            self._send(X.KeyPress, codes)
            self._send(X.KeyRelease, reversed(codes))
            self._display.flush()  # The caller may pause between two strokes.
        self._catch_up()

    def click(self, at: tuple[float, float], button: str, count: int) -> None:
        """Click `count` times at the point `at`, which is measured in pixels from the window's top left corner."""
        self.point_at(at)
        for _ in range(count):
            self._send(X.ButtonPress, [_BUTTONS[button]])
            self._send(X.ButtonRelease, [_BUTTONS[button]])
        self._catch_up()

    def set_button(self, button: str, *, is_down: bool) -> None:
        self._send(X.ButtonPress if is_down else X.ButtonRelease, [_BUTTONS[button]])
        self._catch_up()

    def point_at(self, at: tuple[float, float]) -> None:
        """Move the mouse to the point `at` of the window."""
        box = self._window.outline.box
        x, y = map(int, at)
        size = self._display.screen().root.get_geometry()
        is_inside = 0 <= x < box.width and 0 <= y < box.height
        if not (is_inside and 0 <= box.left + x < size.width and 0 <= box.top + y < size.height):
            place = "the screen" if is_inside else "it"
            raise Failed(f"the window {clip(self._window.outline.title, 80)!r} is {box}, so {x},{y} is not on {place}")
        self._focus()
        self._display.xtest_fake_input(X.MotionNotify, x=box.left + x, y=box.top + y)
        self._catch_up()

    def ask_to_close(self) -> None:
        """Send the request that a window manager sends when the user clicks the window's close button."""
        atom = self._display.get_atom
        data = (32, [atom("WM_DELETE_WINDOW"), X.CurrentTime, 0, 0, 0])
        self._handle.send_event(event.ClientMessage(window=self._handle, client_type=atom("WM_PROTOCOLS"), data=data))
        self._display.sync()

    def _send(self, kind: int, details: Iterable[int]) -> None:
        for detail in details:
            self._display.xtest_fake_input(kind, detail)

    def _focus(self) -> None:
        """Raise the window and give it the keyboard focus, since the display may have no window manager to do that."""
        if getattr(self._display.get_input_focus().focus, "id", None) != self._handle.id:
            self._handle.configure(stack_mode=X.Above)
            self._handle.set_input_focus(X.RevertToPointerRoot, X.CurrentTime)
            self._catch_up()

    def _catch_up(self) -> None:
        """Wait until the window has read our input. It reads events in order, so its answer to a ping proves that."""
        self._display.sync()
        if self._window.outline.takes_ping:
            self._pings.ask(self._handle, is_tk=self._window.is_tk)
            self._pings.listen(_CATCHING_UP)
        else:  # A window that has not asked for pings may take one for a request to close, as xterm does.
            time.sleep(_BLIND_WAIT)

    def _key_for(self, keysym: int) -> tuple[int, int]:
        """Return the key code for the keysym, and 1 if Shift is needed. Assign a spare key if the layout has none."""
        if keysym in self._keys:
            return self._keys[keysym]
        if keysym not in self._lent:
            if len(self._lent) == len(self._spare):
                self._catch_up()  # The app must read the earlier keys before their meaning is changed.
                self._lent.clear()
            self._lent[keysym] = self._spare[len(self._lent)]
            self._display.change_keyboard_mapping(self._lent[keysym], [(keysym, keysym)])
            self._catch_up()
        return self._lent[keysym], 0


def _was_lent(row: Sequence[int]) -> bool:
    """Return whether an earlier step assigned a character to this spare key of the keyboard layout.

    `row` lists the key's symbols. Only a key that we assigned types the same character with and without Shift.
    """
    return row[0] == row[1] and (row[0] < 0x100 or row[0] >= _UNICODE)


def _keysym(key: str) -> Any:
    if len(key) > 1:
        return XK.string_to_keysym(_KEYSYMS.get(key, key.removeprefix("Arrow")))
    return ord(key) if ord(key) < 0x100 else _UNICODE + ord(key)
