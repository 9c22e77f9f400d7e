"""Lets one thread wake another that waits for descriptors."""

import socket
from contextlib import suppress


class Doorbell:
    """Any thread can call `ring` to end another thread's wait for `descriptor` in `System.await_readable`.

    A doorbell is a pair of sockets, because Windows cannot wait for a pipe.
    """

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        self.descriptor = self._reader.fileno()

    def ring(self, reason: bytes = b"!") -> None:
        with suppress(OSError):  # The socket is either full, which wakes the reader anyway, or closed.
            self._writer.send(reason)

    def hear(self) -> bytes:
        """Return the `reason` bytes of every call of `ring` since the last `hear`. Block if there were none."""
        return self._reader.recv(4096)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
