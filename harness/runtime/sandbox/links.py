"""Finds every path that some globs reach, including through symlinks.

A listing of the sandbox does not follow symlinks, so a file behind one has to be watched at its real path.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.runtime.sandbox.folders import Sandbox
from harness.runtime.sandbox.search_paths import is_system
from harness.syntax.globs import Glob, walk


class Reach:
    """The set of paths that some globs match, including the paths that symlinks among or above the matches lead to."""

    def __init__(self, globs: Iterable[Glob], sandbox: Sandbox) -> None:
        base = sandbox.data
        every = [each for glob in globs for each in glob.through_links(base)]
        self._patterns = [glob.covering(base) for glob in every]
        self._targets: set[str] = set()
        self.outside: set[str] = set()
        """The real paths outside the sandbox that the globs reach, apart from the system's own files."""
        pending = [str(path) for glob in every for path in glob.find(base)]
        while pending:
            real = os.path.realpath(pending.pop())
            if real in self._targets:
                continue
            if not sandbox.holds(real):
                # Leave out the root folder, because every Wine prefix links its drive z: to it.
                is_root = real == os.path.dirname(real)
                self.outside |= {real} if os.path.exists(real) and not (is_root or is_system(real)) else set()
            # Only folders need to be followed, because a listing already includes the content of a file behind a
            # symlink.
            elif os.path.isdir(real):
                self._targets.add(real)
                pending += [entry.path for entry in walk(real) if entry.is_symlink()]
        self.tops = {glob.top(base) for glob in every} | self._targets
        """The topmost paths to look under: every path that the globs cover is one of these, or lies below one."""

    def has(self, path: str) -> bool:
        """Return whether this real path is matched by a glob, or lies in a folder that a glob matches or links to."""
        if any(pattern.match(path) for pattern in self._patterns):
            return True
        while path and path not in self._targets:
            path = path.rpartition("/")[0]
        return bool(path)

    def changed_outside(self, since_ns: int) -> Iterator[Path]:
        """Yield the covered paths outside the sandbox that changed after this time. Only their ctime is compared."""
        for top in sorted(self.outside):
            for path in [top, *(entry.path for entry in walk(top))]:
                if os.lstat(path).st_ctime_ns > since_ns:
                    yield Path(path)
