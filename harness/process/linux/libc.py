"""Calls the functions of the C library that Python does not wrap."""

import ctypes
import os

calls = ctypes.CDLL(None, use_errno=True)
Pair = ctypes.c_size_t * 2
"""A C structure of two words, such as `struct iovec`."""
_PIDFD_OPEN = 434  # From asm/unistd.h.
_PR_SET_NO_NEW_PRIVS = 38  # From linux/prctl.h.


def last_error() -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def check(result: int) -> int:
    """Return the result of a C function, or raise OSError if the result is negative."""
    if result < 0:
        raise last_error()
    return result


def system_call(*arguments: int | bytes) -> int:
    """Make a call that older C libraries have no function for. The first argument is the call's number."""
    return check(calls.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)))


def prctl(option: int, first: int, second: int = 0) -> None:
    check(calls.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))))


def forbid_new_privileges() -> None:
    """Make setuid programs run without their extra rights. Seccomp and Landlock both require this."""
    prctl(_PR_SET_NO_NEW_PRIVS, 1)


def open_pidfd(pid: int) -> int:
    """Return a pidfd for the process. Pythons built for old systems, such as conda's, lack `os.pidfd_open`."""
    return system_call(_PIDFD_OPEN, pid, 0)


def error_of_writing(path: str) -> int:
    """Return the errno that this user would get from writing to the path, or 0 if writing is allowed."""
    return ctypes.get_errno() if calls.access(os.fsencode(path), os.W_OK) else 0
