"""The `rate` check counts the matching lines in the app's busiest second."""

import math
import re
from collections import Counter, defaultdict, deque

from harness.checks.distribution import Distribution
from harness.checks.measuring import NUMBER_LIMIT, Measuring
from harness.checks.timestamps import milliseconds
from harness.errors import Failed, SawNothing
from harness.record.timing import Measurement
from harness.runtime.context import Context
from harness.runtime.journal.file import Printed
from harness.runtime.observers.tallies import Tallies, Tally
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import REGEX
from harness.units import Range
from harness.wording import clip, plural


class SlidingSecond:
    """Counts events in a window of one second that slides over them.

    Each second that has any event gives one sample: the highest count that the window reached during that second.
    """

    def __init__(self) -> None:
        self.samples = Distribution()
        self.fullest = 0
        """The highest count in the current second, which is not yet among the samples."""
        self._windows: dict[object, deque[tuple[float, int]]] = defaultdict(deque)
        self._inside: Counter[object] = Counter()
        self._second = self._printed_at = -math.inf

    def count(self, moment: float, events: int, printed_at: float, source: object = None) -> None:
        """Add events that happened at `moment`, which may be by the app's clock. `printed_at` is by our clock.

        Events from different sources are counted in separate windows.
        """
        window = self._windows[source]
        # The app's own clock may start again with a new launch.
        while window and abs(moment - window[0][0]) >= 1 - 1e-9:
            self._inside[source] -= window.popleft()[1]
        window.append((moment, events))
        self._inside[source] += events
        if abs(moment - self._second) >= 1:
            if self.fullest:
                self.samples.add(self._printed_at, self.fullest)
            self._second, self.fullest = moment, 0
        self.fullest, self._printed_at = max(self.fullest, self._inside[source]), printed_at


def judge_busiest_second(measured: Measurement, allowed: Range | None, noun: str, *, so_far: bool) -> str:
    """Fail if the highest rate is outside the allowed range.

    `so_far` means that more output may come, so a rate that is too low does not fail yet.
    """
    seen = f"{plural(int(measured.max), noun)} in the busiest second"
    if allowed and (measured.max > allowed.high or (measured.max < allowed.low and not so_far)):
        raise Failed(f"{measured.title}: {seen}", expected=f"{allowed} a second", actual=f"{measured.max:,.0f}")
    return seen


class _Rates(Tally):
    """Counts the lines that match a pattern, second by second."""

    def __init__(self, context: Context, pattern: re.Pattern[str]) -> None:
        super().__init__(context)
        self._pattern, self.window = pattern, SlidingSecond()
        if "time" not in pattern.groupindex:
            self.require_arrival_times()

    def add(self, printed: Printed) -> None:
        matches = list(filter(None, map(self._pattern.search, printed.lines)))
        if "time" in self._pattern.groupindex:
            for found in matches:
                self.window.count(milliseconds(found) / 1000, 1, printed.time)
        elif matches:
            self.window.count(printed.time, len(matches), printed.time)


class Rate(Measuring):
    """Passes if the number of matching lines in the busiest second since `setup` is within the limit.

    If the regex has a group called `time`, that group gives each line's time by the app's own clock.
    """

    unit = "/s"

    rate = argument(REGEX)
    per_second = option(NUMBER_LIMIT, "The limit on the number of lines in one second.")

    def measure(self, context: Context, *, so_far: bool) -> str:
        window = context.observers.of(Tallies).current(_Rates, self.rate).window
        if not window.fullest:
            raise SawNothing(f"nothing to count: no line matched /{clip(self.rate.pattern, 120)}/")
        measured = self.store(context, window.samples, self.rate.pattern, [window.fullest], so_far=so_far)
        return judge_busiest_second(measured, self.per_second, "line", so_far=so_far)
