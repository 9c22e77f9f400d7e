"""Notices a change to the `--allow-write` folders, which a sweep's workers share.

Once one recovery has changed such a folder, it may have disturbed any other that was running. So an outcome from a
worker counts only if nothing there had changed by the time that it arrived.
"""

from collections.abc import Sequence
from itertools import islice

from harness.process.host import host
from harness.syntax.globs import walk

_MOST_WATCHED = 20_000
"""The most entries that are watched in one folder. It is chosen so that listing a huge one takes under a second."""


class SharedFolders:
    def __init__(self, folders: Sequence[str]) -> None:
        self._folders, self._watcher = folders, host.file_watcher()
        self._is_in_doubt = not all(map(self._watch, folders))

    def _watch(self, folder: str) -> bool:
        """Watch the folder and all that it holds. Return False if it is too large for that, or cannot be listed."""
        self._watcher.watch(folder, folder, is_folder=True)
        try:
            entries = list(islice(walk(folder), _MOST_WATCHED + 1))
        except OSError:
            return False
        if len(entries) > _MOST_WATCHED:
            return False
        for entry in entries:
            self._watcher.watch(entry.path, folder, is_folder=entry.is_dir(follow_symlinks=False))
        return True

    def may_have_changed(self) -> bool:
        has_events = any(True for _ in self._watcher.read())
        self._is_in_doubt |= has_events or (bool(self._folders) and not self._watcher.is_complete)
        return self._is_in_doubt

    def close(self) -> None:
        self._watcher.close()
