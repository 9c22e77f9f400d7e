"""The `paired` check requires that everything which the app began also came to an end."""

import time

from harness.checks.pairing import Pairing, PairingCheck, describe
from harness.errors import SawNothing, Stalled
from harness.runtime.context import Context
from harness.runtime.observers.tallies import Tallies
from harness.syntax.forms import option, required
from harness.syntax.kinds import argument
from harness.syntax.readers import DURATION, NAME, REGEX
from harness.wording import clip


class Paired(PairingCheck):
    """Passes if each matching line since `setup` (an "opening") has a `closed_by` line with the same id.

    The id is the regex group called `id`, or else group 1. A `closed_by` line with no id closes all openings.
    """

    covers_whole_run = True

    paired = argument(REGEX)
    closed_by = required(REGEX, "Matches the line that closes an opening, with the id in group 1.")
    within = option(
        DURATION,
        "While a process still runs, an opening younger than this may still be open. This is meant for `watch`.",
    )
    name = option(NAME, "The name that a failure's message begins with.")

    def validate(self) -> None:
        if self.closed_by.groups and not self.paired.groups:
            raise ValueError(
                "the `closed_by` regex captures an id, but the `paired` regex does not; "
                "add a group to `paired`, or use (?:...) in `closed_by`"
            )

    def pairing(self, context: Context) -> Pairing:
        ids = tuple(each.groupindex.get("id", 1) if each.groups else None for each in (self.paired, self.closed_by))
        return context.observers.of(Tallies).current(Pairing, self.paired, self.closed_by, ids, not self.paired.groups)

    def judge(self, context: Context) -> str:
        pairing = self.pairing(context)
        still_open = overdue = pairing.still_open()
        if not (opened := pairing.opened + len(still_open) - len(pairing.open)):
            raise SawNothing(f"nothing was opened: no line matched /{clip(self.paired.pattern, 120)}/")
        if self.within is not None and context.processes.living():
            overdue = [each for each in still_open if context.observers.of(Tallies).as_of - each.time > self.within]
        if overdue:
            raise Stalled(
                (f"{self.name}: " if self.name else "") + describe(overdue, time.monotonic()),
                expected=f"a line matching /{clip(self.closed_by.pattern, 120)}/ for each",
                actual=f"{len(still_open):,} of {opened:,} open",
            )
        return f"{len(still_open):,} just opened" if still_open else f"all {pairing.opened:,} closed"
