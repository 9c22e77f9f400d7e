"""Groups the failed states by cause.

A kind of bug (a `Pattern`) is reported only if an experiment proves it: the recovery runs again on an edited state.
`proofs` does that for states that lost no writes, and `losses` for those that did. A "window" is a stretch of
consecutive failed states.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from harness import trace
from harness.data.chromium_profile import FileRole
from harness.record.verdict import Verdict
from harness.sweep import patterns
from harness.sweep.explain import proofs, repairs
from harness.sweep.explain.cause import Cause, Fails
from harness.sweep.explain.losses import causes_of_losses
from harness.sweep.explain.proofs import Passes, Proved, Suspicion
from harness.sweep.explain.ranking import by_worth, looks_like_lock
from harness.sweep.model.image import Image
from harness.sweep.model.operations import Operation
from harness.sweep.record.recorder import Recording
from harness.sweep.recover.trials import Trial

_MOST_PARTS = 8
"""The most files in one window that are tested as separate causes. It is a chosen bound on the extra recoveries."""


def find_causes(trials: list[Trial], fails: Fails, passes: Passes) -> list[Cause]:
    by_recording: dict[Recording, list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.outcome and not trial.pattern:
            by_recording[trial.recording].append(trial)
    causes: list[Cause] = []
    bad = [trial for trial in trials if trial.verdict is Verdict.FAIL]
    lossy = [trial for trial in bad if trial.state.has_losses and not trial.pattern]
    for group in by_recording.values():
        survived = [trial.state.image for trial in group if trial.verdict is Verdict.PASS]
        proofs_made: dict[object, Proved | None] = {}
        for window in _windows(group):
            causes += _explain(window, survived, proofs_made, fails, passes)
    explained = {trial for cause in causes for trial in cause.trials}
    lossy = [trial for trial in lossy if trial not in explained]
    for cause in list(causes_of_losses(lossy, causes, fails)):
        is_about_files = cause.lost and cause.pattern is not patterns.EARLY_ACK
        if is_about_files and (paths := proofs.deleted_too_early(cause.witness, passes)):
            cause.pattern, cause.paths = patterns.EARLY_DELETE, paths
        causes.append(cause)
    for trial in bad:
        if pattern := trial.pattern:
            causes.append(
                Cause(pattern, [trial], trial, list(trial.locks) or [(trial.operation or Operation("")).path])
            )
    merged = _merged(causes)
    for cause in merged:
        if cause.pattern is cause.witness.fault.pattern:
            fix = proofs.fix_after_error(cause.witness, cause.pattern.fix, passes)
            cause.pattern = cause.pattern._replace(fix=fix)
    return merged


def _merged(causes: list[Cause]) -> list[Cause]:
    """Merge similar causes. The one that concerns the user's own data is preferred as the example of its group."""
    if not causes:
        return []
    first = causes[0].witness
    worth = by_worth(first.recording.history.start, first.survey.end)
    merged: list[Cause] = []
    for cause in sorted(causes, key=lambda cause: _rank(cause, worth(cause.paths[0])[1] if cause.paths else False)):
        if like := next(filter(cause.is_like, merged), None):
            merged[merged.index(like)] = Cause.merging([*like.origins, cause])
        else:
            merged.append(Cause.merging([cause]))
    return merged


def _rank(cause: Cause, is_backup: bool) -> tuple[bool, bool]:
    witness = cause.witness
    return witness.state.has_losses or bool(witness.pattern), is_backup


@dataclass
class _FailedStretch:
    """A stretch of consecutive failed states that lost no writes. One operation opens it, and a later one closes it."""

    before: Image
    """The last state that passed."""
    is_exact: bool
    """Whether the state just before the window was tried, and not left out of a sample."""
    trials: list[Trial] = field(default_factory=list)
    closer: Trial | None = None
    """The first state after the window that passed."""
    closed_at: int | None = None
    with_losses: list[Trial] = field(default_factory=list)
    """The failed states that lost writes, from crash points in this stretch at which no loss-free state was tried."""


def _windows(trials: list[Trial]) -> Iterator[_FailedStretch]:
    survey = trials[0].survey
    whole = {trial.state.image.key: trial for trial in trials if not trial.state.has_losses and not trial.state.torn}
    torn: dict[int, list[Trial]] = defaultdict(list)
    lossy: dict[int, list[Trial]] = defaultdict(list)
    for each in trials:
        if each.verdict is Verdict.FAIL and (each.state.torn or each.state.has_losses):
            (torn if each.state.torn else lossy)[each.state.point].append(each)
    window, good, follows_tried = None, trials[0].recording.history.start, True
    for point in survey.points:
        trial = whole.get(survey.keys[point])
        is_good = trial is not None and trial.verdict is Verdict.PASS
        if trial and is_good:
            if window:
                yield replace(window, closer=trial, closed_at=point)
            window, good = None, trial.state.image
        is_bad = trial is not None and trial.verdict is Verdict.FAIL and trial.state.point == point
        if bad := [*([trial] if trial and is_bad else []), *torn[point]]:
            window = window or _FailedStretch(good, follows_tried or is_good)
            window.trials += bad
        if window and not trial:
            window.with_losses += [each for each in lossy[point] if each.line == window.trials[-1].line]
        follows_tried = bool(trial)
    if window:
        yield window


def _explain(
    window: _FailedStretch,
    survived: list[Image],
    proofs_made: dict[object, Proved | None],
    fails: Fails,
    passes: Passes,
) -> list[Cause]:
    """Return the causes of the failures in `window`, which is a stretch of consecutive failed crash states.

    One kind of damage can hide another, so each later change is also tried alone, on top of the last state that passed.
    `proofs_made` caches each proven cause, for later stretches in which the same operations make the same line of the
    scenario fail.
    """
    first, last = window.trials[0], window.trials[-1]
    history, closing = first.recording.history, window.closer.state.image if window.closer else None

    def proved(trial: Trial, image: Image) -> Cause | None:
        during = history.operations[trial.state.point : window.closed_at]
        steps = [(each.kind, each.path, each.other) for each in [trial.operation or Operation(""), *during]]
        key = (*steps, bool(trial.state.torn), trial.line, window.is_exact, bool(closing))
        if key not in proofs_made:
            suspicion = Suspicion(trial, image, during, closing if window.is_exact else None, survived, passes)
            proofs_made[key] = suspicion.prove()
        found = proofs_made[key]
        return Cause(found.pattern, [], trial, found.paths) if found else None

    cause = proved(first, first.state.image)
    if not cause and not closing and last.state.point == len(history.operations) and not first.after:
        return [Cause(patterns.NO_CRASH, window.trials + window.with_losses, last)]
    opened = [first.operation.path] if first.operation else []
    causes, suspected = [cause or Cause(patterns.OTHER, [], first, opened)], set(opened)
    for previous, trial in zip([first, *window.trials], window.trials, strict=False):
        opener = trial.operation
        if (
            opener
            and opener.path not in suspected
            and len(suspected) < _MOST_PARTS
            and history.chromium.role(opener.path) is FileRole.OWN
            and _may_harm(opener, history.start)
        ):
            suspected.add(opener.path)
            alone = repairs.as_in(trial.state.image, window.before, previous.state.image.changed(trial.state.image))
            if fails(trial, trial.state._replace(image=alone)):
                if cause := proved(trial, alone):
                    causes.append(cause)
                else:
                    causes[-1].harmful_alone.add(trial)
        causes[-1].trials.append(trial)
    causes[-1].trials += window.with_losses
    return causes


def _may_harm(operation: Operation, start: Image) -> bool:
    if operation.kind == trace.CREATE:
        return looks_like_lock(operation.path)
    return operation.kind in (trace.REMOVE, trace.RENAME, *trace.CONTENT_CHANGES) and bool(start.get(operation.path))
