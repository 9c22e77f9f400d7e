"""Connects to a local X server, using the same credentials as the app."""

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
"""The exceptions that python-xlib raises when the X server cannot be reached or has gone away."""


def _get_auth(*arguments: Any) -> Any:
    return _credentials.get(None) or _own_credentials(*arguments)


# python-xlib's own function reads only our XAUTHORITY, not the app's, and prints warnings to standard output.
connect.get_auth = _get_auth  # type: ignore[assignment]


def open_display(address: Address) -> Any:
    number = re.sub(r".*:|\..*", "", address.display)
    token = _credentials.set(_cookie(address.authority, number.encode()))
    try:
        display = Display(f"unix/:{address.display.rpartition(':')[2]}")  # "unix/" prevents a fallback to TCP.
    finally:
        _credentials.reset(token)
    display.set_error_handler(lambda *_: None)  # Errors are expected, since a window may close at any time.
    return display


def _cookie(path: str, number: bytes) -> tuple[bytes, bytes]:
    """Return the authentication method and secret for the display number, read from an Xauthority file.

    Each entry in that file is a two-byte address family, followed by four fields that each start with their length.
    """
    with suppress(OSError), open(path, "rb") as file:
        while family := file.read(2):
            machine, display, kind, secret = (file.read(int.from_bytes(file.read(2))) for _ in range(4))
            is_here = family == _ANY_HOST or machine == socket.gethostname().encode()
            if is_here and display in (b"", number) and kind == _COOKIE:
                return kind, secret
    return b"", b""
