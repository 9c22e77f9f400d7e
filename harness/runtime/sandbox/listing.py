"""Lists the names, sizes and digests of a sandbox's files, and compares two such listings."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from harness.errors import Unknown
from harness.process.host import host
from harness.runtime.sandbox.folders import RUNTIME
from harness.syntax.globs import walk

_BLOCK = 1 << 16
_ZEROS = bytes(_BLOCK)
_SETTLED_NS = 50_000_000
"""A digest is not cached for a file that changed this recently: a change in the same clock tick would go unseen."""


class FileFacts(NamedTuple):
    """What a listing knows of one file, symlink or special file."""

    size: int
    stamp: tuple[int, int, int]
    """The inode number, the mtime and the ctime."""
    digest: bytes | None
    """A digest of the content, or None if the listing was made without reading the files."""


Listing = dict[str, FileFacts]
"""The facts of each file, by absolute path."""


def digest(path: str, length: int, deadline: float) -> bytes:
    """Return a digest of the first `length` bytes of a file. Holes are not read, and give the same digest as zeros."""
    hasher = hashlib.sha256(b"%d:" % length)
    with open(host.open_file(path, os.O_RDONLY), "rb", buffering=0) as file:
        at = 0
        while at < length:
            if time.monotonic() > deadline:
                raise Unknown(f"ran out of time reading {path}; raise the step's timeout")
            block = host.read_at(file.fileno(), min(_BLOCK, length - at), at)
            if block != _ZEROS[: len(block)]:
                hasher.update(b"%d:" % at)
                hasher.update(block)
                at += _BLOCK
                continue
            if (data := host.skip_hole(file.fileno(), at)) is None:
                break
            at = max(at + _BLOCK, data // _BLOCK * _BLOCK)
    return hasher.digest()


def link_digest(path: str, behind: bytes) -> bytes:
    """Return the digest of a symlink, given the digest of the file that it leads to."""
    return b"link " + os.fsencode(os.readlink(path)) + behind


class Scanner:
    """Lists the files of one sandbox, and caches the digests of those that have not changed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: Listing = {}

    def scan(self, deadline: float, *, content: bool, at_rest: bool, wanted: Callable[[str], object] = bool) -> Listing:
        """List the files whose paths `wanted` accepts. With `content`, compute their digests too.

        `at_rest` says that none of the run's processes is alive. Only then are cached digests used, because a process
        can write through a memory mapping without changing the file's times.
        """
        files = (found for found in walk(str(self._root)) if not found.is_dir(follow_symlinks=False))
        runtime = os.path.join(self._root, RUNTIME, "")
        data = (found for found in files if wanted(found.path) and not found.path.startswith(runtime))
        return self._list(data, deadline, content, at_rest)

    def look_at(self, paths: Iterable[str], deadline: float, *, at_rest: bool) -> Listing:
        """List only these files, with their digests. `at_rest` is as in `scan`."""
        return self._list(paths, deadline, True, at_rest)

    def _list(self, files: Iterable[os.DirEntry[str] | str], deadline: float, content: bool, at_rest: bool) -> Listing:
        listing: Listing = {}
        settled = time.time_ns() - _SETTLED_NS
        for found in files:
            path = os.fspath(found)
            try:
                info = os.lstat(found) if isinstance(found, str) else found.stat(follow_symlinks=False)
                entry = FileFacts(info.st_size, (info.st_ino, info.st_mtime_ns, info.st_ctime_ns), None)
                known = self._known.get(path)
                if content and at_rest and known and known[:2] == entry[:2]:
                    entry = known
                elif content:
                    entry = entry._replace(digest=self._content(path, info, deadline))
                    if at_rest and stat.S_ISREG(info.st_mode) and info.st_ctime_ns < settled:
                        self._known[path] = entry
            except FileNotFoundError:
                continue
            listing[path] = entry
        return listing

    def _content(self, path: str, info: os.stat_result, deadline: float) -> bytes:
        if stat.S_ISREG(info.st_mode):
            try:
                return digest(path, info.st_size, deadline)
            except PermissionError:
                return b"unreadable %d" % info.st_ctime_ns
        if not stat.S_ISLNK(info.st_mode):
            return b"special %d" % stat.S_IFMT(info.st_mode)
        target = Path(os.path.realpath(path))
        inside = target.is_relative_to(self._root) and target.is_file()
        return link_digest(path, digest(path, target.stat().st_size, deadline) if inside else b"")


class Differences(NamedTuple):
    removed: list[str]
    added: list[str]
    changed: list[str]


def compare(before: Listing, after: Listing) -> Differences:
    def differs(old: FileFacts, new: FileFacts) -> bool:
        return old[:2] != new[:2] if old.digest is None or new.digest is None else old.digest != new.digest

    return Differences(
        sorted(before.keys() - after.keys()),
        sorted(after.keys() - before.keys()),
        sorted(path for path in before.keys() & after.keys() if differs(before[path], after[path])),
    )
