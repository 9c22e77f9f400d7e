"""Translates the paths of a process that has mounts of its own, as a process in bubblewrap or a container has.

Such a process may see one of our folders at another path, or a folder of its own at one of our paths.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from harness.process.linux import procfs


def has_own_mounts(thread: int) -> bool:
    return os.readlink(f"/proc/{thread}/ns/mnt") != os.readlink("/proc/self/ns/mnt")


def our_path(thread: int, path: str) -> str | None:
    """Translate a path from the thread's mount namespace into ours. Return None if we cannot reach that file.

    The path must contain no symbolic links, but it need not exist.
    """
    if (inside := _below(path, os.readlink(f"/proc/{thread}/root"))) is None:
        return path  # The file was opened before the process changed its root.
    existing, view = inside, f"/proc/{thread}/root"
    while existing and not os.path.lexists(view + existing):
        existing = existing.rpartition("/")[0]
    theirs, rest = os.lstat(view + (existing or "/")), inside.removeprefix(existing)
    for name in chain([path.removesuffix(rest)], _possible_names(thread, existing)):
        if os.path.lexists(name or "/") and os.path.samestat(theirs, os.lstat(name or "/")):
            return name.rstrip("/") + rest or "/"
    return None


def is_stored(thread: int, path: str) -> bool:
    """Return whether the path, as the thread sees it, is a regular file on a disk, and not in memory (tmpfs)."""
    if not os.path.isfile(view := f"/proc/{thread}/root{path}"):
        return False
    number = os.stat(view).st_dev
    in_memory = {device for device, _, _, kind in _mounts(thread) if kind == "tmpfs"}
    return f"{os.major(number)}:{os.minor(number)}" not in in_memory


def other_way_into(folder: str, thread: int) -> str | None:
    """Return a mount point that gives the thread a second path to `folder` or to a part of it, or None."""
    with suppress(OSError):  # The thread has ended, or hides its paths.
        for _, _, place, _ in _mounts(thread) if has_own_mounts(thread) else ():
            name = our_path(thread, place)
            if name and name != place and (_below(name, folder) is not None or _below(folder, name) is not None):
                return place
    return None


def mount_points_in(folder: str) -> list[str]:
    """Return each mount point of the calling thread that is `folder` or lies in it."""
    places = (_text(line.split(b" ")[4]) for line in procfs.read("/proc/thread-self/mountinfo").splitlines())
    return [place for place in places if _below(place, folder) is not None]


def _possible_names(thread: int, path: str) -> Iterator[str]:
    """Yield each path at which one of our mounts may show the same part of the same file system."""
    ours = sorted(_mounts(os.getpid()), key=lambda mount: -len(mount[1]))
    for device, source, place, _ in _mounts(thread):
        if (below := _below(path, place)) is not None:
            for our_device, our_source, our_place, _ in ours:
                if our_device == device and (rest := _below(source.rstrip("/") + below, our_source)) is not None:
                    yield our_place.rstrip("/") + rest


def _below(path: str, folder: str) -> str | None:
    """Return what follows the folder in the path, with its leading slash. None if the path is not in that folder."""
    folder = folder.rstrip("/")
    return path.removeprefix(folder) if f"{path}/".startswith(f"{folder}/") else None


def _mounts(thread: int) -> list[tuple[str, str, str, str]]:
    """Return the device, the mounted folder of that device, the mount point and the type of each of the mounts."""
    rows = [line.split(b" ") for line in procfs.read(f"/proc/{thread}/mountinfo").splitlines()]
    return [(_text(row[2]), _text(row[3]), _text(row[4]), _text(row[row.index(b"-") + 1])) for row in rows]


def _text(field: bytes) -> str:
    """Undo the kernel's octal escapes, such as the one for a space."""
    return os.fsdecode(field.decode("unicode_escape").encode("latin-1"))
