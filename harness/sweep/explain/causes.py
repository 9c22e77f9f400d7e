"""Why states failed: the bad ones, grouped by cause.

A pattern is named only where the operations show it, or where a recovery on a changed state proves it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from harness import trace
from harness.record.verdict import Verdict
from harness.sweep import patterns
from harness.sweep.explain.base import Cause, Fails
from harness.sweep.explain.losses import causes_of_losses
from harness.sweep.model.operations import Operation
from harness.sweep.patterns import Pattern
from harness.sweep.record.recorder import Recording
from harness.sweep.recover.trials import Trial

_LOCK = re.compile(r"(?i)(lock|\.lck|\.pid)[^/]*$")


def find_causes(trials: list[Trial], fails: Fails) -> list[Cause]:
    by_recording: dict[Recording, list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.outcome and not trial.fault.pattern:
            by_recording[trial.recording].append(trial)
    causes = [cause for group in by_recording.values() for cause in _windows(group, fails)]
    bad = [trial for trial in trials if trial.verdict is Verdict.FAIL]
    lossy = [trial for trial in bad if trial.state.has_losses and not trial.fault.pattern]
    causes += causes_of_losses(lossy, causes, fails)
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
