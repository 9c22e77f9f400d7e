"""Works out which X11 display an app uses. This module does not load python-xlib."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from harness.process.host import host

_LOCAL = re.compile(r"(unix)?:\d{1,5}(\.\d+)?")


class Address(NamedTuple):
    """The name of an X11 display, and the path of the Xauthority file that grants access to it."""

    display: str
    authority: str


def address_in(env: Mapping[str, str]) -> Address | str:
    """Return the local X11 display that the environment names, or the reason why there is no readable display."""
    name = env.get("DISPLAY")
    if not name:
        return "it is a Wayland display" if env.get("WAYLAND_DISPLAY") else "there is no X11 display"
    if not _LOCAL.fullmatch(name):
        return f"the display {name} is not one of this machine's"
    home = env.get("HOME") or os.path.expanduser("~")
    return Address(name, env.get("XAUTHORITY") or os.path.join(home, ".Xauthority"))


def environment_of(pids: Iterable[int]) -> Mapping[str, str]:
    """Return the environment of the first of these processes that names a display.

    Chromium overwrites its own environment. If no process names a display, our own environment is used.
    """
    environments = (env for env in map(host.environment_of, pids) if "DISPLAY" in env or "WAYLAND_DISPLAY" in env)
    return next(environments, os.environ)


def address_of(pids: Iterable[int]) -> Address | str:
    """Return the X11 display of running processes, or the reason why there is no readable display."""
    return address_in(environment_of(pids)) if host.uses_x11 else f"the screen of {host.name} cannot be read"
