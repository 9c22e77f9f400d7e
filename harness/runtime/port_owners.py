"""Whose listener is it? A stranger's answer says nothing about the app."""

import ipaddress
import socket

from harness.errors import Failed, NoAnswer, Unknown
from harness.process import table
from harness.runtime.context import Context

_EVERYWHERE = {"127.0.0.1": ("0.0.0.0", "::"), "::1": ("::",)}


def loopback_addresses(host: str) -> list[str]:
    """Raises ValueError for any other host: the run cannot have started its listener."""
    if host in ("localhost", "0.0.0.0"):
        return ["127.0.0.1", "::1"]
    try:
        if ipaddress.ip_address(host).is_loopback:
            return [host]
    except ValueError:
        pass
    raise ValueError(f"{host} is not a loopback address, so the run cannot have started its listener")


def _serving(address: str) -> set[str]:
    """What a listener may be bound to, and still take connections to this address."""
    return {address, f"::ffff:{address}", *_EVERYWHERE.get(address, _EVERYWHERE["127.0.0.1"])}


def is_ours(context: Context, address: str, port: int) -> bool:
    return any(_serving(address).intersection(table.listening_addresses(pid, port)) for pid in context.processes.pids())


def _dial(address: str, port: int, timeout: float) -> socket.socket | None:
    try:
        return socket.create_connection((address, port), timeout)
    except TimeoutError:
        raise NoAnswer(f"port {port} neither accepted nor refused a connection") from None
    except OSError:
        return None


def _addresses(host: str) -> list[str]:
    try:
        return loopback_addresses(host)
    except ValueError as error:
        raise Unknown(str(error)) from None


def address_served_by(pids: list[int], host: str, port: int, timeout: float) -> str | None:
    """One of the host's on which one of these processes listens and accepts."""
    for bound in filter(None, (table.listening_addresses(pid, port) for pid in pids)):
        for address in _addresses(host):
            if _serving(address).intersection(bound) and not is_refused(address, port, timeout):
                return address
    return None


def is_refused(host: str, port: int, timeout: float) -> bool:
    for address in _addresses(host):
        if connection := _dial(address, port, timeout):
            connection.close()
            return False
    return True


def connect(context: Context, host: str, port: int, timeout: float) -> socket.socket:
    """A connection to a listener that this run started."""
    for address in _addresses(host):
        # Looked for before and after: a server may close its listener once it has accepted us.
        ours = is_ours(context, address, port)
        if not (connection := _dial(address, port, timeout)):
            continue
        if ours or is_ours(context, address, port):
            return connection
        connection.close()
        if again := _dial(address, port, timeout):  # else it was ours, and died in between
            again.close()
            raise Unknown(f"port {port} has a listener that this run did not start; use $port for a free one")
    raise Failed(f"nothing accepts connections on port {port}")
