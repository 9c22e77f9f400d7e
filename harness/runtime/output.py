"""Lets steps and checks read what the run's processes have printed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from harness.errors import Unknown
from harness.runtime.clock import Clock
from harness.runtime.decoding import Decoding
from harness.runtime.hooks import Observers
from harness.runtime.journal.file import Journal, LineReader, Printed
from harness.runtime.journal.tailing import Content
from harness.runtime.processes import Processes, Started


@dataclass(eq=False)
class RunOutput:
    journal: Journal
    _processes: Processes
    _observers: Observers
    _clock: Clock
    setup_end: int = 0
    crash_position: int | None = None
    """The journal's position at the latest crash."""
    gaps: dict[int, str] = field(default_factory=dict)
    """Maps the source number of a launch to the reason why some lines of its logs may never have been read."""
    copies: set[tuple[str, Content]] = field(default_factory=set)
    """The path of each log that was found to be a copy, with the content that it repeated."""
    has_logs: bool = False
    _decodings: dict[tuple[int, int], Decoding] = field(default_factory=lambda: defaultdict(Decoding))
    _decoded_to: int = 0

    def end(self, sources: Sequence[Started] = ()) -> int:
        """Return the journal's current position. Raise UNKNOWN if some output of these sources was lost."""
        for observer in self._observers:
            observer.catch_up()
        for each in sources:
            if each.child.lost:
                raise Unknown(f"not all the output of {each.label} was kept: {each.child.lost}")
        return self.journal.now()

    def require_all_read(self, sources: Sequence[Started], wanted: str) -> None:
        """Raise UNKNOWN if a line that matches the regex `wanted` may have been missed in the output of these sources.

        A rotated log or text that is not UTF-8 can hide a line. Call this before relying on an absence or a count.
        """
        # Only a log is likely to be in UTF-16, so other output is not read again to look for ASCII.
        if self.has_logs or not wanted.isascii():
            start, self._decoded_to = self._decoded_to, self.journal.now()
            for frame in self.journal.frames(start, self._decoded_to):
                self._decodings[frame.source, frame.stream].add(frame.data)
        hiding = {source for (source, _), decoding in self._decodings.items() if decoding.may_hide(wanted)}
        for each in sources:
            if why := self.gaps.get(each.source) or (each.source in hiding and "some of it is not UTF-8"):
                raise Unknown(f"not all the output of {each.label} could be read: {why}")

    def printed(
        self, of: Started | None = None, *, end: int | None = None, unfinished: bool = False
    ) -> Iterator[Printed]:
        """Yield what one process has printed or, by default, what all processes have printed since `setup` ended."""
        self._processes.refresh()
        now = self.end([of] if of else self._processes.all)
        reader = LineReader(self.journal, of.start if of else self.setup_end, {of.source} if of else None)
        end = now if end is None else end
        yield from reader.read(end, self._clock.patience())
        if reader.position < end:
            raise Unknown("ran out of time searching the output; raise the step's timeout")
        if unfinished:
            yield from reader.unfinished()

    def seen_before_crash(self, pattern: re.Pattern[str]) -> bool:
        printed = self.printed(end=self.crash_position, unfinished=True)
        if not (seen := any(any(map(pattern.search, each.lines)) for each in printed)):
            self.require_all_read(self._processes.all, pattern.pattern)
        return seen
