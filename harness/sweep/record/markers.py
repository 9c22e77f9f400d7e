"""Finds where lines of output fall among the recorded file operations."""

import itertools
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from harness import trace
from harness.errors import FailureCause, Unknown
from harness.process import wire
from harness.runtime.context import RunContext
from harness.runtime.journal.file import Journal, LineReader
from harness.runtime.journal.tailing import Content
from harness.runtime.processes import Role
from harness.sweep.record.past import Past
from harness.sweep.record.recorder import Recording
from harness.wording import clip


@contextmanager
def output_of(past: Past, context: RunContext) -> Iterator[Journal]:
    """Open the output of a recorded run for reading."""
    with closing(Journal(context.sandbox.scratch / "reading", past.journals)) as journal:
        yield journal


def position_of(marker: re.Pattern[str], past: Past, context: RunContext) -> int:
    """Return the position in the work's output just after `marker` was first printed. Raise UNKNOWN if it never was."""
    with output_of(past, context) as journal:
        reader = LineReader(journal, past.setup_end)
        for printed in reader.read(past.end):
            if any(map(marker.search, printed.lines)):
                return reader.position
        if any(marker.search(printed.lines[0]) for printed in reader.unfinished()):
            return past.end
    raise Unknown(
        f"there is no crash point: the work never printed /{clip(marker.pattern, 120)}/, the sweep's `from`",
        cause=FailureCause.NO_CRASH_POINT,
    )


def first_output(past: Past, start: int, context: RunContext) -> int:
    """Return the position just before the first output that follows `start`, or the end of the run if none follows."""
    with output_of(past, context) as journal:
        return next((frame.end - 1 for frame in journal.frames(start, past.end)), past.end)


def _repeated_bytes(context: RunContext, path: str, written: Content) -> int:
    """Return how many bytes of a log that begins like this are only a copy of another log."""
    copied = (each for copy, each in context.output.copies if copy == path)
    return max((each.size for each in copied if each.begins_like(written)), default=0)


def with_logs_in_order(work: Recording, context: RunContext, path: Path) -> Recording:
    """Return the recording with each line of `app.logs` moved to the moment at which the app wrote it.

    Log files are polled, so their lines reach the journal late. The corrected journal is written to `path`.
    """
    sandbox, past, operations = context.sandbox, work.past, work.history.operations
    globs = context.app.logs if context.app else []
    if not globs:
        return work
    if not all(sandbox.holds(context.path(str(glob))) for glob in globs):
        context.evidence.result.notes.append(
            "A file in app.logs is outside the sandbox, so its lines may be timed later than the app wrote them."
        )
        return work
    logs = [glob.covering(sandbox.data) for glob in globs]
    launches = [(each.start, source) for source, each in enumerate(past.ran, 1) if each.role is Role.APP]
    streams: dict[int, int] = {}
    repeated: dict[int, int] = {}
    unused = itertools.count(1 << 16)
    with output_of(past, context) as old, closing(Journal(path, past.until(past.setup_end))) as new:
        moved = {past.setup_end: past.setup_end}
        stops = sorted({each.start for each in past.ran if each.start > past.setup_end})
        done = past.setup_end

        def copy_until(position: int) -> int:
            nonlocal done
            for stop in [*stops[bisect_left(stops, done) : bisect_left(stops, position)], position]:
                for frame in old.frames(done, stop):
                    if frame.stream < wire.FIRST_LOG:
                        new.append(frame.source, frame.stream, frame.data, frame.time)
                done = max(done, stop)
                moved.setdefault(stop, new.now())
            return new.now()

        placed = []
        for each in operations:
            placed.append(each._replace(seen=copy_until(each.seen)))
            source = max((source for start, source in launches if start <= each.seen), default=0)
            if each.kind == trace.WRITE and source and any(log.match(f"{sandbox.root}/{each.path}") for log in logs):
                stream = streams.setdefault(each.inode, next(unused))
                data = work.history.read(each.length, each.data_at)
                if not each.number:
                    repeated[each.inode] = _repeated_bytes(context, f"{sandbox.root}/{each.path}", Content(data))
                new.append(source, stream, data[max(repeated.get(each.inode, 0) - each.number, 0) :])
        end = copy_until(past.end)
        ran = [each._replace(start=moved.get(each.start, each.start)) for each in past.ran]
        past = replace(past, journals=[*new.earlier, (path, end - new.base)], ran=ran)
    return replace(work, history=replace(work.history, operations=placed, seen_at_end=end), past=past)
