"""Running totals over everything printed since `setup`, so that no line is read twice for one check."""

import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from harness.errors import Unknown
from harness.record.timeline import timeline
from harness.runtime.context import Context, RunContext
from harness.runtime.journal.file import LineReader, Printed
from harness.runtime.observers.base import RunObserver
from harness.runtime.processes import Started

_MOST_TALLIES = 64
"""A check whose regex holds `$i` is a new one in every round."""


class Tally:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._reader = LineReader(context.output.journal, context.output.setup_end)
        self._last_words: set[tuple[int, int]] = set()

    def add(self, printed: Printed) -> None:
        """Called for whole lines, in order."""
        raise NotImplementedError

    def origin(self, source: int) -> Started:
        return self.context.processes.all[source - 1]

    def require_arrival_times(self) -> None:
        context = self.context
        if context.output.journal.earlier and context.app and context.app.logs:
            raise Unknown("a sweep does not keep the times of lines in app.logs; judge this before the crash")

    def unfinished(self) -> list[Printed]:
        return [each for each in self._reader.unfinished() if (each.source, each.stream) not in self._last_words]

    def read_to(self, end: int, deadline: float) -> int:
        """Returns how far it got."""
        for printed in self._reader.read(end, deadline):
            self.add(printed)
        if self._reader.position >= end:
            for printed in self.unfinished():
                # One that ended by itself has said all that it meant to. One that was killed may have been cut off.
                origin = self.origin(printed.source)
                if origin.child.gone and not origin.asked:
                    self._last_words.add((printed.source, printed.stream))
                    self.add(printed)
        return self._reader.position


T = TypeVar("T", bound=Tally)


class Tallies(RunObserver):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self.began = context.clock.began
        """When `setup` ended."""
        self.as_of = context.clock.began
        """All that was printed before this moment is in the tally last asked for."""
        self._tallies: dict[Hashable, Any] = {}

    def snapshot(self, name: str) -> None:
        if name == "start":
            self.began = time.monotonic()
            self._tallies.clear()

    def finish(self) -> None:
        result = self.context.evidence.result
        if result.measurements:
            result.tables.append(timeline(result.measurements))

    def current(self, kind: Callable[..., T], *arguments: Hashable) -> T:
        """The tally of this kind and these arguments, brought up to date."""
        context = self.context
        key = (kind, arguments)
        tally: T = self._tallies.pop(key, None) or kind(context, *arguments)
        self.as_of = time.monotonic()
        context.processes.refresh()
        end = context.output.end(context.processes.all)
        reached = tally.read_to(end, context.clock.patience())
        self._tallies[key] = tally  # only now: one that raised in mid-line must not go on from there
        if len(self._tallies) > _MOST_TALLIES:
            del self._tallies[next(iter(self._tallies))]
        if reached < end:
            raise Unknown("ran out of time searching the output; raise the step's timeout")
        return tally
