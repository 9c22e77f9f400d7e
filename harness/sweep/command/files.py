"""Gives the rules access to the files of one state."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from harness.runtime.context import Context
from harness.sweep.disk.restoring import substance_on_disk
from harness.sweep.model.content import BLOCK, Store
from harness.sweep.model.image import Entry, Image, Substance, substance
from harness.wording import plural

MISSING = ""


def mark(held: Substance | None) -> str:
    """Return a fingerprint of a file, as text that can be saved. Equal contents have equal fingerprints."""
    return f"{held[0]:o} {held[1][0]} {held[1][1]:x} {held[2]}" if held else MISSING


def mark_in(image: Image, path: str) -> str:
    return mark(substance(image.get(path)))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def bytes_of(entry: Entry | None, store: Store, most: int | None = None) -> bytes:
    if not entry:
        return b""
    size = entry.content.size if most is None else min(most, entry.content.size)
    blocks = (store.read(entry.content.blocks.get(index)).ljust(BLOCK, b"\0") for index in range(-(-size // BLOCK)))
    return b"".join(blocks)[:size]


def is_lines(data: bytes) -> bool:
    """Return whether the data is text that is empty or ends with a whole line."""
    return b"\0" not in data and data[-1:] in (b"", b"\n")


@dataclass(frozen=True)
class Files:
    """The files that are in the sandbox now. Paths are relative to the sandbox's root."""

    context: Context
    image: Image | None
    """The state that was restored, if it is known. Files that still match it need not be read."""
    disturbed: frozenset[str] = frozenset()
    """The files and folders that have changed since the image was restored."""

    def real(self, path: str) -> Path:
        return self.context.sandbox.root / path

    def held(self, path: str) -> Substance | None:
        if self.image and not self._is_disturbed(path):
            return substance(self.image.get(path))
        return substance_on_disk(str(self.real(path)))

    def _is_disturbed(self, path: str) -> bool:
        while path and path not in self.disturbed:
            path = path.rpartition("/")[0]
        return bool(path)

    def mark(self, path: str) -> str:
        return mark(self.held(path))

    def describe(self, path: str) -> str:
        """Say what a file holds that is not as it should be, in words that follow its name."""
        if not (held := self.held(path)):
            return "is missing"
        return f"holds something else ({plural(held[1][0], 'byte')})" if held[1][0] or held[2] else "is empty"

    def read(self, path: str) -> bytes:
        real = self.real(path)
        return real.read_bytes() if real.is_file() else b""
