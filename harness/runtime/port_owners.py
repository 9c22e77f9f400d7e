"""Connects only to ports on which the run's own processes listen. Another program's answer proves nothing."""

import ipaddress
import socket

from harness.errors import Failed, NoAnswer, Unknown
from harness.process import table
from harness.runtime.context import Context

_WILDCARDS = {"127.0.0.1": ("0.0.0.0", "::"), "::1": ("::",)}
"""The wildcard addresses whose listeners also accept connections to each loopback address."""


def loopback_addresses(host: str) -> list[str]:
    """Return the loopback addresses that the host name stands for, or raise ValueError for any other host."""
    if host in ("localhost", "0.0.0.0"):
        return ["127.0.0.1", "::1"]
    try:
        if ipaddress.ip_address(host).is_loopback:
            return [host]
    except ValueError:
        pass
    raise ValueError(f"{host} is not a loopback address, so the run cannot have started its listener")


def _serving(address: str) -> set[str]:
    """Return every address to which a listener can be bound and still accept connections to this address."""
    return {address, f"::ffff:{address}", *_WILDCARDS.get(address, _WILDCARDS["127.0.0.1"])}


def is_ours(context: Context, address: str, port: int) -> bool:
    """Return whether one of the run's processes listens on this address and port."""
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
    """Return an address of the host on which one of these processes accepts connections, or None."""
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
    """Connect to the port. Raise FAIL if nothing listens, and UNKNOWN if the run did not start the listener."""
    # A relay accepts connections even if its server is dead, and our request could use up a disruption.
    if server := context.relayed_ports.get(port):
        raise Unknown(f"port {port} belongs to a relay, which is for the app to use; check the server's port, {server}")
    for address in _addresses(host):
        # Check the owner before and after connecting: a server may close its listener once it accepts us.
        ours = is_ours(context, address, port)
        if not (connection := _dial(address, port, timeout)):
            continue
        if ours or is_ours(context, address, port):
            return connection
        connection.close()
        if again := _dial(address, port, timeout):  # If this fails, the listener was ours and has just died.
            again.close()
            raise Unknown(f"port {port} has a listener that this run did not start; use $port for a free one")
    raise Failed(f"nothing accepts connections on port {port}")
