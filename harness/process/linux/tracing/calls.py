"""What each system call does to the sandbox.

A handler looks at the call's arguments, yields to have the call made, and then records what changed.
One that returns without yielding has no interest in the call. Effects are read from the file system
wherever they can be, because a thread that is killed in a call never reports its result.
"""

import errno
import os
import stat
import sys
from collections.abc import Callable, Generator

from harness import trace
from harness.process import traits
from harness.process.linux.tracing import ptrace, tracee
from harness.process.linux.tracing.tracee import AT_FDCWD, look, route
from harness.process.trace_writer import TraceWriter

ALONE, ALONGSIDE, PRINTS = -1, -2, -3
"""How to make a call: with no other let through; without waiting, as it may block; or as output.
A positive number is an errno to refuse it with."""
Handling = Generator[int, int | None, None]

_NO_FOLLOW, _FOLLOW, _EMPTY_PATH = 0x100, 0x400, 0x1000
_EXCHANGE = 2
_KEEP_SIZE = 1
_RWF_SYNCS, _RWF_APPEND, _RWF_NOAPPEND = 0x2 | 0x4, 0x10, 0x20
_PROT_WRITE, _MAP_SHARED, _MAP_ANONYMOUS = 2, 1, 0x20
_AF_UNIX, _AF_INET, _AF_INET6 = 1, 2, 10
_NOT_FILES = ("/dev/", "/proc/", "/sys/", "/memfd:")
_MOST_OUTSIDE = 200
_MOST_FILES = 16


class Calls:
    def __init__(
        self,
        writer: TraceWriter,
        root: str,
        outputs: set[str],
        protected: str | None,
        room: tuple[str, int] | None,
    ) -> None:
        """`room` is a file that grows by a byte for each call that takes room, and how many may."""
        self._writer = writer
        self._outputs = outputs
        self._inside = root + "/"
        self._protected = protected and protected + "/"
        self._tally, self._allowance = room or ("", 0)
        self._outside: set[str] = set()
        self._unsynced_outside: set[str] = set()
        self._files: dict[tuple[int, int], tracee.OpenFile] = {}
        """By thread and descriptor: those written last, because opening costs more than the write."""

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def _admit(self, path: str, *, needs_room: bool = False) -> Generator[int, int | None, bool]:
        """Whether a change to this path is one to record. It may refuse the call instead."""
        if path.startswith(self._inside):
            if needs_room and self._tally and os.stat(self._tally).st_size >= self._allowance:
                self._writer.remark(trace.FULL)
                yield errno.ENOSPC
            return True
        if self._protected and path.startswith(self._protected):
            self._writer.remark(trace.REFUSED, path)
            yield errno.EROFS
        is_file = path[0] == "/" and not path.startswith(_NOT_FILES) and not path.endswith(" (deleted)")
        if is_file and len(self._outside) < _MOST_OUTSIDE:
            self._outside.add(path)
            self._writer.remark(trace.OUTSIDE, path)
        return False

    def _room(self) -> int:
        """Count a call that a full disk would have refused."""
        if self._tally:
            os.truncate(self._tally, os.stat(self._tally).st_size + 1)
        return trace.NEEDS_ROOM

    # Data.

    def write(self, thread: int, number: int, offset: int = -1, options: int = 0, how: int = ALONE) -> Handling:
        link = tracee.descriptor(thread, number)
        path = os.readlink(link)
        if path in self._outputs:
            yield PRINTS
        if path[0] != "/":
            return
        # Taken out while in use, since another call may come before this one ends.
        file = self._files.pop((thread, number), None)
        if file and not (path.startswith(self._inside) and file.refresh()):
            file.close()
            file = None
        if not file and not stat.S_ISREG(os.stat(link).st_mode):
            return
        try:
            if not (yield from self._admit(path, needs_room=True)):
                self._unsynced_outside.add(path)
                return
            file = file or self._open(thread, number, path)
            count = yield how
            info = os.fstat(file.source)
            if count is None:
                self._writer.change(trace.REPLACE, path, info, source=file.source, length=info.st_size)
            elif count > 0:
                if (file.flags & os.O_APPEND and not options & _RWF_NOAPPEND) or options & _RWF_APPEND:
                    offset = info.st_size - count
                marks = self._room() | (trace.DURABLE if file.flags & os.O_DSYNC or options & _RWF_SYNCS else 0)
                at = file.position if offset < 0 else offset
                self._writer.change(trace.WRITE, path, info, number=at, flags=marks, source=file.source, length=count)
        finally:
            if file:
                self._files[thread, number] = file
            if len(self._files) > _MOST_FILES:
                self._files.pop(next(iter(self._files))).close()

    def _open(self, thread: int, number: int, path: str) -> tracee.OpenFile:
        try:
            return tracee.OpenFile(thread, number)
        except PermissionError:
            self._writer.remark(trace.BLIND, f"{path} may be written but not read")
            raise

    def copy(self, thread: int, number: int, offset_at: int, how: int) -> Handling:
        offset = int.from_bytes(ptrace.read_memory(thread, offset_at, 8), sys.byteorder) if offset_at else -1
        return self.write(thread, number, offset, how=how)

    def rearrange(self, thread: int, number: int) -> Handling:
        """A clone, a punched hole, or a range taken out or put in."""
        link = tracee.descriptor(thread, number)
        path = os.readlink(link)
        if stat.S_ISREG(os.stat(link).st_mode) and (yield from self._admit(path)) and not (yield ALONE):
            file = self._open(thread, number, path)
            try:
                info = os.fstat(file.source)
                self._writer.change(trace.REPLACE, path, info, source=file.source, length=info.st_size)
            finally:
                file.close()

    def allocate(self, thread: int, number: int, mode: int) -> Handling:
        if tracee.as_int(mode) & ~_KEEP_SIZE:
            return self.rearrange(thread, number)
        return self.alter(tracee.descriptor(thread, number), trace.TRUNCATE, needs_room=True)

    def alter(self, way: str, kind: str, *, follow: bool = True, needs_room: bool = False) -> Handling:
        """A change of length, mode, owner, attributes or time."""
        handle = os.open(way, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        try:
            path, before = os.readlink(link := f"/proc/self/fd/{handle}"), os.fstat(handle)
            if kind == trace.TRUNCATE and not stat.S_ISREG(before.st_mode):
                return
            if (yield from self._admit(path, needs_room=needs_room)):
                of_access = kind in trace.ACCESS_CHANGES
                had = traits.read(link, before, follow=True) if of_access else trace.PLAIN
                result = yield ALONE
                info = os.fstat(handle)
                left = traits.read(link, info, follow=True) if of_access else trace.PLAIN
                flags = self._room() if needs_room and result == 0 else 0
                if flags or (info.st_size, info.st_mode, left) != (before.st_size, before.st_mode, had):
                    self._writer.change(kind, path, info, number=info.st_size, flags=flags, left=left)
                elif info.st_mtime_ns != before.st_mtime_ns:
                    self._writer.change(trace.TOUCH, path, info)
        finally:
            os.close(handle)

    def alter_at(self, thread: int, folder: int, address: int, kind: str, flags: int = 0) -> Handling:
        way = route(thread, folder, address)
        return self.alter(way, kind, follow=not flags & _NO_FOLLOW or way == tracee.descriptor(thread, folder))

    def sync(self, thread: int, number: int) -> Handling:
        link = tracee.descriptor(thread, number)
        path = os.readlink(link)
        if f"{path}/".startswith(self._inside):
            info = os.stat(link)
            if (yield ALONE) == 0:
                self._writer.change(trace.SYNC, path, info)
        self._unsynced_outside.discard(path)

    def sync_all(self, thread: int, number: int | None = None) -> Handling:
        is_ours = number is None or os.stat(tracee.descriptor(thread, number)).st_dev == os.stat(self._inside).st_dev
        if is_ours and (yield ALONE) == 0:
            self._writer.change(trace.SYNC, self._inside)
            self._unsynced_outside.clear()

    def map(self, thread: int, protection: int, flags: int, number: int) -> Handling:
        if protection & _PROT_WRITE and flags & _MAP_SHARED and not flags & _MAP_ANONYMOUS:
            link = tracee.descriptor(thread, number)
            path, info = os.readlink(link), os.stat(link)
            if stat.S_ISREG(info.st_mode) and (yield from self._admit(path)) and ((yield ALONE) or 0) >= 0:
                self._writer.change(trace.MAPPED, path, info)

    # Names.

    def open(self, thread: int, folder: int, address: int, flags: int) -> Handling:
        way = route(thread, folder, address)
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            path = tracee.target(way) + "/"
            if path.startswith(self._inside) and (yield from self._admit(path, needs_room=True)):
                number = yield ALONE
                if number is not None and number >= 0:
                    info = os.stat(link := tracee.descriptor(thread, number))
                    left = traits.read(link, info, follow=True)
                    self._writer.change(trace.CREATE, self._inside, info, flags=self._room(), left=left)
        elif os.path.exists(way):
            if flags & os.O_TRUNC:
                yield from self.alter(way, trace.TRUNCATE)
        elif flags & os.O_CREAT:
            yield from self._make(tracee.destination(way))

    def open_how(self, thread: int, folder: int, address: int, how_at: int) -> Handling:
        return self.open(thread, folder, address, int.from_bytes(ptrace.read_memory(thread, how_at, 8), sys.byteorder))

    def make(self, thread: int, folder: int, address: int) -> Handling:
        return self._make(tracee.entry(route(thread, folder, address)))

    def _make(self, path: str) -> Handling:
        if not look(path) and (yield from self._admit(path, needs_room=True)):
            yield ALONE
            if info := look(path):
                self._writer.creation(path, info, self._room())

    def bind(self, thread: int, address: int, length: int) -> Handling:
        named = ptrace.read_memory(thread, address, min(length & 0xFFFF, 110))
        family, path = int.from_bytes(named[:2], sys.byteorder), named[2:].partition(b"\0")[0]
        if family == _AF_UNIX and path:
            yield from self._make(tracee.entry(tracee.route_to(thread, AT_FDCWD, os.fsdecode(path))))
        elif family in (_AF_UNIX, _AF_INET, _AF_INET6) and named[2:4].strip(b"\0"):
            self._writer.remark(trace.LISTENS)

    def remove(self, thread: int, folder: int, address: int) -> Handling:
        path = tracee.entry(route(thread, folder, address))
        if look(path) and (yield from self._admit(path)):
            yield ALONE
            if not look(path):
                self._writer.change(trace.REMOVE, path)

    def link(self, thread: int, old_folder: int, old_at: int, folder: int, address: int, flags: int = 0) -> Handling:
        way, path = route(thread, old_folder, old_at), tracee.entry(route(thread, folder, address))
        old = tracee.target(way) if flags & (_FOLLOW | _EMPTY_PATH) else tracee.entry(way)
        if not look(path) and (yield from self._admit(path, needs_room=True)):
            yield ALONE
            if (info := look(path)) and old.startswith(self._inside):
                self._writer.change(trace.LINK, path, info, flags=self._room())
            elif info:
                self._arrive(old, path, self._room())

    def rename(self, thread: int, old_folder: int, old_at: int, folder: int, address: int, flags: int = 0) -> Handling:
        old, new = tracee.entry(route(thread, old_folder, old_at)), tracee.entry(route(thread, folder, address))
        moved, replaced = look(old), look(new)
        if not moved or (replaced and os.path.samestat(moved, replaced)):
            return
        from_inside, to_inside = (yield from self._admit(old)), (yield from self._admit(new))
        if not (from_inside or to_inside):
            return
        yield ALONE
        if not ((now := look(new)) and os.path.samestat(now, moved)):
            return
        if from_inside and to_inside:
            self._writer.move(trace.EXCHANGE if flags & _EXCHANGE else trace.RENAME, old, new)
        elif to_inside:
            self._arrive(old, new)
        elif flags & _EXCHANGE:
            self._arrive(new, old)
        else:
            self._writer.change(trace.REMOVE, old)

    def _arrive(self, outside: str, path: str, flags: int = 0) -> None:
        self._writer.arrival(path, flags | trace.MOVED_IN, 0 if outside in self._unsynced_outside else trace.DURABLE)


HANDLERS: dict[str, Callable[[Calls, int, list[int]], Handling]] = {
    "write": lambda calls, thread, a: calls.write(thread, a[0]),
    "writev": lambda calls, thread, a: calls.write(thread, a[0]),
    "pwrite64": lambda calls, thread, a: calls.write(thread, a[0], a[3]),
    "pwritev": lambda calls, thread, a: calls.write(thread, a[0], a[3]),
    "pwritev2": lambda calls, thread, a: calls.write(thread, a[0], a[3], a[5]),
    "sendfile": lambda calls, thread, a: calls.write(thread, a[0]),
    "splice": lambda calls, thread, a: calls.copy(thread, a[2], a[3], ALONGSIDE),
    "copy_file_range": lambda calls, thread, a: calls.copy(thread, a[2], a[3], ALONE),
    "ioctl": lambda calls, thread, a: calls.rearrange(thread, a[0]),
    "fallocate": lambda calls, thread, a: calls.allocate(thread, a[0], a[1]),
    "open": lambda calls, thread, a: calls.open(thread, AT_FDCWD, a[0], a[1]),
    "creat": lambda calls, thread, a: calls.open(thread, AT_FDCWD, a[0], os.O_CREAT | os.O_TRUNC),
    "openat": lambda calls, thread, a: calls.open(thread, a[0], a[1], a[2]),
    "openat2": lambda calls, thread, a: calls.open_how(thread, a[0], a[1], a[2]),
    "truncate": lambda calls, thread, a: calls.alter_at(thread, AT_FDCWD, a[0], trace.TRUNCATE),
    "ftruncate": lambda calls, thread, a: calls.alter_at(thread, a[0], 0, trace.TRUNCATE),
    "rename": lambda calls, thread, a: calls.rename(thread, AT_FDCWD, a[0], AT_FDCWD, a[1]),
    "renameat": lambda calls, thread, a: calls.rename(thread, *a[:4]),
    "renameat2": lambda calls, thread, a: calls.rename(thread, *a[:5]),
    "link": lambda calls, thread, a: calls.link(thread, AT_FDCWD, a[0], AT_FDCWD, a[1]),
    "linkat": lambda calls, thread, a: calls.link(thread, *a[:5]),
    "symlink": lambda calls, thread, a: calls.make(thread, AT_FDCWD, a[1]),
    "symlinkat": lambda calls, thread, a: calls.make(thread, a[1], a[2]),
    "unlink": lambda calls, thread, a: calls.remove(thread, AT_FDCWD, a[0]),
    "unlinkat": lambda calls, thread, a: calls.remove(thread, a[0], a[1]),
    "rmdir": lambda calls, thread, a: calls.remove(thread, AT_FDCWD, a[0]),
    "mkdir": lambda calls, thread, a: calls.make(thread, AT_FDCWD, a[0]),
    "mkdirat": lambda calls, thread, a: calls.make(thread, a[0], a[1]),
    "mknod": lambda calls, thread, a: calls.make(thread, AT_FDCWD, a[0]),
    "mknodat": lambda calls, thread, a: calls.make(thread, a[0], a[1]),
    "bind": lambda calls, thread, a: calls.bind(thread, a[1], a[2]),
    "chmod": lambda calls, thread, a: calls.alter_at(thread, AT_FDCWD, a[0], trace.CHMOD),
    "fchmod": lambda calls, thread, a: calls.alter_at(thread, a[0], 0, trace.CHMOD),
    "fchmodat": lambda calls, thread, a: calls.alter_at(thread, a[0], a[1], trace.CHMOD),
    "fchmodat2": lambda calls, thread, a: calls.alter_at(thread, a[0], a[1], trace.CHMOD, a[3]),
    "chown": lambda calls, thread, a: calls.alter_at(thread, AT_FDCWD, a[0], trace.CHOWN),
    "lchown": lambda calls, thread, a: calls.alter_at(thread, AT_FDCWD, a[0], trace.CHOWN, _NO_FOLLOW),
    "fchown": lambda calls, thread, a: calls.alter_at(thread, a[0], 0, trace.CHOWN),
    "fchownat": lambda calls, thread, a: calls.alter_at(thread, a[0], a[1], trace.CHOWN, a[4]),
    "setxattr": lambda calls, thread, a: calls.alter_at(thread, AT_FDCWD, a[0], trace.XATTR),
    "lsetxattr": lambda calls, thread, a: calls.alter_at(thread, AT_FDCWD, a[0], trace.XATTR, _NO_FOLLOW),
    "fsetxattr": lambda calls, thread, a: calls.alter_at(thread, a[0], 0, trace.XATTR),
    "setxattrat": lambda calls, thread, a: calls.alter_at(thread, a[0], a[1], trace.XATTR, a[2]),
    "removexattr": lambda calls, thread, a: calls.alter_at(thread, AT_FDCWD, a[0], trace.XATTR),
    "lremovexattr": lambda calls, thread, a: calls.alter_at(thread, AT_FDCWD, a[0], trace.XATTR, _NO_FOLLOW),
    "fremovexattr": lambda calls, thread, a: calls.alter_at(thread, a[0], 0, trace.XATTR),
    "removexattrat": lambda calls, thread, a: calls.alter_at(thread, a[0], a[1], trace.XATTR, a[2]),
    "utime": lambda calls, thread, a: calls.alter_at(thread, AT_FDCWD, a[0], trace.TOUCH),
    "utimes": lambda calls, thread, a: calls.alter_at(thread, AT_FDCWD, a[0], trace.TOUCH),
    "futimesat": lambda calls, thread, a: calls.alter_at(thread, a[0], a[1], trace.TOUCH),
    "utimensat": lambda calls, thread, a: calls.alter_at(thread, a[0], a[1], trace.TOUCH, a[3]),
    "fsync": lambda calls, thread, a: calls.sync(thread, a[0]),
    "fdatasync": lambda calls, thread, a: calls.sync(thread, a[0]),
    "sync": lambda calls, thread, a: calls.sync_all(thread),
    "syncfs": lambda calls, thread, a: calls.sync_all(thread, a[0]),
    "mmap": lambda calls, thread, a: calls.map(thread, a[2], a[3], a[4]),
}
