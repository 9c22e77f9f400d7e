"""Lists the system calls that take paths, and says which of their arguments those are."""

import os
import sys

from harness.process.linux.tracing import ptrace

Paths = tuple[tuple[int | None, int], ...]
"""The positions of a system call's path arguments.

Each pair has the position of the folder's descriptor, or None if the call takes none, and the position of the path.
"""
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
"""The flags with which `open` can change a file."""
_FIRST, _FIRST_AT, _TWO, _TWO_AT = ((None, 0),), ((0, 1),), ((None, 0), (None, 1)), ((0, 1), (2, 3))


def _each(names: str, paths: Paths) -> dict[str, Paths]:
    return dict.fromkeys(names.split(), paths)


READS: dict[str, Paths] = {
    **_each("open stat lstat access readlink chdir statfs execve getxattr lgetxattr listxattr llistxattr", _FIRST),
    **_each("openat openat2 newfstatat statx faccessat faccessat2 readlinkat execveat", _FIRST_AT),
    **_each("getxattrat listxattrat name_to_handle_at", _FIRST_AT),
    "inotify_add_watch": ((None, 1),),
}
CHANGES: dict[str, Paths] = {
    **_each("creat truncate unlink rmdir mkdir mknod chmod chown lchown utime utimes", _FIRST),
    **_each("setxattr lsetxattr removexattr lremovexattr", _FIRST),
    **_each("unlinkat mkdirat mknodat fchmodat fchmodat2 fchownat futimesat utimensat", _FIRST_AT),
    **_each("setxattrat removexattrat file_setattr", _FIRST_AT),
    **_each("rename link", _TWO),
    **_each("renameat renameat2 linkat", _TWO_AT),
    "symlink": ((None, 1),),
    "symlinkat": ((1, 2),),
}
CHANGES_BY_DESCRIPTOR = ("fchmod", "fchown", "fsetxattr", "fremovexattr", "ioctl")
"""The calls that change a file through the descriptor in their first argument, even if it is open only for reading."""


def open_flags(thread: int, name: str, arguments: list[int]) -> int:
    """Return the flags of a call that opens a file, and 0 for any other call."""
    if name == "openat2":
        return int.from_bytes(ptrace.read_memory(thread, arguments[2], 8), sys.byteorder)
    if name == "creat":
        return os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    return arguments[1] if name == "open" else arguments[2] if name == "openat" else 0
