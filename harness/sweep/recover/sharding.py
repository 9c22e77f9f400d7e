"""Splits one sweep's states between the jobs of a CI matrix. Each job records the work for itself."""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from heapq import nsmallest

from harness.record.sweep import SweepPart
from harness.record.verdict import Verdict
from harness.runner.phases import never_exercised
from harness.runtime.coverage import Coverage
from harness.sweep.recover.trials import Trial
from harness.sweep.recover.workers import Workers

_MOST_BORROWED = 500
"""The most states that are borrowed to name a cause. It is a chosen bound on a shard's extra time."""


def take(trials: list[Trial], part: SweepPart, seed: int) -> tuple[list[Trial], list[Trial]]:
    """Return this shard's states, and the other shards' states that it can borrow without running the work again.

    A shard gets one stretch of neighbouring states from each fault. The digests that are stored in `part` let a merge
    check that all shards had the same plan.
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
    # A shard with no state of its own and none to borrow takes the first, so that it judges something.
    return [trial for trial in trials if trial in mine] or ([] if others else trials[:1]), others


def _describe(trial: Trial) -> object:
    """Describe a state for the digest of the plan. Names and sizes are left out, as they may hold a pid or the time."""
    state = trial.state
    return state.fault, state.point, trial.operation and trial.operation.kind, bool(state.torn), state.has_losses


def _order(trials: list[Trial]) -> dict[str, str]:
    """Return a digest of when each lasting file changes, to notice runs that handle their files in another order."""
    points: dict[str, set[int]] = defaultdict(set)
    for trial in trials:
        path = trial.operation.subject if trial.operation else ""
        if trial.recording.history.start.get(path) or trial.survey.end.get(path):
            points[path].add(trial.state.point)
    return {_digest(path): _digest(sorted(at)) for path, at in points.items()}


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def borrow(own: Sequence[Trial], others: Sequence[Trial], workers: Workers, coverage: Coverage) -> None:
    """Try other shards' states where this shard needs them to reach its verdict. They are not counted as its own."""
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
    """Return a sort key that puts states with no losses first, and then those nearest to one of the points."""
    point = trial.state.point
    at = bisect_left(points, point)
    return trial.state.has_losses, min(abs(point - each) for each in points[max(at - 1, 0) : at + 1])
