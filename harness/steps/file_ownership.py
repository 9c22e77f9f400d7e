"""Several owners take turns: what did each turn do to the files of the others?"""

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

_WORTH_WATCHING = 8
"""For fewer owners, listing everything at each turn is cheaper than a watcher."""


class Belongings:
    """An owner is its index in `globs`."""

    def __init__(self, globs: Sequence[Sequence[Glob]], context: Context) -> None:
        self._globs, self._context = globs, context
        watcher = host.file_watcher() if len(globs) >= _WORTH_WATCHING else FileWatcher()
        self._tree = WatchedTree(str(context.sandbox.root), watcher)
        self._reaches: list[Reach] = []
        self._reaches_hold = False
        """There was no link, so what the globs reach stays the same until there is one."""
        self._leading_outside: list[int] = []
        self._by_top: dict[str, list[int]] = defaultdict(list)
        self._owners: dict[str, set[int]] = {}
        self._listing: Listing = {}
        self._stale: set[str] = set()

    def close(self) -> None:
        self._tree.close()

    def begin_turn(self, owner: int) -> None:
        if len(self._globs) > 1:
            self._hear()
            if self._tree.links or not self._reaches_hold:
                self._find_reaches()
            self._look(owner)

    def end_turn(self, owner: int) -> list[tuple[int, Differences]]:
        """For each other owner whose files are not as they were."""
        if len(self._globs) == 1:
            return []
        self._hear()
        found: dict[int, Differences] = defaultdict(lambda: Differences([], [], []))
        for kind, paths in enumerate(compare(*self._look(owner))):
            for path in paths:
                for other in self._owners_of(path) - {owner}:
                    found[other][kind].append(path)
        return sorted(found.items())

    def leading_outside(self, owner: int) -> list[Reach]:
        """Those of the others that a link takes out of the sandbox."""
        return [self._reaches[other] for other in self._leading_outside if other != owner]

    def _hear(self) -> None:
        self._stale |= self._tree.touched(at_rest=not self._context.processes.living())
        self._stale |= self._tree.links  # the digest of one covers the file behind it

    def _find_reaches(self) -> None:
        self._reaches = [Reach(globs, self._context.sandbox) for globs in self._globs]
        self._reaches_hold = not self._tree.links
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

    def _look(self, owner: int) -> tuple[Listing, Listing]:
        """The others' stale files, as they were and as they are. The owner's own wait for the next turn."""
        owned = set(filter(self._owners_of, self._stale))
        self._stale = {path for path in owned if self._owners_of(path) == {owner}}
        due = owned - self._stale
        before = {path: self._listing.pop(path) for path in due if path in self._listing}
        after = self._context.snapshots.look_at(sorted(due & self._tree.files))
        self._listing |= after
        return before, after
