"""Makes the kernel refuse the changes that a `Fence` does not allow, for this process and all its descendants.

A supervisor confines itself once, so that starting a confined command costs no more than starting any other. There are
two mechanisms, a mount namespace and Landlock. Neither needs root, and neither is meant to stop a program that
deliberately tries to escape.
"""

import ctypes
import errno
import os
import stat
import struct
from contextlib import suppress

from harness.process.fence import EVERYWHERE, Fence
from harness.process.linux import libc, namespaces
from harness.process.linux.libc import system_call

# These calls have the same numbers on every processor that Linux runs on, except Alpha and MIPS.
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_LANDLOCK_CREATE_RULESET, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF = 444, 445, 446

# From linux/mount.h and linux/fcntl.h.
_AT_FDCWD, _AT_RECURSIVE, _AT_SYMLINK_NOFOLLOW, _AT_NO_AUTOMOUNT = -100, 0x8000, 0x100, 0x800
_COPY_TREE = 0x1 | os.O_CLOEXEC | _AT_RECURSIVE | _AT_SYMLINK_NOFOLLOW | _AT_NO_AUTOMOUNT
_FROM_DESCRIPTOR = 0x4
_READ_ONLY, _PRIVATE = 0x1, 0x40000

# From linux/landlock.h.
_WRITE_FILE, _MAKE_AND_REMOVE, _MOVE_BETWEEN_FOLDERS, _TRUNCATE = 0x2, 0x1FF0, 0x2000, 0x4000
_ASK_VERSION, _PATH_BENEATH = 1, 1


def enter_read_only_view(fence: Fence) -> None:
    """Move into a new mount namespace in which everything is read-only, except the paths that `fence` allows.

    /tmp stays the real, writable folder, and each forbidden entry in it gets a read-only mount on top. That keeps a
    program's new files on the same mount as its sandbox, so that it can still rename them into place.
    """
    namespaces.unshare_mounts()
    # Without private propagation, a disk that is mounted later would appear here as writable.
    _set_on_all_mounts(propagation=_PRIVATE)
    boundaries = sorted(path for path in fence.rules if fence.allows(path) != fence.allows(os.path.dirname(path)))
    writable = {path: _copy_mounts(_AT_FDCWD, path) for path in boundaries if fence.allows(path)}
    _set_on_all_mounts(flags=_READ_ONLY)
    # The loop below makes a closed path read-only by mounting it again from its read-only parent folder. By then the
    # loop may have covered that parent with a writable mount, so the parents are opened first.
    parents = {folder: os.open(folder, os.O_PATH) for folder in set(map(os.path.dirname, boundaries))}
    for path in boundaries:
        folder, name = os.path.split(path)
        try:
            _mount_at(writable[path] if path in writable else _copy_mounts(parents[folder], name), path)
        except (FileNotFoundError, PermissionError):
            # The path was removed after the fence was made, or belongs to another user and is unwritable anyway.
            continue
    for descriptor in parents.values():
        os.close(descriptor)


def keep_new_entries_private(folder: str, shared: list[str]) -> None:
    """Mount an empty tmpfs over the folder, so that new entries in it are seen only in this mount namespace.

    The entries named in `shared` are mounted from the real folder, and so stay visible.
    """
    real = os.open(folder, os.O_PATH)
    libc.check(libc.calls.mount(b"tmpfs", os.fsencode(folder), b"tmpfs", ctypes.c_ulong(0), b"mode=1777"))
    for name in shared:
        with suppress(FileNotFoundError, PermissionError):  # The entry is gone, or is another user's.
            mounts, path = _copy_mounts(real, name), f"{folder}/{name}"
            os.mkdir(path) if stat.S_ISDIR(os.fstat(mounts).st_mode) else os.mknod(path)
            _mount_at(mounts, path)
    os.close(real)


def _set_on_all_mounts(*, flags: int = 0, propagation: int = 0) -> None:
    settings = struct.pack("=4Q", flags, 0, propagation, 0)
    system_call(_MOUNT_SETATTR, _AT_FDCWD, os.fsencode(EVERYWHERE), _AT_RECURSIVE, settings, len(settings))


def _copy_mounts(folder: int, name: str) -> int:
    return system_call(_OPEN_TREE, folder, os.fsencode(name), _COPY_TREE)


def _mount_at(mounts: int, path: str) -> None:
    try:
        system_call(_MOVE_MOUNT, mounts, b"", _AT_FDCWD, os.fsencode(path), _FROM_DESCRIPTOR)
    finally:
        os.close(mounts)


def enter_landlock(fence: Fence, *, has_tracer: bool) -> None:
    """Use Landlock to let this process write only to devices and inside the folders that `fence` allows.

    Landlock cannot forbid a path inside an allowed folder, and does not cover modes, owners, times or extended
    attributes. Version 1 of Landlock is of no use, since it forbids every move between folders. Version 2 cannot forbid
    truncation, so it is used only together with the tracer.
    """
    version = system_call(_LANDLOCK_CREATE_RULESET, 0, 0, _ASK_VERSION)
    if version < (2 if has_tracer else 3):
        raise OSError(errno.ENOTSUP, f"it needs Linux {'5.19' if has_tracer else '6.2'} or later")
    changes = _WRITE_FILE | _MAKE_AND_REMOVE | _MOVE_BETWEEN_FOLDERS | (_TRUNCATE if version >= 3 else 0)
    ruleset = system_call(_LANDLOCK_CREATE_RULESET, struct.pack("=Q", changes), 8, 0)
    for path, rights in {"/dev": _WRITE_FILE, **dict.fromkeys(filter(fence.allows, fence.rules), changes)}.items():
        folder = os.open(path, os.O_PATH)
        system_call(_LANDLOCK_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, folder), 0)
        os.close(folder)
    libc.forbid_new_privileges()
    system_call(_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
