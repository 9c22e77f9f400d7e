"""Lets one thread wake another that waits for descriptors."""

import os
from contextlib import suppress


class Doorbell:
    """A pipe that any thread can write to with `ring`, to end another thread's `System.await_readable`."""

    def __init__(self) -> None:
        self.descriptor, self._button = os.pipe()
        os.set_blocking(self._button, False)

    def ring(self, reason: bytes = b"!") -> None:
        with suppress(BlockingIOError):  # A full pipe wakes the reader already.
            os.write(self._button, reason)

    def hear(self) -> bytes:
        return os.read(self.descriptor, 4096)

    def close(self) -> None:
        os.close(self.descriptor)
        os.close(self._button)
