"""One sweep's states, split between the jobs of a CI matrix. Each job records the work for itself."""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from heapq import nsmallest

from harness.record.sweep import SweepPart
from harness.record.verdict import Verdict
from harness.runner.session import never_exercised
from harness.runtime.coverage import Coverage
from harness.sweep.recover.trials import Trial
from harness.sweep.recover.workers import Workers

_MOST_BORROWED = 500


def take(trials: list[Trial], part: SweepPart, seed: int) -> tuple[list[Trial], list[Trial]]:
    """Of each fault's states, a run of neighbours; and those of the rest that can be tried as they are.

    `part` gets the digests by which shards know that they fit together.
    """
    by_fault: dict[str, list[Trial]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.state.point):
        by_fault[trial.state.fault].append(trial)
    plan: list[object] = [seed if any(trial.state.is_extra for trial in trials) else None]
    mine: set[Trial] = set()
    for group in by_fault.values():
        plan += [_describe(trial) for trial in group]
        mine.update(group[len(group) * (part.index - 1) // part.count : len(group) * part.index // part.count])
    part.plan, part.order = _digest(plan), _order(trials)
    others = [trial for trial in trials if trial not in mine and trial.fault.is_modelled]
    # With neither, it would judge nothing.
    return [trial for trial in trials if trial in mine] or ([] if others else trials[:1]), others


def _describe(trial: Trial) -> object:
    """Without names and sizes, which may hold a pid or the time."""
    state = trial.state
    return state.fault, state.point, trial.operation and trial.operation.kind, bool(state.torn), state.has_losses


def _order(trials: list[Trial]) -> dict[str, str]:
    """Work that takes its files in another order may have the same plan. Temporary names are left out."""
    points: dict[str, set[int]] = defaultdict(set)
    for trial in trials:
        path = trial.operation.subject if trial.operation else ""
        if trial.recording.history.start.get(path) or trial.survey.end.get(path):
            points[path].add(trial.state.point)
    return {_digest(path): _digest(sorted(at)) for path, at in points.items()}


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def borrow(own: Sequence[Trial], others: Sequence[Trial], workers: Workers, coverage: Coverage) -> None:
    """Tries other shards' states where this one's verdict needs them. They are not counted here."""
    if failed := sorted(trial.state.point for trial in own if trial.verdict is Verdict.FAIL):
        # A cause is named from the states around those that fail.
        nearest = set(nsmallest(_MOST_BORROWED, others, key=lambda trial: _distance(trial, failed)))
        workers.try_all([trial for trial in others if trial in nearest])
    elif all(trial.verdict is Verdict.PASS for trial in own):
        # A check that had nothing to judge here may have something there.
        for trial in others:
            if workers.budget.is_spent or not (coverage.unjudged_crash or never_exercised(coverage)):
                return
            workers.try_all([trial])
            assert trial.outcome
            coverage.add(trial.outcome.coverage)


def _distance(trial: Trial, points: list[int]) -> tuple[bool, int]:
    point = trial.state.point
    at = bisect_left(points, point)
    return trial.state.has_losses, min(abs(point - each) for each in points[max(at - 1, 0) : at + 1])
