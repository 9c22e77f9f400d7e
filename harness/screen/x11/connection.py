"""A connection to an X server of this machine, made as the app made its own."""

import re
import socket
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from Xlib import error
from Xlib.display import Display
from Xlib.support import connect

from harness.screen.x11.address import Address

_COOKIE = b"MIT-MAGIC-COOKIE-1"
_ANY_HOST = b"\xff\xff"
_credentials: ContextVar[tuple[bytes, bytes]] = ContextVar("credentials")
_own_credentials = connect.get_auth

BROKEN = (error.DisplayError, error.ConnectionClosedError, OSError)
"""What is raised when there is no server, or no longer."""


def _get_auth(*arguments: Any) -> Any:
    return _credentials.get(None) or _own_credentials(*arguments)


# python-xlib looks only in our own XAUTHORITY, and warns on standard output.
connect.get_auth = _get_auth  # type: ignore[assignment]


def open_display(address: Address) -> Any:
    number = re.sub(r".*:|\..*", "", address.display)
    token = _credentials.set(_cookie(address.authority, number.encode()))
    try:
        display = Display(f"unix/:{address.display.rpartition(':')[2]}")  # or it would try TCP next
    finally:
        _credentials.reset(token)
    display.set_error_handler(lambda *_: None)  # windows close while they are being asked
    return display


def _cookie(path: str, number: bytes) -> tuple[bytes, bytes]:
    """An entry of that file is a family, and four fields that each begin with their length."""
    with suppress(OSError), open(path, "rb") as file:
        while family := file.read(2):
            machine, display, kind, secret = (file.read(int.from_bytes(file.read(2))) for _ in range(4))
            is_here = family == _ANY_HOST or machine == socket.gethostname().encode()
            if is_here and display in (b"", number) and kind == _COOKIE:
                return kind, secret
    return b"", b""
