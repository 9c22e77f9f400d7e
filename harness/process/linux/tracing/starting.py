"""Starts a command under the tracer."""

import errno
import os
import signal
from collections.abc import Callable

from harness import trace
from harness.process.fence import Fence
from harness.process.linux.tracing import ptrace, seccomp, syscalls
from harness.process.linux.tracing.guard import WriteGuard
from harness.process.linux.tracing.launch_log import LaunchLog
from harness.process.linux.tracing.loads import LoadLog
from harness.process.linux.tracing.tracer import Tracer
from harness.process.messages import StartOrders
from harness.process.supervisor.family import Family
from harness.process.supervisor.spawning import Become, Spawned, Untraceable, spawn

_NO_FILTER = 255
"""The exit status with which the child says that it could not install a filter. Any other status is an errno."""


def start_traced(
    orders: StartOrders, family: Family, fence: Fence, drain: Callable[[], None]
) -> tuple[Spawned, Tracer]:
    """Start the command with the seccomp filters that its settings need, and return it with its tracer."""
    loads = (LaunchLog if orders.is_watched_closely else LoadLog)(orders.load_list) if orders.load_list else None
    guard = WriteGuard(fence, orders.guard) if orders.guard else None
    filters = [*(loads.filters if loads else ()), *([guard.filter] if guard else [])]
    if orders.traced:
        filters.append(seccomp.CHANGES)
    if orders.recording and orders.recording.injection and orders.recording.injection.kind == trace.CLOSE_FAILS:
        filters.append(seccomp.CLOSES)
    # LeakSanitizer attaches to the process with ptrace, and fails the program if another tracer is there.
    orders.env["LSAN_OPTIONS"] = f"{orders.env.get('LSAN_OPTIONS', '')}:detect_leaks=0".lstrip(":")
    spawned = spawn(orders, lambda become: _fork_traced(become, filters, loads))
    return spawned, Tracer(family, spawned, drain, orders.in_step, loads, guard)


def _fork_traced(become: Become, filters: list[bytes], loads: LoadLog | None) -> int:
    """Fork a child, trace it up to its exec, and return its pid.

    A call that a filter selects fails if no tracer is attached. So the child waits on a pipe until we have attached,
    and only then installs the filters.
    """
    if not syscalls.SUPPORTED:
        raise Untraceable(f"there is no tracer for {syscalls.MACHINE}, only for x86_64 and aarch64")
    gate, opener = os.pipe()

    def install_filters() -> None:
        os.close(opener)
        os.read(gate, 1)
        try:
            for code in filters:
                seccomp.install_filter(code)
        except OSError:
            os._exit(_NO_FILTER)

    pid = os.fork()
    if pid == 0:
        try:
            become(install_filters)
        except OSError as error:
            # Report the error in the exit status. A write to a pipe would stop for the tracer, while the tracer waited
            # to read from that pipe.
            os._exit(error.errno or errno.EINVAL)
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
