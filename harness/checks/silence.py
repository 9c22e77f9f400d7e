"""The `silence` check limits how long the app may go without printing or showing anything new."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from harness.checks.base import Check
from harness.checks.sightings import SEEN_ON, Sightings, owners
from harness.errors import SawNothing, Stalled, Unknown
from harness.runtime.context import Context
from harness.runtime.journal.file import Printed, plain_lines
from harness.runtime.observers.tallies import Tallies, Tally
from harness.runtime.observers.terminals import TERMINAL_SCREEN
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import DURATION, NAME, REGEX
from harness.syntax.variables import Variables
from harness.units import show_duration
from harness.wording import clip

_ANY_TEXT = re.compile(r"\S.*")
_MOVES_CURSOR = re.compile(rb"\x1b\[[\d;]*[A-Hdf]")


class _QuietSpell(NamedTuple):
    seconds: float
    after: str | None
    """The last line that was printed before the gap."""


class _QuietSpells(Tally):
    """Finds the longest gap in the output of the app or, with `name`, of that command or companion.

    Time in which the app, command or companion was not running does not count.
    """

    def __init__(
        self, context: Context, pattern: re.Pattern[str] | None, name: str | None, on_screen: bool, counts_returns: bool
    ) -> None:
        super().__init__(context)
        self.require_arrival_times()
        self._name, self._sources = name, set[int]()
        self._sightings = Sightings(context, pattern or _ANY_TEXT, name, counts_returns) if on_screen else None
        self.reads_lines = not on_screen
        self._pattern, self._position = pattern, context.output.setup_end
        self._last_at = context.observers.of(Tallies).began
        self._last: str | bytes | None = None
        self._inherited: tuple[int, float] | None = None
        """Holds the source and the time of the last output from before the crash, in a sweep's recovery."""
        self.longest = _QuietSpell(0, None)

    def add(self, printed: Printed) -> None:
        for line in reversed(printed.lines) if printed.source in self._sources else ():
            if self._pattern and self._pattern.search(line):
                self._note_output(printed.time, printed.source, line)
                return

    def read_to(self, end: int, deadline: float) -> int:
        self._sources = {each.source for each in owners(self.context, self._name)}
        if self._sightings:
            for frame, matches in self._sightings.read_to(end):
                self._note_output(frame.time, frame.source, matches[-1].string)
            return end
        if self._pattern:
            return super().read_to(end, deadline)
        # Without a pattern, any byte ends a gap, even if no newline follows.
        for frame in self.context.output.journal.frames(self._position, end):
            if frame.source in self._sources:
                self._note_output(frame.time, frame.source, frame.data)
        self._position = end
        return end

    def _note_output(self, moment: float, source: int, what: str | bytes) -> None:
        if moment < self.context.clock.began:
            # This output was recorded before a sweep's crash. Only the gaps between two outputs of the same process
            # count, because only then do we know that the process was running.
            if self._inherited and self._inherited[0] == source and moment - self._inherited[1] > self.longest.seconds:
                self.longest = self._gap(moment - self._inherited[1])
            self._inherited = source, moment
        elif moment - self._last_at > self.longest.seconds:
            self.longest = max(self.longest, self.until(moment), key=lambda gap: gap.seconds)
        self._last_at, self._last = max(self._last_at, moment), what

    def until(self, moment: float, *, even_if_ended: bool = False) -> _QuietSpell:
        """Return the gap from the last output until this moment."""
        stretches = list(self._running(moment))
        if even_if_ended and stretches:
            stretches[-1] = stretches[-1][0], moment
        seconds = max((min(end, moment) - max(start, self._last_at) for start, end in stretches), default=0)
        return self._gap(seconds)

    def _gap(self, seconds: float) -> _QuietSpell:
        lines = plain_lines(self._last) if isinstance(self._last, bytes) else [self._last or ""]
        return _QuietSpell(max(seconds, 0), next((line.strip() for line in reversed(lines) if line.strip()), None))

    def _running(self, now: float) -> Iterator[tuple[float, float]]:
        """Yield the start and end of each period in which at least one of the processes was running."""
        start = end = None
        for each in owners(self.context, self._name):
            child = each.child
            if start is not None and end is not None and child.began_at > end:
                yield start, end
                start = end = None
            start, end = start or child.began_at, max(end or 0, child.gone_at or now)
        if start and end:
            yield start, end


class Silence(Check):
    """Passes if no gap in the app's output since `setup` was longer than this, the first and the current one included.

    Time in which the app was not running does not count. Under `watch`, however, the current gap goes on after the app
    exits.

    Without `matching`, any byte ends a gap, even a spinner's. Time under `freeze` counts as a gap.
    """

    covers_whole_run = True

    silence = argument(DURATION)
    matching = option(REGEX, "Only complete lines that match end a gap, so that a spinner's redraws do not.")
    seen_on = option(SEEN_ON, "Only a new or changed match on the screen ends a gap; without `matching`, any new text.")
    from_ = option(NAME, "Judges the silence of the command or companion with this name instead.")
    name = option(NAME, "The name that a failure's message begins with.", "silence")

    def rehearse(self, variables: Variables) -> None:
        variables.require_name(self.from_)
        if self.seen_on:
            variables.needs.add(TERMINAL_SCREEN)

    def judge(self, context: Context) -> str:
        return self._judge(context, even_if_ended=False)

    def keep(self, context: Context) -> Callable[[], str]:
        return lambda: self._judge(context, even_if_ended=True)

    def _judge(self, context: Context, *, even_if_ended: bool) -> str:
        tallies = context.observers.of(Tallies)
        gaps = tallies.current(_QuietSpells, self.matching, self.from_, bool(self.seen_on), False)
        judged = owners(context, self.from_)
        has_run = any((each.child.gone_at or tallies.as_of) > tallies.began for each in judged)
        if not (has_run or gaps.longest.seconds):
            raise SawNothing(
                f"nothing has run since setup as {self.from_ or 'the app'}, so there is no silence to judge"
                + ("" if self.from_ else "; to judge a command or a companion, name it in `from`")
            )
        still_open = gaps.until(tallies.as_of, even_if_ended=even_if_ended)
        gap = max(still_open, gaps.longest, key=lambda gap: gap.seconds)
        if gap.seconds > self.silence:
            if self.matching and not self.seen_on and self._is_drawn_instead(context, even_if_ended=even_if_ended):
                raise Unknown(
                    f"{self.name}: {self._what_was_missing()} for {show_duration(gap.seconds)}, but new matches "
                    "kept being drawn on the terminal; to count those, say seen_on: terminal"
                )
            if self.seen_on and self._passes_with_returns(context, even_if_ended=even_if_ended):
                raise Unknown(
                    f"{self.name}: {self._what_was_missing()} for {show_duration(gap.seconds)}, except for text that "
                    "vanished and came back, which may be old; number the tokens, and match the number too"
                )
            where = f"after: {clip(gap.after, 120)}" if gap.after else "from the start"
            goes_on = gap is still_open and not all(each.child.gone for each in judged)
            how_long = show_duration(gap.seconds) + (" and counting" if goes_on else "")
            raise Stalled(
                f"{self.name}: {self._what_was_missing()} for {how_long}, {where}",
                expected=f"no gap longer than {show_duration(self.silence)}",
                actual=show_duration(gap.seconds),
                final=True,
            )
        return f"the longest gap was {show_duration(gap.seconds)}"

    def _is_drawn_instead(self, context: Context, *, even_if_ended: bool) -> bool:
        """Return whether the app draws by moving its cursor, and the check would pass if it looked at the screen."""
        journal = context.output.journal
        sources = {each.source for each in owners(context, self.from_)}
        frames = journal.frames(context.output.setup_end, journal.now())
        if any(frame.source in sources and _MOVES_CURSOR.search(frame.data) for frame in frames):
            with suppress(Unknown):
                return self._passes_with_returns(context, even_if_ended=even_if_ended)
        return False

    def _passes_with_returns(self, context: Context, *, even_if_ended: bool) -> bool:
        """Return whether no gap on the screen is too long, if text that vanished and came back counts as new."""
        tallies = context.observers.of(Tallies)
        gaps = tallies.current(_QuietSpells, self.matching, self.from_, True, True)
        still_open = gaps.until(tallies.as_of, even_if_ended=even_if_ended)
        return max(gaps.longest.seconds, still_open.seconds) <= self.silence

    def _what_was_missing(self) -> str:
        pattern = self.matching and f"/{clip(self.matching.pattern, 120)}/"
        if self.seen_on:
            return f"the terminal showed no new match of {pattern}" if pattern else "the terminal showed nothing new"
        return f"no line matched {pattern}" if pattern else "nothing was printed"
