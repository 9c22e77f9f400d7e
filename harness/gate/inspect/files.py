"""A build's files in one list, whether they lie on disk or in an asar."""

import io
import mmap
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from harness.gate.inspect.asar import Asar
from harness.gate.inspect.elf import Linking, read_linking
from harness.gate.unpack import binaries


@dataclass(eq=False)
class BuildFile:
    path: str
    """Where the app sees it. For a file in an asar, that leads through the archive."""
    holder: str
    """The file on disk that has its bytes."""
    size: int
    start: int = 0
    is_packed: bool = False
    is_executable: bool = False

    @classmethod
    def on_disk(cls, path: str) -> "BuildFile":
        info = os.stat(path)
        return cls(path, path, info.st_size, is_executable=bool(info.st_mode & 0o111))

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def read(self, at: int, length: int) -> bytes:
        if at >= self.size:
            return b""
        with open(self.holder, "rb", buffering=0) as file:
            file.seek(self.start + at)
            return file.read(min(length, self.size - at))

    def contains(self, text: bytes) -> bool:
        if not self.size:
            return False
        with open(self.holder, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(text, self.start, self.start + self.size) >= 0

    @cached_property
    def is_script(self) -> bool:
        return self.read(0, 2) == b"#!"

    @cached_property
    def target(self) -> binaries.Target | None:
        return binaries.target_of(self.read(0, binaries.HEAD))

    @cached_property
    def is_cut_short(self) -> bool:
        return (binaries.elf_end(self.read(0, 64)) or 0) > self.size

    @cached_property
    def linking(self) -> Linking | None:
        with io.BytesIO(self.read(0, self.size)) if self.is_packed else open(self.holder, "rb") as stream:
            return read_linking(stream)


def as_the_app_sees(on_disk: Mapping[str, BuildFile], archives: Iterable[Asar]) -> dict[str, BuildFile]:
    """Electron shows an asar as a folder, which takes in the files that were unpacked beside it."""
    files = dict(on_disk)
    for archive in archives:
        inside, beside = str(archive.path), str(archive.unpacked)
        files.pop(inside, None)
        for name, entry in archive.files.items():
            path = f"{inside}/{name}"
            if entry.start is not None:
                files[path] = BuildFile(path, inside, entry.size, entry.start, is_packed=True)
            elif unpacked := files.pop(f"{beside}/{name}", None):
                files[path] = unpacked
    return files
