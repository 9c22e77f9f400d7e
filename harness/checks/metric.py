"""The `metric` check puts limits on numbers that the app prints."""

import math
import re

from harness.checks.distribution import Distribution
from harness.checks.measuring import FACTOR, NUMBER_LIMIT, SCALES_DOC, Measuring, at_least
from harness.errors import SawNothing, Unknown
from harness.runtime.context import Context
from harness.runtime.journal.file import Printed
from harness.runtime.observers.tallies import Tallies, Tally
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import GROUP_REGEX
from harness.syntax.reading import typed
from harness.units import parse_number
from harness.wording import clip


def _number(found: re.Match[str], group: int | str) -> float:
    try:
        if math.isfinite(value := float(found[group] or "")):
            return value
    except ValueError:
        pass
    raise Unknown(
        f"/{clip(found.re.pattern, 120)}/ found {found[group]!r}, not a number, in: {clip(found.string, 120)}"
    )


class _Numbers(Tally):
    def __init__(self, context: Context, pattern: re.Pattern[str]) -> None:
        super().__init__(context)
        self._pattern, self.samples = pattern, Distribution()

    def add(self, printed: Printed) -> None:
        for line in filter(self._pattern.search, printed.lines):
            for found in self._pattern.finditer(line):
                self.samples.add(printed.time, _number(found, 1))


class Metric(Measuring):
    """The numbers printed since `setup` (group 1) are within the limits, which are plain numbers too."""

    metric = argument(GROUP_REGEX)
    min_ = option(at_least("a number", parse_number), "None is smaller.")
    p50 = option(NUMBER_LIMIT, "The median.")
    p95 = option(NUMBER_LIMIT, "The 95th percentile; the largest of fewer than 20 samples.")
    p99 = option(NUMBER_LIMIT, "The 99th percentile; the largest of fewer than 100 samples.")
    max_ = option(NUMBER_LIMIT, "The largest.")
    scales = option(FACTOR, SCALES_DOC)
    floor = option(typed("a number", parse_number), "Between rows, a p95 below this counts as this. Default: 0.", 0.0)

    def measure(self, context: Context, *, so_far: bool) -> str:
        samples = context.observers.of(Tallies).current(_Numbers, self.metric).samples
        if not samples.count:
            raise SawNothing(f"nothing to measure: no line matched /{clip(self.metric.pattern, 120)}/")
        measured = self.store(context, samples, self.metric.pattern, so_far=so_far)
        measured.scales, measured.floor = self.scales, self.floor
        return self.compare(measured, so_far=so_far)
