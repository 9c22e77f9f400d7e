"""Refuses and lists the system calls that would change a path which the app may not write to.

A mount namespace or Landlock would refuse most of these calls too, but the kernel does not report what it refused.
Under Landlock, this guard also protects what Landlock cannot: modes, owners, times, extended attributes, and the files
that /tmp already holds.

The guard can also redirect such calls to temporary copies of the files, in what is called the shadow folder. The calls
then succeed, so the harness sees how the program behaves when it is not confined, and the real files stay unchanged.
"""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harness.process import wire
from harness.process.fence import OPEN_FOR_NEW_FILES, Fence
from harness.process.linux import libc, mounts, procfs
from harness.process.linux.tracing import path_calls, peers, ptrace, seccomp, tracee
from harness.process.linux.tracing.call_log import CallLog
from harness.process.messages import LARGEST_SHADOW_COPY, GuardOrders

# From linux/fcntl.h and linux/fs.h.
_AT_SYMLINK_NOFOLLOW, _AT_SYMLINK_FOLLOW = 0x100, 0x400
_FS_IOC_SETFLAGS, _FS_IOC_FSSETXATTR = 0x40086602, 0x401C5820

_ACCESS_MODE_AT = {"access": 1, "faccessat": 2, "faccessat2": 2}
"""The calls that test permissions, each with the position of its mode argument.

If a program asks whether it may write to a forbidden path, that counts as a refused write.
"""
_LINK_FLAGS_AT = {"fchmodat2": 3, "fchownat": 4, "utimensat": 3, "setxattrat": 2, "removexattrat": 2, "file_setattr": 4}
"""The calls that accept AT_SYMLINK_NOFOLLOW, each with the position of its flags argument."""
_MAKING = ("mkdir", "mknod", "symlink", "link")
_UNNAMING = ("unlink", "rmdir", "rename")
_ON_THE_LINK_ITSELF = (*_MAKING, *_UNNAMING, "lchown", "lsetxattr", "lremovexattr", "lstat", "readlink")
"""Calls whose names begin with one of these do not follow a symbolic link at the end of their path."""
_PATH_CALLS = path_calls.READS | path_calls.CHANGES
_CHANGING = [*path_calls.CHANGES, *path_calls.CHANGES_BY_DESCRIPTOR, "bind", "open", "openat", "openat2"]
_ONLY_FLAG_CHANGES = {"ioctl": (1, [(seccomp.IF_EQUAL, _FS_IOC_SETFLAGS), (seccomp.IF_EQUAL, _FS_IOC_FSSETXATTR)])}
_ONLY_FOR_WRITING = {
    "open": (1, [(seccomp.IF_ANY, path_calls.WRITING)]),
    "openat": (2, [(seccomp.IF_ANY, path_calls.WRITING)]),
    **{name: (at, [(seccomp.IF_ANY, os.W_OK)]) for name, at in _ACCESS_MODE_AT.items()},
}
_REFUSING_FILTER = seccomp.stopping_at([*_CHANGING, *_ACCESS_MODE_AT], _ONLY_FLAG_CHANGES | _ONLY_FOR_WRITING)

_READS, _CHANGES, _CREATES, _LINKS_TO = range(4)
"""The effects that a call can have on one of its paths."""


class _Use(NamedTuple):
    """One path that is an argument of a system call."""

    argument: int | None
    """Which argument holds the path. None if the call has it from a descriptor or a socket's address."""
    path: str
    effect: int
    follows_link: bool


class WriteGuard(CallLog):
    def __init__(self, fence: Fence, orders: GuardOrders) -> None:
        super().__init__(orders.log)
        self._fence, self._shadow, self._is_only_barrier = fence, orders.shadow, orders.is_only_barrier
        self._originals = orders.originals
        self._calls = {*_CHANGING, *(_PATH_CALLS if self._shadow else _ACCESS_MODE_AT)}
        self.filter = seccomp.stopping_at(list(self._calls), _ONLY_FLAG_CHANGES) if self._shadow else _REFUSING_FILTER

    def takes_over(self, thread: int, name: str, arguments: list[int], complete: Callable[[int], int | None]) -> bool:
        """Refuse or redirect the thread's current call and return True, or leave the call alone and return False.

        `complete` runs a thread's call to its end, and returns the result.
        """
        try:
            uses = list(_uses(thread, name, arguments)) if name in self._calls else []
            if uses and mounts.has_own_mounts(thread):
                uses = list(_under_our_names(thread, uses))
        except OSError:
            if not (self._is_only_barrier and procfs.is_hidden(thread)):
                return False  # A path, descriptor or address is invalid, so the call will fail by itself.
            # The process hides its paths from us, so the call could change anything.
            self.note(wire.REFUSED, "")
            if self._shadow:
                # A call with a hidden path cannot be redirected to a temporary copy either.
                self.note(wire.NOT_SHADOWED, "")
            return _answer(thread, errno.EACCES)
        closed = [use for use in uses if use.effect != _READS and not self._fence.allows(use.path)]
        changed = [use.path for use in closed if use.effect != _LINKS_TO]
        if changed and not any(map(_user_could_change, changed)):
            return _answer(thread, errno.EACCES)
        for path in changed:
            self.note(wire.REFUSED, path)
        for use in uses:
            if use.effect == _CREATES and self._fence.rule_for(use.path) == OPEN_FOR_NEW_FILES:
                self.note(wire.MADE_TEMPORARY, use.path)
        if self._shadow and self._divert(thread, uses, closed if changed else [], complete):
            return True
        # A hard link to a forbidden file fails with EXDEV, as between two file systems. Programs then copy the file.
        return bool(closed) and _answer(thread, errno.EROFS if changed else errno.EXDEV)

    def _divert(self, thread: int, uses: list[_Use], closed: list[_Use], complete: Callable[[int], int | None]) -> bool:
        """Redirect the system call to temporary copies of its files, and return whether it was redirected.

        `closed` lists the paths that the app may not write to, which are copied now. A path that was copied for an
        earlier call is redirected to that same copy.
        """
        if any(map(self._leaves_shadow, uses)):
            return False
        if not os.access(f"/proc/{thread}/root{self._shadow}", os.W_OK):
            for use in closed:
                self.note(wire.NOT_SHADOWED, use.path)
            return False
        for use in closed:
            _copy_to_shadow(use.path, f"{self._shadow}{use.path}", f"{self._originals}{use.path}")
        copies = {
            use.argument: f"{self._shadow}{use.path}"
            for use in uses
            if use in closed or (os.path.lexists(f"{self._shadow}{use.path}") and not os.path.isdir(use.path))
        }
        if not copies:
            return False
        if None in copies:
            return _answer(thread, 0)
        originals = ptrace.replace_arguments(thread, {at: path for at, path in copies.items() if at is not None})
        if complete(thread) is not None:
            ptrace.restore_arguments(thread, originals)
            ptrace.resume(thread)
        return True

    def _leaves_shadow(self, use: _Use) -> bool:
        """Return whether a symbolic link among the temporary copies would lead a redirected write to a real file."""
        copy = f"{self._shadow}{use.path}"
        reached = os.path.realpath(copy if use.follows_link else os.path.dirname(copy))
        return not f"{reached}/".startswith(f"{self._shadow}/")


def _answer(thread: int, error: int) -> bool:
    """Skip the thread's call, which then fails with this errno, or succeeds if that is 0. Always return True."""
    ptrace.refuse_call(thread, error)
    ptrace.resume(thread)
    return True


def _uses(thread: int, name: str, arguments: list[int]) -> Iterator[_Use]:
    """Yield each path that the call names, with what the call would do to it."""
    if name == "bind":
        if (address := peers.address(thread, *arguments[1:3])) and address.startswith("/"):
            way = tracee.route_to(thread, tracee.AT_FDCWD, address)
            yield _Use(None, tracee.entry(way), _READS if os.path.lexists(way) else _CREATES, follows_link=False)
        return
    if name in path_calls.CHANGES_BY_DESCRIPTOR:
        way = tracee.descriptor(thread, arguments[0])
        if _stored_file(way, follow=True):
            yield _Use(None, tracee.target(way), _CHANGES, follows_link=True)
        return
    flags = path_calls.open_flags(thread, name, arguments)
    for number, (folder_at, text_at) in enumerate(paths := _PATH_CALLS[name], 1):
        text = ptrace.read_text(thread, arguments[text_at]) if arguments[text_at] else ""
        way = tracee.route_to(thread, tracee.AT_FDCWD if folder_at is None else arguments[folder_at], text)
        is_old_name = number < len(paths)
        follow = not text or _follows_links(name, arguments, flags, is_old_name=is_old_name)
        effect = _effect(name, arguments, flags, way, follow=follow, is_old_name=is_old_name)
        yield _Use(text_at if text else None, _real_path(way, follow=follow), effect, follows_link=follow)


def _under_our_names(thread: int, uses: list[_Use]) -> Iterator[_Use]:
    """Translate the paths from the thread's mount namespace into ours. Leave out those that we cannot reach."""
    for use in uses:
        if path := mounts.our_path(thread, use.path):
            yield use._replace(path=path)


def _follows_links(name: str, arguments: list[int], flags: int, *, is_old_name: bool) -> bool:
    if name == "linkat" and is_old_name:
        return bool(arguments[4] & _AT_SYMLINK_FOLLOW)
    if name in _LINK_FLAGS_AT:
        return not arguments[_LINK_FLAGS_AT[name]] & _AT_SYMLINK_NOFOLLOW
    return not (name.startswith(_ON_THE_LINK_ITSELF) or flags & (os.O_NOFOLLOW | os.O_EXCL))


def _effect(name: str, arguments: list[int], flags: int, way: str, *, follow: bool, is_old_name: bool) -> int:
    """Return whether the system call reads, creates, changes or links to the file at the path `way`.

    A call that is certain to fail, such as making a folder that exists, counts as reading.
    """
    if not (os.path.exists(way) if follow else os.path.lexists(way)):
        creates = flags & os.O_CREAT or (name.startswith((*_MAKING, "rename")) and not is_old_name)
        # A read-only mount refuses to remove even a file that is not there, so that refusal must be listed too.
        return _CREATES if creates else _CHANGES if name.startswith(_UNNAMING) else _READS
    if name.startswith(_MAKING):
        return _LINKS_TO if is_old_name and _stored_file(way, follow=follow) else _READS
    if not (info := _stored_file(way, follow=follow)):
        return _READS
    if name in _ACCESS_MODE_AT:
        writes = arguments[_ACCESS_MODE_AT[name]] & os.W_OK and (
            stat.S_ISREG(info.st_mode) or stat.S_ISDIR(info.st_mode)
        )
    elif flags & os.O_TMPFILE == os.O_TMPFILE:
        writes = True
    elif name.startswith(("open", "creat")):
        is_new_only = flags & os.O_CREAT and flags & os.O_EXCL
        writes = flags & path_calls.WRITING & ~os.O_CREAT and not is_new_only and stat.S_ISREG(info.st_mode)
    else:
        writes = name in path_calls.CHANGES
    return _CHANGES if writes else _READS


def _stored_file(way: str, *, follow: bool) -> os.stat_result | None:
    """Return the file's status, or None if it is in no folder, like a pipe, shared memory or a deleted file."""
    info = os.stat(way, follow_symlinks=follow)
    return info if info.st_nlink and (not follow or tracee.target(way).startswith("/")) else None


def _real_path(way: str, *, follow: bool) -> str:
    """Resolve the symbolic links in the part of the path `way` that exists, and keep the rest as it is.

    The rest may exist only among the temporary copies to which forbidden writes are redirected.
    """
    try:
        if not follow:
            return tracee.entry(way)
        return tracee.target(way) if os.path.exists(way) else tracee.destination(way)
    except FileNotFoundError:
        folder, _, name = way.rstrip("/").rpartition("/")
        return f"{_real_path(folder, follow=True).rstrip('/')}/{name}"


def _user_could_change(path: str) -> bool:
    """Return whether the user's own permissions allow a change to the file, or to the nearest folder above it."""
    folder = os.path.dirname(path)
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return any(libc.error_of_writing(each) in (0, errno.EROFS) for each in (path, folder))


def _copy_to_shadow(path: str, copy: str, original: str) -> None:
    """Copy a file with its mode and owner, or make the folder that a new file needs.

    If an earlier copy of the file exists at `original`, the content is read from there.
    """
    umask = os.umask(0)  # The app may run as another user, who must be able to write to the folders.
    try:
        if os.path.isdir(os.path.dirname(path)):
            os.makedirs(copy if os.path.isdir(path) else os.path.dirname(copy), exist_ok=True)
        if os.path.isfile(path) and not os.path.lexists(copy):
            info = os.stat(path)
            source = original if os.path.exists(original) else path
            shutil.copyfile(source if info.st_size <= LARGEST_SHADOW_COPY else os.devnull, copy)
            shutil.copymode(path, copy)
            os.chown(copy, info.st_uid, info.st_gid)
    except OSError:
        return  # The redirected call may now fail, and the app then gets that error.
    finally:
        os.umask(umask)
