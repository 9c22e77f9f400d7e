"""Mount namespaces: a process, and what it starts, sees a folder of its own at a path that others use too.

The supervisor loads this file, so it imports next to nothing.
"""

import ctypes
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000
_DETACH = 2
_PIDFD_OPEN = 434
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def system_call(*arguments: int | bytes) -> int:
    """Make a call that older C libraries have no function for. The first argument is the call's number."""
    return _check(_libc.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)))


def open_pidfd(pid: int) -> int:
    """Do as `os.pidfd_open` does. Pythons that are built for old systems, such as conda's, lack that function."""
    return system_call(_PIDFD_OPEN, pid, 0)


def _kinds_needed() -> int:
    # In a user namespace root would lose its rights over other users' files, and so behave differently.
    return _NEW_MOUNTS if os.geteuid() == 0 else _NEW_MOUNTS | _NEW_USER


def unshare_mounts() -> None:
    """From here on its mounts are its own. It must have a single thread. Raises OSError where that is refused."""
    user, group = os.geteuid(), os.getegid()
    _check(_libc.unshare(_kinds_needed()))
    settings = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in settings.items() if user else ():
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
    _check(_libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE | _SLAVE), None))


def join_mounts(pid: int) -> None:
    """Move into the namespaces that another process of ours made with `unshare_mounts`."""
    process = open_pidfd(pid)
    try:
        _check(_libc.setns(process, _kinds_needed()))
    finally:
        os.close(process)


def unshare_network() -> None:
    _check(_libc.unshare(_NEW_NETWORK))


def bind_mount(folder: os.PathLike[str], at: os.PathLike[str]) -> None:
    """Only after `unshare_mounts`."""
    _check(_libc.mount(os.fsencode(folder), os.fsencode(at), None, ctypes.c_ulong(_BIND), None))


def unmount(path: os.PathLike[str]) -> None:
    _check(_libc.umount2(os.fsencode(path), _DETACH))


def is_possible(folder: os.PathLike[str], then: "Callable[[], object]" = lambda: None) -> bool:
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
