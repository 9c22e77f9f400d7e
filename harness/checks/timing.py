"""Checks on figures that come from the output: how long, how much, how often."""

import math
import re
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from harness.checks._distribution import Distribution
from harness.checks._pairing import Ids, Mark, Pairing, PairingCheck, describe, likely_id
from harness.checks._timestamps import is_in_whole_seconds, milliseconds
from harness.checks.base import Check, fail_for
from harness.errors import Failed, SawNothing, Stalled, Unknown
from harness.record.timing import ENOUGH, Measurement, Point, show_figure
from harness.runtime.context import Context
from harness.runtime.journal.file import Printed
from harness.runtime.observers.tallies import Tallies, Tally
from harness.syntax.forms import option, required
from harness.syntax.kinds import argument
from harness.syntax.readers import DURATION, FLAG, GROUP_REGEX, NAME, REGEX, Reader, limit, typed
from harness.units import Range, parse_duration, parse_number
from harness.wording import clip, plural

_FIGURES = ("min", "p50", "p95", "p99", "max")


def _factor(text: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?[x×]?", text)
    if not found or float(found[1]) < 1:
        raise ValueError(f"{text!r} is not a factor of at least 1, such as 2x or 1.5x")
    return float(found[1])


def _number(found: re.Match[str], group: int | str) -> float:
    try:
        if math.isfinite(value := float(found[group] or "")):
            return value
    except ValueError:
        pass
    raise Unknown(
        f"/{clip(found.re.pattern, 120)}/ found {found[group]!r}, not a number, in: {clip(found.string, 120)}"
    )


def _milliseconds(text: str) -> float:
    return round(parse_duration(text) * 1000, 6)


def _at_least(label: str, parse: Callable[[str], float]) -> Reader[Range]:
    return typed(label, lambda text: Range(parse(text), math.inf, f"{text}.."))


MILLISECONDS = limit("a duration", _milliseconds)
LEAST_MILLISECONDS = _at_least("a duration", _milliseconds)
_NUMBER = limit("a number", parse_number)
_FACTOR = typed("a factor", _factor)
_SCALES = "Across the rows of the matrix, the highest p95 is at most this many times the lowest."


class Measuring(Check):
    """With no limit, it only adds its figures to the table."""

    keeps_loosely = True
    covers_whole_run = True

    name = option(NAME, "What tables and messages call it.")

    def measure(self, context: Context, *, so_far: bool) -> str:
        raise NotImplementedError

    def judge(self, context: Context) -> str:
        return self.measure(context, so_far=False)

    def keep(self, context: Context) -> Callable[[], str]:
        return lambda: self.measure(context, so_far=True)

    def store(
        self, context: Context, samples: Distribution, title: str, also: Sequence[float] = (), *, so_far: bool
    ) -> Measurement:
        """In the result, in the place of what this check measured before."""
        if context.mode.is_one_of_many and getattr(self, "scales", None):
            raise Unknown("scales cannot be judged in a sweep's recoveries; put this check before the crash")
        figures = samples.figures(also, roughly=so_far)
        new = Measurement(
            kind=self.kind,
            title=self.name or clip(title, 80),
            unit={"latency": "ms", "rate": "/s"}.get(self.kind, ""),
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
        """In mid-`watch`, one slow sample of three is no p95, and a maximum may yet rise to its lower limit."""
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


class _Latencies(Pairing):
    def __init__(
        self, context: Context, opener: re.Pattern[str], closer: re.Pattern[str], ids: Ids, batched: bool
    ) -> None:
        super().__init__(context, opener, closer, ids, batched)
        self._has_clock = "time" in opener.groupindex
        if not self._has_clock:
            self.require_arrival_times()
        self.samples = Distribution()
        self._cut_short: list[Mark] = []
        self._coarse_openers = self._coarse_closers = self._has_clock

    @property
    def is_coarse(self) -> bool:
        """On one side at least, no timestamp has had a fraction of a second."""
        return self._coarse_openers or self._coarse_closers

    @property
    def unclosed(self) -> list[Mark]:
        return [*self._cut_short, *self.open.values()]

    def _open(self, opening: Mark) -> None:
        # Ids may start again after a crash, and a new launch's closers are then not meant for the old openings.
        while (rival := self._rival(opening)) and rival.stream != opening.stream and self._cut_at(rival) < opening.time:
            self._cut_short.append(self._take(rival.id))
        super()._open(opening)

    def _cut_at(self, opening: Mark) -> float:
        """When a step ended what printed it."""
        origin = self.origin(opening.stream[0])
        if not (origin.asked and origin.child.gone_at):
            return math.inf
        # A sweep's recovery begins long after the work, whose crash point has no time of its own.
        return opening.time if opening.time < self.context.clock.began else origin.child.gone_at

    def paired(self, opening: Mark, closer: Mark) -> None:
        if not self._has_clock:
            took = max(closer.time - opening.time, 0) * 1000
        elif (took := milliseconds(closer.found) - milliseconds(opening.found)) < 0:
            lines = f"{clip(opening.found.string, 80)!r} and {clip(closer.found.string, 80)!r}"
            raise Unknown(f"time runs backwards between {lines}; both must read one clock, in milliseconds")
        self._coarse_openers = self._coarse_openers and is_in_whole_seconds(opening.found)
        self._coarse_closers = self._coarse_closers and is_in_whole_seconds(closer.found)
        self.samples.add(closer.time, round(took, 3))

    def waited(self, opening: Mark, now: float) -> float:
        """The least that it will have taken; for ever, if all has ended and no step cut it short."""
        end = min(self._cut_at(opening), now if self.context.processes.living() else math.inf)
        return (end - opening.time) * 1000


class Latency(PairingCheck, Measuring):
    """The time from each line that matches to its `until` line, since `setup`, is within the limits.

    They are paired by the group `id`; or by the first unnamed group of each, if most of its values recur in the other;
    or else in order. A group `time` in both is the app's own clock: ms, or ISO 8601. An opening that is still open
    counts once it is past a limit.
    """

    latency = argument(REGEX)
    until = required(REGEX, "The line that ends the stage.")
    batched = option(FLAG, "A closer also closes every earlier id.", False)
    min_ = option(LEAST_MILLISECONDS, "None is shorter.")
    p50 = option(MILLISECONDS, "The median.")
    p95 = option(MILLISECONDS, "The 95th percentile; the largest of fewer than 20 samples.")
    p99 = option(MILLISECONDS, "The 99th percentile; the largest of fewer than 100 samples.")
    max_ = option(MILLISECONDS, "The longest.")
    scales = option(_FACTOR, _SCALES)
    floor = option(DURATION, "Between rows, a p95 below this counts as this: it is noise. Default: 1ms.", 0.001)

    def validate(self) -> None:
        if ("time" in self.latency.groupindex) != ("time" in self.until.groupindex):
            raise ValueError("the group time must be in both latency and until, or in neither")
        if "id" in self.until.groupindex and "id" not in self.latency.groupindex:
            raise ValueError("until has a group id, so latency needs one too")

    def pairing(self, context: Context) -> _Latencies:
        tally = partial(context.observers.of(Tallies).current, _Latencies, self.latency, self.until)
        named = self.latency.groupindex.get("id"), self.until.groupindex.get("id")
        likely = likely_id(self.latency), likely_id(self.until)
        plain = tally(named, self.batched)
        if likely == named or None in likely:
            return plain
        # Groups without a name may be ids, or just (GET|PUT) and (ok|failed): the values tell.
        by_value = tally(likely, self.batched)
        return by_value if 2 * by_value.samples.count > plain.samples.count else plain

    def measure(self, context: Context, *, so_far: bool) -> str:
        pairing = self.pairing(context)
        title = f"{self.latency.pattern} → {self.until.pattern}"
        if pairing.samples.count:
            measured = self.store(context, pairing.samples, title, so_far=so_far)
            measured.unclosed, measured.scales, measured.floor = len(pairing.unclosed), self.scales, self.floor * 1000
            self._judge_unclosed(pairing, measured.title, so_far=so_far)
            if pairing.is_coarse:
                self._require_clear_of_limits(measured, so_far=so_far)
            seen = self.compare(measured, so_far=so_far)
            return f"{seen}; {measured.unclosed:,} not closed" if measured.unclosed else seen
        if not pairing.opened:
            raise SawNothing(f"nothing to measure: no line matched /{clip(self.latency.pattern, 120)}/")
        if so_far:
            self._judge_unclosed(pairing, self.name or clip(title, 80), so_far=True)
        opened = plural(pairing.opened, "opening")
        raise SawNothing(
            f"nothing to measure: no line matching /{clip(self.until.pattern, 120)}/ closed any of {opened}"
        )

    def _require_clear_of_limits(self, measured: Measurement, *, so_far: bool) -> None:
        for name, allowed in self.limits(measured.count, so_far=so_far).items():
            if any(abs(getattr(measured, name) - end) < 1000 for end in (allowed.low, allowed.high)):
                raise Unknown(f"{measured.title}: times in whole seconds cannot tell whether {name} is {allowed}")

    def _judge_unclosed(self, pairing: _Latencies, title: str, *, so_far: bool) -> None:
        """Leaving them out would hide the slowest of all."""
        now = pairing.context.observers.of(Tallies).as_of
        waits = [(each, pairing.waited(each, now)) for each in pairing.unclosed]
        for name, allowed in self.limits(pairing.opened, so_far=so_far).items():
            late = [each for each, waited in waits if waited > allowed.high]
            if late and pairing.samples.figures([waited for _, waited in waits])[name] > allowed.high:
                raise Stalled(
                    f"{title}: {name} is past its limit, as {describe(late, now)}",
                    expected=f"{name} {allowed}",
                    actual=f"{len(waits):,} of {pairing.opened:,} open",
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
    min_ = option(_at_least("a number", parse_number), "None is smaller.")
    p50 = option(_NUMBER, "The median.")
    p95 = option(_NUMBER, "The 95th percentile; the largest of fewer than 20 samples.")
    p99 = option(_NUMBER, "The 99th percentile; the largest of fewer than 100 samples.")
    max_ = option(_NUMBER, "The largest.")
    scales = option(_FACTOR, _SCALES)
    floor = option(typed("a number", parse_number), "Between rows, a p95 below this counts as this. Default: 0.", 0.0)

    def measure(self, context: Context, *, so_far: bool) -> str:
        samples = context.observers.of(Tallies).current(_Numbers, self.metric).samples
        if not samples.count:
            raise SawNothing(f"nothing to measure: no line matched /{clip(self.metric.pattern, 120)}/")
        measured = self.store(context, samples, self.metric.pattern, so_far=so_far)
        measured.scales, measured.floor = self.scales, self.floor
        return self.compare(measured, so_far=so_far)


class _Rates(Tally):
    """A window of one second slides over the lines. Each second that has any gives a sample: its fullest window."""

    def __init__(self, context: Context, pattern: re.Pattern[str]) -> None:
        super().__init__(context)
        self._pattern, self.samples = pattern, Distribution()
        if "time" not in pattern.groupindex:
            self.require_arrival_times()
        self._window: deque[tuple[float, int]] = deque()
        self._inside = self.fullest = 0
        self._second = self._printed_at = -math.inf

    def add(self, printed: Printed) -> None:
        matches = list(filter(None, map(self._pattern.search, printed.lines)))
        if "time" in self._pattern.groupindex:
            for found in matches:
                self._count(milliseconds(found) / 1000, 1, printed.time)
        elif matches:
            self._count(printed.time, len(matches), printed.time)

    def _count(self, moment: float, lines: int, printed_at: float) -> None:
        window = self._window
        # The app's own clock may start again with a new launch.
        while window and abs(moment - window[0][0]) >= 1 - 1e-9:
            self._inside -= window.popleft()[1]
        window.append((moment, lines))
        self._inside += lines
        if abs(moment - self._second) >= 1:
            if self.fullest:
                self.samples.add(self._printed_at, self.fullest)
            self._second, self.fullest = moment, 0
        self.fullest, self._printed_at = max(self.fullest, self._inside), printed_at


class Rate(Measuring):
    """This many lines matched in the busiest second since `setup`. A group `time` is the app's own clock."""

    rate = argument(REGEX)
    per_second = option(_NUMBER, "The limit.")

    def measure(self, context: Context, *, so_far: bool) -> str:
        rates = context.observers.of(Tallies).current(_Rates, self.rate)
        if not rates.fullest:
            raise SawNothing(f"nothing to count: no line matched /{clip(self.rate.pattern, 120)}/")
        measured = self.store(context, rates.samples, self.rate.pattern, [rates.fullest], so_far=so_far)
        seen, allowed = f"{plural(int(measured.max), 'line')} in the busiest second", self.per_second
        if allowed and (measured.max > allowed.high or (measured.max < allowed.low and not so_far)):
            raise Failed(f"{measured.title}: {seen}", expected=f"{allowed} a second", actual=f"{measured.max:,.0f}")
        return seen
