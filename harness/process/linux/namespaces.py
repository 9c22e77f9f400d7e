"""Makes mount namespaces, in which a process and its descendants can see a private folder at a shared path."""

import ctypes
import os
from collections.abc import Callable

from harness.process.linux import libc

# From linux/sched.h and sys/mount.h.
_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000
_DETACH = 2


def _kinds_needed() -> int:
    # In a user namespace root would lose its rights over other users' files, and so behave differently.
    return _NEW_MOUNTS if os.geteuid() == 0 else _NEW_MOUNTS | _NEW_USER


def unshare_mounts() -> None:
    """Move this process, which must have one thread, into a new mount namespace. Raise OSError if that is refused."""
    user, group = os.geteuid(), os.getegid()
    libc.check(libc.calls.unshare(_kinds_needed()))
    settings = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in settings.items() if user else ():
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
    libc.check(libc.calls.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE | _SLAVE), None))


def join_mounts(pid: int) -> None:
    """Move into the namespaces that another process of ours made with `unshare_mounts`."""
    process = libc.open_pidfd(pid)
    try:
        libc.check(libc.calls.setns(process, _kinds_needed()))
    finally:
        os.close(process)


def unshare_network() -> None:
    libc.check(libc.calls.unshare(_NEW_NETWORK))


def bind_mount(folder: os.PathLike[str], at: os.PathLike[str]) -> None:
    """Make `folder` appear at the path `at`. Call `unshare_mounts` first."""
    libc.check(libc.calls.mount(os.fsencode(folder), os.fsencode(at), None, ctypes.c_ulong(_BIND), None))


def unmount(path: os.PathLike[str]) -> None:
    libc.check(libc.calls.umount2(os.fsencode(path), _DETACH))


def is_possible(folder: os.PathLike[str], then: Callable[[], object] = lambda: None) -> bool:
    """Return whether a forked child can make a mount namespace, mount `folder` in it, and call `then` without error."""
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
