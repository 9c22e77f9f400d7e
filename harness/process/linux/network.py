"""The machine's servers, and a network namespace with only a loopback that notices when they are looked for."""

import fcntl
import ipaddress
import os
import re
import selectors
import signal
import socket
import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from harness.process.linux import namespaces

_SET_FLAGS, _UP = 0x8914, 0x1
_TCP_LISTENS, _UDP_LISTENS, _UNIX_LISTENS = "0A", "07", "00010000"
_LOST = ("IpOutNoRoutes", "UdpNoPorts", "Ip6OutNoRoutes", "Udp6NoPorts")
"""Counters of packets for another machine, and of datagrams for a service that is not there."""
_OPEN_NO_FILES = re.compile(r"(/var)?/run/(nscd|systemd/(userdb|resolve|journal))/|/dev/log$|@?/tmp/\.X11-unix/")
"""Name services, logs and displays, which libraries call unasked. Not the system bus: it starts services."""


class PrivateNetwork:
    """The calling process moves into it for good. Only after `unshare_mounts`, which gives it the right to."""

    def __init__(self) -> None:
        outside = set(_listeners())
        namespaces.unshare_network()
        with socket.socket() as control:
            fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        # A refused connection is also how a client waits for its server, so each listener outside gets a stand-in.
        self._stand_ins, self._was_called = selectors.DefaultSelector(), False
        for family, kind, address in outside:
            stand_in = socket.socket(family, kind)
            if family == socket.AF_INET6:
                stand_in.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            stand_in.bind(address)
            stand_in.listen()
            self._stand_ins.register(stand_in, selectors.EVENT_READ, stand_in)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are for the main thread
        threading.Thread(target=self._hang_up, daemon=True).start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _hang_up(self) -> None:
        while True:
            for key, _ in self._stand_ins.select():
                self._was_called = True
                with suppress(OSError):
                    key.data.accept()[0].close()

    def was_enough(self) -> bool:
        """Nothing in it has tried to reach what the machine's own network might have had."""
        return not (self._stand_ins.select(0) or self._was_called or _lost_packets())


def is_any_served(addresses: Iterable[str], sandbox: str) -> bool:
    """Whether a server may answer now at any of these, as `tracing.peers` lists them, that is not in the sandbox."""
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
    return bool(names) and any(" ".join(row[7:]) in names for row in _rows("unix"))


@cache
def _is_this_machine(packed: bytes) -> bool:
    """Only its own addresses can be bound."""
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
    return [int(row[1].rpartition(":")[2], 16) for row in _rows(table) if row[3] == state]


def _rows(name: str) -> list[list[str]]:
    with suppress(FileNotFoundError):  # a kernel with no IPv6
        return [line.split() for line in os.fsdecode(Path("/proc/self/net", name).read_bytes()).split("\n") if line]
    return []


def _listeners() -> Iterator[tuple[int, int, tuple[str, int] | str]]:
    for name, families in (("tcp", [socket.AF_INET]), ("tcp6", [socket.AF_INET, socket.AF_INET6])):
        for port in _ports(name, _TCP_LISTENS):
            yield from ((family, socket.SOCK_STREAM, ("", port)) for family in families)
    for row in _rows("unix"):  # those with a path are files, and still within reach
        if len(row) == 8 and row[3] == _UNIX_LISTENS and row[7].startswith("@"):
            yield socket.AF_UNIX, int(row[4], 16), row[7].replace("@", "\0")


def _lost_packets() -> int:
    rows, counts = _rows("snmp"), {row[0]: row[1] for row in _rows("snmp6")}
    for names, values in zip(rows[::2], rows[1::2], strict=True):
        counts |= {names[0].rstrip(":") + name: value for name, value in zip(names, values, strict=True)}
    return sum(int(counts.get(name, 0)) for name in _LOST)
