"""What one recovery can have seen of its state, and which other states look the same to it."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from harness.process import wire
from harness.process.host import host
from harness.runtime.readings import Readings
from harness.sweep.model.content import weigh
from harness.sweep.model.image import Entry, Image
from harness.syntax.globs import Glob

_OPEN_FOLDER = stat.S_IRUSR | stat.S_IXUSR


@dataclass(frozen=True)
class Links:
    """Which kinds any of a recording's states may hold."""

    symbolic: bool
    hard: bool


@dataclass(frozen=True)
class Sight:
    """Paths are relative to the sandbox's root, and need not exist."""

    passed: frozenset[str]
    """On the way to another."""
    opened: frozenset[str]
    """All of the file may have been read, or the folder's listing."""
    moved: frozenset[str]
    """What was below may have been read under another name."""
    patterns: frozenset[re.Pattern[str]]
    """Of absolute paths, that were read within the harness."""

    @classmethod
    def of(cls, readings: Readings, data: Path) -> "Sight | None":
        """Once the recovery has ended. None where it may have learnt more than is listed."""
        listed: dict[str, set[str]] = defaultdict(set)
        if readings.lookup_list.exists():
            for entry in map(os.fsdecode, readings.lookup_list.read_bytes().split(b"\0")[:-1]):
                listed[entry[0]].add(entry[1:])
        if not readings.is_complete or listed[wire.UNSEEN] or host.is_any_served(listed[wire.CALLED], data.parent):
            return None
        if any(listed[wire.MADE_LINK] or _may_lead_in(glob, data) for glob in readings.globs):
            return None
        passed, opened, moved = (frozenset(listed[each]) for each in (wire.PASSED, wire.OPENED, wire.MOVED))
        return cls(passed, opened, moved, frozenset(glob.covering(data) for glob in readings.globs))

    def __or__(self, other: "Sight") -> "Sight":
        return Sight(
            self.passed | other.passed,
            self.opened | other.opened,
            self.moved | other.moved,
            self.patterns | other.patterns,
        )

    def views(self, images: Sequence[Image], root: Path, links: Links) -> Iterator[int]:
        """A number for each image: equal ones look the same. It costs only what differs from one to the next."""
        is_whole = cache(lambda path: self._reads(path, root) or (links.symbolic and bool(self.patterns)))

        def weight(path: str, entry: Entry | None) -> int:
            if not entry:
                return 0
            facts: tuple[object, ...] = path, entry.mode, entry.target, entry.traits
            if is_whole(path):
                facts += entry.node, entry.mtime, entry.content.key
            elif links.hard:  # any name adds to the count of a file's links
                facts += (entry.node,)
            elif not self._meets(path, entry):
                return 0
            return weigh(ascii(facts).encode())

        yield (view := 0)
        for last, image in pairwise(images):
            for path, old, new in last.differences(image):
                view ^= weight(path, old) ^ weight(path, new)
            yield view

    def _reads(self, path: str, root: Path) -> bool:
        if path in self.opened or any(pattern.match(f"{root}/{path}") for pattern in self.patterns):
            return True
        while path and path not in self.moved:
            path = path.rpartition("/")[0]
        return bool(path)

    def _meets(self, path: str, entry: Entry) -> bool:
        """It learns that the name is there, and of what kind."""
        stops_a_glob = bool(self.patterns) and entry.is_folder and entry.mode & _OPEN_FOLDER != _OPEN_FOLDER
        return stops_a_glob or path in self.passed or path.rpartition("/")[0] in self.opened


def _may_lead_in(glob: Glob, data: Path) -> bool:
    """By a link that lies outside, as one may wherever a wildcard leads."""
    top, root = glob.top(data), data.parent
    if Path(top).is_relative_to(root):
        return False
    return not glob.covering(data).match(top) or Path(os.path.realpath(top)).is_relative_to(root)
