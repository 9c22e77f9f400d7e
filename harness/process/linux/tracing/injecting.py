"""Decides which call fails, when the work runs again under a fault."""

import errno
import os
import resource

from harness import trace
from harness.process.trace_writer import TraceWriter


class Injector:
    """The tracers of a run count calls together, in the length of one file. With no orders, nothing ever fails."""

    def __init__(self, writer: TraceWriter, orders: trace.Injection | None) -> None:
        self._writer = writer
        self._tally, self.kind, self._spared, self._kept = orders or ("", "", 0, 0)
        self.shortens = bool(self._kept)
        self._doomed = 0
        """The inode whose next close fails."""

    def _count(self) -> int:
        """How many came before this one."""
        before = os.stat(self._tally).st_size
        os.truncate(self._tally, before + 1)
        return before

    def _strikes(self, kind: str) -> bool:
        if self.kind != kind or self._count() != self._spared:
            return False
        self._writer.remark(trace.STRUCK)
        return True

    def refusal_of_room(self, *, is_write: bool) -> int:
        """The errno for a call that takes room; 0 to let it through."""
        if self.kind == trace.NO_ROOM:
            if os.stat(self._tally).st_size >= self._spared + bool(self._kept and is_write):
                self._writer.remark(trace.STRUCK)
                return errno.ENOSPC
        elif is_write and self._strikes(trace.WRITE_FAILS):
            return errno.EIO
        return 0

    def take_room(self, written_inode: int = 0) -> int:
        """Count a call that has taken room. Returns the flag for its record."""
        if self.kind == trace.NO_ROOM:
            self._count()
        elif written_inode and self.kind == trace.CLOSE_FAILS and self._count() == self._spared:
            self._doomed = written_inode
        return trace.NEEDS_ROOM

    def shorten(self, thread: int, offset: int) -> tuple[int, int] | None:
        """If this write is the one to be cut short: limits the size of files, and returns the limit to put back.

        The kernel then cuts it, whichever call it is made with.
        """
        if not self._kept or os.stat(self._tally).st_size != self._spared:
            return None
        before = resource.prlimit(thread, resource.RLIMIT_FSIZE)
        resource.prlimit(thread, resource.RLIMIT_FSIZE, (offset + self._kept, before[1]))
        self._writer.remark(trace.STRUCK)
        return before

    def restore(self, thread: int, limit: tuple[int, int]) -> None:
        try:
            resource.prlimit(thread, resource.RLIMIT_FSIZE, limit)
        except ProcessLookupError:
            return

    def fails_sync(self) -> bool:
        return self._strikes(trace.SYNC_FAILS)

    def fails_close(self, link: str) -> bool:
        if not self._doomed or os.stat(link).st_ino != self._doomed:
            return False
        self._doomed = 0
        self._writer.remark(trace.STRUCK)
        return True
