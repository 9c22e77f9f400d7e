"""Follows every thread of one command, and lets its changes to the sandbox through one at a time.

Two rules give changes and output a single order, across all the tracers of a run. A change is made
and recorded under the trace's lock. A thread that prints goes on only when its words are in the journal.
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
from harness.process.linux.tracing.guard import Guard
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
"""The longest that the supervisor's other duties wait."""
_LULL = 0.0002
_STOPS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_POLL = os.WNOHANG | ptrace.WAIT_ALL
_NOBODY = -1
_COMMON = ("write", "writev", "mmap", "ftruncate", "fallocate", "msync", "close")
"""A hidden process, such as a sandboxed renderer, makes these on pipes and shared memory all the time.
If one was on a file after all, that file's time gives it away."""
_RENAMING = ("rename", "renameat", "renameat2")
_PRINTING = {"write": 0, "writev": 0, "pwritev2": 0, "sendfile": 0, "splice": 2}
"""Calls that can print, and which argument is the descriptor."""


class Tracer(Family):
    """It is the family too, because a traced process stops only with its tracer's help."""

    def __init__(
        self,
        family: Family,
        spawned: Spawned,
        drain: Callable[[], None],
        in_step: bool,
        loads: LoadLog | None,
        guard: Guard | None,
    ) -> None:
        self._family = family
        self.loads, self._guard = loads, guard
        self._drain = drain
        self._outputs = {"/dev/tty"} if spawned.terminal is not None else set()
        for ours in spawned.outputs if spawned.terminal is None else [spawned.terminal]:
            self._outputs.add(os.readlink(f"/proc/self/fd/{ours}"))
        self._writer: TraceWriter | None = None
        self._delays: output_first.OutputFirst | None = None
        self._changers: set[int] = set()
        self._backlog: list[tuple[int, int]] = []
        self._in_call: dict[int, calls.Handling | None] = {}
        """Threads whose call we hear the end of later; None for one that prints."""
        self._stopped: set[int] = set()
        self._exits: list[tuple[int, int]] = []
        self._in_step = in_step
        self._printer = 0
        """The thread that has printed, and waits for `release`."""
        self._waiting: dict[int, int] = {}
        """The threads that have come to a call since."""
        self._held_at = self._free_until = 0.0
        self.lost: str | None = None
        """Why a change went unrecorded."""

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
        """Just before they are killed."""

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

    # The family.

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

    # Going in step with the harness.

    def release(self, in_step: bool, read_until: float) -> float:
        """Let a held thread go on, if it printed before that moment.

        Returns the moment since which nothing that printed has gone on; infinity if nothing is held.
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
        """Serve the threads for a moment. Returns what `Supervisor._wait` does, but measures no memory."""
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
                signal.setitimer(signal.ITIMER_REAL, self._delays.glance)  # any signal has the supervisor call `run`

    def _let_held_go(self, *, is_idle: bool = False, at_once: bool = False) -> bool:
        if self._delays and self._delays.held:
            self._backlog += self._delays.due(is_idle=is_idle, at_once=at_once)
        return bool(self._backlog)

    def _serve_burst(self, lull: float) -> bool:
        deadline, patience = time.monotonic() + _BURST, 0.0
        while True:
            try:
                thread, status = self._backlog.pop(0) if self._backlog else os.waitpid(-1, _POLL)
            except ChildProcessError:
                return False
            if thread:
                self._handle(thread, status)
                patience = 0 if self._printer else lull  # calls come in runs
            elif self._let_held_go(is_idle=True):
                pass
            elif not (patience and signal.sigtimedwait([signal.SIGCHLD], patience)):
                return True
            if time.monotonic() > deadline:
                self._let_held_go()
                signal.raise_signal(signal.SIGCHLD)  # go on after the harness had its turn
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
        self._stopped.discard(thread)
        self._waiting.pop(thread, None)
        if self._delays:
            self._delays.forget(thread)
        if thread == self._printer:
            self._printer = _NOBODY  # the rest still wait, but its id may go to another
        if handling := self._in_call.pop(thread, None):
            self._finish_late(handling, None)

    def _enter(self, thread: int, status: int) -> None:
        writer = self._writer
        try:
            name, arguments = ptrace.entered_call(thread)
        except ProcessLookupError:
            return
        if self.loads:
            self.loads.note_call(thread, name, arguments)
        if name == "" or (name in syscalls.GUARDED_ONLY and not (self.loads or self._guard)):
            # No such call, or a filter of its own asks for a tracer that it does not have.
            ptrace.refuse_call(thread, errno.ENOSYS)
            ptrace.resume(thread)
            return
        if name and self._guard and self._guard.takes_over(thread, name, arguments, self._complete):
            return
        if name in syscalls.STARTING:
            if self._delays:
                self._delays.note_stir()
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
            pass  # a bad path, descriptor or address: the call is about to fail in the same way
        delays = self._delays
        if delays and how == calls.ALONE and delays.holds(thread, status, is_sync=name in SYNCS):
            handling.close()  # it is looked at afresh when its turn comes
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
            elif delays and how == calls.STIRS:
                delays.note_stir()
            elif delays and how:
                delays.note_send(thread, output_first.SOCKET if how == calls.SENDS else output_first.PIPE)
            ptrace.resume(thread)

    def _note_stores(self, writer: TraceWriter) -> None:
        if self._mappings.look(self._hold_everyone):
            self._note_output(writer)
            self._mappings.record()

    def _note_last_stores(self) -> None:
        if self._writer and self._mappings.followed:
            self._under_lock(self._note_stores)

    def _hold_everyone(self) -> None:
        """The loop hears of their stops later, and lets them go on."""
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
        # The size can fall inside a frame that is being written. Appending an empty one waits that out.
        if os.lseek(self._journal, 0, os.SEEK_END) != writer.seen:
            writer.seen = wire.append_frame(self._journal, 0, 0, b"")

    def _complete(self, thread: int) -> int | None:
        """Run one call to its end. None if the thread is killed first."""
        if not ptrace.resume(thread, ptrace.SYSCALL):
            return None
        while True:
            # For any thread: a dead leader is reported only after the rest of its process.
            other, status = os.waitpid(-1, ptrace.WAIT_ALL)
            if other == thread and status >> 8 == ptrace.SYSCALL_EXIT:
                return ptrace.call_result(thread)
            if status >> 16 == ptrace.EVENT_EXEC:  # a stop under that id was of a thread that is no more
                self._backlog = [each for each in self._backlog if each[0] != other]
            self._backlog.append((other, status))
            if other == thread:
                return None

    def _let_go(self, thread: int, handling: calls.Handling | None) -> None:
        self._in_call[thread] = handling
        ptrace.resume(thread, ptrace.SYSCALL)

    def _leave(self, thread: int, status: int) -> None:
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
    try:
        handling.send(result)
    except StopIteration:
        return
