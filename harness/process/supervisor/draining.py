"""Copies a command's output into the journal as it arrives, together with the time of arrival."""

import os
import time

from harness.process import wire
from harness.process.supervisor.spawning import Spawned

_CHUNK = 1 << 16
"""The default capacity of a pipe on Linux."""
_BACKLOG = 1 << 20
"""The largest capacity that Linux lets a user give a pipe.

Once `catch_up` has read this many bytes, any further bytes must have been written after it began.
"""


class Drain:
    def __init__(self, spawned: Spawned, journal: str, source: int, limit: int) -> None:
        self._spawned = spawned
        self._journal = os.open(journal, os.O_WRONLY | os.O_APPEND)
        self._source = source
        self._limit = limit
        self.lost: str | None = None
        """The reason why output is being discarded, if it is. Reading goes on, so that the app never blocks."""

    def read(self, descriptor: int) -> int:
        """Copy one chunk of output from the descriptor, and return its length."""
        try:
            data = os.read(descriptor, _CHUNK)
        except BlockingIOError:
            return 0
        except OSError:
            data = b""
        if not data:
            del self._spawned.outputs[descriptor]
            if descriptor != self._spawned.input:
                os.close(descriptor)
        elif controls := self._spawned.controls:
            moment = time.monotonic()
            for stream, part in controls.sort(data):
                self.store(stream, part, moment)
        else:
            self.store(self._spawned.outputs[descriptor], data)
        return len(data)

    def store(self, stream: int, data: bytes, moment: float | None = None) -> None:
        if self.lost:
            return
        try:
            if wire.append_frame(self._journal, self._source, stream, data, moment) > self._limit:
                self.lost = f"it passed the limit of {self._limit >> 20:,}MiB"
        except OSError as error:
            self.lost = error.strerror

    def catch_up(self) -> bool:
        """Copy all the output that was written before this call, and return whether there was any.

        Each descriptor is read until it would block. Asking for its size with FIONREAD is not enough, because a
        terminal can report fewer bytes than were written to it.
        """
        found = False
        for descriptor in list(self._spawned.outputs):
            total = 0
            while total <= _BACKLOG and (length := self.read(descriptor)):
                total += length
                found = True
        return found

    def close(self) -> None:
        os.close(self._journal)
