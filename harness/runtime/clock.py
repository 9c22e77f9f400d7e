"""Keeps the start time of a run and the deadline of its current step."""

import time

OWN_WORK_LIMIT = 30.0
"""The least number of seconds allowed for the harness's own work. This equals the default timeout of a step."""


class Clock:
    def __init__(self, timeout: float) -> None:
        self.began = time.monotonic()
        self._default_timeout = self.step_timeout = timeout
        self.deadline = self.began + timeout
        self.outer_limit: tuple[float, float] | None = None
        """The deadline and the timeout of the enclosing step, such as a `repeat`, if that step has a timeout."""

    def begin_step(self, timeout: float | None) -> None:
        self.step_timeout = self._default_timeout if timeout is None else timeout
        self.deadline = time.monotonic() + self.step_timeout

    def patience(self) -> float:
        """Return a deadline for the harness's own work, such as reading files.

        The time allowed is the step's timeout, but at least `OWN_WORK_LIMIT`.
        """
        return time.monotonic() + max(self.step_timeout, OWN_WORK_LIMIT)

    def offset(self, moment: float | None = None) -> float:
        """Convert a `time.monotonic` value, or the present moment, to seconds since the run began."""
        return round((time.monotonic() if moment is None else moment) - self.began, 6)
