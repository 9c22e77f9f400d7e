"""What a stopped thread's descriptors and paths really lead to, as /proc tells."""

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
"""Paths that mean something else to each process."""
_OWN_PREFIXES = tuple(_OWN)


def as_int(argument: int) -> int:
    """The upper half of a register that holds a C int is arbitrary."""
    return (argument + 0x80000000 & 0xFFFFFFFF) - 0x80000000


def descriptor(thread: int, number: int) -> str:
    return f"/proc/{thread}/fd/{number & 0xFFFFFFFF}"


class OpenFile:
    """A regular file that a thread has open, with a descriptor of our own to read it by."""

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
        """Whether the thread's descriptor is known still to be this file. Before Linux 5.14 it never is."""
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
    """A path by which we reach what the thread's path argument names."""
    return route_to(thread, folder, ptrace.read_text(thread, address) if address else "")


def route_to(thread: int, folder: int, path: str) -> str:
    if path.startswith(_OWN_PREFIXES):
        prefix = next(prefix for prefix in _OWN if path.startswith(prefix))
        return f"/proc/{thread}{_OWN[prefix]}{path.removeprefix(prefix)}"
    if path.startswith("/"):
        return f"/proc/{thread}/root{path}"
    base = f"/proc/{thread}/cwd" if as_int(folder) == AT_FDCWD else descriptor(thread, folder)
    return f"{base}/{path}" if path else base


def target(path: str) -> str:
    """The real path of something that exists, with every link followed."""
    handle = os.open(path, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{handle}")
    finally:
        os.close(handle)


def entry(path: str) -> str:
    """The real path of a name in a folder, whether or not anything has that name."""
    folder, _, name = path.rstrip("/").rpartition("/")
    return target(path) if name in (".", "..") else f"{target(folder).rstrip('/')}/{name}"


def destination(path: str) -> str:
    """Where opening a path that leads to nothing would make a file."""
    place = entry(path)
    return os.path.realpath(place) if os.path.islink(place) else place


def is_being_written(path: str) -> bool:
    """The kernel gives no lease on a file that anyone has open for writing. True where it does not say."""
    try:
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return True
    try:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default, should the lease be broken, would kill us
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return True
    finally:
        os.close(file)
    return False


def look(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
