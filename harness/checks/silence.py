"""The `silence` check limits how long the app may go without printing anything."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harness.checks.base import Check
from harness.errors import SawNothing, Stalled
from harness.runtime.context import Context
from harness.runtime.journal.file import Printed, plain_lines
from harness.runtime.observers.tallies import Tallies, Tally
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import DURATION, NAME, REGEX
from harness.units import show_duration
from harness.wording import clip


class _QuietSpell(NamedTuple):
    seconds: float
    after: str | None
    """This is the last line that was printed before the gap."""


class _QuietSpells(Tally):
    """Finds the longest gap in the output. Time in which no process was running does not count."""

    def __init__(self, context: Context, pattern: re.Pattern[str] | None) -> None:
        super().__init__(context)
        self.require_arrival_times()
        self._pattern, self._position = pattern, context.output.setup_end
        self._last_at = context.observers.of(Tallies).began
        self._last: str | bytes | None = None
        self._inherited: tuple[int, float] | None = None
        """Holds the source and the time of the last output from before the crash, in a sweep's recovery."""
        self.longest = _QuietSpell(0, None)

    def add(self, printed: Printed) -> None:
        for line in reversed(printed.lines):
            if self._pattern and self._pattern.search(line):
                self._note_output(printed.time, printed.source, line)
                return

    def read_to(self, end: int, deadline: float) -> int:
        if self._pattern:
            return super().read_to(end, deadline)
        # Without a pattern, any byte ends a gap, even if no newline follows.
        for frame in self.context.output.journal.frames(self._position, end):
            self._note_output(frame.time, frame.source, frame.data)
        self._position = end
        return end

    def _note_output(self, moment: float, source: int, what: str | bytes) -> None:
        if moment < self.context.clock.began:
            # This output was recorded before a sweep's crash. A process is known to have been running then only between
            # two of its own lines.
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
        """Yield the start and end of each period in which at least one process was running."""
        start = end = None
        for each in self.context.processes.all:
            child = each.child
            if start is not None and end is not None and child.began_at > end:
                yield start, end
                start = end = None
            start, end = start or child.began_at, max(end or 0, child.gone_at or now)
        if start and end:
            yield start, end


class Silence(Check):
    """Passes if no gap in the output since `setup` was longer than this, including the first gap and the current one.

    Time in which nothing was running does not count. Under `watch`, however, the current gap goes on after the app
    exits.
    """

    covers_whole_run = True

    silence = argument(DURATION)
    matching = option(REGEX, "Only complete lines that match end a gap, so that a spinner's redraws do not.")
    name = option(NAME, "The name that a failure's message begins with.", "silence")

    def judge(self, context: Context) -> str:
        return self._judge(context, even_if_ended=False)

    def keep(self, context: Context) -> Callable[[], str]:
        return lambda: self._judge(context, even_if_ended=True)

    def _judge(self, context: Context, *, even_if_ended: bool) -> str:
        tallies = context.observers.of(Tallies)
        gaps = tallies.current(_QuietSpells, self.matching)
        has_run = any((each.child.gone_at or tallies.as_of) > tallies.began for each in context.processes.all)
        if not (has_run or gaps.longest.seconds):
            raise SawNothing("nothing has run since setup, so there is no silence to judge")
        still_open = gaps.until(tallies.as_of, even_if_ended=even_if_ended)
        gap = max(still_open, gaps.longest, key=lambda gap: gap.seconds)
        if gap.seconds > self.silence:
            what = f"no line matched /{clip(self.matching.pattern, 120)}/" if self.matching else "nothing was printed"
            where = f"after: {clip(gap.after, 120)}" if gap.after else "from the start"
            goes_on = gap is still_open and bool(context.processes.living())
            how_long = show_duration(gap.seconds) + (" and counting" if goes_on else "")
            raise Stalled(
                f"{self.name}: {what} for {how_long}, {where}",
                expected=f"no gap longer than {show_duration(self.silence)}",
                actual=show_duration(gap.seconds),
                final=True,
            )
        return f"the longest gap was {show_duration(gap.seconds)}"
