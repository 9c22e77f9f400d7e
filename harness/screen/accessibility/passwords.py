"""Finds out whether an app's native windows show a password field."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from jeepney import DBusErrorResponse

from harness.errors import Unknown
from harness.screen.accessibility.bus import Bus, Reference, connected

# These numbers are those of AtspiRole, AtspiStateType and AtspiTextGranularity in AT-SPI's atspi-constants.h.
_PASSWORD, _TEXT, _ENTRY = 40, 61, 79
_MULTI_LINE, _SHOWING, _VISIBLE = (1 << bit for bit in (17, 25, 30))
_LINE = 3
_MOST_WIDGETS = 3000
"""The most widgets that are looked at, to bound the time. The value is our own choice."""


def is_masked(bus: Bus, widget: Reference, role: int, states: int) -> bool:
    """Return whether the widget shows dots in place of its text.

    GTK 4 gives a masked entry the role of an ordinary one, and returns its real text. But when it is asked for one
    line of the text, it returns the dots, so the two answers differ unless the entry is empty. Only GTK 4 is asked
    this. Its widgets are recognised by never having the state "showing".
    """
    if role in (_TEXT, _ENTRY) and not states & (_MULTI_LINE | _SHOWING):
        with suppress(DBusErrorResponse):
            text = bus.call(widget, "Text.GetText", "ii", 0, bus.get(widget, "Text.CharacterCount"))
            laid_out = bus.call(widget, "Text.GetStringAtOffset", "iu", 0, _LINE)[0] if text else ""
            # If the lengths differ, the cause is not a mask, but text that an input method is still composing.
            return len(laid_out) == len(text) and bool(laid_out != text)
    return role == _PASSWORD


def shows_password_field(env: Mapping[str, str], pids: Collection[int]) -> bool:
    """Return whether these processes show a password field. A toolkit that does not describe its widgets shows none."""
    with suppress(Unknown), connected(env) as bus:
        for window in bus.windows_of(pids):
            waiting = list(bus.children(window))
            tells_showing = any(bus.call(each, "Accessible.GetState")[0] & _SHOWING for each in waiting)
            shown = _SHOWING if tells_showing else _VISIBLE
            if not bus.call(window, "Accessible.GetState")[0] & shown:
                continue
            for count, widget in enumerate(waiting):
                if count < _MOST_WIDGETS and (states := bus.call(widget, "Accessible.GetState")[0]) & shown:
                    if is_masked(bus, widget, bus.call(widget, "Accessible.GetRole"), states):
                        return True
                    waiting += bus.children(widget)
    return False
