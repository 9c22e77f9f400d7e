"""Pauses a traced command after each change, so that an observer in the harness can look at the real disk.

The writer of the trace sends a byte through one FIFO, and waits for the answer on another. It holds the trace's lock
meanwhile, so no other change can happen. The FIFOs are beside the trace, and exist only while there is an observer.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

_PASS, _RENAME, _END = b".", b"r", b"!"


def _fifos(trace: str) -> tuple[str, str]:
    return f"{trace}.asking", f"{trace}.answer"


def is_there(trace: str) -> bool:
    """Return whether a thread has asked, through `looking`, to inspect the disk after each change in this trace."""
    return os.path.exists(_fifos(trace)[0])


def go_through(trace: str, *, is_before_rename: bool = False) -> None:
    """Wait until the thread that inspects the disk after each change has done so. Return at once if it has ended."""
    asking, answer = _fifos(trace)
    with suppress(OSError), ExitStack() as stack:
        stack.callback(os.close, theirs := os.open(answer, os.O_RDONLY | os.O_NONBLOCK))
        stack.callback(os.close, ours := os.open(asking, os.O_WRONLY | os.O_NONBLOCK))
        os.set_blocking(theirs, True)
        os.write(ours, _RENAME if is_before_rename else _PASS)
        os.read(theirs, 1)


def make_durable(path: str) -> None:
    """Sync a file and its folder, because a simulated power cut must not lose what a scenario's own steps wrote."""
    for each in (path, os.path.dirname(path)):
        if os.path.lexists(each) and stat.S_IFMT(os.lstat(each).st_mode) in (stat.S_IFREG, stat.S_IFDIR):
            descriptor = os.open(each, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


@contextmanager
def looking(trace: str, look: Callable[[], None], before_rename: Callable[[], None]) -> Iterator[None]:
    """Observe the trace during this block: call `look` after each change, and `before_rename` before each rename.

    Both functions run in another thread. If one raises an exception, observing ends, and the exception is raised again
    at the end of the block.
    """
    from concurrent.futures import ThreadPoolExecutor  # Supervisors load this file too, and they do not need threads.

    def serve() -> None:
        try:
            while action := {_PASS: look, _RENAME: before_rename}.get(os.read(asking, 1)):
                action()
                os.write(answer, _PASS)
        finally:
            os.close(answer)

    with ExitStack() as stack:
        for path in _fifos(trace):
            os.mkfifo(path, 0o600)
            stack.callback(os.unlink, path)
        asking, answer = (os.open(path, os.O_RDWR) for path in _fifos(trace))
        stack.callback(os.close, asking)
        served = stack.enter_context(ThreadPoolExecutor(1)).submit(serve)
        try:
            yield
        finally:
            os.write(asking, _END)
    served.result()
