"""Finds out whether an app's native windows show a password field."""

from collections.abc import Collection, Mapping

from harness.errors import Unknown
from harness.screen.accessibility.bus import connected

_PASSWORD, _SHOWING = 40, 1 << 25
"""The role of a password field and the state of a showing widget, from AT-SPI's atspi-constants.h."""
_MOST_WIDGETS = 3000
"""The most widgets that are looked at, to bound the time. The value is our own choice."""


def shows_password_field(env: Mapping[str, str], pids: Collection[int]) -> bool:
    """Return whether these processes show a password field. A toolkit that does not describe its widgets shows none."""
    try:
        with connected(env) as bus:
            waiting = bus.windows_of(pids)
            for count, widget in enumerate(waiting):
                if count < _MOST_WIDGETS and bus.call(widget, "Accessible.GetState")[0] & _SHOWING:
                    if bus.call(widget, "Accessible.GetRole") == _PASSWORD:
                        return True
                    waiting += bus.children(widget)
    except Unknown:
        return False
    return False
