"""Lets one thread wake another that waits for descriptors."""

import os
from contextlib import suppress


class Doorbell:
    """Any thread may ring it, to end a wait in `System.await_readable`."""

    def __init__(self) -> None:
        self.descriptor, self._button = os.pipe()
        os.set_blocking(self._button, False)

    def ring(self, reason: bytes = b"!") -> None:
        with suppress(BlockingIOError):  # it is ringing already
            os.write(self._button, reason)

    def hear(self) -> bytes:
        return os.read(self.descriptor, 4096)

    def close(self) -> None:
        os.close(self.descriptor)
        os.close(self._button)
