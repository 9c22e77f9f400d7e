"""Finds what was stored through shared mappings, by comparing each mapped file with a copy of it at every stop."""

import os
import re
from collections.abc import Callable, Iterable, Iterator

from harness import trace
from harness.process.linux import procfs
from harness.process.trace_writer import TraceWriter

PAGE = 4096
_CHUNK = 1 << 16
_ZEROS = bytes(_CHUNK)
_QUIET_LOOKS = 64
"""After so many looks that found nothing, the files that nobody maps any more are let go."""


def shared_ranges(pid: int, inside: str) -> Iterator[tuple[range, int, bool, int, str]]:
    """The addresses of each, its offset in the file, whether it can be written, and the file's inode and path."""
    for line in procfs.read(f"/proc/{pid}/maps").splitlines():
        row = line.split(None, 5)
        if row[1].endswith(b"s") and len(row) == 6 and (path := os.fsdecode(row[5])).startswith(inside):
            start, end = row[0].split(b"-")
            yield range(int(start, 16), int(end, 16)), int(row[2], 16), b"w" in row[1], int(row[4]), path


def extents(source: int, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The stretches that are no holes: a map is often far larger than what it holds."""
    while start < end:
        try:
            start = os.lseek(source, start, os.SEEK_DATA)
            stop = min(os.lseek(source, start, os.SEEK_HOLE), end)
        except OSError:
            return
        if start < stop:
            yield start, stop
        start = max(start + 1, stop)


def _chunks(start: int, end: int) -> range:
    return range(start // _CHUNK * _CHUNK, end, _CHUNK)


class _Copy:
    def __init__(self, source: int) -> None:
        self.source = source
        self.chunks: dict[int, bytes] = {}
        self.changed: set[int] = set()
        """The offsets of the pages that are not yet recorded."""

    def accept(self, start: int, end: int) -> None:
        """These bytes only: another thread may have stored beside them."""
        written = {at for first, last in extents(self.source, start, end) for at in _chunks(first, last)}
        for at in written | {at for at in self.chunks if start - _CHUNK < at < end}:
            first, last = max(start - at, 0), min(end - at, _CHUNK)
            old, new = self.chunks.get(at, _ZEROS), os.pread(self.source, last - first, at + first)
            self.chunks[at] = old[:first] + new.ljust(last - first, b"\0") + old[last:]

    def update(self) -> list[int]:
        """Returns the offsets of the pages that differed."""
        found = []
        for first, last in extents(self.source, 0, 1 << 62):
            for at in _chunks(first, last):
                old, new = self.chunks.get(at, _ZEROS), os.pread(self.source, _CHUNK, at).ljust(_CHUNK, b"\0")
                if old != new:
                    self.chunks[at] = new
                    found += [at + i for i in range(0, _CHUNK, PAGE) if old[i : i + PAGE] != new[i : i + PAGE]]
        return found

    def page(self, at: int, size: int) -> bytes:
        within = at % _CHUNK
        return self.chunks.get(at - within, _ZEROS)[within : within + max(min(PAGE, size - at), 0)]


class Mappings:
    def __init__(self, writer: TraceWriter, inside: str, ignored: list[str], pids: Callable[[], Iterable[int]]) -> None:
        """`ignored` are patterns for the paths that need not be followed."""
        self._writer, self._inside, self._ignored, self._pids = writer, inside, ignored, pids
        self.followed: dict[int, _Copy] = {}
        """By inode."""
        self._quiet = 0

    def close(self) -> None:
        while self.followed:
            os.close(self.followed.popitem()[1].source)

    def adopt(self) -> None:
        """Those that were made before the recording began."""
        for *_, writable, _, path in self._ranges():
            if writable and os.path.isfile(path):
                self.follow(path, path)

    def _ranges(self) -> Iterator[tuple[range, int, bool, int, str]]:
        for pid in self._pids():
            try:
                yield from shared_ranges(pid, self._inside)
            except PermissionError:
                self._writer.remark(trace.HIDDEN, procfs.program_name(pid))

    def follow(self, way: str, path: str) -> None:
        info = os.stat(way)
        if info.st_ino in self.followed or path.endswith(trace.REBUILT):
            return
        if info.st_blocks * 512 > trace.LARGEST_MAPPED or any(
            re.match(each, path, re.DOTALL) for each in self._ignored
        ):
            self._writer.change(trace.MAPPED, path, info)
            return
        copy = self.followed[info.st_ino] = _Copy(os.open(way, os.O_RDONLY))
        copy.update()

    def note_change(self, inode: int, offset: int, length: int | None = None) -> None:
        """A call has changed that range of a file, or all from there on. That is recorded already, and is no store."""
        if copy := self.followed.get(inode):
            end = (
                offset + length if length else max(os.fstat(copy.source).st_size, max(copy.chunks, default=0) + _CHUNK)
            )
            copy.accept(offset, end)

    def look(self, hold_writers: Callable[[], None]) -> bool:
        """Whether there are stores to record. Two passes that agree have seen one moment; else the writers are held."""
        if self._pass() and self._pass():
            hold_writers()
            self._pass()
        found = any(copy.changed for copy in self.followed.values())
        self._quiet = 0 if found else self._quiet + 1
        if self._quiet % _QUIET_LOOKS == _QUIET_LOOKS - 1:
            mapped = {inode for *_, inode, _ in self._ranges()}
            if not (found := self._pass()):  # the last stores come just before the unmapping
                for inode in self.followed.keys() - mapped:
                    os.close(self.followed.pop(inode).source)
        return found

    def _pass(self) -> bool:
        found = False
        for copy in self.followed.values():
            pages = copy.update()
            copy.changed.update(pages)
            found |= bool(pages)
        return found

    def record(self) -> None:
        flags = trace.STORED
        for copy in self.followed.values():
            info, path = os.fstat(copy.source), os.readlink(f"/proc/self/fd/{copy.source}")
            for at in sorted(copy.changed) if path.startswith(self._inside) else []:
                if data := copy.page(at, info.st_size):
                    self._writer.store(path, info, at, data, flags)
                    flags |= trace.JOINED
            copy.changed.clear()
