"""Reports changes to files as they happen. `host.file_watcher` returns the best watcher that the system has."""

from collections.abc import Iterator
from typing import NamedTuple


class FileEvent(NamedTuple):
    about: str | int
    """The label that `FileWatcher.watch` was given."""
    name: str
    """In a watched folder: the name that came or went."""
    is_gone: bool
    is_only_closed: bool = False
    """It was open for writing. Unless another event tells of a change, only a mapping can have made one."""


class FileWatcher:
    """Reports changes to files. This one reports none, and says so."""

    is_complete = False
    """False once a change may have gone unreported."""

    def watch(self, path: str, about: str | int, *, is_folder: bool) -> None: ...

    def watch_reading(self, path: str) -> None:
        """Its events are about that path."""

    def read(self) -> Iterator[FileEvent]:
        return iter(())

    def forget(self) -> None:
        """Drops what has happened so far. That there was too much of it to report is then no loss."""
        was_complete = self.is_complete
        for _ in self.read():
            pass
        self.is_complete = was_complete

    def close(self) -> None: ...
