"""One sweep's states, split between the jobs of a CI matrix. Each job records the work for itself."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.live.coverage import Coverage
from harness.record.sweep import SweepPart
from harness.record.verdict import Verdict
from harness.runner.session import never_exercised
from harness.sweep.record.budget import Budget
from harness.sweep.recover.recovery import Recovery
from harness.sweep.recover.trials import Trial

_MOST_BORROWED = 500


def take(trials: list[Trial], part: SweepPart, seed: int) -> tuple[list[Trial], list[Trial]]:
    """Of each fault's states, a run of neighbours; and those of the rest that can be tried as they are.

    `part` gets the digest by which shards know that they fit together.
    """
    by_fault: dict[str, list[Trial]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.state.point):
        by_fault[trial.state.fault].append(trial)
    plan: list[object] = [seed if any(trial.state.is_extra for trial in trials) else None]
    mine: set[Trial] = set()
    for group in by_fault.values():
        plan += [_describe(trial) for trial in group]
        mine.update(group[len(group) * (part.index - 1) // part.count : len(group) * part.index // part.count])
    part.plan = hashlib.sha256(ascii(plan).encode()).hexdigest()[:16]
    others = [trial for trial in trials if trial not in mine and trial.fault.is_modelled]
    # With neither, it would judge nothing.
    return [trial for trial in trials if trial in mine] or ([] if others else trials[:1]), others


def _describe(trial: Trial) -> object:
    """Without names and sizes, which may hold a pid or the time."""
    state = trial.state
    return state.fault, state.point, trial.operation and trial.operation.kind, bool(state.torn), state.has_losses


@dataclass
class Borrower:
    """Tries other shards' states where this one's verdict needs them. They are not counted here."""

    others: Sequence[Trial]
    recovery: Recovery
    coverage: Coverage
    budget: Budget

    def complete(self, own: Sequence[Trial]) -> list[Trial]:
        """Returns those that help to name a cause."""
        if all(trial.verdict is Verdict.PASS for trial in own):
            # A check that had nothing to judge here may have something there.
            for trial in self.others:
                if self.budget.is_spent or not (self.coverage.unjudged_crash or never_exercised(self.coverage)):
                    break
                self._try(trial)
        return list(self._around_failures(own)) if self.others else []

    def _try(self, trial: Trial) -> None:
        trial.outcome = self.recovery.run(trial.state.image, trial.source.past, trial.state.seen)
        self.coverage.add(trial.outcome.coverage)

    def _around_failures(self, own: Sequence[Trial]) -> Iterator[Trial]:
        """On both sides of each, as far as a state that passes."""
        survey, borrowed = self.others[0].survey, 0
        trials = [trial for trial in [*own, *self.others] if trial.survey is survey and not trial.pattern]
        whole = {each.state.image.key: each for each in trials if not each.state.has_losses and not each.state.torn}
        places = {point: place for place, point in enumerate(survey.points)}
        failed = {places.get(trial.state.point, 0) for trial in trials if trial.verdict is Verdict.FAIL}
        for step in (-1, 1):
            walked: set[int] = set()
            for place in sorted(each + (step > 0) for each in failed):
                while 0 <= place < len(places) and place not in walked:
                    walked.add(place)
                    if (trial := whole.get(survey.keys[survey.points[place]])) and not trial.outcome:
                        if borrowed == _MOST_BORROWED or self.budget.is_spent:
                            return
                        self._try(trial)
                        borrowed += 1
                        yield trial
                    if not trial or trial.verdict is not Verdict.FAIL:
                        break
                    place += step
