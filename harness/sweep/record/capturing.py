"""Records the work on systems that have no tracer, by polling the sandbox.

Whenever the files or the output change, the app is paused and the differences are copied. Each copy is a state that a
kill at that moment would have left. A state that lasts less than the time between two polls is missed. Each copy
becomes one group of operations, so the rest of the sweep treats the result like a traced run.

Polling sees no system calls, so a finding seldom names a cause. It cannot see which files are open either, so
`old_or_new` is UNKNOWN for a file that the work changed in place before it was killed. Wine reuses the inode number of
a deleted file, so under Wine two quick renames can look like a rewrite in place.
"""

import hashlib
import itertools
import os
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from harness import trace
from harness.errors import Unknown
from harness.process import file_attributes
from harness.process.child import why_untraceable
from harness.process.host import host
from harness.record.sweep import SweepResult
from harness.runtime.context import RunContext
from harness.sweep.disk.blocks import FileStore
from harness.sweep.disk.restoring import listing, stamp_of
from harness.sweep.model.history import History
from harness.sweep.model.image import Image
from harness.sweep.model.operations import Operation, show
from harness.sweep.record.past import Past
from harness.sweep.record.recorder import Recorder, Recording
from harness.units import show_duration
from harness.wording import plural, some

_LOOK_INTERVAL = 0.002
"""The seconds between two polls. A shorter interval misses fewer states, and slows the app more."""
_CHUNK = 1 << 16
"""The size of the pieces in which a file is compared with its last copy."""
_CLOCK_TICK_NS = 20_000_000
"""Two ticks of the kernel's coarsest clock. A file written this recently can change again and keep its times."""
_PEEK_INTERVAL = 0.008
"""The seconds between two readings of the newest files, which look for writes through a memory mapping."""
_MOST_PEEKED_FILES, _MOST_PEEKED_BYTES = 32, 4 << 20
"""The most files, and the most bytes in all, that are read to look for writes through a memory mapping.

These limits keep a poll quick.
"""
_CHANGE = "a change to"
"""The kind of the first operation in each group. It marks the crash point, and changes nothing itself."""


@dataclass(eq=False)
class _SeenFile:
    """What was last seen at one path."""

    number: int
    """The inode number that the operations use for this file. Unlike a real one, it is never reused."""
    info: os.stat_result
    traits: trace.Traits
    chunks: list[bytes] = field(default_factory=list)
    """The digest of each chunk of the file. The list is empty until the file first changes."""
    has_changed: bool = False
    arrival: int | None = None
    """The index of the assumed rename that put the file here, or None once the file has changed in place."""


def _is_another_file(old: os.stat_result, new: os.stat_result) -> bool:
    """Return whether the path now leads to a different file, rather than to the same file with changes."""
    if stat.S_IFMT(old.st_mode) != stat.S_IFMT(new.st_mode):
        return True
    return (
        stamp_of(old) != stamp_of(new)
        if stat.S_ISLNK(new.st_mode)
        else stat.S_ISREG(new.st_mode) and old.st_ino != new.st_ino
    )


class Capture:
    """A recording by polling that is in progress. It polls whenever a step that runs in its `context` waits."""

    orders = None

    def __init__(
        self, context: RunContext, start: Image, data: BinaryIO, store: FileStore, counts: Callable[[str], bool]
    ) -> None:
        self.context = replace(context, mode=replace(context.mode, recording=self))
        self._root, self._start, self._data, self._store, self._counts = (
            context.sandbox.root,
            start,
            data,
            store,
            counts,
        )
        self._numbers = itertools.count(1)
        self._held_open: list[int] = []
        self._most_held_open = host.spare_descriptors()
        present = dict(listing(self._root))
        self._known = {path: self._know(path, info) for path, info in present.items()}
        self._inodes = {known.number: path for path, known in self._known.items()}
        self._stamps = {path: stamp_of(info) for path, info in present.items()}
        self._operations: list[Operation] = []
        self._seen = context.output.end()
        self._peeked: dict[str, bytes | None] = {}
        """The bytes of the newest files at the last copy. A write through a mapping may not change a file's times."""
        self.has_unpeeked = False
        """Whether some files were too large or too many to be checked for writes through a mapping."""
        self.changed_in_place: set[str] = set()
        """The swept files from before the work whose content was written to, rather than replaced whole."""
        self.not_seen_whole: set[str] = set()
        """The swept paths from before the work that were, or may have been, removed and then made again."""
        self._watcher = host.file_watcher()
        for path in (path for path, info in present.items() if stat.S_ISDIR(info.st_mode)):
            self._watcher.watch(f"{self._root}/{path}", path, is_folder=True)
        self._choose_peeked(present)
        self._is_settled, self._was_running = True, bool(context.processes.living())
        self._looked_at = self._peeked_at = time.monotonic()
        self.caught, self.longest_gap = 0, 0.0
        """How many changes were copied while the work still ran, and the longest time between two polls, in seconds."""
        self._usual_tick, context.monitor.tick = context.monitor.tick, _LOOK_INTERVAL
        context.monitor.watchers.append(self._look)

    def end(self) -> Recording:
        """Kill the processes that still run, and return the finished recording."""
        context = self.context
        context.monitor.watchers.remove(self._look)
        context.monitor.tick = self._usual_tick
        context.processes.kill_all()
        try:
            self._copy()
            removed = {f"{each.about}/{each.name}" for each in self._watcher.read() if each.is_name_removed}
            suspects = removed if self._watcher.is_complete else self.not_seen_whole
            self.not_seen_whole = set(filter(self._is_swept_original, suspects & self._known.keys()))
        finally:
            self._watcher.close()
            while self._held_open:
                os.close(self._held_open.pop())
        context.output.end(context.processes.all)
        past = Past.of(context)
        history = History(
            start=self._start,
            inodes=self._inodes,
            operations=self._operations,
            read=partial(host.read_at, self._data.fileno()),
            store=self._store,
            seen_at_end=past.end,
        )
        return Recording(history, past, defaultdict(list), knows_open_files=False)

    @contextmanager
    def own_changes(self) -> Iterator[None]:
        """Pause the app, and record the changes made inside this context as those of a scenario's step."""
        with self.context.processes.stilled():
            self._copy()
            try:
                yield
            finally:
                self._copy(by_step=True)

    def _look(self) -> None:
        """Poll once, and copy the changes if there may be any."""
        processes, began = self.context.processes, time.monotonic()
        was_running, self._was_running = self._was_running, bool(processes.living())
        if not self._was_running:
            if was_running:
                self._note_gap()
            self._looked_at = began
        elif host.open_files_are_in_the_way or self._may_differ():
            with processes.stilled():
                self._note_gap()
                if not host.open_files_are_in_the_way or self._may_differ():
                    self.caught += self._copy() and bool(processes.pids())
                self._looked_at = time.monotonic()
        else:
            self._note_gap()
            self._looked_at = began

    def _note_gap(self) -> None:
        self.longest_gap = max(self.longest_gap, time.monotonic() - self._looked_at)

    def _may_differ(self) -> bool:
        if not self._is_settled or self.context.output.journal.now() != self._seen:
            return True
        if {path: stamp_of(info) for path, info in listing(self._root)} != self._stamps:
            return True
        if time.monotonic() < self._peeked_at + _PEEK_INTERVAL:
            return False
        self._peeked_at = time.monotonic()
        return any(map(self._differs_unstamped, self._peeked))

    def _differs_unstamped(self, path: str) -> bool:
        return path in self._peeked and self._peek(path) != self._peeked[path]

    def _peek(self, path: str) -> bytes | None:
        with suppress(OSError), open(host.open_file(f"{self._root}/{path}", os.O_RDONLY), "rb") as file:
            return file.read()
        return None

    def _choose_peeked(self, present: dict[str, os.stat_result]) -> None:
        self._peeked, room = {}, _MOST_PEEKED_BYTES
        for path, info in sorted(present.items(), key=lambda item: -item[1].st_ctime_ns):
            if not (stat.S_ISREG(info.st_mode) and info.st_size and self._counts(path)):
                continue
            if len(self._peeked) == _MOST_PEEKED_FILES:
                self.has_unpeeked = True
                break
            if info.st_size > room:
                self.has_unpeeked = True
            else:
                self._peeked[path], room = self._peek(path), room - info.st_size

    def _copy(self, *, by_step: bool = False) -> bool:
        """Record all changes since the last copy, and return whether a swept path changed. The app must be paused."""
        present, operations = dict(listing(self._root)), self._operations
        begin, changed = len(operations), list[str]()
        operations.append(Operation(_CHANGE))
        inodes = {each.info.st_ino for each in self._known.values()}
        # Only a file that was seen under another name is known to have come by a rename.
        self.not_seen_whole.update(path for path, info in present.items() if info.st_ino not in inodes)
        for path in sorted(self._known.keys() - present.keys(), reverse=True):
            del self._known[path]
            self._add(trace.REMOVE, path)
            changed.append(path)
        for path, info in sorted(present.items()):
            before = len(operations)
            try:
                self._compare(path, info)
            except PermissionError:
                raise Unknown(f"the state cannot be copied: {show(path)} may not be read while the app runs") from None
            changed += [path] if len(operations) > before else []
        counted = next(filter(self._counts, changed), None)
        if changed:
            flags = (trace.BY_STEP if by_step else 0) | (0 if counted else trace.JOINED)
            operations[begin] = Operation(_CHANGE, counted or changed[0], flags=flags, seen=self._seen)
        else:
            operations.pop()
        self._seen, self._stamps = self.context.output.end(), {path: stamp_of(info) for path, info in present.items()}
        self._choose_peeked(present)
        newest = max((max(info.st_mtime_ns, info.st_ctime_ns) for info in present.values()), default=0)
        self._is_settled = abs(time.time_ns() - newest) > _CLOCK_TICK_NS
        return counted is not None

    def _is_swept_original(self, path: str) -> bool:
        return bool(self._start.get(path)) and self._counts(path)

    def _compare(self, path: str, info: os.stat_result) -> None:
        known = self._known.get(path)
        if not known or _is_another_file(known.info, info):
            self._arrive(path, info)
        elif known.has_changed or stamp_of(known.info) != stamp_of(info) or self._differs_unstamped(path):
            was, known.info = known.info, info
            is_written = (was.st_mtime_ns, was.st_size) != (info.st_mtime_ns, info.st_size) or self._differs_unstamped(
                path
            )
            if is_written and stat.S_ISREG(info.st_mode) and self._is_swept_original(path):
                self.changed_in_place.add(path)
            if stat.S_ISREG(info.st_mode) and self._read(path, known, was.st_size) and known.arrival is not None:
                rename = self._operations[known.arrival]
                self._operations[known.arrival] = rename._replace(kind=trace.LINK, path=path, other="")
                known.arrival = None
            held = file_attributes.read(f"{self._root}/{path}", info)
            if (was.st_mode, known.traits) != (info.st_mode, held):
                known.traits = held
                self._add(trace.CHMOD, path, known)

    def _arrive(self, path: str, info: os.stat_result) -> None:
        """Record that a new file has appeared.

        A file that already has content is recorded as having been renamed into place. That assumption is withdrawn if
        the file later changes in place.
        """
        known = self._known[path] = self._know(path, info)
        if not (stat.S_ISREG(info.st_mode) and info.st_size):
            target = os.readlink(f"{self._root}/{path}") if stat.S_ISLNK(info.st_mode) else ""
            self._add(trace.CREATE, path, known, other=target)
            known.has_changed = stat.S_ISREG(info.st_mode)
            return
        draft = f"{path}.captured"
        self._add(trace.CREATE, draft, known)
        self._read(path, known, 0)
        known.arrival = len(self._operations)
        self._add(trace.RENAME, draft, known, other=path)
        self._add(trace.REMOVE, draft)  # This is needed if `_compare` later turns the rename into a link.

    def _know(self, path: str, info: os.stat_result) -> _SeenFile:
        """Start to track a file. It may be held open, so that its replacement cannot get the same inode number."""
        real = f"{self._root}/{path}"
        if host.reuses_inodes and stat.S_ISREG(info.st_mode) and self._counts(path) and os.access(real, os.R_OK):
            self._held_open.append(host.open_file(real, os.O_RDONLY))
            if len(self._held_open) > self._most_held_open:
                os.close(self._held_open.pop(0))
        return _SeenFile(next(self._numbers), info, file_attributes.read(real, info))

    def _read(self, path: str, known: _SeenFile, size_before: int) -> bool:
        """Record a write for each chunk of the file that has changed, and return whether anything changed."""
        begin, chunks = len(self._operations), []
        if known.info.st_size != size_before:
            self._add(trace.TRUNCATE, path, known, number=known.info.st_size)
        with open(host.open_file(f"{self._root}/{path}", os.O_RDONLY), "rb") as file:
            for index, data in enumerate(iter(partial(file.read, _CHUNK), b"")):
                chunks.append(hashlib.sha256(data).digest())
                if chunks[-1:] != known.chunks[index : index + 1]:
                    self._add(
                        trace.WRITE, path, known, number=index * _CHUNK, length=len(data), data_at=self._keep(data)
                    )
        known.chunks, known.has_changed = chunks, True
        return len(self._operations) > begin

    def _keep(self, data: bytes) -> int:
        """Append the bytes to the recording's data file, and return their position there."""
        at = self._data.seek(0, os.SEEK_END)
        if at > trace.LIMIT:
            raise Unknown(f"the work wrote more than the limit of {trace.LIMIT >> 30}GiB")
        self._data.write(data)
        self._data.flush()
        return at

    def _add(
        self,
        kind: str,
        path: str,
        known: _SeenFile | None = None,
        *,
        other: str = "",
        number: int = 0,
        length: int = 0,
        data_at: int = 0,
    ) -> None:
        operation = Operation(
            kind, path, other, number=number, flags=trace.JOINED, seen=self._seen, data_at=data_at, length=length
        )
        if known:
            info = known.info
            operation = operation._replace(
                inode=known.number, mode=info.st_mode, mtime=info.st_mtime_ns, traits=known.traits
            )
        self._operations.append(operation)


class CapturingRecorder(Recorder):
    """A recorder that polls the sandbox, for systems on which the work cannot be traced."""

    def __init__(self, folder: Path, root: Path, store: FileStore, counts: Callable[[str], bool]) -> None:
        super().__init__(folder, root, store)
        self._counts = counts
        self._work: Capture | None = None

    def begin(self, context: RunContext, start: Image, *_injected: object, **_named: object) -> Capture:
        capture = Capture(context, start, self._file, self.store, self._counts)
        self._work = self._work or capture
        return capture

    def vouch(self, swept: SweepResult, requested: Collection[str], *, has_users_check: bool) -> None:
        """Decide whether a sweep that polled the files may pass, and note in `swept` that it saw only a sample.

        Raise UNKNOWN if polling caught no change, or if a fault other than a kill was requested. If the user gave no
        check, also raise UNKNOWN for a changed file, unless it was seen to be replaced in one step.
        """
        assert self._work
        lead = f"the work could not be traced ({why_untraceable()}), so its states were copied as it ran"
        if others := sorted(set(requested) - set(swept.faults)):
            raise Unknown(
                f"{lead}; such copies show only the effect of a kill, "
                f"so these faults were not tested: {', '.join(others)}"
            )
        if not has_users_check and (risky := self._work.changed_in_place or self._work.not_seen_whole):
            names = some([show(path) for path in sorted(risky)], 3)
            how = "changed in place" if self._work.changed_in_place else "was not seen to be replaced in one step"
            raise Unknown(
                f"{lead}; {names} {how}, so a crash between two looks may have damaged it. "
                "Sweep it where it can be traced, or give a --check and a --budget to judge the states that were caught"
            )
        if not self._work.caught:
            raise Unknown(
                f"{lead}; but it ended before any change was caught. Give it more to do, or sweep it on Linux"
            )
        swept.remarks.append(
            f"with no tracer this is a sample, of {plural(self._work.caught, 'change')} seen while the work ran"
        )
        swept.untried += [
            f"states that lasted under {show_duration(self._work.longest_gap)}",
            *(["writes through a memory mapping to large or older files"] if self._work.has_unpeeked else []),
            "whether the app wrote outside the sandbox, or was refused that and said nothing",
        ]
