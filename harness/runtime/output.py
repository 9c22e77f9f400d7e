"""Lets steps and checks read what the run's processes have printed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.errors import Unknown
from harness.runtime.clock import Clock
from harness.runtime.hooks import Observers
from harness.runtime.journal.file import Journal, LineReader, Printed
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

    def end(self, sources: Sequence[Started] = ()) -> int:
        """Return the journal's current position. Raise UNKNOWN if some output of these sources was lost."""
        for observer in self._observers:
            observer.catch_up()
        for each in sources:
            if each.child.lost:
                raise Unknown(f"not all the output of {each.label} was kept: {each.child.lost}")
        return self.journal.now()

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
        return any(any(map(pattern.search, each.lines)) for each in printed)
