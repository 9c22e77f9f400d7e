"""Why states failed in which a power cut had lost something."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from harness import trace
from harness.sweep import patterns
from harness.sweep.explain.base import Cause, Fails
from harness.sweep.explain.shrinking import smallest_loss
from harness.sweep.model.history import State
from harness.sweep.recover.trials import Trial, shape

_MOST_SHRUNK = 4
"""For one fault and one failing line."""


def causes_of_losses(trials: list[Trial], windows: list[Cause], fails: Fails) -> Iterator[Cause]:
    """Shrink one, and put down to the same cause every other that lost the same files."""
    alike = {(each.state.image.key, each.line): cause for cause in windows for each in cause.trials}
    at_point = {
        (each.recording, each.state.point): cause for cause in windows for each in cause.trials if not each.state.torn
    }
    rest: dict[object, list[Trial]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: (bool(trial.state.cut), trial.state.point)):
        # One that a kill can leave as well, or that is bad before anything is lost, is no news.
        state = trial.state
        known = alike.get((state.image.key, trial.line)) or alike.get((state.whole.key, trial.line))
        if known := known or at_point.get((trial.recording, state.point)):
            known.trials.append(trial)
        else:
            rest[trial.state.fault, trial.line, bool(trial.after)].append(trial)
    for group in rest.values():
        for turn in itertools.count(1):
            cause = _shrunk(group[0], fails)
            culprits = _lost_files(cause.witness.state)
            cause.trials += [each for each in group[1:] if turn == _MOST_SHRUNK or culprits <= _lost_files(each.state)]
            yield cause
            explained = set(cause.trials)
            if not (group := [each for each in group if each not in explained]):
                break


def _lost_files(state: State) -> set[str]:
    return set(map(shape, state.whole.changed(state.image)))


def _shrunk(trial: Trial, fails: Fails) -> Cause:
    operations = trial.recording.history.operations
    state, lost = smallest_loss(trial.recording.history, trial.state, lambda state: fails(trial, state))
    witness = replace(trial, state=state)
    if not lost:
        return Cause(patterns.OTHER, [trial], witness)
    first = operations[lost[0]]
    named = [operations[index] for index in lost if operations[index].kind not in trace.CONTENT_CHANGES]
    if named:
        return Cause(patterns.FOLDER_UNSYNCED, [trial], witness, [named[0].subject], lost)
    for each in operations[lost[0] : state.point]:
        if each.kind in (trace.RENAME, trace.EXCHANGE, trace.LINK) and (
            each.path == first.path or each.inode == first.inode
        ):
            return Cause(patterns.RENAME_UNSYNCED, [trial], witness, [each.subject], lost)
    if first.flags & trace.JOINED:
        return Cause(patterns.RENAME_UNSYNCED, [trial], witness, [first.path], lost)
    if first.seen < state.seen and not fails(trial, state._replace(seen=first.seen)):
        return Cause(patterns.EARLY_ACK, [trial], witness, [first.path], lost)
    return Cause(patterns.TORN if state.cut else patterns.UNSYNCED, [trial], witness, [first.path], lost)
