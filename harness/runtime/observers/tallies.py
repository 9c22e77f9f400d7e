"""Keeps running totals over the output since `setup`, so that a repeated check reads each line only once."""

import re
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
"""A limit that we chose to bound memory. A check whose regex contains `$i` needs a new tally in every round."""


class Tally:
    """A running total over the output. A subclass implements `add`."""

    reads_lines = True
    """Whether the total needs every line of the output.

    This is false for a total that reads only a terminal, because lines that were lost from a log file do not affect it.
    """

    def __init__(self, context: Context) -> None:
        self.context = context
        self._reader = LineReader(context.output.journal, context.output.setup_end)
        self._last_words: set[tuple[int, int]] = set()

    def add(self, printed: Printed) -> None:
        """Count these lines. This is called only with complete lines, in the order in which they were printed."""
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
        """Count the output up to position `end`, and return the position that was reached by the deadline."""
        for printed in self._reader.read(end, deadline):
            self.add(printed)
        if self._reader.position >= end:
            for printed in self.unfinished():
                # A line with no newline counts only if its process ended by itself, since a kill can cut a line short.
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
        """The moment at which `setup` ended."""
        self.as_of = context.clock.began
        """The tally that `current` last returned includes everything printed before this moment."""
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
        """Return the running total that `kind(*arguments)` keeps over the output, after counting any new lines.

        The total is created at the first call, and reused by later calls with the same arguments.
        """
        context = self.context
        key = (kind, arguments)
        tally: T = self._tallies.pop(key, None) or kind(context, *arguments)
        self.as_of = time.monotonic()
        context.processes.refresh()
        end = context.output.end(context.processes.all)
        reached = tally.read_to(end, context.clock.patience())
        self._tallies[key] = tally  # Store the tally only now, so that one which raised halfway is not used again.
        if len(self._tallies) > _MOST_TALLIES:
            del self._tallies[next(iter(self._tallies))]
        if reached < end:
            raise Unknown("ran out of time searching the output; raise the step's timeout")
        if tally.reads_lines:
            wanted = "".join(each.pattern for each in arguments if isinstance(each, re.Pattern))
            context.output.require_all_read(context.processes.all, wanted)
        return tally
