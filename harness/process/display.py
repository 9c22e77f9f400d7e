"""A virtual X display, for running apps that have windows on a machine that has no screen."""

import os
import secrets
import shutil
import struct
from collections.abc import Mapping
from pathlib import Path

from harness.process.child import Command
from harness.process.helper_server import HelperServer
from harness.process.host import host
from harness.process.ledger import Ledger
from harness.process.users import User

PROGRAM = "Xvfb"
_ANY_HOST = 0xFFFF
"""The address family in an Xauthority entry that matches every host (FamilyWild in Xauth.h)."""
_NUMBERS = range(1000, 59000)
"""The display numbers to choose from. Desktops and SSH use lower ones, and a number plus 6000 must be a TCP port."""


def is_needed(env: Mapping[str, str]) -> bool:
    return host.uses_x11 and not (env.get("DISPLAY") or env.get("WAYLAND_DISPLAY"))


def is_installed() -> bool:
    return shutil.which(PROGRAM) is not None


def _unused_number() -> int:
    """Return a display number that has no socket file. It is random, so that simultaneous runs get different ones.

    Xvfb must not choose the number itself. In a container that shares the desktop's sockets but not its network, Xvfb
    would think that the desktop's display is free, and would replace the desktop's socket.
    """
    while True:
        number = secrets.choice(_NUMBERS)
        if not Path(f"/tmp/.X11-unix/X{number}").exists():
            return number


class VirtualDisplay(HelperServer):
    """An Xvfb server to which only the harness's user, and the given `user`, may connect."""

    def __init__(self, folder: Path, ledger: Ledger | None = None, user: User | None = None) -> None:
        self._authority = folder / "Xauthority"
        fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
        entry = struct.pack(">H", _ANY_HOST) + b"".join(struct.pack(">H", len(each)) + each for each in fields)
        self._authority.touch(0o600)
        self._authority.write_bytes(entry)
        if user:
            os.chown(self._authority, user.uid, user.gid)
            folder.chmod(0o711)
        argv = [PROGRAM, f":{_unused_number()}", "-displayfd", "1", "-auth", str(self._authority)]
        argv += ["-nolisten", "tcp", "-noreset"]
        # `-s 0` switches the screen saver off, because a blank screen would look like a fault of the app.
        command = Command([*argv, "-s", "0", "-screen", "0", "1280x800x24"], folder, os.environ)
        super().__init__(command, folder / "display.log", ledger)

    def environment(self) -> dict[str, str]:
        """Wait until the display accepts connections, and return the variables that an app needs to use it."""
        number = self._await_address(f"the virtual display ({PROGRAM})")
        return {"DISPLAY": f":{number}", "XAUTHORITY": str(self._authority)}
