"""Gives the judge access to the files of one crash state."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.data.files import Files, mark
from harness.runtime.context import Context
from harness.sweep.disk.restoring import substance_on_disk
from harness.sweep.model.content import BLOCK, Store
from harness.sweep.model.image import Entry, Image, Substance, substance


def mark_in(image: Image, path: str) -> str:
    return mark(substance(image.get(path)))


def bytes_of(entry: Entry | None, store: Store, most: int | None = None) -> bytes:
    if not entry:
        return b""
    size = entry.content.size if most is None else min(most, entry.content.size)
    blocks = (store.read(entry.content.blocks.get(index)).ljust(BLOCK, b"\0") for index in range(-(-size // BLOCK)))
    return b"".join(blocks)[:size]


@dataclass(frozen=True)
class StateFiles(Files):
    """The files that are in the sandbox now."""

    context: Context
    image: Image | None
    """The state that was restored, if it is known. Files that still match it need not be read."""
    disturbed: frozenset[str] = frozenset()
    """The files and folders that have changed since the image was restored."""

    def real(self, path: str) -> Path:
        return self.context.sandbox.root / path

    @property
    def scratch(self) -> Path:
        return self.context.sandbox.scratch

    def held(self, path: str) -> Substance | None:
        if self.image and not self._is_disturbed(path):
            return substance(self.image.get(path))
        return substance_on_disk(str(self.real(path)))

    def _is_disturbed(self, path: str) -> bool:
        while path and path not in self.disturbed:
            path = path.rpartition("/")[0]
        return bool(path)

    def run(self, argv: Sequence[str]) -> tuple[list[str], str | None]:
        done, sandbox = self.context.capture(argv, self.context.clock.patience()), self.context.sandbox
        said = (done.last_words or f"status {done.status}").splitlines()[0]
        return done.lines, sandbox.show(said).replace("$data/", "") if done.status else None
