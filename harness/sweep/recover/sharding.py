"""Splits one sweep's states between the jobs of a CI matrix. Each job records the work for itself.

Two runs of a real app never list quite the same states, so a state cannot be given to a shard by its number. It is
given by its group: the part of its class that does not depend on timing or on random names.

A class is never split, so shards can be uneven. Each shard has its own time budget, but a `limit` applies to all shards
together. The merged result is UNKNOWN if one shard's recording has a group of states that is missing from the recording
of the shard responsible for that group.
"""

import hashlib
import os
from bisect import bisect_left
from collections.abc import Sequence
from heapq import nsmallest

from harness.record.sweep import SweepPart
from harness.record.verdict import Verdict
from harness.runner.phases import never_exercised
from harness.runtime.coverage import Coverage
from harness.sweep.recover.trials import Trial
from harness.sweep.recover.workers import Workers

_MOST_BORROWED = 500
"""The most states of other shards that a shard tries in order to identify a cause. It is a chosen bound on the time."""
_MOST_CROSS_CHECKS = 20
"""The most files for which a shard also tries another shard's state after the file's last change.

The number is a chosen bound.
"""


def take(trials: list[Trial], part: SweepPart) -> set[Trial]:
    """Return the states that this shard must try.

    Also store in `part` which groups of states it took and which it left, so that a merge of the shards can check that
    no group was missed.
    """
    groups = {trial: _group(trial) for trial in trials}
    mine = {trial for trial, group in groups.items() if int(group, 16) % part.count == part.index - 1}
    part.plan = _digest([(trial.state.point, group) for trial, group in groups.items()])
    part.taken = sorted({groups[trial] for trial in mine})
    others = (trial for trial in trials if trial not in mine and not trial.state_class.is_housekeeping)
    part.left_to_others = sorted({groups[trial] for trial in others})
    return mine


def _group(trial: Trial) -> str:
    """Return a digest of the state's fault, last operation and file. A new file counts only by its extension."""
    state_class, start = trial.state_class, trial.recording.history.start
    is_lasting = state_class.loss or (trial.operation and trial.survey.end.get(trial.operation.subject))
    files = [name if start.get(name) else _extension(name) if is_lasting else "" for name in state_class.files]
    return _digest([state_class.fault, bool(state_class.loss), state_class.before, sorted(set(files) - {""})])


def _extension(name: str) -> str:
    """Return the file name's extension, or an empty string if the extension looks randomly generated."""
    extension = os.path.splitext(name)[1]
    return extension if extension[1:].replace("-", "").isalpha() and extension.islower() else ""


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def borrow(
    own: Sequence[Trial], others: Sequence[Trial], workers: Workers, coverage: Coverage, part: SweepPart
) -> None:
    """Try other shards' states where this shard needs them to reach its verdict. They are not counted as its own."""
    if failed := sorted(trial.state.point for trial in own if trial.verdict is Verdict.FAIL):
        # A cause is named from the states around those that fail.
        nearest = set(nsmallest(_MOST_BORROWED, others, key=lambda trial: _distance(trial, failed)))
        workers.try_all([trial for trial in others if trial in nearest])
    elif all(trial.verdict is Verdict.PASS for trial in own):
        # The shards' runs may change their files in different orders. A failing state may then occur only in the run of
        # a shard that is not responsible for it, so a few such states are tried here too.
        workers.try_all(between_files := _last_change_of_each_file(others))
        part.failed_for_another = next((each.moment for each in between_files if each.verdict is Verdict.FAIL), "")
        # A check that had nothing to judge in this shard's states may have something to judge in another shard's.
        for trial in others:
            if workers.budget.is_spent or not (coverage.unjudged_crash or never_exercised(coverage)):
                return
            workers.try_all([trial])
            assert trial.outcome
            coverage.add(trial.outcome.coverage)


def _last_change_of_each_file(trials: Sequence[Trial]) -> list[Trial]:
    """Return the state after the last change to each of the first few files that exist before or after the work."""
    lasts = {
        trial.operation.subject: trial
        for trial in trials
        if trial.operation and not (trial.state.has_losses or trial.state_class.is_housekeeping)
        if trial.recording.history.start.get(trial.operation.path) or trial.survey.end.get(trial.operation.subject)
    }
    return list(lasts.values())[:_MOST_CROSS_CHECKS]


def _distance(trial: Trial, points: list[int]) -> tuple[bool, int]:
    """Return a sort key that puts states with no losses first, and then those nearest to one of the points."""
    point = trial.state.point
    at = bisect_left(points, point)
    return trial.state.has_losses, min(abs(point - each) for each in points[max(at - 1, 0) : at + 1])
