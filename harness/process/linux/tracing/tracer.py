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
from harness.process.linux import procfs
from harness.process.linux.tracing import calls, ptrace, tracee
from harness.process.linux.tracing.affinity import AffinityPinning
from harness.process.linux.tracing.loads import LoadLog
from harness.process.supervisor.family import Family, Member
from harness.process.supervisor.spawning import Spawned, Untraceable
from harness.process.trace_writer import TraceWriter

_BURST = 0.005
"""The longest that the supervisor's other duties wait."""
_LULL = 0.0002
_STOPS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_POLL = os.WNOHANG | ptrace.WAIT_ALL
_NO_FILTER = 255
_NOBODY = -1
_COMMON = ("write", "writev", "mmap", "ftruncate", "fallocate")
"""A hidden process, such as a sandboxed renderer, makes these on pipes and shared memory all the time.
If one was on a file after all, that file's time gives it away."""
_PRINTING = {"write": 0, "writev": 0, "pwritev2": 0, "sendfile": 0, "splice": 2}
"""Calls that can print, and which argument is the descriptor."""


def start(become: Callable[[Callable[[], None]], None], changes: bool, loads: LoadLog | None) -> int:
    """Fork a traced child. `become` makes it the command, and calls its argument just before the exec."""
    if not ptrace.SUPPORTED:
        raise Untraceable(f"there is no tracer for {ptrace.MACHINE}, only for x86_64 and aarch64")
    gate, opener = os.pipe()

    def submit() -> None:
        os.close(opener)
        os.read(gate, 1)
        try:
            for code in [ptrace.CHANGES] * changes + [ptrace.LOADS] * bool(loads):
                ptrace.install_filter(code)
        except OSError:
            os._exit(_NO_FILTER)

    pid = os.fork()
    if pid == 0:
        try:
            become(submit)
        except OSError as error:
            os._exit(error.errno or errno.EINVAL)  # a write would stop for a tracer that is waiting for it
        finally:
            os._exit(errno.EINVAL)
    try:
        ptrace.seize(pid)
    except OSError as error:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        raise Untraceable(
            f"ptrace is refused ({error.strerror}), as it is under a debugger, under strace -f, "
            "with kernel.yama.ptrace_scope above 1, and in some containers"
        ) from None
    finally:
        os.close(gate)
        os.close(opener)
    while os.WIFSTOPPED(status := os.waitpid(pid, ptrace.WAIT_ALL)[1]):
        if status >> 16 == ptrace.EVENT_EXEC and not ptrace.tells_calls(pid):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            raise Untraceable("tracing needs Linux 5.3 or later")
        if loads and status >> 16 == ptrace.EVENT_EXEC:
            loads.note_exec(pid)
        ptrace.resume(pid, ptrace.CONT, 0 if status >> 16 else os.WSTOPSIG(status))
        if status >> 16 == ptrace.EVENT_EXEC:
            return pid
    if os.WIFSIGNALED(status):
        raise OSError(errno.EINTR, f"{signal.strsignal(os.WTERMSIG(status))} before it began")
    number = os.WEXITSTATUS(status)
    if number == _NO_FILTER:
        raise Untraceable("this system refuses seccomp filters")
    raise OSError(number, os.strerror(number))


class Tracer(Family):
    """It is the family too, because a traced process stops only with its tracer's help."""

    def __init__(
        self, family: Family, spawned: Spawned, drain: Callable[[], None], in_step: bool, loads: LoadLog | None
    ) -> None:
        self._family = family
        self.loads = loads
        self._drain = drain
        self._outputs = {"/dev/tty"} if spawned.terminal is not None else set()
        for ours in spawned.outputs if spawned.terminal is None else [spawned.terminal]:
            self._outputs.add(os.readlink(f"/proc/self/fd/{ours}"))
        self._writer: TraceWriter | None = None
        self._pinning = AffinityPinning()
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

    def record(self, path: str, root: str, journal: str, protected: str | None, room: tuple[str, int] | None) -> None:
        self._writer = TraceWriter(path, root)
        self._calls = calls.Calls(self._writer, root, self._outputs, protected, room)
        self._journal = os.open(journal, os.O_WRONLY | os.O_APPEND)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
            self._calls.close()
            os.close(self._journal)

    # The family.

    def members(self) -> list[Member]:
        return self._family.members()

    def is_extinct(self, has_children: bool) -> bool:
        return self._family.is_extinct(has_children)

    def is_still(self, pid: int) -> bool:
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
            self._pinning.free_all()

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
            elif not (patience and signal.sigtimedwait([signal.SIGCHLD], patience)):
                return True
            if time.monotonic() > deadline:
                signal.raise_signal(signal.SIGCHLD)  # go on after the harness had its turn
                return True

    def _handle(self, thread: int, status: int) -> None:
        event, number = status >> 16, status >> 8 & 0xFF
        if event == ptrace.EVENT_SECCOMP:
            if self._printer:
                self._waiting[thread] = status
            else:
                self._enter(thread)
        elif not os.WIFSTOPPED(status):
            self._forget(thread)
            self._pinning.forget(thread)
            self._exits.append((thread, status))
        elif number == ptrace.SYSCALL_EXIT:
            self._leave(thread, status)
        elif event == ptrace.EVENT_STOP and number in _STOPS:
            self._stopped.add(thread)
            ptrace.resume(thread, ptrace.LISTEN)
        else:
            if self.loads and event == ptrace.EVENT_EXEC:
                self.loads.note_exec(thread)
            self._forget(thread)
            ptrace.resume(thread, ptrace.CONT, 0 if event else number)

    def _forget(self, thread: int) -> None:
        self._stopped.discard(thread)
        self._waiting.pop(thread, None)
        if thread == self._printer:
            self._printer = _NOBODY  # the rest still wait, but its id may go to another
        if handling := self._in_call.pop(thread, None):
            self._finish_late(handling, None)

    def _enter(self, thread: int) -> None:
        writer = self._writer
        try:
            name, arguments = ptrace.entered_call(thread)
        except ProcessLookupError:
            return
        if self.loads:
            self.loads.note_call(thread, name, arguments)
        if name == "":  # no such call, or a filter of its own asks for a tracer that it does not have
            ptrace.refuse_call(thread, errno.ENOSYS)
            ptrace.resume(thread)
            return
        if name in ptrace.USE_AFFINITY:
            self._pinning.free_all()
            ptrace.resume(thread)
            return
        if not writer:
            if name in _PRINTING and self._is_output(thread, arguments[_PRINTING[name]]):
                self._let_go(thread, None)
            else:
                ptrace.resume(thread)
            return
        self._pinning.note_call(thread)
        try:
            writer.lock()
            self._make_call(thread, name, arguments, writer)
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

    def _make_call(self, thread: int, name: str | None, arguments: list[int], writer: TraceWriter) -> None:
        how = 0
        try:
            if name:
                handling = calls.HANDLERS[name](self._calls, thread, arguments)
                how = next(handling, 0)
            else:
                writer.remark(trace.BLIND, f"{procfs.program_name(thread)} is not a 64-bit {ptrace.MACHINE} program")
        except PermissionError:
            if tracee.is_hidden(thread):
                writer.remark(trace.HIDDEN, program := procfs.program_name(thread))
                if name not in _COMMON:
                    writer.remark(trace.BLIND, f"{program} made itself non-dumpable, and then called {name}")
        except OSError:
            pass  # a bad path, descriptor or address: the call is about to fail in the same way
        if how == calls.ALONE:
            self._note_output(writer)
            result = self._complete(thread)
            _finish(handling, result)
            if result is not None:
                ptrace.resume(thread)
        elif how < 0:
            self._let_go(thread, handling if how == calls.ALONGSIDE else None)
        else:
            if how:
                ptrace.refuse_call(thread, how)
            ptrace.resume(thread)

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
            if self._in_step:
                self._printer, self._held_at = thread, time.monotonic()
                return
        ptrace.resume(thread)

    def _finish_late(self, handling: calls.Handling, result: int | None) -> None:
        if writer := self._writer:
            try:
                writer.lock()
                self._note_output(writer)
                _finish(handling, result)
            except OSError as error:
                self.lost = error.strerror
            finally:
                writer.unlock()


def _finish(handling: calls.Handling, result: int | None) -> None:
    try:
        handling.send(result)
    except StopIteration:
        return
