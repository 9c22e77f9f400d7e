"""Starts a command under the tracer."""

import errno
import os
import signal
from collections.abc import Callable

from harness.process.linux.tracing import ptrace
from harness.process.linux.tracing.call_log import CallLog
from harness.process.supervisor.spawning import Untraceable

_NO_FILTER = 255


def start(become: Callable[[Callable[[], None]], None], filters: list[bytes], loads: CallLog | None) -> int:
    """Fork a traced child. `become` makes it the command, and calls its argument just before the exec."""
    if not ptrace.SUPPORTED:
        raise Untraceable(f"there is no tracer for {ptrace.MACHINE}, only for x86_64 and aarch64")
    gate, opener = os.pipe()

    def submit() -> None:
        os.close(opener)
        os.read(gate, 1)
        try:
            for code in filters:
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
