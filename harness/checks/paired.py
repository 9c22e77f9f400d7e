"""The `paired` check requires that everything which the app began also came to an end."""

import re
import time
from collections.abc import Callable

from harness.checks.pairing import Mark, Pairing, PairingCheck, describe
from harness.errors import SawNothing, Stalled
from harness.runtime.context import Context
from harness.runtime.observers.tallies import Tallies
from harness.syntax.forms import option, required
from harness.syntax.kinds import argument
from harness.syntax.readers import DURATION, NAME, REGEX
from harness.units import show_duration
from harness.wording import clip


class _TimedPairing(Pairing):
    """Remembers the latest pair that took longer than `within` seconds."""

    def __init__(
        self, context: Context, opener: re.Pattern[str], closer: re.Pattern[str], within: float | None
    ) -> None:
        opener_id, closer_id = (each.groupindex.get("id", 1) if each.groups else None for each in (opener, closer))
        super().__init__(context, opener, closer, (opener_id, closer_id), not opener.groups)
        self._within = within
        self.late: tuple[Mark, Mark] | None = None

    def paired(self, opening: Mark, closer: Mark) -> None:
        if self._within is not None and closer.time - opening.time > self._within:
            self.late = opening, closer


class Paired(PairingCheck):
    """Passes if each matching line since `setup` (an "opening") has a `closed_by` line with the same id.

    The id is the regex group called `id`, or else group 1. A `closed_by` line with no id closes all openings.

    An id that is opened twice must be closed twice. Under `watch`, give `within`, or work in progress fails the check.
    """

    covers_whole_run = True

    paired = argument(REGEX)
    closed_by = required(REGEX, "Matches the line that closes an opening, with the id in group 1.")
    within = option(
        DURATION,
        "While a process runs, an opening younger than this may still be open. Under `watch`, none may take longer.",
    )
    name = option(NAME, "The name that a failure's message begins with.")

    def validate(self) -> None:
        if self.closed_by.groups and not self.paired.groups:
            raise ValueError(
                "the `closed_by` regex captures an id, but the `paired` regex does not; "
                "add a group to `paired`, or use (?:...) in `closed_by`"
            )

    def pairing(self, context: Context) -> _TimedPairing:
        return context.observers.of(Tallies).current(_TimedPairing, self.paired, self.closed_by, self.within)

    def keep(self, context: Context) -> Callable[[], str]:
        """Return the function for `watch`, which also fails for an opening that was overdue only between two looks."""
        began = time.monotonic()

        def look() -> str:
            if (late := self.pairing(context).late) and late[1].time > began:
                opening, closer = late
                took = show_duration(closer.time - opening.time)
                raise Stalled(
                    f"{self._lead}an opening was closed only after {took}: {clip(opening.found.string, 80)}",
                    expected=f"within {show_duration(self.within or 0)}",
                    actual=took,
                )
            return self.judge(context)

        return look

    @property
    def _lead(self) -> str:
        return f"{self.name}: " if self.name else ""

    def judge(self, context: Context) -> str:
        pairing = self.pairing(context)
        still_open = overdue = pairing.still_open()
        if not (opened := pairing.opened + len(still_open) - len(pairing.open)):
            raise SawNothing(f"nothing was opened: no line matched /{clip(self.paired.pattern, 120)}/")
        if self.within is not None and context.processes.living():
            overdue = [each for each in still_open if context.observers.of(Tallies).as_of - each.time > self.within]
        if overdue:
            raise Stalled(
                self._lead + describe(overdue, time.monotonic()),
                expected=f"a line matching /{clip(self.closed_by.pattern, 120)}/ for each",
                actual=f"{len(still_open):,} of {opened:,} open",
            )
        return f"{len(still_open):,} just opened" if still_open else f"all {pairing.opened:,} closed"
