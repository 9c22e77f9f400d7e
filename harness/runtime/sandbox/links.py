"""All that a glob leads to. Listings follow no link, so what lies behind one is watched where it really is."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.runtime.sandbox.folders import Sandbox
from harness.runtime.sandbox.search_paths import is_system
from harness.syntax.globs import Glob, walk


class Reach:
    """By the links that are there now: on the way to what the globs name, and inside it."""

    def __init__(self, globs: Iterable[Glob], sandbox: Sandbox) -> None:
        base = sandbox.data
        every = [each for glob in globs for each in glob.through_links(base)]
        self._patterns = [glob.covering(base) for glob in every]
        self._targets: set[str] = set()
        self.outside: set[str] = set()
        """Where it leads out of the sandbox, the system's own files aside."""
        pending = [str(path) for glob in every for path in glob.find(base)]
        while pending:
            real = os.path.realpath(pending.pop())
            if real in self._targets:
                continue
            if not sandbox.holds(real):
                is_root = real == os.path.dirname(real)  # as the drive z: of every Wine prefix is
                self.outside |= {real} if os.path.exists(real) and not (is_root or is_system(real)) else set()
            elif os.path.isdir(real):  # a listing reads through a link to a file by itself
                self._targets.add(real)
                pending += [entry.path for entry in walk(real) if entry.is_symlink()]
        self.tops = {glob.top(base) for glob in every} | self._targets
        """All that it has lies at or below one of these."""

    def has(self, path: str) -> bool:
        if any(pattern.match(path) for pattern in self._patterns):
            return True
        while path and path not in self._targets:
            path = path.rpartition("/")[0]
        return bool(path)

    def changed_outside(self, since_ns: int) -> Iterator[Path]:
        """No content is kept of these, so only their time stamps can vouch for them."""
        for top in sorted(self.outside):
            for path in [top, *(entry.path for entry in walk(top))]:
                if os.lstat(path).st_ctime_ns > since_ns:
                    yield Path(path)
