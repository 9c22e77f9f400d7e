"""Keeps a thread that makes call after call on its tracer's processor.

The two take turns, and waking an idle processor for each turn costs more than all the rest of a traced
call. The thread cannot tell: it is set free before it can ask for its affinity, or pass it on to a child.
"""

import ctypes
import os
import time

_RUN = 0.0005
"""Calls closer together than this are a run."""


class AffinityPinning:
    def __init__(self) -> None:
        self._current_processor = ctypes.CDLL(None).sched_getcpu
        self._affinities: dict[int, set[int]] = {}
        """What each had before; 0 is the tracer."""
        self._processor: set[int] = set()
        self._last_call = 0.0

    def note_call(self, thread: int) -> None:
        if thread in self._affinities:
            return
        now = time.monotonic()
        if now - self._last_call < _RUN:
            if not self._affinities:
                self._processor = {self._current_processor()}
                self._pin(0)
            self._pin(thread)
        self._last_call = now

    def _pin(self, thread: int) -> None:
        try:
            self._affinities[thread] = os.sched_getaffinity(thread)
            os.sched_setaffinity(thread, self._processor)
        except OSError:
            return  # it has died, or may not run there

    def forget(self, thread: int) -> None:
        """It has ended, and its id may go to a stranger."""
        self._affinities.pop(thread, None)

    def free_all(self) -> None:
        while self._affinities:
            try:
                os.sched_setaffinity(*self._affinities.popitem())
            except OSError:
                continue
