"""Where an app's display is. The probe loads this whether or not there is one, so it imports little."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from harness.process.host import host

_LOCAL = re.compile(r"(unix)?:\d{1,5}(\.\d+)?")


class Address(NamedTuple):
    display: str
    authority: str


def address_in(env: Mapping[str, str]) -> Address | str:
    """Or why that environment names no screen that can be read."""
    name = env.get("DISPLAY")
    if not name:
        return "it is a Wayland display" if env.get("WAYLAND_DISPLAY") else "there is no X11 display"
    if not _LOCAL.fullmatch(name):
        return f"the display {name} is not one of this machine's"
    home = env.get("HOME") or os.path.expanduser("~")
    return Address(name, env.get("XAUTHORITY") or os.path.join(home, ".Xauthority"))


def address_of(pids: Iterable[int]) -> Address | str:
    """Of an app that we did not start. Chromium writes over its environment, so ours is the last resort."""
    if not host.uses_x11:
        return f"the screen of {host.name} cannot be read"
    environments = (env for env in map(host.environment_of, pids) if "DISPLAY" in env or "WAYLAND_DISPLAY" in env)
    return address_in(next(environments, os.environ))
