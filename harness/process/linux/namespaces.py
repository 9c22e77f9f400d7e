"""Mount namespaces: a process, and what it starts, sees a folder of its own at a path that others use too."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path

_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000
_DETACH = 2


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def unshare_mounts() -> None:
    """From here on its mounts are its own. It must have a single thread. Raises OSError where that is refused."""
    libc, user, group = ctypes.CDLL(None, use_errno=True), os.geteuid(), os.getegid()
    # In a user namespace root would lose its rights over other users' files, and so behave differently.
    _check(libc.unshare(_NEW_MOUNTS if user == 0 else _NEW_MOUNTS | _NEW_USER))
    if user != 0:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _check(libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE | _SLAVE), None))


def unshare_network() -> None:
    _check(ctypes.CDLL(None, use_errno=True).unshare(_NEW_NETWORK))


def bind_mount(folder: os.PathLike[str], at: os.PathLike[str]) -> None:
    """Only after `unshare_mounts`."""
    libc = ctypes.CDLL(None, use_errno=True)
    _check(libc.mount(os.fsencode(folder), os.fsencode(at), None, ctypes.c_ulong(_BIND), None))


def unmount(path: os.PathLike[str]) -> None:
    _check(ctypes.CDLL(None, use_errno=True).umount2(os.fsencode(path), _DETACH))


def is_possible(folder: os.PathLike[str], then: Callable[[], object] = lambda: None) -> bool:
    """Tried in a child, on a folder of ours. `then` must succeed there too."""
    if not (pid := os.fork()):
        status = 1
        try:
            unshare_mounts()
            bind_mount(folder, folder)
            then()
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(pid, 0)[1] == 0
