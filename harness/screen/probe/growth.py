"""Finds how a process's memory grew in a series of samples, and whether it keeps growing."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from harness.record.usage import ProcessUsage, Sample
from harness.units import show_duration, show_size

# The numbers below are our own choices. No standard or other program fixes them.
_ONSET = 0.05
"""A growth begins at the last sample that exceeds the lowest one by no more than this share of the whole rise."""
_PARTS = 4
_RISE_OF_A_PART = 0.1
"""The samples are cut into `_PARTS` parts. In a leak, each part's minimum is higher by this share of the rise."""
_SMALLEST_LEAK = 64 << 20
_SHORTEST_LEAK = 5.0
"""A smaller or shorter rise is not called a leak, because a healthy app's garbage comes and goes by that much."""


@dataclass(frozen=True)
class Growth:
    role: str
    pid: int
    first: Sample
    last: Sample
    goes_on: bool
    """Whether the memory rose steadily up to the last sample, rather than in one step or up to a plateau."""

    @property
    def size(self) -> int:
        return self.last.memory - self.first.memory

    def __str__(self) -> str:
        seconds = self.last.at - self.first.at
        unit, length = ("second", 1) if self.size / seconds >= 1 << 20 else ("minute", 60)
        return (
            f"{name_of(self.role)} (pid {self.pid}) grew by {show_size(self.size)} in {show_duration(seconds)}, "
            f"from {show_size(self.first.memory)} to {show_size(self.last.memory)}: "
            f"{show_size(self.size / seconds * length)} a {unit}"
        )


def name_of(role: str) -> str:
    return f"the {'GPU' if role == 'gpu' else role} process"


def growth_of(process: ProcessUsage, since: float = 0) -> Growth | None:
    """Return how the process grew to its last peak after the time `since`, or None if it did not grow.

    The peak is looked for among the last few samples, because a dying process gives its memory back.
    """
    samples = [each for each in process.samples if each.at >= since]
    if not samples:
        return None
    peak = max(samples[-_PARTS:], key=lambda each: each.memory)
    samples = [each for each in samples if each.at <= peak.at]
    lowest = min(each.memory for each in samples)
    onset = max(at for at, each in enumerate(samples) if each.memory <= lowest + _ONSET * (peak.memory - lowest))
    if samples[onset].at == peak.at:
        return None
    # If the memory was nearly as high before, the rise is only garbage that has not been collected yet.
    is_new = peak.memory - max(each.memory for each in samples[: onset + 1]) >= (peak.memory - lowest) / 2
    return Growth(process.role, process.pid, samples[onset], peak, is_new and _rises_steadily(samples[onset:]))


def _rises_steadily(samples: Sequence[Sample]) -> bool:
    rise, count = samples[-1].memory - samples[0].memory, len(samples)
    if rise < _SMALLEST_LEAK or samples[-1].at - samples[0].at < _SHORTEST_LEAK or count < _PARTS:
        return False
    parts = (samples[count * part // _PARTS : count * (part + 1) // _PARTS] for part in range(_PARTS))
    floors = [min(each.memory for each in part) for part in parts]
    return all(later - earlier >= _RISE_OF_A_PART * rise for earlier, later in pairwise(floors))
