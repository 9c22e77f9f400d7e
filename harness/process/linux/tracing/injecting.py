"""Decides which system call fails when a sweep runs the app's steps again with a full disk or an I/O error."""

import errno
import os
import resource

from harness import trace
from harness.process.trace_writer import TraceWriter


class Injector:
    """Counts system calls, and picks the one that an injected fault makes fail. If `orders` is None, none fails.

    All the tracers of a run share one count, which is stored as the length of a file.
    """

    def __init__(self, writer: TraceWriter, orders: trace.Injection | None) -> None:
        self._writer = writer
        self._tally, self.kind, self._spared, self._kept = orders or ("", "", 0, 0)
        self.shortens = bool(self._kept)
        self._doomed = 0
        """The inode of the file whose next `close` must fail, or 0."""

    def _count(self) -> int:
        """Count this call, and return how many were counted before it."""
        before = os.stat(self._tally).st_size
        os.truncate(self._tally, before + 1)
        return before

    def _strikes(self, kind: str) -> bool:
        """Count a call that could fail with this kind of error, and return whether it is the one that must fail."""
        if self.kind != kind or self._count() != self._spared:
            return False
        self._writer.remark(trace.STRUCK)
        return True

    def refusal_of_room(self, *, is_write: bool) -> int:
        """Return the errno with which to refuse a call that needs disk space, or 0 to let the call run."""
        if self.kind == trace.NO_ROOM:
            if os.stat(self._tally).st_size >= self._spared + bool(self._kept and is_write):
                self._writer.remark(trace.STRUCK)
                return errno.ENOSPC
        elif is_write and self._strikes(trace.WRITE_FAILS):
            return errno.EIO
        return 0

    def take_room(self, written_inode: int = 0) -> int:
        """Count a system call that has used disk space, and return the flag that marks it as such in the trace."""
        if self.kind == trace.NO_ROOM:
            self._count()
        elif written_inode and self.kind == trace.CLOSE_FAILS and self._count() == self._spared:
            self._doomed = written_inode
        return trace.NEEDS_ROOM

    def shorten(self, thread: int, offset: int) -> tuple[int, int] | None:
        """Cut the thread's next write short if the injected fault applies to it, by lowering the limit on file size.

        The kernel applies that limit to every kind of write. Return the old limit for `restore`, or None if it is
        unchanged.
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
