"""Pairs each line that begins something (an opening) with the line that ends it (a closer)."""

import re
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harness.checks.base import Check
from harness.errors import Unknown
from harness.runtime.context import Context
from harness.runtime.journal.file import Printed
from harness.runtime.observers.tallies import Tally
from harness.units import show_duration
from harness.wording import clip, plural, some

MOST_OPEN = 1_000_000
"""This limit on unclosed openings bounds the memory that a wrong regex can use up."""
_MAX_REORDERING_SECONDS = 1.0
"""On a busy machine, the lines of two processes can reach the journal out of order by up to this long."""


Ids = tuple[int | None, int | None]
"""Gives the number of the regex group that holds the id, for the opener and for the closer."""


def likely_id(pattern: re.Pattern[str]) -> int | None:
    """Return the number of the group called `id`, or else of the first group that has no name."""
    unnamed = (group for group in range(1, pattern.groups + 1) if group not in pattern.groupindex.values())
    return pattern.groupindex.get("id") or next(unnamed, None)


class Mark(NamedTuple):
    """One match in the output, of the regex for a start line (an "opening") or for an end line (a "closer")."""

    id: str | None
    time: float
    stream: tuple[int, int]
    found: re.Match[str]


def _is_below(one: str | None, other: str) -> bool:
    """Return whether both ids are decimal numbers and the first is smaller."""
    return bool(one and one.isdecimal() and other.isdecimal() and (len(one), one) < (len(other), other))


class Pairing(Tally):
    """Pairs each end line in the output (a "closer") with the oldest start line (an "opening") that has its id.

    With `batched`, an end line also closes all the earlier start lines.
    """

    def __init__(
        self, context: Context, opener: re.Pattern[str], closer: re.Pattern[str], ids: Ids, batched: bool
    ) -> None:
        super().__init__(context)
        self.opener, self.closer, self._batched = opener, closer, batched
        self._opener_id, self._closer_id = ids
        self._closes: Callable[[str], object] = closer.search
        self.opened = 0
        self.open: OrderedDict[int, Mark] = OrderedDict()
        """Holds the unclosed openings by their serial number, oldest first."""
        self._numbers: dict[str | None, deque[int]] = {}
        self._early: OrderedDict[str, Mark] = OrderedDict()
        self._example: re.Match[str] | None = None
        """The latest start line that had an id."""

    def paired(self, opening: Mark, closer: Mark) -> None:
        """Called when a start line has found its end line. A subclass overrides this to measure the time between."""

    def add(self, printed: Printed) -> None:
        opens, closes = self.opener.search, self._closes
        for line in printed.lines:
            closed = []
            if closes(line):
                for closer in _marks(self.closer, self._closer_id, line, printed):
                    self._close(closer)
                    closed.append(closer.id)
            if opens(line):
                for opening in _marks(self.opener, self._opener_id, line, printed):
                    # Skip an id that this same line has closed. For example, the start regex `job (\d+)` also matches
                    # the end line "job 7 done".
                    if opening.id is None or opening.id not in closed:
                        self._open(opening)

    def still_open(self) -> list[Mark]:
        """Return the start lines that have no end line yet. Include unfinished lines, such as "Running tool 3..."."""
        return list(self.open.values()) + [
            mark
            for printed in self.unfinished()
            if not self._closes(printed.lines[0])
            for mark in _marks(self.opener, self._opener_id, printed.lines[0], printed)
        ]

    def _open(self, opening: Mark) -> None:
        self.opened += 1
        if opening.id is not None:
            self._example = opening.found
        elif self._opener_id:
            self._require_no_other_id(opening.found)
        early = self._early.pop(opening.id, None) if self._early and opening.id else None
        if early and self._overtook(early, opening):
            self.paired(opening, early)
            return
        if len(self.open) >= MOST_OPEN:
            raise Unknown(
                f"more than {MOST_OPEN:,} start lines have no end line; is /{clip(self.closer.pattern)}/ right?"
            )
        self.open[self.opened] = opening
        self._numbers.setdefault(opening.id, deque()).append(self.opened)

    def _overtook(self, closer: Mark, opening: Mark) -> bool:
        """Return whether an end line that arrived before this start line may still belong to it.

        Lines from different streams can arrive out of order. The start line's process must have been running when the
        end line was printed, unless the start line was recorded before the crash of a sweep.
        """
        child = self.origin(opening.stream[0]).child
        was_there = child.began_at <= closer.time or opening.time < self.context.clock.began
        return was_there and closer.stream != opening.stream and opening.time - closer.time < _MAX_REORDERING_SECONDS

    def _close(self, closer: Mark) -> None:
        if closer.id is None or self._opener_id is None:
            if self.open and self._opener_id and self._closer_id:
                self._require_no_other_id(closer.found)
            # A closer ends a single opening only if neither regex has an id. Otherwise it ends them all.
            one_for_one = self._opener_id is None and not self._batched
            for _ in range(min(len(self.open), 1) if one_for_one else len(self.open)):
                self._end(self._oldest().id, closer)
        elif numbers := self._numbers.get(closer.id):
            last = numbers[-1]
            self._end(closer.id, closer)
            while self._batched and self.open and next(iter(self.open)) <= last:
                self._end(self._oldest().id, closer)
        else:
            while self._batched and self.open and _is_below(self._oldest().id, closer.id):
                self._end(self._oldest().id, closer)
            self._early[closer.id] = closer
            self._early.move_to_end(closer.id)
            while closer.time - next(iter(self._early.values())).time > _MAX_REORDERING_SECONDS:
                self._early.popitem(last=False)

    def _require_no_other_id(self, found: re.Match[str]) -> None:
        """Raise Unknown if a line has no id, but another of its groups holds text that could be one.

        In `done (\\d+)|failed (\\d+)`, only the first group is the id, so "failed 2" would close every opening.
        """
        for group, text in enumerate(found.groups(), 1):
            if text and group != found.re.groupindex.get("time") and self._could_be_id(text):
                raise Unknown(
                    f"the id in /{clip(found.re.pattern, 120)}/ matched nothing, but group {group} did, "
                    f"in: {clip(found.string, 120)}; use one group for the id, as in (?:done|failed) (\\d+)"
                )

    def _could_be_id(self, text: str) -> bool:
        """Return whether a start line would still match with this text in place of its id."""
        if not (self._example and self._opener_id):
            return True
        line, (start, end) = self._example.string, self._example.span(self._opener_id)
        return any(each[self._opener_id] == text for each in self.opener.finditer(line[:start] + text + line[end:]))

    def _oldest(self) -> Mark:
        return next(iter(self.open.values()))

    def _competing_opening(self, opening: Mark) -> Mark | None:
        """Return the oldest unclosed start line that the end line of `opening` would also close, or None."""
        if self._batched:
            return self._oldest() if self.open else None
        numbers = self._numbers.get(opening.id)
        return self.open[numbers[0]] if numbers else None

    def _end(self, id_: str | None, closer: Mark) -> None:
        self.paired(self._take(id_), closer)

    def _take(self, id_: str | None) -> Mark:
        numbers = self._numbers[id_]
        opening = self.open.pop(numbers.popleft())
        if not numbers:
            del self._numbers[id_]
        return opening


def mark(found: re.Match[str], group: int | None, time: float, stream: tuple[int, int]) -> Mark:
    if group and found[group] == "":
        raise Unknown(f"the id in /{clip(found.re.pattern, 120)}/ matched nothing in: {clip(found.string, 120)}")
    return Mark(found[group] if group else None, time, stream, found)


def _marks(pattern: re.Pattern[str], group: int | None, line: str, printed: Printed) -> Iterator[Mark]:
    stream = printed.source, printed.stream
    for found in pattern.finditer(line):
        yield mark(found, group, printed.time, stream)
        if not group:
            # Without an id, several matches on one line count as one.
            return


def describe(openings: list[Mark], now: float) -> str:
    """Return a sentence that lists these start lines, which never got their end line, with the age of each."""
    lines = [
        f"{clip(each.found.string.strip(), 80)} ({show_duration(max(now - each.time, 0))} ago)" for each in openings[:5]
    ]
    more = f" and {len(openings) - 5:,} more" if len(openings) > 5 else ""
    return f"{plural(len(openings), 'opening was', 'openings were')} never closed: {some(lines)}{more}"


class PairingCheck(Check):
    """The base class of the `paired` and `latency` checks, which match start lines with end lines in the output.

    After a timeout, the report lists the start lines that have no end line, even if the run never reached the check.
    """

    def pairing(self, context: Context) -> Pairing:
        raise NotImplementedError
