"""Buffers the bytes that arrive from one side of a connection, for the protocol parsers."""

import os
import select
from collections.abc import Iterator

LONGEST_MESSAGE = 4 << 20
"""The most bytes of one message that are held in memory and matched against a regex."""
_CHUNK = 1 << 16


class Unframed(Exception):
    """The stream ended early or broke its protocol. The bytes that were not yet taken are still in the buffer."""


class ByteSource:
    """A buffered reader of a file descriptor, which stops reading once the descriptor `alarm` becomes readable."""

    def __init__(self, descriptor: int, alarm: int) -> None:
        self.buffer = bytearray()
        self.was_reset = False
        self._descriptor = descriptor
        self._has_ended = False
        self._readable = select.poll()
        self._readable.register(descriptor, select.POLLIN)
        self._readable.register(alarm, select.POLLIN)

    def stop(self) -> None:
        """End the stream after the read that is in progress. This is safe to call from any thread."""
        self._has_ended = True

    def fill(self, seconds: float | None = None) -> bool:
        """Wait up to `seconds` for more bytes, add them to the buffer, and return whether any came."""
        while not self._has_ended and (ready := self._readable.poll(None if seconds is None else seconds * 1000)):
            if any(descriptor != self._descriptor for descriptor, _ in ready):
                return False
            try:
                data = os.read(self._descriptor, _CHUNK)
            except BlockingIOError:
                continue
            except OSError:
                data, self.was_reset = b"", True
            self.buffer += data
            self._has_ended |= not data
            return bool(data)
        return False

    def has_more(self) -> bool:
        return bool(self.buffer) or self.fill()

    def peek(self, length: int) -> bytes:
        while len(self.buffer) < length:
            if not self.fill():
                raise Unframed
        return bytes(self.buffer[:length])

    def peek_through(self, ending: bytes) -> bytes:
        """Wait for `ending`, and return the bytes up to and including it, without removing them from the buffer."""
        while (at := self.buffer.find(ending)) < 0:
            if len(self.buffer) > _CHUNK or not self.fill():
                raise Unframed
        return bytes(self.buffer[: at + len(ending)])

    def take(self, length: int) -> bytes:
        """Remove and return up to `length` bytes from the buffer, without waiting for more."""
        data = bytes(self.buffer[:length])
        del self.buffer[:length]
        return data

    def stream(self, length: int | None = None) -> Iterator[bytes]:
        """Yield the next `length` bytes as they arrive, or all remaining bytes if `length` is None."""
        while length != 0 and self.has_more():
            data = self.take(length or len(self.buffer))
            length = length and length - len(data)
            yield data
