"""Follows a growing log file, as `tail -f` does, and starts from the beginning if the file is truncated."""

import codecs
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from harness.process.host import host

_CHUNK = 1 << 16
_REMEMBERED = 64
"""How many of the bytes last read are compared at the next read, to notice that the file was rewritten."""
_SENTINEL = b"\xff"
"""The byte that `_Tripwire` plants. It never occurs in UTF-8, so a text log cannot start with it."""


class _Tripwire:
    """Detects that a file was truncated, even if the same bytes were then written to it again.

    An app that truncates its log at each launch can do that, and then neither size nor content shows it. But Linux
    drops the changed pages of a private mapping when the file is truncated. So this class changes one byte in such a
    mapping, and later looks whether the change is still there.
    """

    def __init__(self, file: int) -> None:
        self._page = mmap.mmap(file, 1, access=mmap.ACCESS_COPY)
        self._copy(_SENTINEL, self._page)

    def is_tripped(self) -> bool:
        byte = bytearray(1)
        self._copy(self._page, byte)
        return byte != _SENTINEL

    @staticmethod
    def _copy(source: bytes | mmap.mmap, target: bytearray | mmap.mmap) -> None:
        """Copy one byte through a pipe.

        If the mapped file is empty, direct access would raise SIGBUS, but a system call only fails with EFAULT.
        """
        reader, writer = os.pipe()
        try:
            with suppress(OSError):
                os.write(writer, source)
                os.readv(reader, [target])
        finally:
            os.close(reader)
            os.close(writer)

    def close(self) -> None:
        self._page.close()


class Tail:
    """Reads what is appended to an open file. The file stays open, so it is still followed after a rename.

    The tripwire can guard only a file in which bytes have been seen. For the time before that, `was_copied` is asked
    whether another program seems to have copied the file and then truncated it.
    """

    def __init__(self, file: int, was_copied: Callable[[], bool] = lambda: False) -> None:
        self._file, self._was_copied = file, was_copied
        self._offset = 0
        self._last_read = b""
        self._tripwire: _Tripwire | None = None
        self.life = 0
        """A counter that goes up whenever reading restarts, so that the next bytes do not continue the earlier ones."""
        self.has_gap = False
        """Whether the file was truncated while it held new bytes, so that some of them may have been lost.

        A truncation that removes only old bytes is no gap: the app has begun its log afresh.
        """
        self._has_seen_new = False
        """Whether the file is known to have held new bytes, which are those that were written after `skip`."""

    def skip(self) -> None:
        """Move to the end of the file without returning what it holds now."""
        self._restart()
        self._arm()
        self._has_seen_new = self.has_gap = False
        size = os.fstat(self._file).st_size
        start = max(size - _REMEMBERED, 0)
        self._last_read = host.read_at(self._file, size - start, start)
        self._offset = start + len(self._last_read)

    def read(self) -> Iterator[bytes]:
        """Yield the new bytes. Reading stops at about the file's present size, even if the file keeps growing."""
        if self._was_emptied():
            self._restart()
        self._arm()
        size = os.fstat(self._file).st_size
        while self._offset != size:
            self._arm()
            known = len(self._last_read)
            data = host.read_at(self._file, known + _CHUNK, self._offset - known)
            if not data.startswith(self._last_read) or self._was_emptied():
                self._restart()
                continue
            if not (new := data[known:]):
                return
            is_first, self._has_seen_new = not self._offset, True
            self._offset, self._last_read = self._offset + len(new), data[-_REMEMBERED:]
            yield new.removeprefix(codecs.BOM_UTF8) if is_first else new
            if self._offset >= size:
                return

    def _was_emptied(self) -> bool:
        return bool(self._tripwire and self._tripwire.is_tripped())

    def _arm(self) -> None:
        if host.can_fork and not self._tripwire:  # Windows would not let the app truncate a mapped file
            with suppress(ValueError, OSError):  # The file is empty, or cannot be mapped.
                self._tripwire = _Tripwire(self._file)
        # This is asked before the first read, which would itself look like the making of a copy.
        if not (self._offset or self._has_seen_new):
            self.has_gap |= self._was_copied()
            self._has_seen_new = bool(self._tripwire)

    def _restart(self) -> None:
        if self._tripwire:
            self._tripwire.close()
        self._offset, self._last_read, self._tripwire = 0, b"", None
        self.life += 1
        self.has_gap |= self._has_seen_new

    def close(self) -> None:
        self._restart()
        os.close(self._file)
