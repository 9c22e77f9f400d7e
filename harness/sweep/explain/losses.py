"""Finds the causes of failed states in which a power cut lost some writes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness import trace
from harness.sweep import patterns
from harness.sweep.explain.cause import Cause, Fails
from harness.sweep.explain.shrinking import LostEdit, Shrunk, smallest_loss
from harness.sweep.model.history import State
from harness.sweep.model.operations import Operation, shape
from harness.sweep.patterns import Pattern
from harness.sweep.recover.trials import Trial

_MOST_SHRUNK = 4
"""The most states that are shrunk for one fault and one failing line. It is a chosen bound on the time."""


def causes_of_losses(trials: list[Trial], windows: list[Cause], fails: Fails) -> Iterator[Cause]:
    """Shrink one failed state, give its cause to every other state that lost the same files, and repeat.

    A state that one of the causes in `windows` already explains is added to that cause.
    """
    alike = {(each.state.image.key, each.line): cause for cause in windows for each in cause.trials}
    at_point = {
        (each.recording, each.state.point): cause for cause in windows for each in cause.trials if not each.state.torn
    }
    rest: dict[tuple[str, int | None, bool], list[Trial]] = defaultdict(list)
    for trial in sorted(trials, key=_plainest_first):
        # A state that a kill can leave too, or that fails even with nothing lost, has a cause already.
        state = trial.state
        known = alike.get((state.image.key, trial.line)) or alike.get((state.whole.key, trial.line))
        if known := known or at_point.get((trial.recording, state.point)):
            known.trials.append(trial)
        else:
            rest[trial.state.fault, trial.line, bool(trial.after)].append(trial)
    of_data: list[tuple[Cause, set[str]]] = []
    for group in rest.values():
        for earlier, spoilt in of_data:  # A milder fault may have shown the same cause already.
            if group and earlier.witness.line == group[0].line:
                earlier.trials += [each for each in group if spoilt <= _spoilt_files(each.state)]
                group = _unexplained(group, earlier)
        for turn in range(1, _MOST_SHRUNK + 1):
            if not group:
                break
            cause, lacks = _shrunk(group[0], fails)
            culprits = _lost_files(lacks.state)
            cause.trials += [each for each in group[1:] if turn == _MOST_SHRUNK or culprits <= _lost_files(each.state)]
            group = _unexplained(group, cause)
            if early := _as_if_never_made(cause, lacks, alike):
                early.trials += cause.trials
                continue
            cause.paths = _with_other_culprits(cause)
            if lacks.edits and not lacks.names:
                of_data.append((cause, culprits))
            yield cause


def _as_if_never_made(cause: Cause, lacks: Shrunk, alike: dict[tuple[int, int | None], Cause]) -> Cause | None:
    """Return an already known cause that also explains this state, if the state lost exactly one write.

    This applies if a crash just before that write fails in the same way, because the app acknowledged the write too
    early or left a record unfinished. It then makes no difference whether the write was torn, lost or never made.
    """
    if lacks.names or len(lacks.edits) != 1:
        return None
    before = cause.witness.survey.keys.get(lacks.edits[0].index)
    known = None if before is None else alike.get((before, cause.witness.line))
    return known if known and known.pattern in (patterns.EARLY_ACK, patterns.BETWEEN_WRITES) else None


def _plainest_first(trial: Trial) -> tuple[int, ...]:
    """Return a sort key that puts first the states that are quickest to shrink, and easiest to understand."""
    state, state_class = trial.state, trial.state_class
    lost_many = state_class.is_housekeeping, not state_class.files
    return len(trial.fault.with_milder()), *lost_many, state.is_extra, bool(state.cut), state.point


def _unexplained(trials: list[Trial], cause: Cause) -> list[Trial]:
    explained = set(cause.trials)
    return [each for each in trials if each not in explained]


def _with_other_culprits(cause: Cause) -> list[str]:
    """Return the cause's paths, and each other file whose loss alone makes one of the cause's states fail."""
    named = {cause.name_of(path): path for path in cause.paths}
    for trial in cause.trials[1:] if cause.paths else ():
        start, end = trial.recording.history.start, trial.survey.end
        lost = [path for path in trial.state.whole.changed(trial.state.image) if start.get(path) or end.get(path)]
        if len(lost) == 1:
            named.setdefault(cause.name_of(lost[0]), lost[0])
    return list(named.values())


def _lost_files(state: State) -> set[str]:
    return set(map(shape, state.whole.changed(state.image)))


def _spoilt_files(state: State) -> set[str]:
    """Return the files that kept their name in the state, but lost some of their content."""
    pairs = state.whole.differences(state.image)
    return {shape(path) for path, was, now in pairs if was and now and was.node == now.node and was != now}


def _shrunk(trial: Trial, fails: Fails) -> tuple[Cause, Shrunk]:
    operations = trial.recording.history.operations
    lacks = smallest_loss(trial.recording.history, trial.state, lambda state: fails(trial, state))
    lost = sorted([*lacks.names, *(each.index for each in lacks.edits)])
    # What a real file system left is shown as it was, not as the model would have it.
    witness = trial if trial.state.is_real else replace(trial, state=lacks.state)
    if not lost:
        return Cause(patterns.OTHER, [trial], witness), lacks
    pattern, path = _pattern(trial, lacks, fails)
    words = {each.index: _words(each, operations[each.index]) for each in lacks.edits}
    told = [words.get(index) or str(operations[index]) for index in lost]
    return Cause(pattern, [trial], witness, [path], lost, told), lacks


def _pattern(trial: Trial, lacks: Shrunk, fails: Fails) -> tuple[Pattern, str]:
    state, operations = lacks.state, trial.recording.history.operations
    if lacks.names:
        pattern = patterns.NAMES_REORDERED if lacks.needs_reordered_names else patterns.FOLDER_UNSYNCED
        return pattern, operations[lacks.names[0]].subject
    edit = lacks.edits[0]
    first = operations[edit.index]
    if renamed := _renamed(first, operations[edit.index : state.point]):
        return patterns.RENAME_UNSYNCED, renamed
    if first.flags & trace.JOINED and first.kind == trace.REPLACE:
        return patterns.RENAME_UNSYNCED, first.path
    # Shrinking keeps a write as zeros only if losing the write entirely does no harm. Such a write holds nothing that
    # was acknowledged, so it cannot be an early acknowledgement.
    if not edit.as_zeros and first.seen < state.seen and not fails(trial, state._replace(seen=first.seen)):
        return patterns.EARLY_ACK, first.path
    if state.cut:
        return patterns.TORN, first.path
    if edit.overtaken:
        return patterns.REORDERED, first.path
    if edit.as_zeros:
        return patterns.ZEROS, first.path
    return patterns.PAGES if edit.in_part else patterns.UNSYNCED, first.path


def _renamed(write: Operation, later: Sequence[Operation]) -> str | None:
    moves = (each for each in later if each.kind in (trace.RENAME, trace.EXCHANGE, trace.LINK))
    return next((each.subject for each in moves if each.path == write.path or each.inode == write.inode), None)


def _words(edit: LostEdit, operation: Operation) -> str:
    part = "part of " if edit.in_part else ""
    zeros = ", which leaves zeros" if edit.as_zeros else ""
    return f"{part}{operation}{zeros}" + (", though a later write landed" if edit.overtaken else "")
