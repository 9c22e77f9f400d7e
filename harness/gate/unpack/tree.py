"""The folder that a build is unpacked into. Every format writes through this, and so cannot leave it.

Links are made last, so no file is ever written through one.
"""

import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from harness.units import show_size
from harness.wording import clip

MOST_ENTRIES = 500_000
_BLOCK = 1 << 16
_BUFFER = 4096


class Refused(Exception):
    """Why a build cannot be unpacked."""


def blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _BLOCK), b"")


def next_blocks(read: Callable[[int], bytes], size: int) -> Iterator[bytes]:
    """That many bytes, or all that are left."""
    while size > 0 and (block := read(min(size, _BLOCK))):
        size -= len(block)
        yield block


def file_digest(path: Path | str, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with open(path, "rb", buffering=0) as file:
        for block in blocks(file):
            digest.update(block)
    return digest.hexdigest()


def plain_name(name: str) -> str:
    """An entry's path from the top, without `./`. It stays text: a Path costs more than copying a small file."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or "\0" in name:
        raise Refused(f"its entry {clip(name, 120)!r} lies outside the archive's folder")
    return "/".join(parts)


class Tree:
    def __init__(self, root: Path, most_bytes: int) -> None:
        self.root = root
        self.size = 0
        self.modes: dict[str, int] = {}
        """Of files and folders, with their type, as the build has them. The copy's own are made safe."""
        self.most_bytes = most_bytes
        self._entries = 0
        self._links: dict[Path, str] = {}
        self._top, self._folders = f"{root}/", {""}
        root.mkdir()

    def foresee(self, size: int, entries: int) -> None:
        """Refuse a build that is known to be this large."""
        if size > self.most_bytes:
            raise Refused(f"unpacked, it is past the limit of {show_size(self.most_bytes)}; --max-size raises it")
        if entries > MOST_ENTRIES:
            raise Refused(f"it is past the limit of {MOST_ENTRIES:,} files and folders")

    def _admit(self, name: str, size: int = 0) -> str:
        name = plain_name(name)
        self.size, self._entries = self.size + size, self._entries + 1
        self.foresee(self.size, self._entries)
        self._make_folder(name.rpartition("/")[0])
        return name

    def _make_folder(self, name: str) -> None:
        if name not in self._folders:
            os.makedirs(self._top + name, exist_ok=True)
            self._folders.add(name)

    def add_folder(self, name: str, mode: int = 0o755) -> None:
        self._make_folder(name := self._admit(name))
        if name:
            self.modes[name] = stat.S_IFDIR | stat.S_IMODE(mode)

    def add_file(self, name: str, size: int, mode: int, content: Iterable[bytes]) -> str:
        """Returns its path."""
        name, written = self._admit(name, size), 0
        with open(path := self._top + name, "wb", buffering=_BUFFER) as file:
            for block in content:
                if (written := written + len(block)) > size:
                    raise Refused(f"{name} is longer than its stated {show_size(size)}")
                file.write(block)
        if written < size:
            raise Refused(f"{name} is cut short")
        os.chmod(path, mode & 0o755 | 0o600)
        self.modes[name] = stat.S_IFREG | stat.S_IMODE(mode)
        return path

    def add_copy(self, name: str, of: str) -> None:
        """For a hard link."""
        original = self.root / plain_name(of)
        if not original.is_file():
            raise Refused(f"{name} is a hard link to {of}, which is no earlier file")
        shutil.copy(original, self._top + (name := self._admit(name, original.stat().st_size)))
        self.modes[name] = self.modes[plain_name(of)]

    def add_link(self, name: str, target: str) -> None:
        self._links[self.root / self._admit(name)] = target

    def finish(self, *, installs_at_root: bool = False) -> None:
        """A system package's absolute links mean its own files, where it has them."""
        for path in self._links:
            if os.path.lexists(path):
                raise Refused(f"it writes through or over its own link {path.relative_to(self.root)}")
        for path, target in self._links.items():
            own = self.root / os.path.normpath(target).lstrip("/")
            if installs_at_root and os.path.isabs(target) and (own in self._links or os.path.lexists(own)):
                target = os.path.relpath(own, path.parent)
            path.symlink_to(target)
