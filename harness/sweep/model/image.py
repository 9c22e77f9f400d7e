"""All that a sandbox holds at one moment, as an immutable value."""

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from harness.sweep.model.content import EMPTY, Content, weigh
from harness.sweep.model.trie import Trie
from harness.trace import PLAIN, Traits

Substance = tuple[int, tuple[int, int], str]
"""A type of file, the key of its content, and a link's target."""


class Entry(NamedTuple):
    node: int
    """Names with the same node are hard links to one file."""
    mode: int
    """With the bits for its type."""
    mtime: int
    content: Content = EMPTY
    target: str = ""
    traits: Traits = PLAIN

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def substance(self) -> Substance:
        """What it is and holds, whatever its permissions and times."""
        return stat.S_IFMT(self.mode), self.content.key, self.target


class Paths:
    """Numbers the paths, for all the images that are to be compared."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.names: list[str] = []


class Image(NamedTuple):
    """Paths are relative to the sandbox's root."""

    paths: Paths
    entries: Trie[Entry] = Trie()
    key: int = 0
    """Equal for images that differ in nothing but times."""

    def get(self, path: str) -> Entry | None:
        number = self.paths.numbers.get(path)
        return None if number is None else self.entries.get(number)

    def put(self, path: str, entry: Entry | None) -> "Image":
        paths = self.paths
        number = paths.numbers.setdefault(path, len(paths.names))
        if number == len(paths.names):
            paths.names.append(path)
        old = self.entries.get(number)
        if old == entry:
            return self
        return Image(paths, self.entries.set(number, entry), self.key ^ _weight(number, old) ^ _weight(number, entry))

    def items(self) -> Iterator[tuple[str, Entry]]:
        return ((self.paths.names[number], entry) for number, entry in self.entries.items())

    def differences(self, other: "Image") -> Iterator[tuple[str, Entry | None, Entry | None]]:
        return ((self.paths.names[at], ours, theirs) for at, ours, theirs in self.entries.differences(other.entries))

    def changed(self, other: "Image") -> set[str]:
        """The paths that differ in more than permissions and times."""
        return {path for path, ours, theirs in self.differences(other) if substance(ours) != substance(theirs)}


def substance(entry: Entry | None) -> Substance | None:
    return entry.substance if entry else None


def _weight(number: int, entry: Entry | None) -> int:
    if not entry:
        return 0
    traits = b"" if entry.traits == PLAIN else ascii(entry.traits).encode()
    return weigh(b"%d %d %d %x %b\0%b" % (number, entry.mode, *entry.content.key, os.fsencode(entry.target), traits))
