"""Defines what the judge asks about the files of one state. The caller supplies the answers."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from harness.wording import plural

DATA_FOLDERS = ("data", "home")
"""The folders of a sandbox in which the user's data can be."""
Held = tuple[int, tuple[int, int], str]
"""What a file holds: its file type, the length and the hash of its content, and its target if it is a symlink."""
MISSING = ""


def mark(held: Held | None) -> str:
    """Return a fingerprint of a file, as text that can be saved. Equal contents have equal fingerprints."""
    return f"{held[0]:o} {held[1][0]} {held[1][1]:x} {held[2]}" if held else MISSING


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def is_lines(data: bytes) -> bool:
    """Return whether the data is text that is empty or ends with a whole line."""
    return b"\0" not in data and data[-1:] in (b"", b"\n")


def files_under(root: str, *, with_links: bool = False) -> Iterator[str]:
    """Yield the path, relative to the sandbox's root, of each regular file that can hold the user's data."""
    for top in DATA_FOLDERS:
        for folder, folders, names in os.walk(f"{root}/{top}"):
            paths = (f"{folder}/{name}" for name in [*names, *folders])
            wanted = (path for path in paths if (with_links if os.path.islink(path) else os.path.isfile(path)))
            yield from (path[len(root) + 1 :] for path in wanted)


class Files(Protocol):
    """The files of one state. Paths are relative to the sandbox's root."""

    @property
    def scratch(self) -> Path:
        """Return a folder for temporary copies."""

    def real(self, path: str) -> Path:
        """Return where the file is on the disk."""

    def held(self, path: str) -> Held | None:
        """Return what the file holds, or None if it is missing."""

    def run(self, argv: Sequence[str]) -> tuple[list[str], str | None]:
        """Run a format's own reader. Return the lines that it printed, and its complaint if it failed."""

    def mark(self, path: str) -> str:
        return mark(self.held(path))

    def describe(self, path: str) -> str:
        """Describe a file that has the wrong content, in words that follow its name, such as "is empty"."""
        if not (held := self.held(path)):
            return "is missing"
        return f"holds something else ({plural(held[1][0], 'byte')})" if held[1][0] or held[2] else "is empty"

    def read(self, path: str) -> bytes:
        real = self.real(path)
        return real.read_bytes() if real.is_file() else b""
