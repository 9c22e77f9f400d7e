"""The files of one state, as the rules look at them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from harness.runtime.context import Context
from harness.sweep.disk.restoring import substance_on_disk
from harness.sweep.model.content import BLOCK, Store
from harness.sweep.model.image import Entry, Image, Substance, substance

MISSING = ""


def mark(held: Substance | None) -> str:
    """Equal for equal content, and fit to be saved."""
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
    """Text that ends with a whole line."""
    return b"\0" not in data and data[-1:] in (b"", b"\n")


@dataclass(frozen=True)
class Files:
    """Paths are relative to the sandbox's root."""

    context: Context
    image: Image | None
    """What was put there, which spares reading it."""
    disturbed: frozenset[str] = frozenset()
    """Where the image no longer holds, nor anywhere below."""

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

    def read(self, path: str) -> bytes:
        real = self.real(path)
        return real.read_bytes() if real.is_file() else b""
