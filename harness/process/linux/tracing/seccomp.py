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
_ALLOW, _TRACE, _ERRNO = 0x7FFF0000, 0x7FF00000, 0x00050000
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


def stopping_at(names: list[str], only_if: dict[str, tuple[int, list[tuple[int, int]]]] | None = None) -> bytes:
    """Return a BPF program for `install_filter` that stops at the named calls, and at all calls of another
    architecture.

    A call in `only_if` stops only if the argument at the given position passes one of the given tests.
    """
    wanted = {*names, *_UNAVAILABLE}
    code = [(_LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, syscalls.ARCHITECTURE), (_RETURN, 0, 0, _TRACE)]
    code += [(_LOAD, 0, 0, 0), (IF_ANY, 0, 1, syscalls.X32), (_RETURN, 0, 0, _TRACE)]
    for number, name in syscalls.NAMES.items():
        if name not in wanted:
            continue
        body = [(_RETURN, 0, 0, _ERRNO | errno.ENOSYS if name in _UNAVAILABLE else _TRACE)]
        if only_if and name in only_if:
            argument, tests = only_if[name]
            jumps = [(test, len(tests) - index, 0, value) for index, (test, value) in enumerate(tests)]
            body = [(_LOAD, 0, 0, 16 + 8 * argument), *jumps, (_RETURN, 0, 0, _ALLOW), *body]
        code += [(IF_EQUAL, 0, len(body), number), *body]
    return b"".join(struct.pack("=HBBI", *line) for line in [*code, (_RETURN, 0, 0, _ALLOW)])


CHANGES = stopping_at([name for name in syscalls.RECORDED if name != "close"], _ONLY_IF)
CLOSES = stopping_at(["close"])
LOADS = stopping_at(["open", "openat", "openat2", "mmap"], {"mmap": (2, [(IF_ANY, _PROT_EXEC)])})


def install_filter(code: bytes) -> None:
    """Make this process and all its future descendants stop for the tracer at the calls that the program selects."""
    program = ctypes.create_string_buffer(code)
    described = libc.Pair(len(code) // 8, ctypes.addressof(program))
    libc.forbid_new_privileges()
    libc.prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(described))
