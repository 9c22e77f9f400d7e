"""Finds out, for `each_manifest`, whether the recovery of one manifest changed files that belong to another."""

import os
from collections import defaultdict
from collections.abc import Sequence

from harness.process.file_watcher import FileWatcher
from harness.process.host import host
from harness.runtime.context import Context
from harness.runtime.sandbox.links import Reach
from harness.runtime.sandbox.listing import Differences, Listing, compare
from harness.runtime.sandbox.tree import WatchedTree
from harness.syntax.globs import Glob

_MIN_OWNERS_FOR_WATCHER = 8
"""Listing all files at each turn costs less than a file watcher if there are fewer owners than this."""


class FileOwnership:
    """Detects when the recovery of one manifest in `each_manifest` changes files that belong to another.

    Each manifest is an "owner", identified by its index in `globs`. Its "turn" is the time in which its steps run.
    """

    def __init__(self, globs: Sequence[Sequence[Glob]], context: Context) -> None:
        self._globs, self._context = globs, context
        watcher = host.file_watcher() if len(globs) >= _MIN_OWNERS_FOR_WATCHER else FileWatcher()
        self._tree = WatchedTree(str(context.sandbox.root), watcher)
        self._reaches: list[Reach] = []
        self._reaches_are_current = False
        """Whether `_reaches` was computed while the sandbox had no symlink. If so, it stays valid until one appears."""
        self._leading_outside: list[int] = []
        self._by_top: dict[str, list[int]] = defaultdict(list)
        self._owners: dict[str, set[int]] = {}
        self._listing: Listing = {}
        self._stale: set[str] = set()

    def close(self) -> None:
        self._tree.close()

    def begin_turn(self, owner: int) -> None:
        """Record the state of the other owners' files before this owner's turn."""
        if len(self._globs) > 1:
            self._collect_changes()
            if self._tree.links or not self._reaches_are_current:
                self._find_reaches()
            self._rescan(owner)

    def end_turn(self, owner: int) -> list[tuple[int, Differences]]:
        """Return each other owner whose files changed during this owner's turn, together with the changes."""
        if len(self._globs) == 1:
            return []
        self._collect_changes()
        found: dict[int, Differences] = defaultdict(lambda: Differences([], [], []))
        for kind, paths in enumerate(compare(*self._rescan(owner))):
            for path in paths:
                for other in self._owners_of(path) - {owner}:
                    found[other][kind].append(path)
        return sorted(found.items())

    def leading_outside(self, owner: int) -> list[Reach]:
        """Return the paths of each other owner that has a symlink which leads out of the sandbox."""
        return [self._reaches[other] for other in self._leading_outside if other != owner]

    def _collect_changes(self) -> None:
        self._stale |= self._tree.touched(at_rest=not self._context.processes.living())
        # A symlink's digest covers its target, which may have changed, so symlinks are always read again.
        self._stale |= self._tree.links

    def _find_reaches(self) -> None:
        self._reaches = [Reach(globs, self._context.sandbox) for globs in self._globs]
        self._reaches_are_current = not self._tree.links
        self._leading_outside = [owner for owner, reach in enumerate(self._reaches) if reach.outside]
        for table in (self._by_top, self._owners, self._listing):
            table.clear()
        for owner, reach in enumerate(self._reaches):
            for top in reach.tops:
                self._by_top[os.path.normcase(top)].append(owner)
        self._stale |= self._tree.files

    def _owners_of(self, path: str) -> set[int]:
        if path not in self._owners:
            near, above, below = set[int](), os.path.normcase(path), ""
            while above != below:
                near.update(self._by_top.get(above, ()))
                above, below = os.path.dirname(above), above
            self._owners[path] = {owner for owner in near if self._reaches[owner].has(path)}
        return self._owners[path]

    def _rescan(self, owner: int) -> tuple[Listing, Listing]:
        """Read again the other owners' files that may have changed, and return their old and new listings.

        Files that belong only to `owner` are left until the next turn.
        """
        owned = set(filter(self._owners_of, self._stale))
        self._stale = {path for path in owned if self._owners_of(path) == {owner}}
        due = owned - self._stale
        before = {path: self._listing.pop(path) for path in due if path in self._listing}
        after = self._context.snapshots.look_at(sorted(due & self._tree.files))
        self._listing |= after
        return before, after
