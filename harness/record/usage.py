"""Defines the stored samples of each process's memory, CPU use and open files."""

from msgspec import Struct


class Sample(Struct, array_like=True):
    """One reading of a process.

    In a long run it merges several: the peak of memory and open files, and the mean CPU.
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
