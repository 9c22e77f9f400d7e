"""Works out what each system call does to the sandbox, and records that in the trace.

Each handler is a generator. It looks at the call's arguments, and yields to tell the tracer how to run the call. It
then receives the result, and records what changed. A handler that returns without yielding ignores the call. Handlers
read effects from the file system where they can, because a thread that is killed in a call gives no result.
"""

import errno
import os
import stat
import sys
from collections.abc import Generator
from contextlib import closing, suppress

from harness import trace
from harness.process import file_attributes
from harness.process.linux.tracing import peers, ptrace, tracee
from harness.process.linux.tracing.injecting import Injector
from harness.process.linux.tracing.mappings import PAGE, Mappings, extents, shared_ranges
from harness.process.linux.tracing.tracee import AT_FDCWD, look, route
from harness.process.linux.tracing.unsynced import UnsyncedOutside
from harness.process.trace_writer import TraceWriter

ALONE, ALONGSIDE, PRINTS = -1, -2, -3
"""The values that a handler yields to tell the tracer how to run the system call.

ALONE runs the call while no other change can happen. ALONGSIDE runs it together with other calls, because it may block.
PRINTS treats it as output. A handler can also yield a positive errno, to have the call refused.
"""
SENDS, PIPES, MAY_WAKE = -4, -5, -6
"""The values that a handler yields for a system call that changes no file.

SENDS is a send on a socket, PIPES is a write to a pipe, and MAY_WAKE is any other call that may wake another thread.
"""
Handling = Generator[int, int | None, None]

# From linux/fcntl.h, linux/fs.h, linux/falloc.h, sys/mman.h and sys/socket.h.
NO_FOLLOW, _FOLLOW, _EMPTY_PATH = 0x100, 0x400, 0x1000
_EXCHANGE = 2
_KEEP_SIZE = 1
_RWF_SYNCS, _RWF_APPEND, _RWF_NOAPPEND = 0x2 | 0x4, 0x10, 0x20
_PROT_WRITE, _MAP_SHARED, _MAP_ANONYMOUS = 2, 1, 0x20
_MS_SYNC = 4
_AF_UNIX, _AF_INET, _AF_INET6 = 1, 2, 10
_NOT_FILES = ("/dev/", "/proc/", "/sys/", "/memfd:")
_MOST_FILES = 16
"""The most files that the tracer keeps open between the app's writes.

Without this cache, a bulk insert in SQLite took a third more CPU time.
"""


class Calls:
    """The handlers of the system calls. `handlers.py` says which one handles each call."""

    def __init__(
        self,
        writer: TraceWriter,
        root: str,
        outputs: set[str],
        injector: Injector,
        mappings: Mappings,
    ) -> None:
        self._writer = writer
        self._outputs = outputs
        self._inside = root + "/"
        self._injector, self._room, self._mappings = injector, injector.take_room, mappings
        self._outside: set[str] = set()
        self._unsynced_outside = UnsyncedOutside(f"{writer.path}-unsynced")
        self._files: dict[tuple[int, int], tracee.OpenFile] = {}
        """The files that were written most recently, by thread and descriptor."""

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def _admit(
        self, path: str, *, needs_room: bool = False, is_write: bool = False
    ) -> Generator[int, int | None, bool]:
        """Return whether the path is in the sandbox, so that a change to it must be recorded.

        A path outside the sandbox is only mentioned in the trace. If an injected fault must make the system call fail,
        yield the errno first.
        """
        if path.startswith(self._inside):
            if needs_room and self._injector.kind and (error := self._injector.refusal_of_room(is_write=is_write)):
                yield error
            return True
        is_file = path.startswith("/dev/shm/") or (path[0] == "/" and not path.startswith(_NOT_FILES))
        if is_file and not path.endswith(" (deleted)") and path not in self._outside:
            self._outside.add(path)
            self._writer.remark(trace.OUTSIDE, path)
        return False

    def communicate(self, how: int) -> Handling:
        """Handle a call that changes no file, but may wake another thread."""
        yield how

    def send_to(self, thread: int, name: str, arguments: list[int]) -> Handling:
        """Record the socket addresses that a call connects or sends to."""
        # This call changes no file, so the trace is still complete if we cannot read its arguments.
        with suppress(OSError):
            for peer in peers.called(thread, name, arguments):
                self._writer.remark(trace.CALLS, peer)
        if name != "connect":
            yield SENDS

    # Calls that change a file's data or attributes.

    def write(
        self, thread: int, number: int, offset: int = -1, options: int = 0, how: int = ALONE, flags: int = 0
    ) -> Handling:
        """Handle a write to the descriptor `number`. An offset of -1 means the descriptor's current position."""
        link = tracee.descriptor(thread, number)
        path = os.readlink(link)
        if path in self._outputs:
            yield PRINTS
        if path[0] != "/":
            yield SENDS if path.startswith("socket:") else PIPES if path.startswith("pipe:") else MAY_WAKE
            return
        # Take the file out of the cache while we use it. Another call may be handled before this one ends, and could
        # otherwise close the file to make room.
        file = self._files.pop((thread, number), None)
        if file and not (path.startswith(self._inside) and file.refresh()):
            file.close()
            file = None
        if not file and not stat.S_ISREG(mode := os.stat(link).st_mode):
            if stat.S_ISFIFO(mode):
                yield PIPES
            return
        try:
            if not (yield from self._admit(path, needs_room=True, is_write=True)):
                self._note_write_outside(thread, number)
                return
            file = file or self._open(thread, number, path)
            appends = (file.flags & os.O_APPEND and not options & _RWF_NOAPPEND) or options & _RWF_APPEND
            at, limit = file.position if offset < 0 else offset, None
            if self._injector.shortens:
                limit = self._injector.shorten(thread, os.fstat(file.source).st_size if appends else at)
            count = yield how
            if limit:
                self._injector.restore(thread, limit)
            info = os.fstat(file.source)
            if count is None:
                self._replace(path, file.source)
            elif count > 0:
                at = info.st_size - count if appends else at
                durable = trace.DURABLE if file.flags & os.O_DSYNC or options & _RWF_SYNCS else 0
                marks = flags | self._room(info.st_ino) | durable | (trace.APPENDS if appends else 0)
                self._writer.change(trace.WRITE, path, info, number=at, flags=marks, source=file.source, length=count)
                if self._mappings.followed:
                    self._mappings.note_change(info.st_ino, at, count)
        finally:
            if file:
                self._files[thread, number] = file
            if len(self._files) > _MOST_FILES:
                self._files.pop(next(iter(self._files))).close()

    def _replace(self, path: str, source: int) -> None:
        info = os.fstat(source)
        self._writer.change(trace.REPLACE, path, info, source=source, length=info.st_size)
        self._mappings.note_change(info.st_ino, 0)

    def _open(self, thread: int, number: int, path: str) -> tracee.OpenFile:
        try:
            return tracee.OpenFile(thread, number)
        except PermissionError:
            self._writer.remark(trace.BLIND, f"{path} may be written but not read")
            raise

    def copy(self, thread: int, number: int, offset_at: int, how: int) -> Handling:
        """Handle a call that copies between descriptors. `offset_at` is the address of its offset, or 0 for none."""
        offset = int.from_bytes(ptrace.read_memory(thread, offset_at, 8), sys.byteorder) if offset_at else -1
        return self.write(thread, number, offset, how=how, flags=trace.COPIED)

    def rearrange(self, thread: int, number: int) -> Handling:
        """Handle a call that clones a file, punches a hole, or removes or inserts a range.

        The file's whole new content is recorded.
        """
        link = tracee.descriptor(thread, number)
        path = os.readlink(link)
        if stat.S_ISREG(os.stat(link).st_mode) and (yield from self._admit(path)) and not (yield ALONE):
            file = self._open(thread, number, path)
            try:
                self._replace(path, file.source)
            finally:
                file.close()

    def allocate(self, thread: int, number: int, mode: int) -> Handling:
        if tracee.as_int(mode) & ~_KEEP_SIZE:
            return self.rearrange(thread, number)
        return self.alter(tracee.descriptor(thread, number), trace.TRUNCATE, needs_room=True)

    def alter(self, way: str, kind: str, *, follow: bool = True, needs_room: bool = False) -> Handling:
        """Handle a system call that changes a file's length, mode, owner, attributes or times.

        `way` is a path by which the tracer can open the file.
        """
        handle = os.open(way, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        try:
            path, before = os.readlink(link := f"/proc/self/fd/{handle}"), os.fstat(handle)
            if kind == trace.TRUNCATE and not stat.S_ISREG(before.st_mode):
                return
            if (yield from self._admit(path, needs_room=needs_room)):
                of_access = kind in trace.ACCESS_CHANGES
                had = file_attributes.read(link, before, follow=True) if of_access else trace.PLAIN
                result = yield ALONE
                info = os.fstat(handle)
                left = file_attributes.read(link, info, follow=True) if of_access else trace.PLAIN
                flags = self._room() if needs_room and result == 0 else 0
                if flags or (info.st_size, info.st_mode, left) != (before.st_size, before.st_mode, had):
                    self._writer.change(kind, path, info, number=info.st_size, flags=flags, left=left)
                    if info.st_size < before.st_size:
                        self._mappings.note_change(info.st_ino, info.st_size)
                elif info.st_mtime_ns != before.st_mtime_ns:
                    self._writer.change(trace.TOUCH, path, info)
        finally:
            os.close(handle)

    def alter_at(self, thread: int, folder: int, address: int, kind: str, flags: int = 0) -> Handling:
        way = route(thread, folder, address)
        return self.alter(way, kind, follow=not flags & NO_FOLLOW or way == tracee.descriptor(thread, folder))

    def _note_write_outside(self, thread: int, number: int) -> None:
        if not self._unsynced_outside.has(info := os.stat(tracee.descriptor(thread, number))):
            with closing(tracee.OpenFile(thread, number)) as file:
                if not file.flags & os.O_DSYNC:
                    self._unsynced_outside.add(info)

    def sync(self, thread: int, number: int) -> Handling:
        link = tracee.descriptor(thread, number)
        path = os.readlink(link)
        if f"{path}/".startswith(self._inside):
            yield from self._sync_file(path, os.stat(link))
        else:
            self._unsynced_outside.discard(os.stat(link))

    def _sync_file(self, path: str, info: os.stat_result) -> Handling:
        if self._injector.fails_sync():
            self._writer.change(trace.DROPPED, path, info)
            yield errno.EIO
        if (yield ALONE) == 0:
            self._writer.change(trace.SYNC, path, info)

    def sync_mapped(self, thread: int, address: int, length: int, flags: int) -> Handling:
        """Handle `msync`. Linux syncs only the pages in the given range, and does nothing for MS_ASYNC."""
        end, parts = address + -(-length // PAGE) * PAGE, dict[str, tuple[int, int]]()
        for mapped, offset, _, _, path in shared_ranges(thread, self._inside) if flags & _MS_SYNC else ():
            first, last = (at - mapped.start + offset for at in (max(address, mapped.start), min(end, mapped.stop)))
            if first < last and os.path.isfile(path):
                parts[path] = parts.get(path, (first,))[0], last
        whole = [path for path, (first, last) in parts.items() if not first and last >= os.stat(path).st_size]
        if whole and len(parts) == 1:
            yield from self._sync_file(whole[0], os.stat(whole[0]))
        elif parts and (yield ALONE) == 0:
            marks = trace.STORED | trace.DURABLE
            for path, (first, last) in parts.items():
                with open(path, "rb", buffering=0) as file:
                    source, info = file.fileno(), os.stat(path)
                    for at, stop in extents(source, first, last):
                        self._writer.change(
                            trace.WRITE, path, info, number=at, flags=marks, source=source, length=stop - at
                        )
                        marks |= trace.JOINED

    def close_file(self, thread: int, number: int) -> Handling:
        """Make `close` fail if the injected fault applies to it.

        As on NFS, the descriptor is closed anyway, and the writes that were not synced are lost.
        """
        if self._injector.fails_close(link := tracee.descriptor(thread, number)):
            self._writer.change(trace.DROPPED, os.readlink(link), os.stat(link))
            if (yield ALONE) is not None:
                ptrace.refuse_call(thread, errno.EIO)

    def sync_all(self, thread: int, number: int | None = None) -> Handling:
        is_ours = number is None or os.stat(tracee.descriptor(thread, number)).st_dev == os.stat(self._inside).st_dev
        if is_ours and (yield ALONE) == 0:
            self._writer.change(trace.SYNC, self._inside)
            self._unsynced_outside.clear()

    def map(self, thread: int, protection: int, flags: int, number: int) -> Handling:
        if protection & _PROT_WRITE and flags & _MAP_SHARED and not flags & _MAP_ANONYMOUS:
            link = tracee.descriptor(thread, number)
            path, info = os.readlink(link), os.stat(link)
            if stat.S_ISREG(info.st_mode) and (yield from self._admit(path)):
                self._mappings.follow(link, path)

    # Calls that create, remove or move names.

    def open(self, thread: int, folder: int, address: int, flags: int) -> Handling:
        way = route(thread, folder, address)
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            path = tracee.target(way) + "/"
            if path.startswith(self._inside) and (yield from self._admit(path, needs_room=True)):
                number = yield ALONE
                if number is not None and number >= 0:
                    info = os.stat(link := tracee.descriptor(thread, number))
                    left = file_attributes.read(link, info, follow=True)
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
                self._arrive(path, self._room())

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
            marks = trace.STILL_OPEN if stat.S_ISREG(moved.st_mode) and tracee.is_being_written(new) else 0
            self._writer.move(trace.EXCHANGE if flags & _EXCHANGE else trace.RENAME, old, new, marks)
        elif to_inside:
            self._arrive(new)
        elif flags & _EXCHANGE:
            self._arrive(old)
        else:
            self._writer.change(trace.REMOVE, old)

    def _arrive(self, path: str, flags: int = 0) -> None:
        self._writer.arrival(path, flags | trace.MOVED_IN, self._unsynced_outside.has)
