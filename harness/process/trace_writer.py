"""Appends records to a trace. Tracers and the harness share the file, under a lock."""

import marshal
import os
import stat
import sys
import time
from collections.abc import Callable

from harness import trace
from harness.process import file_attributes, turnstile

if sys.platform != "win32":  # Windows loads this file, but has no tracer.
    import fcntl

_CHUNK = 1 << 20
"""File data is copied in pieces of this size, so that a large write needs little memory."""


class TraceWriter:
    """Appends changes and remarks to a trace. Its methods take absolute paths, and store them relative to `root`."""

    def __init__(self, path: str, root: str) -> None:
        self.path = path
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND)
        self._skip = len(root) + 1
        self._remarks: set[tuple[str, str]] = set()
        self._turnstile = path if turnstile.is_there(path) else None
        self._has_news = False
        self.seen = 0
        """The length that the output journal had when the current change began."""

    def close(self) -> None:
        self._let_look()
        os.close(self._file)

    def lock(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def unlock(self) -> None:
        self._let_look()
        fcntl.flock(self._file, fcntl.LOCK_UN)

    def announce_rename(self) -> None:
        """If a thread is inspecting the disk after each change (see `turnstile`), tell it that a rename comes next."""
        if self._turnstile:
            turnstile.go_through(self._turnstile, is_before_rename=True)
            self._has_news = True  # The disk must also be inspected right after the rename, even if the rename fails.

    def _let_look(self) -> None:
        """If a thread is inspecting the disk after each change (see `turnstile`), wait until it has seen the latest."""
        if self._turnstile and self._has_news:
            self._has_news = False
            turnstile.go_through(self._turnstile)

    def remark(self, kind: str, text: str = "") -> None:
        """Append a remark, unless this writer has already appended the same one."""
        if (kind, text) not in self._remarks:
            self._remarks.add((kind, text))
            self._append((kind, text, "", 0, 0, 0, 0, 0, self.seen, trace.PLAIN), 0, b"")

    def change(
        self,
        kind: str,
        path: str,
        info: os.stat_result | None = None,
        *,
        other: str = "",
        number: int = 0,
        flags: int = 0,
        source: int = -1,
        length: int = 0,
        left: trace.Traits = trace.PLAIN,
    ) -> None:
        """Append a change. Its data is `length` bytes of the open file `source`, starting at the offset `number`."""
        if length > _CHUNK and os.fstat(self._file).st_size + length > trace.LIMIT:
            self.remark(trace.BLIND, f"with {path}, the work wrote more than the limit of {trace.LIMIT >> 30}GiB")
            return
        if self._turnstile and flags & trace.BY_STEP:
            turnstile.make_durable(path)
        inode, mode, mtime = (info.st_ino, info.st_mode, info.st_mtime_ns) if info else (0, 0, time.time_ns())
        fields = (kind, path[self._skip :], other, inode, mode, mtime, number, flags, self.seen, left)
        self._has_news = True
        self._append(fields, length, _read(source, number, min(length, _CHUNK)) if length else b"")
        for done in range(_CHUNK, length, _CHUNK):
            self._write(_read(source, number + done, min(length - done, _CHUNK)))

    def store(self, path: str, info: os.stat_result, offset: int, data: bytes, flags: int) -> None:
        """Append a write whose data is already in memory."""
        fields = (trace.WRITE, path[self._skip :], "", info.st_ino, info.st_mode, info.st_mtime_ns, offset, flags)
        self._has_news = True
        self._append((*fields, self.seen, trace.PLAIN), len(data), data)

    def move(self, kind: str, old: str, new: str, flags: int = 0) -> None:
        self.change(kind, old, other=new[self._skip :], flags=flags)

    def content(self, path: str, flags: int) -> None:
        """Append a record that holds the whole current content of a regular file."""
        source = os.open(path, os.O_RDONLY)
        try:
            info = os.fstat(source)
            self.change(trace.REPLACE, path, info, flags=flags, source=source, length=info.st_size)
        finally:
            os.close(source)

    def creation(self, path: str, info: os.stat_result, flags: int) -> None:
        leads_to = os.readlink(path) if stat.S_ISLNK(info.st_mode) else ""
        self.change(trace.CREATE, path, info, other=leads_to, flags=flags, left=file_attributes.read(path, info))

    def arrival(self, path: str, flags: int, is_unsynced: Callable[[os.stat_result], bool] = lambda _: False) -> None:
        """Record a file or folder that appeared in the sandbox in one step, with everything that it contains."""
        info = os.lstat(path)
        self.creation(path, info, flags)
        if stat.S_ISREG(info.st_mode):
            self.content(path, flags & trace.BY_STEP | trace.JOINED | (0 if is_unsynced(info) else trace.DURABLE))
        elif stat.S_ISDIR(info.st_mode):
            for name in sorted(os.listdir(path)):
                self.arrival(f"{path}/{name}", flags & trace.BY_STEP | trace.JOINED | trace.DURABLE, is_unsynced)

    def _append(self, fields: tuple[str | int | trace.Traits, ...], length: int, data: bytes) -> None:
        body = marshal.dumps(fields)
        self._write(trace.HEAD.pack(len(body), length) + body + data)

    def _write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._file, data) :]


def _read(source: int, offset: int, length: int) -> bytes:
    return os.pread(source, length, offset).ljust(length, b"\0")
