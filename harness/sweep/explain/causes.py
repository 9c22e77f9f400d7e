"""Why states failed: the bad ones, grouped by cause.

A pattern is named only where the operations show it, or where a recovery on a changed state proves it.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from harness import trace
from harness.record.verdict import Verdict
from harness.sweep import patterns
from harness.sweep.explain.shrinking import smallest_loss
from harness.sweep.model.history import State
from harness.sweep.model.operations import Operation
from harness.sweep.patterns import Pattern
from harness.sweep.record.recorder import Recording
from harness.sweep.recover.trials import Trial, shape

Fails = Callable[[Trial, State], bool]
"""Runs the recovery on another state of the same recording."""
_LOCK = re.compile(r"(?i)(lock|\.lck|\.pid)[^/]*$")
_MOST_SHRUNK = 4
"""For one fault and one failing line."""


@dataclass(eq=False)
class Cause:
    pattern: Pattern
    trials: list[Trial]
    witness: Trial
    """The state to show, which may have lost less than any that was tried."""
    paths: list[str] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)

    @property
    def kind(self) -> object:
        lacks_fsync = self.lost and self.pattern in (patterns.EARLY_ACK, patterns.UNSYNCED)
        return patterns.UNSYNCED if lacks_fsync else self.pattern, self.witness.state.fault, bool(self.witness.after)

    def is_like(self, other: "Cause") -> bool:
        ours, theirs = self.witness, other.witness
        if self.kind != other.kind:
            return False
        same_file = not set(map(shape, self.paths)).isdisjoint(map(shape, other.paths))
        return same_file or (ours.line == theirs.line and self.pattern is not patterns.STALE_LOCK)


def find_causes(trials: list[Trial], fails: Fails) -> list[Cause]:
    by_recording: dict[Recording, list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.outcome and not trial.fault.pattern:
            by_recording[trial.recording].append(trial)
    causes = [cause for group in by_recording.values() for cause in _windows(group, fails)]
    bad = [trial for trial in trials if trial.verdict is Verdict.FAIL]
    causes += _losses([trial for trial in bad if trial.state.has_losses and not trial.fault.pattern], causes, fails)
    for trial in bad:
        if pattern := trial.fault.pattern:
            causes.append(Cause(pattern, [trial], trial, [(trial.operation or Operation("")).path]))
    merged: list[Cause] = []
    for cause in causes:
        if like := next(filter(cause.is_like, merged), None):
            like.trials += cause.trials
            like.paths += [path for path in cause.paths if path not in like.paths][: 100 - len(like.paths)]
        else:
            merged.append(cause)
    return merged


def _windows(trials: list[Trial], fails: Fails) -> Iterator[Cause]:
    """Where nothing was lost, bad states come in runs: one operation opens each, and another closes it."""
    survey = trials[0].survey
    whole = {trial.state.image.key: trial for trial in trials if not trial.state.has_losses and not trial.state.torn}
    torn = {trial.state.point: trial for trial in trials if trial.state.torn and trial.verdict is Verdict.FAIL}
    window: list[Trial] = []
    follows_good = is_exact = True
    for point in survey.points:
        trial = whole.get(survey.keys[point])
        is_good = bool(trial and trial.verdict is Verdict.PASS)
        is_bad = trial and trial.verdict is Verdict.FAIL and trial.state.point == point
        if window and (is_good or (trial and is_bad and _takes_lock(trial.operation))):
            yield _explain(window, point, is_exact, fails)
            window, follows_good = [], True
        for each in filter(None, [trial if is_bad else None, torn.get(point)]):
            is_exact = is_exact if window else follows_good or is_good
            window.append(each)
        follows_good = bool(trial)
    if window:
        yield _explain(window, None, is_exact, fails)


def _takes_lock(operation: Operation | None) -> bool:
    return bool(operation and operation.kind == trace.CREATE and _LOCK.search(operation.path))


def _explain(window: list[Trial], closed_at: int | None, is_exact: bool, fails: Fails) -> Cause:
    first = window[0]
    state, opener, history = first.state, first.operation, first.recording.history
    during = history.operations[state.point : closed_at]

    def cause(pattern: Pattern, operation: Operation | None = opener) -> Cause:
        return Cause(pattern, window, first, [operation.path] if operation else [])

    if closed_at is None and window[-1].state.point == len(history.operations) and not first.after:
        return replace(cause(patterns.NO_CRASH, None), witness=window[-1])
    if not is_exact:  # the states before it were left out of the sample
        return cause(patterns.OTHER)
    earlier = opener.seen if opener else first.recording.past.setup_end
    if earlier < state.seen and not state.torn and during and not fails(first, state._replace(seen=earlier)):
        return cause(patterns.EARLY_ACK, during[-1]._replace(path=during[-1].subject))
    if not opener:
        return cause(patterns.OTHER)
    own = [each.kind for each in during if each.path == opener.path]
    if opener.kind == trace.CREATE and (_takes_lock(opener) or trace.REMOVE in own or trace.RENAME in own):
        return cause(patterns.STALE_LOCK if _takes_lock(opener) else patterns.LEFT_BEHIND)
    before = state.whole.get(opener.path)
    if state.torn and before and opener.number >= before.content.size > 0:
        return cause(patterns.TORN)
    if opener.kind in (trace.CREATE, trace.TRUNCATE, trace.WRITE) and {trace.WRITE, trace.REPLACE} & set(own):
        appends = opener.kind == trace.WRITE and before and 0 < opener.number == before.content.size - opener.length
        return cause(patterns.BETWEEN_WRITES if appends and not state.torn else patterns.IN_PLACE)
    if opener.kind in (trace.REMOVE, trace.RENAME) and any(each.subject == opener.path for each in during):
        return cause(patterns.GAP)
    return cause(patterns.OTHER)


def _losses(trials: list[Trial], windows: list[Cause], fails: Fails) -> Iterator[Cause]:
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
