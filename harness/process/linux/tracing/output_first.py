"""Delays each change to a file until the app's other threads have printed what they are ready to print.

Suppose that a server replies first and writes afterwards. Its write usually happens before the client prints "saved",
so the recording would hide the bug. We therefore make the write wait for the client. A busy machine could produce the
same schedule, so every recorded state is a real one, and the delay cannot make a correct program fail.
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
"""The most seconds that one change waits. We assume that a client that takes longer to print is waiting on purpose."""
_ALLOWANCES = {False: (2.0, 0.1), True: (1.0, 0.05)}
"""The two budgets for delays that led to no output. Each is a number of seconds, plus a share of the time so far.

The key True is for delays that wait for another process to answer a message, and False is for delays that wait for
threads that are ready to run. The budgets are separate, so that the first kind cannot use up the time of the second.
"""
_PAUSE = 0.002
"""A change that comes more than this many seconds after the previous one is considered for a delay.

After such a pause the change is not part of a burst, so another thread may have requested it.
"""
_GLANCE, _THRIFT = 0.001, 10
"""The two values limit how often all threads are checked for activity.

The time between two checks is at least `_GLANCE` seconds, and at least `_THRIFT` times the CPU time of one check.
"""
_BOARD = struct.Struct("<iii")
"""The header of the board, which is a file that all the tracers of a run share.

It holds the pid that last sent on a socket, the pid that last wrote to a pipe, and the number of prints. The tracers'
own pids follow the header.
"""
_PID = struct.Struct("<i")
_BUSY = (b"R", b"D")
_PENDING = os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT | ptrace.WAIT_ALL


class _Hold(NamedTuple):
    """A system call that changes a file, and that the tracer is delaying."""

    status: int
    """The thread's status from `waitpid`, with which the tracer handles the stop later."""
    prints: int
    """How many times the run had printed when the delay began."""
    awaits_answer: bool
    """Whether the process has sent a message, and no other process has printed since."""
    began: float


class OutputFirst:
    """Delays a traced app's changes to files, so that other threads can first print what they are ready to print."""

    def __init__(self, path: str, writer: TraceWriter) -> None:
        """Add this tracer's pid to the file at `path`, which all the tracers of a run share.

        The caller must hold the trace's lock.
        """
        self._writer = writer
        self._board = os.open(path, os.O_RDWR)
        os.pwrite(self._board, _PID.pack(os.getpid()), max(os.fstat(self._board).st_size, _BOARD.size))
        self.held: dict[int, _Hold] = {}
        self._cleared: set[int] = set()
        """The threads whose delay is over, so that their next change goes through."""
        self._processes: dict[int, int] = {}
        self.glance = _GLANCE
        """The seconds between calls of `due` while any change is delayed."""
        self._busy, self._next_look = "", 0.0
        """The /proc folder of the thread that was last seen to be busy. That thread is checked first."""
        self._alone_at = 0
        """The size that the shared board file had when the run was last seen to have only one thread.

        Each new command enlarges that file, so the same size means that no command has started since. A lone thread's
        changes are not delayed: there is no other thread to wait for, and the delay would only use up the budget.
        """
        self._may_have_woken = True
        """Whether another thread may have been woken since the last delay ended."""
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

    # The tracer calls the methods below to report what the threads do.

    def note_possible_wakeup(self) -> None:
        """Note a call that may start another thread or wake one."""
        self._may_have_woken, self._alone_at = True, 0

    def note_send(self, thread: int, channel: int) -> None:
        """Note that the thread's process has sent a message on a SOCKET or a PIPE, and may be waiting for an answer."""
        self._may_have_woken = True
        self._post(channel, self._process(thread))

    def note_print(self, thread: int) -> None:
        """Count one write of output, which also counts as the answer to any message that another process has sent."""
        *senders, prints = self._read()
        for channel, sender in enumerate(senders):
            if sender and sender != self._process(thread):
                self._post(channel, 0)
        self._post(len(senders), (prints + 1) % (1 << 31))

    def forget(self, thread: int) -> None:
        self.held.pop(thread, None)
        self._processes.pop(thread, None)
        self._cleared.discard(thread)

    # Delaying changes, and ending the delays.

    def holds(self, thread: int, status: int, *, is_sync: bool) -> bool:
        """Return whether the thread's change must wait. If so, `due` returns the thread when the wait is over."""
        last, self._last_change = self._last_change, time.monotonic()
        if thread in self._cleared:
            self._cleared.remove(thread)
            return False
        if not (self._may_have_woken or is_sync or self._last_change - last > _PAUSE):
            return False
        if not self._may_have_woken and self._alone_at == os.fstat(self._board).st_size:
            return False
        *senders, prints = self._read()
        awaits_answer = self._process(thread) in senders and self._can_afford(True) and self._has_company()
        if awaits_answer or self._can_afford(False):
            self.held[thread] = _Hold(status, prints, awaits_answer, time.monotonic())
        return thread in self.held

    def _can_afford(self, awaits_answer: bool) -> bool:
        """Return whether the time allowed for delaying the app's writes is not yet used up. If it is, record that.

        Delays that wait for another process's answer have a separate allowance.
        """
        spare, share = _ALLOWANCES[awaits_answer]
        if self._wasted[awaits_answer] <= spare + share * (time.monotonic() - self._began):
            return True
        self._writer.remark(trace.HURRIED)
        return False

    def due(self, *, is_idle: bool = False, at_once: bool = False) -> list[tuple[int, int]]:
        """Return the thread and the wait status of each delayed system call that may now continue.

        `is_idle` says that the tracer has no other stopped thread to handle. `at_once` ends every delay now.
        """
        now, (*senders, prints) = time.monotonic(), self._read()
        found, is_quiet = [], None
        for thread, hold in list(self.held.items()):
            unanswered = hold.awaits_answer and self._process(thread) in senders
            if not at_once and now - hold.began < PATIENCE:
                if unanswered or not is_idle:
                    continue
                # The threads are checked one after another. A thread can wake one that we have already checked, and
                # fall asleep before we reach it. So we check twice.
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
            self._may_have_woken = bool(self.held)
        return found

    def _tracers(self) -> list[int]:
        listed = os.pread(self._board, os.fstat(self._board).st_size, _BOARD.size)
        return list({pid for (pid,) in _PID.iter_unpack(listed)})

    def _others(self) -> Iterator[int]:
        """Yield the pids of the run's processes and of the other tracers.

        The pids are found lazily, because that reads /proc for every thread, and a large app has many threads.
        """
        for pid in (queue := self._tracers()):
            if pid != os.getpid():
                yield pid
            queue += procfs.children(pid)

    def _has_company(self) -> bool:
        """Return whether the run has more than one process, not counting the tracers."""
        tracers = self._tracers()
        return len(list(islice((pid for pid in self._others() if pid not in tracers), 2))) > 1

    def _is_quiet(self) -> bool:
        """Return whether no thread of the run is running or ready to run, and no stop is waiting to be handled."""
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
