"""Follows a growing log file, as `tail -f` does, and starts from the beginning if the file is truncated."""

import codecs
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from harness.process.host import host

_CHUNK = 1 << 16
_REMEMBERED = 64
"""How many of the bytes last read are compared at the next read, to notice that the file was rewritten."""
_BEGINNING = 4096
"""How many of a file's first bytes are kept, to recognise a copy of it. The value is our own choice."""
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


@dataclass(eq=False)
class Content:
    """Describes the bytes that have been read or skipped in a file since it was last empty."""

    beginning: bytes = b""
    size: int = 0

    def begins_like(self, other: "Content") -> bool:
        return self.beginning.startswith(other.beginning) or other.beginning.startswith(self.beginning)


class Tail:
    """Reads what is appended to an open file. The file stays open, so it is still followed after a rename.

    `_Tripwire` can detect a truncation only once bytes have been seen in the file. Until then, `was_copied` is asked
    whether another program seems to have copied the file and then truncated it.
    """

    def __init__(self, file: int, was_copied: Callable[[], bool] = lambda: False) -> None:
        self._file, self._was_copied = file, was_copied
        self.content, self.truncated = Content(), Content()
        """`content` is what the file holds now, and `truncated` is what it held before it was last truncated."""
        self._originals: list[Content] = []
        self.copied: set[Content] = set()
        """The contents of the other files that this file seems to be a copy of. `read` left the copied bytes out."""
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
        self.content = Content(host.read_at(self._file, _BEGINNING, 0)[:size], start + len(self._last_read))
        self.truncated, self.copied = Content(), set()

    def is_at_start(self) -> bool:
        return not self.content.size or self._was_emptied()

    def read(self, originals: Callable[[], list[Content]] = list) -> Iterator[bytes]:
        """Yield the new bytes. Reading stops at about the file's present size, even if the file keeps growing.

        `originals` returns the contents that this file may be a copy of. What it repeats of them is left out.
        """
        if self._was_emptied():
            self._restart()
        self._arm()
        size = os.fstat(self._file).st_size
        while self.content.size != size:
            self._arm()
            content, offset = self.content, self.content.size
            if not offset:
                self._originals = [each for each in originals() if each.size]
            known = len(self._last_read)
            data = host.read_at(self._file, known + _CHUNK, offset - known)
            if not data.startswith(self._last_read) or self._was_emptied():
                self._restart()
                continue
            if not (new := data[known:]):
                return
            self._has_seen_new, self._last_read = True, data[-_REMEMBERED:]
            content.beginning += new[: _BEGINNING - len(content.beginning)]
            content.size += len(new)
            if repeated := [each for each in self._originals if each.size > offset and each.begins_like(content)]:
                self.copied.update(repeated)
                yield new[max(each.size for each in repeated) - offset :]
            else:
                yield new if offset else new.removeprefix(codecs.BOM_UTF8)
            if content.size >= size:
                return

    def _was_emptied(self) -> bool:
        return bool(self._tripwire and self._tripwire.is_tripped())

    def _arm(self) -> None:
        if host.can_fork and not self._tripwire:  # Windows would not let the app truncate a mapped file
            with suppress(ValueError, OSError):  # The file is empty, or cannot be mapped.
                self._tripwire = _Tripwire(self._file)
        # Call `_was_copied` before our first read, because that read would look like another program copying the file.
        if not (self.content.size or self._has_seen_new):
            self.has_gap |= self._was_copied()
            self._has_seen_new = bool(self._tripwire)

    def _restart(self) -> None:
        if self._tripwire:
            self._tripwire.close()
        if self.content.size:
            self.content, self.truncated = Content(), self.content
        self._last_read, self._tripwire, self._originals = b"", None, []
        self.life += 1
        self.has_gap |= self._has_seen_new

    def close(self) -> None:
        self._restart()
        os.close(self._file)
