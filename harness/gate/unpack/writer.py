"""Writes the entries of a build into its private folder.

The reader of every format writes through `BuildWriter`, which enforces the size limits and refuses any path outside
the folder. Symlinks are made last, so no file is ever written through one.
"""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import IO

from harness.units import show_size
from harness.wording import clip

MAX_ENTRIES = 500_000
"""This limit is far above the tens of thousands of files in a large Electron app."""
MAX_PATH_BYTES = 4096
"""This is Linux's PATH_MAX, which also limits the target of a symlink."""
BLOCK_BYTES = 1 << 16


class CannotUnpack(Exception):
    """A build cannot be unpacked. The message gives the reason."""


def read_blocks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Yield the next `size` bytes of the stream in blocks, or fewer if the stream ends first."""
    while size > 0 and (block := stream.read(min(size, BLOCK_BYTES))):
        size -= len(block)
        yield block


def file_digest(path: Path | str, algorithm: str = "sha256") -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def _relative_name(name: str) -> str:
    """Return an entry's name without `./` and doubled slashes. Refuse a name that leads outside the folder."""
    parts = [part for part in name.replace(os.sep, "/").split("/") if part not in ("", ".")]
    if PurePath(name).anchor or ".." in parts or "\0" in name:
        raise CannotUnpack(f"its entry {clip(name, 120)!r} lies outside the archive's folder")
    return "/".join(parts)


class BuildWriter:
    """Creates the folder `root`, and fills it with at most `max_bytes` of files."""

    def __init__(self, root: Path, max_bytes: int) -> None:
        self.root, self.max_bytes = root, max_bytes
        self.size = 0
        self.modes: dict[str, int] = {}
        """Holds the `st_mode` that the build gives each file and folder. The copies on disk get safer modes."""
        self._entries = 0
        self._symlinks: dict[Path, str] = {}
        self._folders = {""}
        root.mkdir()

    def check_limits(self, size: int, entries: int) -> None:
        """Refuse the build if this many bytes or entries are over the limits."""
        if size > self.max_bytes:
            raise CannotUnpack(f"unpacked, it is past the limit of {show_size(self.max_bytes)}; --max-size raises it")
        if entries > MAX_ENTRIES:
            raise CannotUnpack(f"it is past the limit of {MAX_ENTRIES:,} files and folders")

    def _prepare(self, name: str, size: int = 0) -> str:
        """Count a new entry against the limits, create its parent folder, and return its normalised name."""
        name = _relative_name(name)
        self.size, self._entries = self.size + size, self._entries + 1
        self.check_limits(self.size, self._entries)
        self._make_folder(name.rpartition("/")[0])
        return name

    def _make_folder(self, name: str) -> None:
        if name not in self._folders:
            os.makedirs(self.root / name, exist_ok=True)
            self._folders.add(name)

    def add_folder(self, name: str, mode: int) -> None:
        self._make_folder(name := self._prepare(name))
        if name:
            self.modes[name] = stat.S_IFDIR | stat.S_IMODE(mode)

    def add_file(self, name: str, size: int, mode: int, content: Iterable[bytes]) -> str:
        """Write a file and return its path. Refuse the build unless the content has exactly `size` bytes."""
        name, written = self._prepare(name, size), 0
        with open(path := f"{self.root}/{name}", "wb") as file:
            for block in content:
                if (written := written + len(block)) > size:
                    raise CannotUnpack(f"{name} is longer than its stated {show_size(size)}")
                file.write(block)
        if written < size:
            raise CannotUnpack(f"{name} is cut short")
        os.chmod(path, mode & 0o755 | 0o600)
        self.modes[name] = stat.S_IFREG | stat.S_IMODE(mode)
        return path

    def add_hard_link(self, name: str, original: str) -> None:
        """Write a hard link as a copy of the earlier file or symlink `original`."""
        source = self.root / _relative_name(original)
        if source in self._symlinks:
            self.add_symlink(name, self._symlinks[source])
            return
        if not source.is_file():
            raise CannotUnpack(f"{name} is a hard link to {original}, which is not an earlier file in the archive")
        name = self._prepare(name, source.stat().st_size)
        if self.root / name != source:  # If tar is given a file twice, it stores the second as a link to itself.
            shutil.copy(source, self.root / name)
        self.modes[name] = self.modes[_relative_name(original)]

    def add_symlink(self, name: str, target: str) -> None:
        """Remember a symlink, which `finish` will create."""
        self._symlinks[self.root / self._prepare(name)] = target

    def finish(self, *, installs_at_root: bool = False) -> None:
        """Create the symlinks.

        In a package that installs at `/`, an absolute link to one of the package's own files gets the path of that
        file's copy. The link stays absolute, because a launcher may read it.
        """
        for path in self._symlinks:
            if os.path.lexists(path):
                raise CannotUnpack(f"it writes through or over its own link {path.relative_to(self.root)}")
        for path, target in self._symlinks.items():
            own = self.root / os.path.normpath(target).lstrip("/")
            is_own = os.path.lexists(own) or not self._symlinks.keys().isdisjoint([own, *own.parents])
            if installs_at_root and os.path.isabs(target) and is_own:
                target = str(own)
            path.symlink_to(target)
