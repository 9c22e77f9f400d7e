"""Provides the base classes of the checks that collect samples and put limits on their percentiles."""

import math
import re
from collections.abc import Callable, Sequence
from typing import ClassVar

from harness.checks.base import Check, fail_for
from harness.checks.distribution import Distribution
from harness.errors import Failed, Unknown
from harness.record.timing import ENOUGH, Measurement, Point, show_figure
from harness.runtime.context import Context
from harness.syntax.forms import option
from harness.syntax.ignored import Ignored
from harness.syntax.readers import NAME
from harness.syntax.reading import Reader, limit, typed
from harness.units import Range, parse_duration, parse_number
from harness.wording import clip, plural

_FIGURES = ("min", "p50", "p95", "p99", "max")


def _factor(text: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?[x×]?", text)
    if not found or float(found[1]) < 1:
        raise ValueError(f"{text!r} is not a factor of at least 1, such as 2x or 1.5x")
    return float(found[1])


def _milliseconds(text: str) -> float:
    return round(parse_duration(text) * 1000, 6)


def at_least(label: str, parse: Callable[[str], float]) -> Reader[Range]:
    """Return a reader for a lower limit."""
    return typed(label, lambda text: Range(parse(text), math.inf, f"{text}.."))


_MILLISECONDS = limit("a duration", _milliseconds)
NUMBER_LIMIT = limit("a number", parse_number)
FACTOR = typed("a factor", _factor)
SCALES_DOC = "Across the rows of the matrix, the highest p95 may be at most this many times the lowest."


class Measuring(Check):
    """This is the base class of the checks that measure. A check with no limit only adds its figures to the report."""

    needs_final_judgement = True
    covers_whole_run = True
    unit: ClassVar[str] = ""

    name = option(NAME, "The name of the measurement in tables and messages.")

    ignores: ClassVar[Sequence[Ignored]] = (
        Ignored("floor", when=lambda check: not check.scales, why="`floor` goes only with `scales`"),
    )

    def measure(self, context: Context, *, so_far: bool) -> str:
        """Take the measurement and judge it. `so_far` is true during a `watch`, when more samples may still come."""
        raise NotImplementedError

    def judge(self, context: Context) -> str:
        return self.measure(context, so_far=False)

    def keep(self, context: Context) -> Callable[[], str]:
        return lambda: self.measure(context, so_far=True)

    def store(
        self, context: Context, samples: Distribution, title: str, also: Sequence[float] = (), *, so_far: bool
    ) -> Measurement:
        """Save the figures in the run's result, replacing any that this check saved earlier, and return them."""
        if context.mode.is_one_of_many and getattr(self, "scales", None):
            raise Unknown("`scales` cannot be judged after the crash of a sweep; put this check before the crash")
        figures = samples.figures(also, roughly=so_far)
        new = Measurement(
            kind=self.kind,
            title=self.name or clip(title, 80),
            unit=self.unit,
            file=self.place.extended_file,
            line=self.place.line,
            column=self.place.column,
            count=samples.count + len(also),
            min=figures["min"],
            p50=figures["p50"],
            p95=figures["p95"],
            p99=figures["p99"],
            max=figures["max"],
            series=[Point(round(context.clock.offset(moment), 3), value) for moment, value in samples.series.items],
        )
        stored = context.evidence.result.measurements
        index = next((index for index, old in enumerate(stored) if old.key == new.key), len(stored))
        stored[index : index + 1] = [new]
        return new

    def limits(self, count: int, *, so_far: bool) -> dict[str, Range]:
        """Return the limits to apply, by the name of the statistic that each one limits, such as `p95`.

        `so_far` means that more samples may come. Then leave out the percentiles that have too few samples, and the
        lower limit of `max`, which may still rise.
        """
        limits: dict[str, Range] = {
            name: allowed for name in _FIGURES if (allowed := getattr(self, self.fields[name][0]))
        }
        if not so_far:
            return limits
        return {
            name: Range(-math.inf, allowed.high, allowed.text) if name == "max" else allowed
            for name, allowed in limits.items()
            if count >= ENOUGH.get(name, 0)
        }

    def compare(self, measured: Measurement, *, so_far: bool) -> str:
        """Fail if a figure is outside its limit. Otherwise return a summary of the figures."""
        limits = self.limits(measured.count, so_far=so_far)
        shown = {name: show_figure(getattr(measured, name), measured.unit) for name in _FIGURES}
        samples = plural(measured.count, "sample")
        if few := [name for name in measured.too_few_for if name in limits]:
            samples += f" (too few for {' and '.join(few)}, so the largest stands in)"
        fail_for(
            [
                Failed(
                    f"{measured.title}: {name} is {shown[name]} over {samples}",
                    expected=f"{name} {allowed}",
                    actual=shown[name],
                )
                for name, allowed in limits.items()
                if getattr(measured, name) not in allowed
            ]
        )
        return f"{', '.join(f'{name} {shown[name]}' for name in limits or ('p50', 'max'))} over {samples}"


class TimeLimits(Measuring):
    """The base class of the checks whose samples are durations, in milliseconds."""

    unit = "ms"

    min_ = option(at_least("a duration", _milliseconds), "No sample may be shorter than this.")
    p50 = option(_MILLISECONDS, "The limit on the median.")
    p95 = option(
        _MILLISECONDS, "The limit on the 95th percentile, which is the largest sample if there are fewer than 20."
    )
    p99 = option(
        _MILLISECONDS, "The limit on the 99th percentile, which is the largest sample if there are fewer than 100."
    )
    max_ = option(_MILLISECONDS, "The limit on the longest sample.")
