"""Finds out through /proc which files a stopped thread's descriptors and paths refer to."""

import fcntl
import os
import signal

from harness.process.linux.tracing import ptrace

AT_FDCWD = -100
_OWN = {
    "/proc/self/": "/",
    "/proc/thread-self/": "/",
    "/dev/fd/": "/fd/",
    "/dev/stdout": "/fd/1",
    "/dev/stderr": "/fd/2",
}
"""The paths that mean something different in each process, each with its equivalent below /proc/PID."""
_OWN_PREFIXES = tuple(_OWN)


def as_int(argument: int) -> int:
    """Return the C int that a register holds. The upper half of the register may contain anything."""
    return (argument + 0x80000000 & 0xFFFFFFFF) - 0x80000000


def descriptor(thread: int, number: int) -> str:
    """Return the path in /proc of one of the thread's descriptors."""
    return f"/proc/{thread}/fd/{number & 0xFFFFFFFF}"


class OpenFile:
    """A regular file that a thread has open. `source` is our own descriptor for reading the same file."""

    def __init__(self, thread: int, number: int) -> None:
        self.source = os.open(descriptor(thread, number), os.O_RDONLY)
        try:
            self._info = os.open(f"/proc/{thread}/fdinfo/{number & 0xFFFFFFFF}", os.O_RDONLY)
        except OSError:
            os.close(self.source)
            raise
        self._inode = [b"ino:", b"%d" % os.fstat(self.source).st_ino]
        self.position = self.flags = 0
        self.refresh()

    def refresh(self) -> bool:
        """Reread the position and flags of the thread's descriptor, and return whether it still refers to this file.

        Before Linux 5.14 the kernel does not show the inode, so the answer is always False.
        """
        try:
            words = os.pread(self._info, 128, 0).split()
        except OSError:
            return False
        self.position, self.flags = int(words[1]), int(words[3], 8)
        return words[6:8] == self._inode

    def close(self) -> None:
        os.close(self.source)
        os.close(self._info)


def route(thread: int, folder: int, address: int) -> str:
    """Return a path by which the tracer reaches the file that the thread's path argument names.

    `address` points to the path in the thread's memory. A relative path starts from the thread's descriptor `folder`.
    """
    return route_to(thread, folder, ptrace.read_text(thread, address) if address else "")


def route_to(thread: int, folder: int, path: str) -> str:
    """Return a path by which the tracer reaches the file that the thread calls `path`, relative to `folder`."""
    if path.startswith(_OWN_PREFIXES):
        prefix = next(prefix for prefix in _OWN if path.startswith(prefix))
        return f"/proc/{thread}{_OWN[prefix]}{path.removeprefix(prefix)}"
    if path.startswith("/"):
        return f"/proc/{thread}/root{path}"
    base = f"/proc/{thread}/cwd" if as_int(folder) == AT_FDCWD else descriptor(thread, folder)
    return f"{base}/{path}" if path else base


def target(path: str) -> str:
    """Return the real path of an existing file, with every symbolic link resolved."""
    handle = os.open(path, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{handle}")
    finally:
        os.close(handle)


def entry(path: str) -> str:
    """Return the path with its folder resolved, but not its last part, which need not exist."""
    folder, _, name = path.rstrip("/").rpartition("/")
    return target(path) if name in (".", "..") else f"{target(folder).rstrip('/')}/{name}"


def destination(path: str) -> str:
    """Return the real path at which opening `path` would create a file. `path` may be a dangling symbolic link."""
    place = entry(path)
    return os.path.realpath(place) if os.path.islink(place) else place


def is_being_written(path: str) -> bool:
    """Return whether any process has the file open for writing, or True if that cannot be found out.

    The test is to ask for a read lease, which the kernel refuses on such a file.
    """
    try:
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return True
    try:
        # If a writer breaks the lease, the kernel signals us. The default, SIGIO, would kill us; SIGURG does nothing.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return True
    finally:
        os.close(file)
    return False


def look(path: str) -> os.stat_result | None:
    """Return the result of `lstat`, or None if the path does not exist."""
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
