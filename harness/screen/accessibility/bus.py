"""Connects to the accessibility bus that an app uses, and calls the app's objects on it."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

from jeepney import DBusAddress, DBusErrorResponse, MessageFlag, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

from harness.errors import Unknown

Reference = tuple[str, str]
"""The bus name and the path of a D-Bus object."""
_DAEMON, _LAUNCHER = ("org.freedesktop.DBus", "/org/freedesktop/DBus"), ("org.a11y.Bus", "/org/a11y/bus")
_ROOT = "/org/a11y/atspi/accessible/root"
_TIME_LIMIT = 10.0
"""The seconds that one reading may take. It usually takes a tenth of a second; we chose to allow for a busy machine."""


class Bus:
    """A connection to a D-Bus bus. A call that the other side refuses raises `DBusErrorResponse`."""

    def __init__(self, address: str) -> None:
        self._deadline = time.monotonic() + _TIME_LIMIT
        try:
            self._connection = open_dbus_connection(address, auth_timeout=_TIME_LIMIT)
        except (RuntimeError, ValueError) as refusal:  # The address is not a Unix socket, or we may not use it.
            raise ConnectionError(refusal) from None

    def close(self) -> None:
        self._connection.close()

    def send(
        self, to: Reference, interface: str, method: str, signature: str = "", *body: object, may_start: bool = False
    ) -> Any:
        """Call a method, and return its result, or a tuple of several. `may_start` lets the bus start a service."""
        message = new_method_call(DBusAddress(to[1], to[0], interface), method, signature or None, body)
        if not may_start:
            message.header.flags |= MessageFlag.no_auto_start
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        results = unwrap_msg(self._connection.send_and_get_reply(message, timeout=left))
        return results[0] if len(results) == 1 else results

    def call(self, to: Reference, method: str, signature: str = "", *body: object) -> Any:
        """Call an AT-SPI method, which is named with its interface, as in `Text.GetText`."""
        interface, _, name = f"org.a11y.atspi.{method}".rpartition(".")
        return self.send(to, interface, name, signature, *body)

    def get(self, of: Reference, name: str) -> Any:
        """Return an AT-SPI property, which is named with its interface, as in `Accessible.Name`."""
        interface, _, name = f"org.a11y.atspi.{name}".rpartition(".")
        return self.send(of, "org.freedesktop.DBus.Properties", "Get", "ss", interface, name)[1]

    def children(self, of: Reference) -> Iterator[Reference]:
        """Yield an object's children one by one, because WebKit leaves its page out of `GetChildren`."""
        for index in range(self.get(of, "Accessible.ChildCount")):
            yield self.call(of, "Accessible.GetChildAtIndex", "i", index)

    def windows_of(self, pids: Collection[int]) -> list[Reference]:
        """Return the top-level objects of these processes. No other program on the bus is asked anything."""
        windows: list[Reference] = []
        for name in self.send(_DAEMON, _DAEMON[0], "ListNames"):
            with suppress(DBusErrorResponse):  # The connection has gone, or it is a helper's, which has no root.
                if name[0] == ":" and self.send(_DAEMON, _DAEMON[0], "GetConnectionUnixProcessID", "s", name) in pids:
                    windows += self.children((name, _ROOT))
        return windows


def _ask_for_address(session: str, *, may_start: bool) -> str:
    with closing(Bus(session)) as bus:
        address: str = bus.send(_LAUNCHER, _LAUNCHER[0], "GetAddress", may_start=may_start)
    return address


def start(session: str) -> None:
    """Start the accessibility bus of this session bus, if it is installed. GTK does that itself, but Qt does not."""
    with suppress(DBusErrorResponse, OSError):  # Reading a window will say what is missing.
        _ask_for_address(session, may_start=True)


@contextmanager
def connected(env: Mapping[str, str]) -> Iterator[Bus]:
    """Yield the accessibility bus of an app that has this environment. Raise `Unknown` if reading from it fails."""
    try:
        with closing(Bus(env.get("AT_SPI_BUS_ADDRESS") or _address_in_session(env))) as bus:
            yield bus
    except TimeoutError:
        raise Unknown(f"the app did not describe its widgets within {_TIME_LIMIT:.0f}s", final=False) from None
    except OSError as error:
        raise Unknown(f"the accessibility bus cannot be reached: {error}") from None
    except DBusErrorResponse as refusal:
        raise Unknown(f"a widget could not be read, and may have just gone: {refusal.name}", final=False) from None


def _address_in_session(env: Mapping[str, str]) -> str:
    if not (session := env.get("DBUS_SESSION_BUS_ADDRESS")):
        raise Unknown("the app has no D-Bus session; in a scenario, set app.display: true (Debian: dbus-daemon)")
    try:
        return _ask_for_address(session, may_start=False)
    except DBusErrorResponse:
        raise Unknown("the app's D-Bus session has no accessibility bus; install it (Debian: at-spi2-core)") from None
