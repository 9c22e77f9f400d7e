"""Keeps everything that was printed in one run in one file, in order.

The file is a sequence of frames, each holding one piece of output with its time and source. Supervisors append the
frames of their processes, and the harness appends those of log files and page consoles. A position is a byte offset
between two frames. Nothing is kept in memory, so a flood of output costs only disk space and time.
"""

import os
import re
import time
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.errors import Unknown
from harness.process import wire
from harness.process.host import host

LIMIT = 4 << 30
"""The most bytes that a journal may hold, so that an app that prints without end cannot fill the disk."""
LONGEST_LINE = 1 << 20
"""A line longer than this many bytes is read in overlapping pieces."""
_OVERLAP = 4 << 10
"""How many bytes those pieces share, so that a match across a cut is still found."""
_BLOCK = 1 << 18
_NOBODY = 0
"""The source number of the empty frames that `Journal.now` appends."""
_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*(?:[@-~]|\Z)"  # colour, cursor movement
    r"|[\]PX^_][^\x07\x1b\r\n]*(?:\x07|\x1b\\)?"  # titles, links
    r"|[ -/]*[0-~]|\Z)"
)
_RETURNS = re.compile(r"\r\r*\n?")
"""Matches a line's end that begins with CR. A pattern that starts with a literal is found ten times as fast."""


class Frame(NamedTuple):
    """One piece of output. `end` is the position just after it in the journal."""

    time: float
    source: int
    stream: int
    data: bytes
    end: int

    @property
    def start(self) -> int:
        return self.end - len(self.data) - wire.FRAME_OVERHEAD


class Printed(NamedTuple):
    """The lines that one source completed at one moment. The time is on the clock of `time.monotonic`."""

    time: float
    source: int
    stream: int
    lines: list[str]


def plain_lines(data: bytes | bytearray) -> list[str]:
    """Decode output into lines without terminal escapes. A lone CR, as progress bars use, also ends a line."""
    text = data.decode(errors="replace")
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    text = text.replace("\r\n", "\n")
    return (_RETURNS.sub("\n", text) if "\r" in text else text).split("\n")


class Journal:
    """The output of one run, which may continue the output of earlier runs.

    `earlier` lists the files of those runs, each with the number of bytes to use. Their times are shifted so that they
    seem to have just ended, because the time that a sweep spent on other states must not count against the app.
    """

    def __init__(self, path: Path, earlier: Sequence[tuple[Path, int]] = ()) -> None:
        self.path = path
        self.earlier = list(earlier)
        self.base = sum(length for _, length in earlier)
        """The position at which this journal's own file begins."""
        # Unlinking is quicker than O_TRUNC, because ext4 flushes a truncated file to the disk when it is closed.
        path.unlink(missing_ok=True)
        self._file = host.open_file(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._marked = 0
        self._opened_at = time.monotonic()

    def close(self) -> None:
        os.close(self._file)

    def append(self, source: int, stream: int, data: bytes, moment: float | None = None) -> None:
        """Add output that does not come through a supervisor. This is safe to call from any thread."""
        wire.append_frame(self._file, source, stream, data, moment)

    def now(self) -> int:
        """Return the position of the journal's end.

        Another process may be in the middle of a write, so the position is found by appending an empty frame after it.
        """
        if os.fstat(self._file).st_size != self._marked:
            # The answer is the descriptor's offset after the write, so other threads must not share the descriptor.
            file = host.open_file(self.path, os.O_WRONLY | os.O_APPEND)
            try:
                self._marked = wire.append_frame(file, _NOBODY, 0, b"")
            finally:
                os.close(file)
        return self.base + self._marked

    def read(self, start: int, length: int) -> bytes:
        """Return up to `length` bytes from the position `start`, stopping at the end of an earlier run's file."""
        for path, size in [*self.earlier, (self.path, start + length)]:
            if start < size:
                with open(path, "rb", buffering=0) as file:
                    file.seek(start)
                    return file.read(min(length, size - start))
            start -= size
        return b""

    def frames(self, start: int, end: int, *, with_events: bool = False) -> Iterator[Frame]:
        """Yield the output between two positions. `with_events` adds a terminal's keys, echo and changes of size."""
        unpack, head_size = wire.FRAME_HEAD.unpack_from, wire.FRAME_HEAD.size
        wanted = _BLOCK
        while start < end:
            block = self.read(start, min(wanted, end - start))
            delay = next(delay for first, delay in self._delays if first <= start) if start < self.base else None
            at = size = 0
            while at + head_size <= len(block):
                moment, source, stream, length = unpack(block, at)
                size = length + wire.FRAME_OVERHEAD
                if at + size > len(block):
                    break
                if length and (with_events or stream < wire.FIRST_EVENT):
                    if delay is not None:
                        moment = min(moment + delay, self._opened_at)
                    yield Frame(
                        moment, source, stream, block[at + head_size : at + head_size + length], start + at + size
                    )
                at += size
            if not at and (len(block) < wanted or size > end - start):
                raise Unknown("the record of the output is incomplete; is the disk full?")
            start, wanted = start + at, max(_BLOCK, size)

    @cached_property
    def _delays(self) -> list[tuple[int, float]]:
        """The position of each earlier run's file, latest first, and the seconds to add to the times in it."""

        def time_at(position: int) -> float:
            moment: float = wire.FRAME_HEAD.unpack(self.read(position, wire.FRAME_HEAD.size))[0]
            return moment

        delays, end, next_begins = [], self.base, self._opened_at
        for length in (length for _, length in reversed(self.earlier) if length):
            delay = next_begins - time_at(self.rewind(end, 1))
            end -= length
            delays.append((end, delay))
            next_begins = time_at(end) + delay
        return delays

    def rewind(self, position: int, distance: int) -> int:
        """Return the nearest frame boundary at least `distance` bytes before `position`, or 0 if there is none."""
        goal = max(position - distance, 0)
        while position > goal:
            (length,) = wire.FRAME_TAIL.unpack(self.read(position - wire.FRAME_TAIL.size, wire.FRAME_TAIL.size))
            position -= length + wire.FRAME_OVERHEAD
        return max(position, 0)


class LineReader:
    """Assembles a journal's frames into lines. Each read continues where the last one stopped."""

    def __init__(self, journal: Journal, start: int, sources: Collection[int] | None = None) -> None:
        self.position = start
        self._journal = journal
        self._sources = sources
        self._open: dict[tuple[int, int], tuple[float, bytearray]] = {}

    def read(self, end: int, deadline: float | None = None) -> Iterator[Printed]:
        """Yield the complete lines up to the position `end`, or as many as can be read before the deadline."""
        for moment, source, stream, data, position in self._journal.frames(self.position, end):
            self.position = position
            wanted = self._sources is None or source in self._sources
            if wanted and (lines := self._complete((source, stream), moment, data)):
                yield Printed(moment, source, stream, lines)
            if deadline is not None and time.monotonic() > deadline:
                return
        self.position = max(end, self.position)

    def _complete(self, key: tuple[int, int], moment: float, data: bytes) -> list[str]:
        """Add data to the unfinished line of one source and stream, and return the lines that are now complete."""
        _, pending = self._open.pop(key, (0, bytearray()))
        searched = len(pending.rstrip(b"\r")) if pending.endswith(b"\r") else len(pending)
        pending += data
        # A CR at the very end may be half of a CRLF.
        settled = len(pending) - (len(data) - len(data.rstrip(b"\r"))) if data.strip(b"\r") else searched
        cut = max(pending.rfind(b"\n", searched), pending.rfind(b"\r", searched, settled)) + 1
        lines = plain_lines(pending[:cut])[:-1] if cut else []
        del pending[:cut]
        if len(pending) > LONGEST_LINE:
            lines.append(plain_lines(pending)[0])
            del pending[:-_OVERLAP]
        if pending:
            self._open[key] = (moment, pending)
        return lines

    def unfinished(self) -> list[Printed]:
        """Return the lines that have no newline yet, such as a prompt."""
        return [
            Printed(moment, *key, [text])
            for key, (moment, pending) in self._open.items()
            if (text := plain_lines(pending)[0])
        ]
