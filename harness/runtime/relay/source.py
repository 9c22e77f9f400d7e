"""One side's bytes, as a parser wants them."""

import os
import select
from collections.abc import Iterator

LONGEST_MESSAGE = 4 << 20
"""Of a longer one, only the beginning is searched."""
_CHUNK = 1 << 16


class Unframed(Exception):
    """The bytes ended, or are not what the protocol promised. Those not yet taken are still in the buffer."""


class ByteSource:
    """It ends early once `alarm` is readable."""

    def __init__(self, descriptor: int, alarm: int) -> None:
        self.buffer = bytearray()
        self.was_reset = False
        self._descriptor = descriptor
        self._has_ended = False
        self._readable = select.poll()
        self._readable.register(descriptor, select.POLLIN)
        self._readable.register(alarm, select.POLLIN)

    def stop(self) -> None:
        """Any thread may call it. It takes effect after the next read."""
        self._has_ended = True

    def fill(self, seconds: float | None = None) -> bool:
        """Whether more came, in that time."""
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
        while (at := self.buffer.find(ending)) < 0:
            if len(self.buffer) > _CHUNK or not self.fill():
                raise Unframed
        return bytes(self.buffer[: at + len(ending)])

    def take(self, length: int) -> bytes:
        """At most that much of what has come."""
        data = bytes(self.buffer[:length])
        del self.buffer[:length]
        return data

    def stream(self, length: int | None = None) -> Iterator[bytes]:
        """That much, or all, as it comes."""
        while length != 0 and self.has_more():
            data = self.take(length or len(self.buffer))
            length = length and length - len(data)
            yield data
