"""The tracer's loop, which handles each stop of each thread of one command.

The package's docstring explains how the tracer works.
"""

import errno
import os
import signal
import time
from collections.abc import Callable

from harness import trace
from harness.process import wire
from harness.process.linux import mounts, procfs
from harness.process.linux.tracing import calls, output_first, ptrace, syscalls, tracee
from harness.process.linux.tracing.guard import WriteGuard
from harness.process.linux.tracing.handlers import HANDLERS, SYNCS
from harness.process.linux.tracing.injecting import Injector
from harness.process.linux.tracing.loads import LoadLog
from harness.process.linux.tracing.mappings import Mappings
from harness.process.messages import TraceOrders
from harness.process.supervisor import killing
from harness.process.supervisor.family import Family, Member
from harness.process.supervisor.spawning import Spawned
from harness.process.trace_writer import TraceWriter

_BURST = 0.005
"""The most seconds for which the tracer handles stopped threads before it lets the supervisor do its other work."""
_LULL = 0.0002
"""The seconds to wait for another stop before returning to the supervisor's loop. Calls tend to come close together."""
_STOPS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_POLL = os.WNOHANG | ptrace.WAIT_ALL
_NOBODY = -1
"""The value of `_printer` when the thread that was paused after printing has ended."""
_COMMON = ("write", "writev", "mmap", "ftruncate", "fallocate", "msync", "close")
"""The calls that a non-dumpable process, such as a sandboxed renderer, makes all the time on pipes and shared memory.

The tracer cannot see such a process's descriptors, but these calls do not mark the trace as incomplete. If one of them
did change a file, the file's modification time reveals the change later.
"""
_RENAMING = ("rename", "renameat", "renameat2")
_PRINTING = {"write": 0, "writev": 0, "pwritev2": 0, "sendfile": 0, "splice": 2}
"""The calls that can print, each with the position of the argument that holds the descriptor."""


class Tracer(Family):
    """Traces one command.

    The tracer also wraps the command's `Family`, because a traced process obeys SIGSTOP only if its tracer acts on it.
    """

    def __init__(
        self,
        family: Family,
        spawned: Spawned,
        drain: Callable[[], None],
        in_step: bool,
        loads: LoadLog | None,
        guard: WriteGuard | None,
    ) -> None:
        self._family = family
        self.loads, self._guard = loads, guard
        self._drain = drain
        self._outputs = {"/dev/tty"} if spawned.terminal is not None else set()
        """What /proc shows as the targets of the descriptors through which the command prints."""
        for ours in spawned.outputs if spawned.terminal is None else [spawned.terminal]:
            self._outputs.add(os.readlink(f"/proc/self/fd/{ours}"))
        self._writer: TraceWriter | None = None
        self._delays: output_first.OutputFirst | None = None
        self._changers: set[int] = set()
        """The threads that have changed the sandbox, and whose pid is therefore already in the trace."""
        self._backlog: list[tuple[int, int]] = []
        """The stops that `waitpid` has reported and that are not handled yet, as pairs of thread and status."""
        self._in_call: dict[int, calls.Handling | None] = {}
        """The threads that are inside a call whose end we wait for, each with its handler, or with None for a print."""
        self._stopped: set[int] = set()
        self._exits: list[tuple[int, int]] = []
        self._in_step = in_step
        self._printer = 0
        """The thread that has printed and is paused until `release`, or 0 if there is none."""
        self._waiting: dict[int, int] = {}
        """The wait status of each other thread that has stopped at a call while `_printer` is paused, by thread."""
        self._held_at = self._free_until = 0.0
        self.lost: str | None = None
        """The reason why a change could not be recorded, or None if all were."""

    def record(self, orders: TraceOrders) -> None:
        """Begin to record the command's changes."""
        self._writer = writer = TraceWriter(orders.trace, orders.root)
        self._inside, self._injector = f"{orders.root}/", Injector(writer, orders.injection)
        self._mappings = Mappings(writer, self._inside, orders.ignored or [], self._pids)
        self._calls = calls.Calls(writer, orders.root, self._outputs, self._injector, self._mappings)
        self._journal = os.open(orders.journal, os.O_WRONLY | os.O_APPEND)
        self._under_lock(lambda writer: self._begin(writer, orders.board))

    def _pids(self) -> list[int]:
        return [each.pid for each in self.members()]

    def _begin(self, writer: TraceWriter, board: str | None) -> None:
        self._delays = output_first.OutputFirst(board, writer) if board else None
        signal.signal(signal.SIGALRM, lambda *_: None)
        self._mappings.adopt()
        for each in self.members():
            writer.remark(trace.PID, str(each.pid))

    def note_open_files(self, members: list[Member]) -> None:
        """Record which files in the sandbox these processes have open for writing. Call this just before a kill."""

        def note(writer: TraceWriter) -> None:
            for path in (path for each in members for path, _ in procfs.open_for_writing(each.pid)):
                if path.startswith(self._inside):
                    writer.remark(trace.LEFT_OPEN, path.removeprefix(self._inside))

        self._under_lock(note)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
            self._calls.close()
            self._mappings.close()
            os.close(self._journal)
        if self._delays:
            self._delays.close()
        self._writer = self._delays = None

    # The methods of `Family`.

    def members(self) -> list[Member]:
        return self._family.members()

    def is_extinct(self, has_children: bool) -> bool:
        return self._family.is_extinct(has_children)

    def is_still(self, pid: int) -> bool:
        self._serve(0)
        if self._let_held_go(at_once=True):
            self._serve(0)
        return all(
            thread in self._stopped or thread in self._waiting or thread == self._printer or state in (b"D", b"Z", b"X")
            for thread, state in procfs.thread_states(pid)
        )

    # Pausing after each print, until the harness has read the output.

    def release(self, in_step: bool, read_until: float) -> float:
        """Resume the thread that was paused after it printed output, if it printed before the time `read_until`.

        `in_step` says whether to go on pausing the command each time that it prints. Return the time of the last output
        after which the command was allowed to continue, or infinity if no thread is paused or printing.
        """
        if not self._in_step:
            self._drain()
            self._free_until = time.monotonic()
        self._in_step = in_step
        if self._printer and self._held_at < read_until:
            ptrace.resume(self._printer)
            self._backlog[:0] = self._waiting.items()
            self._printer, self._waiting, self._free_until = 0, {}, self._held_at
        return self._free_until if self._printer or None in self._in_call.values() else float("inf")

    # The loop.

    def run(self) -> tuple[list[tuple[int, int, int]], bool]:
        """Handle the threads that ptrace has stopped, for a short time.

        Return the pid, status and peak memory (always 0 here) of each process that ended, and whether any child is
        left.
        """
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        try:
            has_children = self._serve(_LULL)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        exits, self._exits = self._exits, []
        return [(pid, status, 0) for pid, status in exits], has_children

    def _serve(self, lull: float) -> bool:
        try:
            return self._serve_burst(lull)
        finally:
            if self._delays and (self._delays.held or self._backlog):
                # A delayed change causes no further SIGCHLD, so set a timer. The timer's signal, like any other, makes
                # the supervisor call `run`.
                signal.setitimer(signal.ITIMER_REAL, self._delays.glance)

    def _let_held_go(self, *, is_idle: bool = False, at_once: bool = False) -> bool:
        """Queue the delayed system calls whose delay is over. Return whether the queue has anything to handle."""
        if self._delays and self._delays.held:
            self._backlog += self._delays.due(is_idle=is_idle, at_once=at_once)
        return bool(self._backlog)

    def _serve_burst(self, lull: float) -> bool:
        """Handle stopped threads until none stops for `lull` seconds, or for at most `_BURST` seconds.

        Return whether any child process is left.
        """
        deadline, patience = time.monotonic() + _BURST, 0.0
        while True:
            try:
                thread, status = self._backlog.pop(0) if self._backlog else os.waitpid(-1, _POLL)
            except ChildProcessError:
                return False
            if thread:
                self._handle(thread, status)
                patience = 0 if self._printer else lull  # While the command is paused, no further call is coming.
            elif self._let_held_go(is_idle=True):
                pass
            elif not (patience and signal.sigtimedwait([signal.SIGCHLD], patience)):
                return True
            if time.monotonic() > deadline:
                self._let_held_go()
                # More threads may be stopped. This signal makes the supervisor call `run` again after it has answered
                # any request.
                signal.raise_signal(signal.SIGCHLD)
                return True

    def _handle(self, thread: int, status: int) -> None:
        event, number = status >> 16, status >> 8 & 0xFF
        if event == ptrace.EVENT_SECCOMP:
            if self._printer:
                self._waiting[thread] = status
            else:
                self._enter(thread, status)
        elif not os.WIFSTOPPED(status):
            self._forget(thread)
            self._note_last_stores()
            self._changers.discard(thread)
            self._exits.append((thread, status))
            if self.loads:
                self.loads.note_exit(thread, status)
        elif number == ptrace.SYSCALL_EXIT:
            self._leave(thread, status)
        elif event == ptrace.EVENT_STOP and number in _STOPS:
            self._stopped.add(thread)
            self._note_last_stores()
            ptrace.resume(thread, ptrace.LISTEN)
        else:
            if self.loads and event == ptrace.EVENT_EXEC:
                self.loads.note_exec(thread)
            if event == ptrace.EVENT_EXEC:
                self._under_lock(lambda writer: self._note_new_program(thread, writer))
            self._forget(thread)
            is_our_doing = number == signal.SIGXFSZ and self._writer and self._injector.shortens
            ptrace.resume(thread, ptrace.CONT, 0 if event or is_our_doing else number)

    def _note_new_program(self, pid: int, writer: TraceWriter) -> None:
        writer.remark(trace.PID, str(pid))
        if place := mounts.other_way_into(self._inside.removesuffix("/"), pid):
            writer.remark(trace.BLIND, f"{procfs.program_name(pid)} reaches the sandbox by a mount of its own, {place}")

    def _forget(self, thread: int) -> None:
        """Drop what we know about a thread that has ended, or that continues after a signal, a fork or an exec."""
        self._stopped.discard(thread)
        self._waiting.pop(thread, None)
        if self._delays:
            self._delays.forget(thread)
        if thread == self._printer:
            # The pause goes on, but we must not resume this id later, because a new thread may get it.
            self._printer = _NOBODY
        if handling := self._in_call.pop(thread, None):
            self._finish_late(handling, None)

    def _enter(self, thread: int, status: int) -> None:
        """Handle a thread that a seccomp filter has stopped at the start of a system call."""
        writer = self._writer
        try:
            name, arguments = ptrace.entered_call(thread)
        except ProcessLookupError:
            return
        if self.loads:
            self.loads.note_call(thread, name, arguments)
        if name == "" or (name in syscalls.GUARDED_ONLY and not (self.loads or self._guard)):
            # None of our filters selects this call, so the app's own filter asked for a tracer. Without a tracer the
            # kernel would answer ENOSYS, and we do the same.
            ptrace.refuse_call(thread, errno.ENOSYS)
            ptrace.resume(thread)
            return
        if name and self._guard and self._guard.takes_over(thread, name, arguments, self._complete):
            return
        if name in syscalls.STARTING:
            if self._delays:
                self._delays.note_possible_wakeup()
            ptrace.resume(thread)
            return
        if not writer or name in syscalls.GUARDED_ONLY:
            if name in _PRINTING and self._is_output(thread, arguments[_PRINTING[name]]):
                self._let_go(thread, None)
            else:
                ptrace.resume(thread)
            return
        try:
            writer.lock()
            self._make_call(thread, status, name, arguments, writer)
        except OSError as error:
            self.lost = error.strerror
            ptrace.resume(thread)
        finally:
            writer.unlock()

    def _is_output(self, thread: int, number: int) -> bool:
        try:
            return os.readlink(tracee.descriptor(thread, number)) in self._outputs
        except OSError:
            return False

    def _make_call(self, thread: int, status: int, name: str | None, arguments: list[int], writer: TraceWriter) -> None:
        """Run, delay or refuse the system call, as its handler asks, and record the effect.

        The caller must hold the trace's lock.
        """
        how = 0
        try:
            if name:
                handling = HANDLERS[name](self._calls, thread, arguments)
                how = next(handling, 0)
            else:
                writer.remark(trace.BLIND, f"{procfs.program_name(thread)} is not a 64-bit {syscalls.MACHINE} program")
        except PermissionError:
            if procfs.is_hidden(thread):
                writer.remark(trace.HIDDEN, program := procfs.program_name(thread))
                if name not in _COMMON:
                    writer.remark(trace.BLIND, f"{program} made itself non-dumpable, and then called {name}")
        except OSError:
            pass  # A path, descriptor or address is invalid, so the call itself is about to fail in the same way.
        delays = self._delays
        if delays and how == calls.ALONE and delays.holds(thread, status, is_sync=name in SYNCS):
            handling.close()  # The files may change during the delay, so the call gets a new handler afterwards.
            return
        if how and self._mappings.followed:
            self._note_stores(writer)
        if how == calls.ALONE:
            self._note_output(writer)
            if thread not in self._changers:
                self._changers.add(thread)
                writer.remark(trace.PID, str(procfs.process_of(thread)))
            if name in _RENAMING:
                writer.announce_rename()
            result = self._complete(thread)
            _finish(handling, result)
            if result is not None:
                ptrace.resume(thread)
        elif how in (calls.ALONGSIDE, calls.PRINTS):
            self._let_go(thread, handling if how == calls.ALONGSIDE else None)
        else:
            if how > 0:
                ptrace.refuse_call(thread, how)
            elif delays and how == calls.MAY_WAKE:
                delays.note_possible_wakeup()
            elif delays and how:
                delays.note_send(thread, output_first.SOCKET if how == calls.SENDS else output_first.PIPE)
            ptrace.resume(thread)

    def _note_stores(self, writer: TraceWriter) -> None:
        """Record what has been written through memory mappings since the last comparison."""
        if self._mappings.look(self._hold_everyone):
            self._note_output(writer)
            self._mappings.record()

    def _note_last_stores(self) -> None:
        if self._writer and self._mappings.followed:
            self._under_lock(self._note_stores)

    def _hold_everyone(self) -> None:
        """Interrupt every thread, and wait until none is running. The tracer's main loop resumes them later."""
        pids = self._pids()
        for thread, state in [each for pid in pids for each in procfs.thread_states(pid)]:
            if state != b"t" and thread not in self._in_call:
                ptrace.interrupt(thread)
        deadline = time.monotonic() + killing.STOP_LIMIT
        while time.monotonic() < deadline and any(
            state == b"R" for pid in pids for _, state in procfs.thread_states(pid)
        ):
            time.sleep(_LULL)

    def _note_output(self, writer: TraceWriter) -> None:
        """Tell `writer` how much output has been printed so far. It stores that position with each later change."""
        # Another process may be appending a frame right now, so the file's size can point into the middle of that
        # frame. Appending an empty frame waits for the other write, and gives an offset between two frames.
        if os.lseek(self._journal, 0, os.SEEK_END) != writer.seen:
            writer.seen = wire.append_frame(self._journal, 0, 0, b"")

    def _complete(self, thread: int) -> int | None:
        """Run the thread's call to its end, and return the result. Return None if the thread is killed first."""
        if not ptrace.resume(thread, ptrace.SYSCALL):
            return None
        while True:
            # Wait for any thread, and not just this one. If the process is killed and this is its first thread, the
            # kernel reports its death only after we have reaped the other threads, so we would wait for ever.
            other, status = os.waitpid(-1, ptrace.WAIT_ALL)
            if other == thread and status >> 8 == ptrace.SYSCALL_EXIT:
                return ptrace.call_result(thread)
            # A thread that calls exec takes over the id of the process's first thread. Any stop that we have queued
            # under that id belongs to a thread that no longer exists.
            if status >> 16 == ptrace.EVENT_EXEC:
                self._backlog = [each for each in self._backlog if each[0] != other]
            self._backlog.append((other, status))
            if other == thread:
                return None

    def _let_go(self, thread: int, handling: calls.Handling | None) -> None:
        """Let the call run while we handle other threads. `_leave` is called when the call ends."""
        self._in_call[thread] = handling
        ptrace.resume(thread, ptrace.SYSCALL)

    def _leave(self, thread: int, status: int) -> None:
        """Handle the end of a call that `_let_go` started: record the change, or copy the output to the journal."""
        if handling := self._in_call.pop(thread, None):
            self._finish_late(handling, ptrace.call_result(thread))
        elif self._printer:
            self._waiting[thread] = status
            return
        else:
            self._drain()
            if self._delays:
                self._delays.note_print(thread)
            if self._in_step:
                self._printer, self._held_at = thread, time.monotonic()
                return
        ptrace.resume(thread)

    def _finish_late(self, handling: calls.Handling, result: int | None) -> None:
        def finish(writer: TraceWriter) -> None:
            self._note_output(writer)
            _finish(handling, result)

        self._under_lock(finish)

    def _under_lock(self, action: Callable[[TraceWriter], None]) -> None:
        if writer := self._writer:
            try:
                writer.lock()
                action(writer)
            except OSError as error:
                self.lost = error.strerror
            finally:
                writer.unlock()


def _finish(handling: calls.Handling, result: int | None) -> None:
    """Pass the call's result to its handler, which then records the change."""
    try:
        handling.send(result)
    except StopIteration:
        return
