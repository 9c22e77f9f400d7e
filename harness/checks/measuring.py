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
from harness.syntax.readers import DURATION, NAME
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


def percentile_options(reader: Reader[Range]) -> tuple[Range | None, Range | None, Range | None]:
    """Declare the options `p50`, `p95` and `p99`."""
    doc = "The limit on the {}th percentile, which is the largest sample if there are fewer than {}."
    return (
        option(reader, "The limit on the median."),
        option(reader, doc.format(95, ENOUGH["p95"])),
        option(reader, doc.format(99, ENOUGH["p99"])),
    )


class Measuring(Check):
    """This is the base class of the checks that measure. A check with no limit only adds its figures to the report."""

    needs_final_judgement = True
    covers_whole_run = True
    unit: ClassVar[str] = ""

    name = option(NAME, "The name of the measurement in tables and messages.")

    ignores: ClassVar[Sequence[Ignored]] = (
        Ignored("floor", when=lambda check: not check.scales, why="remove `floor`, or add `scales`"),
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

        `so_far` means that more samples may come. In that case the percentiles that have too few samples are left out.
        So is the lower limit of `max`, because the maximum may still rise.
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
    p50, p95, p99 = percentile_options(_MILLISECONDS)
    max_ = option(_MILLISECONDS, "The limit on the longest sample.")
    scales = option(FACTOR, SCALES_DOC)
    floor = option(DURATION, "For `scales`, a p95 below this is noise, and is rounded up to this. Default: 1ms.", 0.001)

    def store_times(
        self, context: Context, samples: Distribution, title: str, waits: Sequence[float], *, so_far: bool
    ) -> Measurement:
        """Save the figures as `store` does, and return them.

        `waits` has one entry for each unfinished sample, such as a request with no reply yet: its milliseconds so far.
        """
        measured = self.store(context, samples, title, so_far=so_far)
        measured.unclosed, measured.scales, measured.floor = len(waits), self.scales, self.floor * 1000
        if waits and not so_far:
            least, most = (samples.figures(each)["p95"] for each in (waits, [math.inf] * len(waits)))
            measured.p95_bounds = round(least, 3) if least < math.inf else None, most if most < math.inf else None
        return measured

    def overdue_limit(self, samples: Distribution, waits: Sequence[float], *, so_far: bool) -> tuple[str, Range] | None:
        """Return the name and range of a limit that is exceeded once the unfinished samples are counted, or None.

        `waits` says for how many milliseconds each unfinished sample has lasted so far.
        """
        for name, allowed in self.limits(samples.count + len(waits), so_far=so_far).items():
            if waits and max(waits) > allowed.high and samples.figures(waits)[name] > allowed.high:
                return name, allowed
        return None
