"""The interface of a real file system in an image file, on which a sweep simulates power cuts."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path


class ScratchDisk(ABC):
    """A file system that `host.scratch_disk` makes.

    Only the calling thread, and the processes that it starts later, see the mounts. The kernel removes the mounts when
    the last of those ends.
    """

    image: Path
    """The image file. It holds what has reached the disk, without the changes that are still only in memory."""

    @abstractmethod
    def fresh(self) -> AbstractContextManager[Path]:
        """Create and mount a new file system, and yield an empty folder in it."""

    @abstractmethod
    def restarted(self) -> AbstractContextManager[Path]:
        """Mount `image` as after a reboot, which replays its journal, and yield the same folder as `fresh` does."""

    @abstractmethod
    def writes(self) -> int | None:
        """Return a number that changes whenever `image` changes, or None while a write is in progress."""

    @abstractmethod
    def commit(self) -> None:
        """Make the file system commit its journal without syncing file data, as it does by itself every few seconds."""

    @abstractmethod
    def slow_down(self) -> None:
        """Make the next write take some milliseconds, as on a busy disk. Call this just before a rename."""

    @abstractmethod
    def sync(self) -> None:
        """Write all pending changes to `image`."""
