"""Finds the writes that are made through shared memory mappings, which are called stores here.

A store makes no system call. So the tracer keeps a copy of each mapped file, and compares the file with the copy when a
thread stops for the tracer. Each page that differs counts as a write. A store is therefore found only when the command
that made the mapping stops, and not when another command does. Stores to a mapping that `mprotect` made writable are
not followed, so they make the sweep UNKNOWN.
"""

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
"""After this many comparisons that found nothing, we stop following the files that are no longer mapped."""


def shared_ranges(pid: int, inside: str) -> Iterator[tuple[range, int, bool, int, str]]:
    """Yield each shared mapping of a file whose path starts with `inside`.

    Each is given as its addresses, its offset in the file, whether it is writable, the inode, and the path.
    """
    for line in procfs.read(f"/proc/{pid}/maps").splitlines():
        row = line.split(None, 5)
        if row[1].endswith(b"s") and len(row) == 6 and (path := os.fsdecode(row[5])).startswith(inside):
            start, end = row[0].split(b"-")
            yield range(int(start, 16), int(end, 16)), int(row[2], 16), b"w" in row[1], int(row[4]), path


def extents(source: int, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each part of the range that is not a hole. Mapped files are often mostly holes."""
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


class _MappedFileCopy:
    """The content that a mapped file had at the last comparison."""

    def __init__(self, source: int) -> None:
        self.source = source
        self.chunks: dict[int, bytes] = {}
        self.changed: set[int] = set()
        """The offsets of the pages that have changed and are not yet recorded."""

    def accept(self, start: int, end: int) -> None:
        """Update our copy of the file in exactly this range of bytes.

        The bytes next to the range stay as they are. Another thread may have changed them through the memory mapping,
        and the next comparison must still find that change.
        """
        written = {at for first, last in extents(self.source, start, end) for at in _chunks(first, last)}
        for at in written | {at for at in self.chunks if start - _CHUNK < at < end}:
            first, last = max(start - at, 0), min(end - at, _CHUNK)
            old, new = self.chunks.get(at, _ZEROS), os.pread(self.source, last - first, at + first)
            self.chunks[at] = old[:first] + new.ljust(last - first, b"\0") + old[last:]

    def update(self) -> list[int]:
        """Copy the whole file again, and return the offsets of the pages that had changed."""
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
        """Follow mapped files below `inside`, except those that match a regular expression in `ignored`."""
        self._writer, self._inside, self._ignored, self._pids = writer, inside, ignored, pids
        self.followed: dict[int, _MappedFileCopy] = {}
        """The copy of each file that is being followed, by inode."""
        self._quiet = 0

    def close(self) -> None:
        while self.followed:
            os.close(self.followed.popitem()[1].source)

    def adopt(self) -> None:
        """Follow the files that were already mapped when the recording began."""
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
        """Begin to track writes to the memory-mapped file at `path`, which the tracer can open by the path `way`.

        If the file is too large or is ignored, record only that it was mapped.
        """
        info = os.stat(way)
        if info.st_ino in self.followed or path.endswith(trace.REBUILT):
            return
        if info.st_blocks * 512 > trace.LARGEST_MAPPED or any(
            re.match(each, path, re.DOTALL) for each in self._ignored
        ):
            self._writer.change(trace.MAPPED, path, info)
            return
        copy = self.followed[info.st_ino] = _MappedFileCopy(os.open(way, os.O_RDONLY))
        copy.update()

    def note_change(self, inode: int, offset: int, length: int | None = None) -> None:
        """Update our copy of a memory-mapped file after a system call has changed this range.

        Otherwise the change would look like a write through the mapping. If `length` is None, the range goes to the end
        of the file.
        """
        if copy := self.followed.get(inode):
            end = (
                offset + length if length else max(os.fstat(copy.source).st_size, max(copy.chunks, default=0) + _CHUNK)
            )
            copy.accept(offset, end)

    def look(self, hold_writers: Callable[[], None]) -> bool:
        """Compare each memory-mapped file with our copy, and return whether there are new writes to record.

        Threads keep running while we compare, so one pass can mix pages from different moments. If a second pass finds
        nothing new, the copies show one real moment. Otherwise we stop the threads with `hold_writers` and compare
        again.
        """
        if self._pass() and self._pass():
            hold_writers()
            self._pass()
        found = any(copy.changed for copy in self.followed.values())
        self._quiet = 0 if found else self._quiet + 1
        if self._quiet % _QUIET_LOOKS == _QUIET_LOOKS - 1:
            mapped = {inode for *_, inode, _ in self._ranges()}
            # A thread may have stored and then unmapped since the last pass, so compare once more before closing.
            if not (found := self._pass()):
                for inode in self.followed.keys() - mapped:
                    os.close(self.followed.pop(inode).source)
        return found

    def _pass(self) -> bool:
        """Compare each file with its copy once, and return whether any page had changed."""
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
