"""Records steps with the tracer, and verifies that the recording missed no change to the sandbox."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from harness import trace
from harness.errors import Unknown
from harness.process import file_attributes
from harness.process.messages import TraceOrders
from harness.process.trace_writer import TraceWriter
from harness.runtime.context import RunContext
from harness.sweep.disk.blocks import FileStore
from harness.sweep.disk.restoring import listing, stamp_of, substance_on_disk
from harness.sweep.model.history import History, Survey
from harness.sweep.model.image import Image, substance
from harness.sweep.model.operations import show
from harness.sweep.record.past import Past
from harness.sweep.record.reading import read_trace
from harness.wording import some


class InjectedError(NamedTuple):
    """An error that the tracer makes a system call return."""

    kind: str
    spared: int
    """How many calls of that kind succeed before the error."""
    kept: int = 0
    """How many bytes the next write still writes when the disk fills up. If 0, that write fails outright."""


@dataclass(frozen=True, eq=False)
class Recording:
    """One finished run of the work: its file operations, its output, and what else the tracer noticed."""

    history: History
    past: Past
    remarks: dict[str, list[str]]
    dropped: tuple[int, int] | None = None
    """The crash point and the inode at which an injected I/O error made the kernel drop unsynced writes."""
    knows_open_files: bool = True
    """Whether `remarks` lists the files that the work left open. A recording without the tracer cannot know them."""

    def untried(self) -> Iterator[str]:
        """Describe, for the report, what the states made from this recording cannot test."""
        if any(each.flags & trace.STORED for each in self.history.operations):
            yield "the order of stores to memory-mapped files between two system calls"
        if self.remarks[trace.HURRIED]:
            yield "crashes at the earliest moment of each acknowledgement (waiting for every one took too long)"


class Ongoing(Protocol):
    """A recording in progress. Steps are recorded when they are performed in its `context`."""

    context: RunContext

    def end(self) -> Recording:
        """Kill the processes that still run, and return the finished recording."""


class TracedRecording:
    """A recording by the tracer that is in progress."""

    def __init__(
        self, context: RunContext, orders: TraceOrders, file: BinaryIO, start: Image, store: FileStore
    ) -> None:
        self.orders = orders
        self.context = replace(context, mode=replace(context.mode, traced=True, recording=self))
        self._file, self._begun, self._start, self._store = file, file.seek(0, os.SEEK_END), start, store
        self._root = root = context.sandbox.root
        self._inodes = {info.st_ino: path for path, info in listing(root)} | {root.stat().st_ino: ""}
        for each in context.processes.living():
            each.child.record(orders)
        for observer in context.observers:
            observer.record(orders)

    def end(self) -> Recording:
        """Kill the processes that still run, and return the finished recording."""
        context = self.context
        context.processes.kill_all()
        for observer in context.observers:
            observer.record(None)
        context.output.end(context.processes.all)
        self._file.seek(self._begun)
        found, past = read_trace(self._file, context.output.journal.base), Past.of(context)
        history = History(
            start=self._start,
            inodes=self._inodes,
            operations=found.operations,
            read=found.read,
            store=self._store,
            seen_at_end=past.end,
        )
        ours = (f"{context.sandbox.scratch}/", "/__pycache__")
        outside = [path for path in found.remarks[trace.OUTSIDE] if not any(part in path for part in ours)]
        # Browsers share memory through files in /dev/shm and remove them at once. Those are not the app's data.
        found.remarks[trace.OUTSIDE] = [
            path for path in outside if not path.startswith("/dev/shm/") or os.path.lexists(path)
        ]
        return Recording(history, past, found.remarks, found.dropped)

    @contextmanager
    def own_changes(self) -> Iterator[None]:
        """Pause the app, and record the changes made inside this context as one synced operation.

        Steps such as `write` change files from the harness's own process, which is not traced.
        """
        with self.context.processes.stilled():
            before = dict(listing(self._root))
            try:
                yield
            finally:
                with closing(TraceWriter(self.orders.trace, self.orders.root)) as writer:
                    writer.lock()
                    writer.seen = self.context.output.end() - self.context.output.journal.base
                    self._note_differences(writer, before, dict(listing(self._root)))

    def _note_differences(
        self, writer: TraceWriter, before: dict[str, os.stat_result], after: dict[str, os.stat_result]
    ) -> None:
        flags, covered = trace.BY_STEP | trace.DURABLE, set[str]()
        for path in sorted(before.keys() | after.keys()):
            old, new, real = before.get(path), after.get(path), f"{self._root}/{path}"
            if path.rpartition("/")[0] in covered:
                covered.add(path)
                continue
            if not new:
                writer.change(trace.REMOVE, real, flags=flags)
                covered.add(path)
            elif not old or old.st_ino != new.st_ino or (stat.S_ISLNK(new.st_mode) and stamp_of(old) != stamp_of(new)):
                writer.arrival(real, flags)
                covered.add(path)
            elif stat.S_ISREG(new.st_mode) and stamp_of(old) != stamp_of(new):
                writer.content(real, flags)
                writer.change(trace.CHOWN, real, new, flags=flags | trace.JOINED, left=file_attributes.read(real, new))
            else:
                continue
            flags |= trace.JOINED


class Recorder:
    """Makes all the recordings of one sweep, and appends them to one trace file."""

    def __init__(self, folder: Path, root: Path, store: FileStore) -> None:
        self.path, self._tally = folder / "trace", folder / "calls-counted"
        self._board = folder / "tracers"
        self.ignored: list[str] = []
        """Patterns for the paths that the tracer need not record."""
        self._file = self.path.open("x+b")
        self._root, self.store = root, store

    def close(self) -> None:
        self._file.close()

    def begin(
        self, context: RunContext, start: Image, error: InjectedError | None = None, *, gives_way: bool = False
    ) -> Ongoing:
        """Start a recording. `start` must be the image that the sandbox holds now.

        With `gives_way`, the tracer delays each file operation until other threads and processes have had a chance to
        print, so that an early acknowledgement is recorded before the operation.
        """
        self._board.write_bytes(b"")
        self._tally.write_bytes(b"")
        orders = TraceOrders(
            str(self.path),
            str(self._root),
            str(context.output.journal.path),
            trace.Injection(str(self._tally), *error) if error else None,
            str(self._board) if gives_way else None,
            self.ignored,
        )
        return TracedRecording(context, orders, self._file, start, self.store)

    def verify(self, recording: Recording, survey: Survey, counts: Callable[[str], bool]) -> list[str]:
        """Raise UNKNOWN unless replaying the recording gives the real sandbox's files at every swept path.

        Return the paths that differ but are not swept.
        """
        remarks = recording.remarks
        real, hidden = dict(listing(self._root)), remarks[trace.HIDDEN]

        def is_missed(path: str) -> bool:
            entry, info = survey.end.get(path), real.get(path)
            if not entry or not info or entry.mode != info.st_mode:
                return True
            if entry.traits != file_attributes.read(f"{self._root}/{path}", info):
                return True
            touched_unseen = bool(hidden) and entry.is_file and entry.mtime != info.st_mtime_ns
            return touched_unseen or substance(entry) != substance_on_disk(f"{self._root}/{path}")

        paths = real.keys() | (path for path, _ in survey.end.items())
        missed = sorted(
            path for path in {*filter(is_missed, paths), *survey.mapped} if not path.endswith(trace.REBUILT)
        )
        relevant = list(filter(counts, missed))
        if remarks[trace.BLIND]:
            files = f"; it missed changes to {_by_folder(relevant)}" if relevant else ""
            raise Unknown(f"the tracer cannot see all that the work does: {some(remarks[trace.BLIND], 2)}{files}")
        if relevant:
            mapped, unseen = [path for path in relevant if path in survey.mapped], set(relevant) - survey.mapped
            why = f"{some(hidden)} hid its files from the tracer" if hidden else "it changed out of the tracer's sight"
            parts = [
                mapped
                and f"{_by_folder(mapped)} is mapped (mmap), and past the limit of {trace.LARGEST_MAPPED >> 20}MiB",
                unseen and f"replaying the recording does not give the real {_by_folder(unseen)}: {why}",
                "if the recovery does not depend on that, list it under the sweep's ignore",
            ]
            raise Unknown("; ".join(str(part) for part in parts if part))
        return missed


def _by_folder(paths: Collection[str]) -> str:
    """List the paths for a message. More than three in one folder become a glob that can be pasted into `ignore`."""
    siblings = Counter(map(os.path.dirname, paths))
    names = {f"{folder}/*" if siblings[folder := os.path.dirname(path)] > 3 else path for path in paths}
    return some([show(name) for name in sorted(names)], 12)
