"""A network namespace that has only a loopback, and notices when a program looks for a server outside it."""

import fcntl
import selectors
import socket
import struct
from contextlib import suppress

from harness.process.linux import namespaces, sockets
from harness.process.linux.background import start_thread

_SET_FLAGS, _UP = 0x8914, 0x1  # SIOCSIFFLAGS and IFF_UP, from linux/sockios.h and net/if.h.
_LOST = ("IpOutNoRoutes", "UdpNoPorts", "Ip6OutNoRoutes", "Udp6NoPorts")
"""The kernel's counters of packets for another machine, and of datagrams for a port on which nothing listens."""


class PrivateNetwork:
    """Moves this process permanently into a new network namespace.

    Call `namespaces.unshare_mounts` first, which gives the process the right to do so.
    """

    def __init__(self) -> None:
        outside = set(sockets.listeners())
        namespaces.unshare_network()
        with socket.socket() as control:
            fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        # We must notice when a client tries to reach a server outside the namespace. Counting refused connections would
        # not work, because a client that waits for its own server to start is refused too. So for each socket that
        # listens outside, a dummy socket listens here at the same address.
        self._stand_ins, self._was_called = selectors.DefaultSelector(), False
        for family, kind, address in outside:
            stand_in = socket.socket(family, kind)
            if family == socket.AF_INET6:
                stand_in.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            stand_in.bind(address)
            stand_in.listen()
            self._stand_ins.register(stand_in, selectors.EVENT_READ, stand_in)
        start_thread(self._hang_up)

    def _hang_up(self) -> None:
        while True:
            for key, _ in self._stand_ins.select():
                self._was_called = True
                with suppress(OSError):
                    key.data.accept()[0].close()

    def was_enough(self) -> bool:
        """Return whether the private network was sufficient: no program tried to reach anything outside it."""
        return not (self._stand_ins.select(0) or self._was_called or _lost_packets())


def _lost_packets() -> int:
    rows, counts = sockets.table_rows("snmp"), {row[0]: row[1] for row in sockets.table_rows("snmp6")}
    for names, values in zip(rows[::2], rows[1::2], strict=True):
        counts |= {names[0].rstrip(":") + name: value for name, value in zip(names, values, strict=True)}
    return sum(int(counts.get(name, 0)) for name in _LOST)
