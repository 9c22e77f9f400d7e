"""Represents all the files and folders of a sandbox at one moment, as an immutable value."""

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from harness.sweep.model.content import EMPTY, Content, weigh
from harness.sweep.model.trie import Trie
from harness.trace import PLAIN, Traits

Substance = tuple[int, tuple[int, int], str]
"""What a file is apart from its metadata: its file type, the key of its content, and its target if it is a symlink."""


class Entry(NamedTuple):
    """One file, folder or symlink in an image."""

    node: int
    """A number that identifies the file. Paths with the same number are hard links to one file."""
    mode: int
    """The file type and permissions, as in `st_mode`."""
    mtime: int
    content: Content = EMPTY
    target: str = ""
    traits: Traits = PLAIN
    """The owner and extended attributes."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def substance(self) -> Substance:
        """The file's type, content and symlink target, without its permissions and times."""
        return stat.S_IFMT(self.mode), self.content.key, self.target


class Paths:
    """Gives each path a number. Two images can be compared only if they share one `Paths`."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.names: list[str] = []


class Image(NamedTuple):
    """An immutable map from paths to entries. The paths are relative to the sandbox's root."""

    paths: Paths
    entries: Trie[Entry] = Trie()
    key: int = 0
    """A digest that is equal for two images if they differ in nothing but file times."""

    def get(self, path: str) -> Entry | None:
        number = self.paths.numbers.get(path)
        return None if number is None else self.entries.get(number)

    def put(self, path: str, entry: Entry | None) -> "Image":
        """Return an image with this entry at the path, or with the path removed if the entry is None."""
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
        """Return the paths whose type or content differs between the two images. Permissions and times are ignored."""
        return {path for path, ours, theirs in self.differences(other) if substance(ours) != substance(theirs)}


def substance(entry: Entry | None) -> Substance | None:
    return entry.substance if entry else None


def _weight(number: int, entry: Entry | None) -> int:
    if not entry:
        return 0
    traits = b"" if entry.traits == PLAIN else ascii(entry.traits).encode()
    return weigh(b"%d %d %d %x %b\0%b" % (number, entry.mode, *entry.content.key, os.fsencode(entry.target), traits))
