"""Tracks the files of a sandbox with a file watcher, so that finding the changes does not need a full listing."""

import os
import stat
from collections import defaultdict
from contextlib import suppress

from harness.process.file_watcher import FileWatcher


class WatchedTree:
    """The set of files under `root`, kept up to date by a watcher.

    Paths are absolute, and anything but a folder counts as a file. If the watcher may have missed a change, the whole
    tree is listed again.
    """

    def __init__(self, root: str, watcher: FileWatcher) -> None:
        self.files: set[str] = set()
        self.links: set[str] = set()
        self._root, self._watcher = root, watcher
        self._children: dict[str, set[str]] = defaultdict(set)
        self._names: dict[int, set[str]] = defaultdict(set)
        """Every path that each inode has had."""
        self._is_current = False

    def close(self) -> None:
        self._watcher.close()

    def touched(self, *, at_rest: bool) -> set[str]:
        """Return the files that may have been added, removed or changed since the last call.

        `at_rest` says that none of the run's processes is alive. Otherwise every file is returned, because the watcher
        reports a write through a memory mapping only when the file is closed.
        """
        tops: set[str] = set()
        for event in self._watcher.read():
            if isinstance(event.about, int):
                tops |= self._names[event.about]
            else:
                tops.add(os.path.join(event.about, event.name) if event.name else event.about)
        if not (self._is_current and at_rest and self._watcher.is_complete):
            tops = {self._root}
        self._is_current = at_rest
        touched, done = set[str](), set[str]()
        for top in sorted(tops):
            if top not in done and (top == self._root or os.path.dirname(top) in self._children):
                before = self.files & (gone := self._forget(top))
                self.files -= gone
                found = self._learn(top)
                touched |= before | (found & self.files)
                done |= gone | found
        return touched

    def _forget(self, top: str) -> set[str]:
        """Stop tracking `top` and everything below it, and return those paths."""
        self._children.get(os.path.dirname(top), set()).discard(top)
        gone, waiting = set[str](), [top]
        while waiting:
            gone.add(path := waiting.pop())
            waiting += self._children.pop(path, ())
        self.links -= gone
        return gone

    def _learn(self, top: str) -> set[str]:
        """List and watch `top` and everything below it, and return those paths."""
        found, waiting = set[str](), [top]
        while waiting:
            path = waiting.pop()
            with suppress(FileNotFoundError, NotADirectoryError):
                info = os.lstat(path)
                found.add(path)
                if path != self._root:
                    self._children[os.path.dirname(path)].add(path)
                if stat.S_ISDIR(info.st_mode):
                    self._watcher.watch(path, path, is_folder=True)
                    self._children[path] = set()
                    waiting += [os.path.join(path, name) for name in os.listdir(path)]
                    continue
                self._watcher.watch(path, info.st_ino, is_folder=False)
                self._names[info.st_ino].add(path)
                self.files.add(path)
                if stat.S_ISLNK(info.st_mode):
                    self.links.add(path)
        return found
