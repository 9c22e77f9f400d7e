"""Reports changes to files as they happen. `host.file_watcher` returns the best watcher that the system has."""

from collections.abc import Iterator
from typing import NamedTuple


class FileEvent(NamedTuple):
    about: str | int
    """The label that was passed to `FileWatcher.watch` for this path."""
    name: str
    """The name that was added to or removed from a watched folder. It is empty for other events."""
    is_gone: bool
    """Whether the watched path itself was deleted or moved."""
    is_only_closed: bool = False
    """Whether the event says only that a writer closed the file. If no other event reports a change, the file can have
    changed only through a memory mapping.
    """
    is_name_removed: bool = False
    """Whether `name` was deleted or renamed to something else. A rename onto it does not count."""
    is_new_file: bool = False
    """Whether `name` was created as anything but a folder. A rename onto it does not count."""
    is_read: bool = False
    is_written: bool = False
    """Whether the file was written to or truncated. The system does not say which."""


class FileWatcher:
    """Reports changes to files. This base class reports nothing, so its `is_complete` is always False."""

    is_complete = False
    """Whether every change so far has been reported."""

    def watch(self, path: str, about: str | int, *, is_folder: bool, with_use: bool = False) -> None:
        """Watch one file or folder. `with_use` also reports each read and write of a file in the folder."""

    def watch_reading(self, path: str) -> None:
        """Report each read of this file, as an event whose `about` is the path."""

    def read(self) -> Iterator[FileEvent]:
        return iter(())

    def forget(self) -> None:
        """Discard the events so far. Even if the event queue has overflowed, `is_complete` keeps its value."""
        was_complete = self.is_complete
        for _ in self.read():
            pass
        self.is_complete = was_complete

    def close(self) -> None: ...
