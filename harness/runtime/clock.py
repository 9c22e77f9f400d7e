"""The time of one run, and the deadline of its current step."""

import time

OWN_WORK_LIMIT = 30.0


class Clock:
    def __init__(self, timeout: float) -> None:
        self.began = time.monotonic()
        self._default_timeout = self.step_timeout = timeout
        self.deadline = self.began + timeout
        self.outer_limit: tuple[float, float] | None = None
        """The deadline and timeout of an enclosing step that has one."""

    def begin_step(self, timeout: float | None) -> None:
        self.step_timeout = self._default_timeout if timeout is None else timeout
        self.deadline = time.monotonic() + self.step_timeout

    def patience(self) -> float:
        """The deadline for the harness's own work, which a short wait on the app must not cut off."""
        return time.monotonic() + max(self.step_timeout, OWN_WORK_LIMIT)

    def offset(self, moment: float | None = None) -> float:
        """A moment by `time.monotonic`, or now, as the record has it: in seconds since the run began."""
        return round((time.monotonic() if moment is None else moment) - self.began, 6)
