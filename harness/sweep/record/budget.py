"""The time that a sweep may spend on its states."""

import math
import time
from dataclasses import dataclass

from harness.errors import Unknown


class Unreached(Unknown):
    """The time budget ran out before this state was made. The state counts as left out, and is not judged."""


@dataclass
class Budget:
    """A deadline on the clock of `time.monotonic`. By default there is none."""

    ends: float = math.inf

    @classmethod
    def of(cls, seconds: float | None) -> "Budget":
        """Return a budget that ends this many seconds from now, or never if `seconds` is None."""
        return cls() if seconds is None else cls(time.monotonic() + seconds)

    @property
    def is_spent(self) -> bool:
        return time.monotonic() >= self.ends

    @property
    def seconds_left(self) -> float:
        return max(self.ends - time.monotonic(), 0)

    def part(self, parts: float) -> "Budget":
        """Divide the remaining time into equal parts, and return a budget for the first part."""
        return Budget.of(self.seconds_left / parts)
