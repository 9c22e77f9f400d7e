"""The `metric` check puts limits on numbers that the app prints."""

import math
import re
from contextlib import suppress

from harness.checks.distribution import Distribution
from harness.checks.measuring import FACTOR, NUMBER_LIMIT, SCALES_DOC, Measuring, at_least, percentile_options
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


def _number(found: re.Match[str]) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(found[1] or "")):
            return value
    raise Unknown(f"/{clip(found.re.pattern, 120)}/ found {found[1]!r}, not a number, in: {clip(found.string, 120)}")


class _Numbers(Tally):
    def __init__(self, context: Context, pattern: re.Pattern[str]) -> None:
        super().__init__(context)
        self._pattern, self.samples = pattern, Distribution()

    def add(self, printed: Printed) -> None:
        for line in filter(self._pattern.search, printed.lines):
            for found in self._pattern.finditer(line):
                self.samples.add(printed.time, _number(found))


class Metric(Measuring):
    """Passes if the numbers that group 1 has matched in the output since `setup` are within the limits.

    The limits are plain numbers, without units.
    """

    metric = argument(GROUP_REGEX)
    min_ = option(at_least("a number", parse_number), "No number may be smaller than this.")
    p50, p95, p99 = percentile_options(NUMBER_LIMIT)
    max_ = option(NUMBER_LIMIT, "The limit on the largest number.")
    scales = option(FACTOR, SCALES_DOC)
    floor = option(
        typed("a number", parse_number), "For `scales`, a p95 below this is rounded up to this. Default: 0.", 0.0
    )

    def measure(self, context: Context, *, so_far: bool) -> str:
        samples = context.observers.of(Tallies).current(_Numbers, self.metric).samples
        if not samples.count:
            raise SawNothing(f"nothing to measure: no line matched /{clip(self.metric.pattern, 120)}/")
        measured = self.store(context, samples, self.metric.pattern, so_far=so_far)
        measured.scales, measured.floor = self.scales, self.floor
        return self.compare(measured, so_far=so_far)
