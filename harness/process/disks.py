"""A real file system in a file, to cut the power of. `host.scratch_disk` gives one."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path


class ScratchDisk(ABC):
    """Only this thread, and what it starts afterwards, sees its mounts. They end when the last of those does."""

    image: Path
    """What the disk holds, without what is still only in memory."""

    @abstractmethod
    def fresh(self) -> AbstractContextManager[Path]:
        """Makes and mounts the file system. Gives an empty folder in it."""

    @abstractmethod
    def restarted(self) -> AbstractContextManager[Path]:
        """Mounts whatever `image` now holds, which replays its journal. Gives the same folder."""

    @abstractmethod
    def writes(self) -> int | None:
        """A number that changes whenever `image` does. None while a write is under way."""

    @abstractmethod
    def commit(self) -> None:
        """Has the journal committed, as it does by itself every few seconds. No file's data is asked for."""

    @abstractmethod
    def slow_down(self) -> None:
        """Before a rename: a write that it starts is to take some milliseconds, as on a busy disk."""

    @abstractmethod
    def sync(self) -> None: ...
