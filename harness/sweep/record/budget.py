"""The time that a sweep may spend on its states."""

import math
import time
from dataclasses import dataclass

from harness.errors import Unknown


class Unreached(Unknown):
    """The budget ran out before this state was made. It is left out, and not judged."""


@dataclass(frozen=True)
class Budget:
    ends: float = math.inf

    @classmethod
    def of(cls, seconds: float | None) -> "Budget":
        """From now on."""
        return cls() if seconds is None else cls(time.monotonic() + seconds)

    @property
    def is_spent(self) -> bool:
        return time.monotonic() >= self.ends

    def part(self, parts: int) -> "Budget":
        """One of so many equal parts of what is left."""
        return Budget.of((self.ends - time.monotonic()) / parts)
