"""Keeps the start time of a run and the deadline of its current step."""

import time

from harness.errors import Unknown
from harness.units import show_duration

OWN_WORK_LIMIT = 30.0
"""The least number of seconds allowed for the harness's own work. This equals the default timeout of a step."""
LEEWAY = 0.1
"""What is seen up to this many seconds after a deadline is still in time. We chose five times a wait's usual pause."""


def require_seen_in_time(deadline: float, what: str, seen_at: float | None = None) -> None:
    """Raise Unknown if something was first seen well after its deadline, because it may have happened on either side.

    Call this after a wait has succeeded. `seen_at` is the time of the look that succeeded, by default now.
    """
    if (overdue := (seen_at or time.monotonic()) - deadline) > LEEWAY:
        raise Unknown(
            f"cannot tell whether {what} in time: a slow check or a busy machine delayed the look "
            f"until {show_duration(overdue)} after the deadline"
        )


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
