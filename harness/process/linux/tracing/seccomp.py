"""Builds and installs the seccomp filters that make a thread stop for the tracer at chosen system calls."""

import ctypes
import errno
import os
import struct

from harness.process.linux import libc
from harness.process.linux.tracing import syscalls

_UNAVAILABLE = ("io_setup", "io_uring_setup")
"""The calls that set up asynchronous I/O, whose writes the tracer could not see. The filters answer them with ENOSYS,
and programs then fall back to ordinary writes.
"""

# From linux/filter.h, linux/seccomp.h, linux/fs.h and sys/mman.h.
_LOAD, IF_EQUAL, IF_ANY, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _TRACE, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FF00000, 0x7FC00000, 0x00050000
_CHANGING_OPEN = os.O_CREAT | os.O_TRUNC | 0o20000000
"""The flags with which opening a file is itself a change. The last one is the bit of O_TMPFILE."""
_MAP_SHARED = 1
_FICLONE, _FICLONERANGE = 0x40049409, 0x4020940D
_ONLY_IF = {
    "open": (1, [(IF_ANY, _CHANGING_OPEN)]),
    "openat": (2, [(IF_ANY, _CHANGING_OPEN)]),
    "mmap": (3, [(IF_ANY, _MAP_SHARED)]),
    "ioctl": (1, [(IF_EQUAL, _FICLONE), (IF_EQUAL, _FICLONERANGE)]),
}
"""The calls that stop only if one of their arguments passes a test. Each has the argument's position and the tests."""
_PROT_EXEC = 4
_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER = 22, 2
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
_SECCOMP = (317, 277)[syscalls.COLUMN]
"""The number of the call `seccomp`, on x86_64 and on aarch64."""
_Tests = dict[str, tuple[int, list[tuple[int, int]]]]


def stopping_at(names: list[str], only_if: _Tests | None = None, action: int = _TRACE) -> bytes:
    """Return a BPF program for `install_filter` that stops a thread at the named system calls.

    The program also stops at every call of another architecture. A call in `only_if` stops only if the argument at the
    given position passes one of the given tests.
    """
    wanted = {*names, *_UNAVAILABLE}
    code = [(_LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, syscalls.ARCHITECTURE), (_RETURN, 0, 0, action)]
    code += [(_LOAD, 0, 0, 0), (IF_ANY, 0, 1, syscalls.X32), (_RETURN, 0, 0, action)]
    for number, name in syscalls.NAMES.items():
        if name not in wanted:
            continue
        body = [(_RETURN, 0, 0, _ERRNO | errno.ENOSYS if name in _UNAVAILABLE else action)]
        if only_if and name in only_if:
            argument, tests = only_if[name]
            jumps = [(test, len(tests) - index, 0, value) for index, (test, value) in enumerate(tests)]
            body = [(_LOAD, 0, 0, 16 + 8 * argument), *jumps, (_RETURN, 0, 0, _ALLOW), *body]
        code += [(IF_EQUAL, 0, len(body), number), *body]
    return b"".join(struct.pack("=HBBI", *line) for line in [*code, (_RETURN, 0, 0, _ALLOW)])


CHANGES = stopping_at([name for name in syscalls.RECORDED if name != "close"], _ONLY_IF)
CLOSES = stopping_at(["close"])
LOADS = stopping_at(["open", "openat", "openat2", "mmap"], {"mmap": (2, [(IF_ANY, _PROT_EXEC)])})
_FROM_WORKING_FOLDER = (0, [(IF_EQUAL, -100 & 0xFFFFFFFF)])
"""Selects a call whose first argument is AT_FDCWD. That leaves out `fstat`, which glibc turns into `newfstatat`."""
LOOKUPS = stopping_at(
    ["stat", "newfstatat", "statx", "access", "faccessat", "faccessat2", "chdir", "execve"],
    {"newfstatat": _FROM_WORKING_FOLDER, "statx": _FROM_WORKING_FOLDER},
)
LONG_WRITES = stopping_at(["write"], {"write": (2, [(IF_ANY, 0xFFFFFFFF & ~(1 | 8))])})
"""Stops at `write`, except for a length of 1 or 8 bytes, which event loops use all the time to wake each other."""
PRINTS = stopping_at(["write", "writev"], dict.fromkeys(["write", "writev"], (0, [(IF_EQUAL, 1), (IF_EQUAL, 2)])))


def install_filter(code: bytes) -> None:
    """Make this process and all its future descendants stop for the tracer at the calls that the program selects."""
    program = ctypes.create_string_buffer(code)
    described = libc.Pair(len(code) // 8, ctypes.addressof(program))
    libc.forbid_new_privileges()
    libc.prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(described))


def install_listener(names: list[str], only_if: _Tests) -> int:
    """Make the named calls of this thread and its future descendants wait for an answer on the returned descriptor.

    The process needs CAP_SYS_ADMIN, which it has in a user namespace of its own. Setuid programs keep their rights.
    """
    if not syscalls.SUPPORTED:
        raise OSError(errno.ENOSYS, f"the system calls of {syscalls.MACHINE} are not known")
    code = stopping_at(names, only_if, _NOTIFY)
    program = ctypes.create_string_buffer(code)
    described = libc.Pair(len(code) // 8, ctypes.addressof(program))
    return libc.system_call(_SECCOMP, _SET_MODE_FILTER, _NEW_LISTENER, ctypes.addressof(described))
