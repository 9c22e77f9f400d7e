"""Holds a change back until all that could be printed before it has been.

A server that replies and then writes wins the race against its client's "saved" most of the time, and the recording
would show a sound order. So the write waits for the client. That is a schedule which a busy machine could have made
too, so every state is still one that really existed, and no sound program can fail for it.
"""

import os
import struct
import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from harness import trace
from harness.process.linux import procfs
from harness.process.linux.tracing import ptrace
from harness.process.trace_writer import TraceWriter

SOCKET, PIPE = 0, 1
PATIENCE = 0.5
"""The longest that one change waits. A client that takes longer to print is waiting on purpose."""
_ALLOWANCES = {False: (2.0, 0.1), True: (1.0, 0.05)}
"""For waits that lead to no output: so many seconds, and this share of the time that has passed. Those for an answer
have the second, so that they cannot use up the time for threads that can run."""
_PAUSE = 0.002
"""A change that comes after such a pause is not one of a run, and may have been asked for by another thread."""
_GLANCE, _THRIFT = 0.001, 10
"""Between two looks at all the threads lie at least so long, and so many times what a look takes."""
_BOARD = struct.Struct("<iii")
"""The file that a run's tracers share begins with the processes that sent last, on a socket and on a pipe, and the
count of prints. The tracers' pids follow."""
_PID = struct.Struct("<i")
_BUSY = (b"R", b"D")
_PENDING = os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT | ptrace.WAIT_ALL


class _Hold(NamedTuple):
    """A change that is being delayed."""

    status: int
    """The thread's status from `waitpid`, with which the tracer handles the stop later."""
    prints: int
    """How many times the run had printed when the delay began."""
    awaits_answer: bool
    """Whether the process has sent a message, and no other process has printed since."""
    began: float


class OutputFirst:
    def __init__(self, path: str, writer: TraceWriter) -> None:
        """Call it under the trace's lock."""
        self._writer = writer
        self._board = os.open(path, os.O_RDWR)
        os.pwrite(self._board, _PID.pack(os.getpid()), max(os.fstat(self._board).st_size, _BOARD.size))
        self.held: dict[int, _Hold] = {}
        self._cleared: set[int] = set()
        self._processes: dict[int, int] = {}
        self.glance = _GLANCE
        """How often to ask what is `due`, while something is held."""
        self._busy, self._next_look = "", 0.0
        self._alone_at = 0
        """The board's size when the run was last seen to have one thread. A new launch adds to it."""
        self._stirred = True
        self._began = self._last_change = time.monotonic()
        self._wasted = {False: 0.0, True: 0.0}

    def close(self) -> None:
        os.close(self._board)

    def _read(self) -> tuple[int, ...]:
        return _BOARD.unpack(os.pread(self._board, _BOARD.size, 0))

    def _post(self, slot: int, value: int) -> None:
        os.pwrite(self._board, _PID.pack(value), slot * _PID.size)

    def _process(self, thread: int) -> int:
        if thread not in self._processes:
            self._processes[thread] = procfs.process_of(thread)
        return self._processes[thread]

    # What the threads do.

    def note_stir(self) -> None:
        """Something that can set another thread going, or end its wait."""
        self._stirred, self._alone_at = True, 0

    def note_send(self, thread: int, channel: int) -> None:
        self._stirred = True
        self._post(channel, self._process(thread))

    def note_print(self, thread: int) -> None:
        *senders, prints = self._read()
        for channel, sender in enumerate(senders):
            if sender and sender != self._process(thread):
                self._post(channel, 0)
        self._post(len(senders), (prints + 1) % (1 << 31))

    def forget(self, thread: int) -> None:
        self.held.pop(thread, None)
        self._processes.pop(thread, None)
        self._cleared.discard(thread)

    # Holding and letting go.

    def holds(self, thread: int, status: int, *, is_sync: bool) -> bool:
        """Whether this change is to wait. If so, `due` gives it back."""
        last, self._last_change = self._last_change, time.monotonic()
        if thread in self._cleared:
            self._cleared.remove(thread)
            return False
        if not (self._stirred or is_sync or self._last_change - last > _PAUSE):
            return False
        if not self._stirred and self._alone_at == os.fstat(self._board).st_size:
            return False
        *senders, prints = self._read()
        awaits_answer = self._process(thread) in senders and self._can_afford(True) and self._has_company()
        if awaits_answer or self._can_afford(False):
            self.held[thread] = _Hold(status, prints, awaits_answer, time.monotonic())
        return thread in self.held

    def _can_afford(self, awaits_answer: bool) -> bool:
        spare, share = _ALLOWANCES[awaits_answer]
        if self._wasted[awaits_answer] <= spare + share * (time.monotonic() - self._began):
            return True
        self._writer.remark(trace.HURRIED)
        return False

    def due(self, *, is_idle: bool = False, at_once: bool = False) -> list[tuple[int, int]]:
        """The stops that have waited enough. `is_idle`: the tracer has nothing else to serve."""
        now, (*senders, prints) = time.monotonic(), self._read()
        found, is_quiet = [], None
        for thread, hold in list(self.held.items()):
            unanswered = hold.awaits_answer and self._process(thread) in senders
            if not at_once and now - hold.began < PATIENCE:
                if unanswered or not is_idle:
                    continue
                # Twice, because a thread can wake one that was looked at already, and go to sleep.
                is_quiet = self._is_quiet() and self._is_quiet() if is_quiet is None else is_quiet
                if not is_quiet or (hold.awaits_answer and self._process(thread) in self._read()[:2]):
                    continue
            for channel, sender in enumerate(senders) if unanswered else ():
                if sender == self._process(thread):
                    self._post(channel, 0)
            if prints == hold.prints or now - hold.began >= PATIENCE:
                self._wasted[hold.awaits_answer] += time.monotonic() - hold.began
            found.append((thread, hold.status))
        for thread, _ in found:
            del self.held[thread]
            self._cleared.add(thread)
        if found:
            self._stirred = bool(self.held)
        return found

    def _tracers(self) -> list[int]:
        listed = os.pread(self._board, os.fstat(self._board).st_size, _BOARD.size)
        return list({pid for (pid,) in _PID.iter_unpack(listed)})

    def _others(self) -> Iterator[int]:
        """The run's processes and tracers, but for this one. Lazily, since a large app has hundreds of threads."""
        for pid in (queue := self._tracers()):
            if pid != os.getpid():
                yield pid
            queue += procfs.children(pid)

    def _has_company(self) -> bool:
        """Whether the run has a second process."""
        tracers = self._tracers()
        return len(list(islice((pid for pid in self._others() if pid not in tracers), 2))) > 1

    def _is_quiet(self) -> bool:
        began = time.monotonic()
        if began < self._next_look or (self._busy and _is_busy(self._busy)):
            return False
        spent = time.process_time()
        size, tracers, count, self._busy = os.fstat(self._board).st_size, self._tracers(), 0, ""
        for pid, thread in ((other, each) for other in self._others() for each in procfs.threads(other)):
            count += pid not in tracers
            if _is_busy(thread):
                self._busy = thread
                break
        if not self._busy and os.waitid(os.P_ALL, 0, _PENDING) is None:
            self._alone_at = size if count == 1 else 0
            return True
        self.glance = max(_GLANCE, _THRIFT * (time.process_time() - spent))
        self._next_look = began + self.glance
        return False


def _is_busy(thread: str) -> bool:
    return any(state in _BUSY for state in procfs.stat_fields(thread)[:1])
