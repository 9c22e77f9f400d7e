"""Defines the stored samples of each process's memory, CPU use and open files."""

from typing import NamedTuple

from msgspec import Struct

from harness.process.system import Reading
from harness.record.downsampling import Downsampled

_MOST_SAMPLES = 240
"""The limit for one process, chosen so that memory use and the stored record stay small however long the run is."""
_SHORTEST_SPAN = 0.05
"""The kernel counts CPU time in steps of 10 ms, so a span of fewer seconds than this would give a wild figure."""


class Sample(Struct, array_like=True):
    """One reading of a process's resource use.

    In a long run, one sample stands for several readings. It holds their peak memory, their peak number of open files,
    and their mean CPU use.
    """

    at: float
    """Seconds since the scenario began."""
    memory: int
    """The resident memory, in bytes."""
    cpu: float
    """The CPU use, as a percentage of one core."""
    open_files: int


class ProcessUsage(Struct, kw_only=True):
    pid: int
    role: str
    """`main`, a Chromium role such as `renderer` or `gpu`, `companion NAME`, or else the program's name."""
    samples: list[Sample] = []


class _UsageInterval(NamedTuple):
    """A process's usage over the `seconds` that end at the moment `at`."""

    at: float
    seconds: float
    memory: int
    cpu_seconds: float
    open_files: int

    def join(self, later: "_UsageInterval") -> "_UsageInterval":
        return _UsageInterval(
            later.at,
            self.seconds + later.seconds,
            max(self.memory, later.memory),
            self.cpu_seconds + later.cpu_seconds,
            max(self.open_files, later.open_files),
        )


class UsageSeries:
    """Collects the readings of one process, for as long as it lives, in a bounded number of samples."""

    def __init__(self) -> None:
        self._spans = Downsampled(_MOST_SAMPLES, _UsageInterval.join)

    def add(self, now: float, seconds: float, reading: Reading, cpu_seconds: float) -> None:
        """Add a reading. The process used `cpu_seconds` in the `seconds` that end at the monotonic time `now`."""
        self._spans.add(_UsageInterval(now, seconds, reading.memory, cpu_seconds, reading.open_files or 0))

    def samples(self, began: float) -> list[Sample]:
        """Return the samples, with their times counted from the monotonic time `began`."""
        return [
            Sample(round(at - began, 3), memory, round(100 * cpu / max(seconds, _SHORTEST_SPAN), 1), open_files)
            for at, seconds, memory, cpu, open_files in self._spans.items
        ]
