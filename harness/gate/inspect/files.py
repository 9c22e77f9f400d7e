"""Gives one view of a build's files, whether they are on disk or packed in an asar archive."""

import io
import mmap
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from harness.gate.inspect.asar import Asar
from harness.gate.inspect.elf import Linking, read_linking
from harness.gate.unpack import binaries
from harness.process.host import host


@dataclass(eq=False)
class BuildFile:
    """Reads one file of a build, which may be packed in an asar archive."""

    path: str
    """This is the path at which the app sees the file, such as resources/app.asar/main.js for a packed file.

    It has forward slashes on every system.
    """
    holder: str
    """This is the file on disk that contains the bytes, starting at the offset `start`."""
    size: int
    start: int = 0
    is_packed: bool = False
    is_executable: bool = False

    @classmethod
    def on_disk(cls, path: str) -> "BuildFile":
        info = os.stat(path)
        is_executable = bool(info.st_mode & 0o111) or not host.has_execute_bits
        return cls(path.replace(os.sep, "/"), path, info.st_size, is_executable=is_executable)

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
        return binaries.read_target(self.read(0, binaries.HEAD_BYTES))

    @cached_property
    def is_cut_short(self) -> bool:
        """Return whether this is an ELF file that is shorter than its header says."""
        return (binaries.expected_elf_size(self.read(0, 64)) or 0) > self.size

    @cached_property
    def linking(self) -> Linking | None:
        with io.BytesIO(self.read(0, self.size)) if self.is_packed else open(self.holder, "rb") as stream:
            return read_linking(stream)


def expand_archives(on_disk: Mapping[str, BuildFile], archives: Iterable[Asar]) -> dict[str, BuildFile]:
    """Return the files by the paths that Electron shows to the app.

    Each asar appears as a folder, which also contains the files that were unpacked beside the archive.
    """
    files = dict(on_disk)
    for archive in archives:
        inside, beside = archive.path.as_posix(), archive.unpacked.as_posix()
        files.pop(inside, None)
        for name, entry in archive.files.items():
            path = f"{inside}/{name}"
            if entry.start is not None:
                files[path] = BuildFile(path, inside, entry.size, entry.start, is_packed=True)
            elif unpacked := files.pop(f"{beside}/{name}", None):
                files[path] = unpacked
    return files
