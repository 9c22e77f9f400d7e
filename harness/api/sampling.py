"""Keeps sampling a session's app while the caller's own code runs between the steps."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harness.errors import Unknown
from harness.runtime.monitor import TICK
from harness.runtime.observers.usage import Sampler


class BackgroundSampling:
    """Samples the app's resource use in a thread, but never during a step, so other code need not be thread-safe."""

    def __init__(self) -> None:
        self.paused = threading.RLock()
        """No sample is taken in the background while this lock is held."""
        self._is_over = threading.Event()

    @contextmanager
    def running(self, sampler: Sampler) -> Iterator[None]:
        thread = threading.Thread(target=self._sample, args=(sampler,), name="crash-harness sampler", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._is_over.set()
            thread.join()

    @contextmanager
    def resumed(self) -> Iterator[None]:
        """Release `paused` during this block, so that samples are taken. The caller must hold that lock."""
        self.paused.release()
        try:
            yield
        finally:
            self.paused.acquire()

    def _sample(self, sampler: Sampler) -> None:
        while not self._is_over.wait(TICK):
            if self.paused.acquire(blocking=False):
                try:
                    with suppress(Unknown):  # If the supervisor is lost, the run remembers that and reports it later.
                        sampler.tick()
                finally:
                    self.paused.release()
