"""Defines the stored samples of each process's memory, CPU use and open files."""

from msgspec import Struct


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
