"""The `latency` check measures the time from a line of output to another line, or to text on the screen."""

import math
import re
from functools import partial

from harness.checks.distribution import Distribution
from harness.checks.measuring import TimeLimits
from harness.checks.pairing import Ids, Mark, Pairing, PairingCheck, describe, likely_id, mark
from harness.checks.sightings import SEEN_ON, Sightings
from harness.checks.timestamps import is_in_whole_seconds, milliseconds
from harness.errors import SawNothing, Stalled, Unknown
from harness.record.timing import Measurement
from harness.runtime.context import Context
from harness.runtime.journal.file import Printed
from harness.runtime.observers.tallies import Tallies
from harness.runtime.observers.terminals import TERMINAL_SCREEN
from harness.syntax.forms import option, required
from harness.syntax.kinds import argument
from harness.syntax.readers import FLAG, NAME, REGEX
from harness.syntax.variables import Variables
from harness.wording import clip, plural


class _Latencies(Pairing):
    """Collects the time from each line that matches `latency` to its line that matches `until`."""

    def __init__(
        self,
        context: Context,
        opener: re.Pattern[str],
        closer: re.Pattern[str],
        ids: Ids,
        batched: bool,
        name: str | None,
    ) -> None:
        super().__init__(context, opener, closer, ids, batched)
        self._name = name
        self._has_clock = "time" in opener.groupindex
        if not self._has_clock:
            self.require_arrival_times()
        self.samples = Distribution()
        self._cut_short: list[Mark] = []
        self._coarse_openers = self._coarse_closers = self._has_clock

    @property
    def is_coarse(self) -> bool:
        """Return whether all the start lines, or all the end lines, had timestamps in whole seconds."""
        return self._coarse_openers or self._coarse_closers

    @property
    def unclosed(self) -> list[Mark]:
        return [*self._cut_short, *self.open.values()]

    def add(self, printed: Printed) -> None:
        if not self._name or self.origin(printed.source).name == self._name:
            super().add(printed)

    def _open(self, opening: Mark) -> None:
        # Ids may start again after a crash, so a new launch's end lines must not close an old launch's start lines.
        while (
            (rival := self._competing_opening(opening))
            and rival.stream != opening.stream
            and self._cut_at(rival) < opening.time
        ):
            self._cut_short.append(self._take(rival.id))
        super()._open(opening)

    def _cut_at(self, opening: Mark) -> float:
        """Return when a step ended the process that printed the start line `opening`, or infinity if no step did."""
        origin = self.origin(opening.stream[0])
        if not (origin.asked and origin.child.gone_at):
            return math.inf
        # A start line from before a sweep's crash counts as cut off at once. The simulated crash has no time of its
        # own, and the recovery runs long after the line was printed.
        return opening.time if opening.time < self.context.clock.began else origin.child.gone_at

    def paired(self, opening: Mark, closer: Mark) -> None:
        if not self._has_clock:
            took = max(closer.time - opening.time, 0) * 1000
        elif (took := milliseconds(closer.found) - milliseconds(opening.found)) < 0:
            lines = f"{clip(opening.found.string, 80)!r} and {clip(closer.found.string, 80)!r}"
            raise Unknown(
                f"time runs backwards between {lines}; both times must come from the same clock, in milliseconds"
            )
        self._coarse_openers = self._coarse_openers and is_in_whole_seconds(opening.found)
        self._coarse_closers = self._coarse_closers and is_in_whole_seconds(closer.found)
        self.samples.add(closer.time, round(took, 3))

    def waited(self, opening: Mark, now: float) -> float:
        """Return for how many milliseconds the start line `opening` has been waiting for its end line.

        The result is infinite if the end line can never come: all processes have ended, and no step ended the one that
        printed the start line.
        """
        end = min(self._cut_at(opening), now if self.context.processes.living() else math.inf)
        return (end - opening.time) * 1000


class _ScreenLatencies(_Latencies):
    """Collects the time from each line that matches `latency` until the app's screen shows its match of `until`."""

    def __init__(
        self,
        context: Context,
        opener: re.Pattern[str],
        closer: re.Pattern[str],
        ids: Ids,
        batched: bool,
        name: str | None,
    ) -> None:
        super().__init__(context, opener, closer, ids, batched, name)
        self._closes = lambda line: False
        self._sightings = Sightings(context, closer, None)

    def read_to(self, end: int, deadline: float) -> int:
        for frame, matches in self._sightings.read_to(end):
            for printed in self._reader.read(frame.end):
                self.add(printed)
            for found in matches:
                self._close(mark(found, self._closer_id, frame.time, (frame.source, frame.stream)))
        return super().read_to(end, deadline)


class Latency(PairingCheck, TimeLimits):
    """Passes if the time from each matching line since `setup` to its `until` line is within the limits.

    Lines are paired by the regex group called `id`. Without one, they are paired by the first unnamed group of each
    regex if most of its values appear in both, or else in order. A group called `time` in both regexes gives the app's
    own clock, in milliseconds or ISO 8601. A line with no `until` line yet counts once it has waited longer than a
    limit.

    With no limit, the check only measures. If no line was ever closed, it is UNKNOWN. So is a result within a second of
    its limit, if the app's own times are in whole seconds.
    """

    latency = argument(REGEX)
    until = required(REGEX, "Matches the line that ends the measured time.")
    batched = option(FLAG, "An `until` line also ends the time of every earlier id.", False)
    seen_on = option(SEEN_ON, "Looks for `until` on the app's screen. The time ends when a new match is drawn.")
    from_ = option(NAME, "Reads only the lines of the command or companion with this name.")

    def rehearse(self, variables: Variables) -> None:
        variables.require_name(self.from_)
        if self.seen_on:
            variables.needs.add(TERMINAL_SCREEN)

    def validate(self) -> None:
        if self.seen_on and "time" in {*self.latency.groupindex, *self.until.groupindex}:
            raise ValueError("with `seen_on`, the time ends when the text is drawn, so there can be no group `time`")
        if ("time" in self.latency.groupindex) != ("time" in self.until.groupindex):
            raise ValueError("the group `time` must be in both `latency` and `until`, or in neither")
        if "id" in self.until.groupindex and "id" not in self.latency.groupindex:
            raise ValueError("`until` has a group `id`, so `latency` needs one too")

    def pairing(self, context: Context) -> _Latencies:
        kind = _ScreenLatencies if self.seen_on else _Latencies
        tally = partial(context.observers.of(Tallies).current, kind, self.latency, self.until)
        named = self.latency.groupindex.get("id"), self.until.groupindex.get("id")
        likely = likely_id(self.latency), likely_id(self.until)
        plain = tally(named, self.batched, self.from_)
        if likely == named or None in likely:
            return plain
        # An unnamed group may be an id, or only a choice such as (GET|PUT). It is taken as an id if pairing by its
        # value gives more than half as many pairs as pairing without it.
        by_value = tally(likely, self.batched, self.from_)
        return by_value if 2 * by_value.samples.count > plain.samples.count else plain

    def measure(self, context: Context, *, so_far: bool) -> str:
        pairing = self.pairing(context)
        title = f"{self.latency.pattern} → {self.until.pattern}"
        now = context.observers.of(Tallies).as_of
        waits = [pairing.waited(each, now) for each in pairing.unclosed]
        if pairing.samples.count:
            measured = self.store_times(context, pairing.samples, title, waits, so_far=so_far)
            self._judge_unclosed(pairing, waits, measured.title, so_far=so_far)
            if pairing.is_coarse:
                self._require_clear_of_limits(measured, so_far=so_far)
            seen = self.compare(measured, so_far=so_far)
            return f"{seen}; {measured.unclosed:,} not closed" if measured.unclosed else seen
        line = f"line of {self.from_}" if self.from_ else "line"
        if not pairing.opened:
            raise SawNothing(f"nothing to measure: no {line} matched /{clip(self.latency.pattern, 120)}/")
        if so_far:
            self._judge_unclosed(pairing, waits, self.name or clip(title, 80), so_far=True)
        closer, opened = "text on the terminal" if self.seen_on else line, plural(pairing.opened, "start line")
        raise SawNothing(
            f"nothing to measure: no {closer} matching /{clip(self.until.pattern, 120)}/ closed any of {opened}",
            expected=None if self.seen_on else "a whole line; for text that an app draws, say seen_on: terminal",
        )

    def _require_clear_of_limits(self, measured: Measurement, *, so_far: bool) -> None:
        """Raise Unknown if a result is within a second of its limit, as timestamps in whole seconds are too coarse."""
        for name, allowed in self.limits(measured.count, so_far=so_far).items():
            if any(abs(getattr(measured, name) - end) < 1000 for end in (allowed.low, allowed.high)):
                raise Unknown(
                    f"{measured.title}: timestamps in whole seconds are too coarse to tell whether {name} is {allowed}"
                )

    def _judge_unclosed(self, pairing: _Latencies, waits: list[float], title: str, *, so_far: bool) -> None:
        """Fail if the start lines that have no end line yet have already waited long enough to exceed a limit."""
        if overdue := self.overdue_limit(pairing.samples, waits, so_far=so_far):
            name, allowed = overdue
            late = [each for each, waited in zip(pairing.unclosed, waits, strict=True) if waited > allowed.high]
            raise Stalled(
                f"{title}: {name} is past its limit, as {describe(late, pairing.context.observers.of(Tallies).as_of)}",
                expected=f"{name} {allowed}",
                actual=f"{len(waits):,} of {pairing.opened:,} open",
            )
