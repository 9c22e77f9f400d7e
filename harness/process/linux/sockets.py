"""Finds out from /proc/net which sockets of this machine are listening."""

import ipaddress
import os
import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_TCP_LISTENS, _UDP_LISTENS, _UNIX_LISTENS = "0A", "07", "00010000"
"""The values that mark a listening socket in the tables of /proc/net."""
_OPEN_NO_FILES = re.compile(r"(/var)?/run/(nscd|systemd/(userdb|resolve|journal))/|/dev/log$|@?/tmp/\.X11-unix/")
"""Matches the sockets of name services, system logs and X displays. Libraries call these by themselves, and these
servers do not read the app's files. The system bus is not listed, because it can start other services.
"""


def is_any_served(addresses: Iterable[str], sandbox: str) -> bool:
    """Return whether a server outside the sandbox may be listening at any of these socket addresses.

    The addresses are in the text format of `tracing.peers.address`.
    """
    ports, names = set[int](), set[str]()
    for address in addresses:
        if _OPEN_NO_FILES.match(address):
            continue
        if address.startswith("/"):
            if os.path.exists(address) and not os.path.realpath(address).startswith(f"{sandbox}/"):
                return True
        elif address.startswith("@"):
            names.add(address)
        else:
            port, _, machine = address.partition(" ")
            if not _is_this_machine(bytes.fromhex(machine)):
                return True
            ports.add(int(port))
    for table, state in {"tcp": _TCP_LISTENS, "udp": _UDP_LISTENS}.items() if ports else ():
        if not ports.isdisjoint([*_ports(table, state), *_ports(f"{table}6", state)]):
            return True
    return bool(names) and any(" ".join(row[7:]) in names for row in table_rows("unix"))


@cache
def _is_this_machine(packed: bytes) -> bool:
    """Return whether the packed IP address belongs to this machine, by trying to bind a socket to the address."""
    packed = packed.removeprefix(bytes(10) + b"\xff\xff")
    family = socket.AF_INET if len(packed) == 4 else socket.AF_INET6
    try:
        address = ipaddress.ip_address(packed)
        if not (address.is_loopback or address.is_unspecified):
            with socket.socket(family, socket.SOCK_DGRAM) as trial:
                trial.bind((str(address), 0))
    except (OSError, ValueError):
        return False
    return not address.is_multicast


def _ports(table: str, state: str) -> list[int]:
    return [int(row[1].rpartition(":")[2], 16) for row in table_rows(table) if row[3] == state]


def table_rows(name: str) -> list[list[str]]:
    """Return the words of each line of a table in /proc/net."""
    with suppress(FileNotFoundError):  # A kernel without IPv6 lacks some tables.
        return [line.split() for line in os.fsdecode(Path("/proc/self/net", name).read_bytes()).split("\n") if line]
    return []


def listeners() -> Iterator[tuple[int, int, tuple[str, int] | str]]:
    """Yield the family, type and address of each TCP or abstract Unix socket that is listening."""
    for name, families in (("tcp", [socket.AF_INET]), ("tcp6", [socket.AF_INET, socket.AF_INET6])):
        for port in _ports(name, _TCP_LISTENS):
            yield from ((family, socket.SOCK_STREAM, ("", port)) for family in families)
    # A socket with a path is a file, which can still be reached from another network namespace.
    for row in table_rows("unix"):
        if len(row) == 8 and row[3] == _UNIX_LISTENS and row[7].startswith("@"):
            yield socket.AF_UNIX, int(row[4], 16), row[7].replace("@", "\0")
