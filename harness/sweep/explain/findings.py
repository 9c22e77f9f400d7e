"""From tried states to the record: each cause is run again, saved, and told."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace as replace_fields
from pathlib import Path

from msgspec.structs import replace

from harness import trace
from harness.errors import Unknown
from harness.record.run import Failure, ScenarioResult
from harness.record.sweep import CrashPoint, Finding, Kinship, SweepResult
from harness.record.verdict import Verdict
from harness.runtime.evidence import Evidence, EvidenceFolder
from harness.sweep import patterns
from harness.sweep.explain.base import Cause
from harness.sweep.model.history import State
from harness.sweep.model.operations import shape, show
from harness.sweep.recover.recovery import Recovery
from harness.sweep.recover.trials import Trial
from harness.wording import plural, some

_AROUND = 4
_MOST_LOST = 12
_MOST_WITNESSES = 3
_MOST_UNKNOWNS = 5

Save = Callable[[Trial, Path], None]
Told = Callable[[Finding, Trial, list[Trial], int], None]
"""Hears of each finding, with the state that was saved for it, all its states, and its number."""


def report(
    trials: list[Trial],
    tried: list[Trial],
    recovery: Recovery,
    evidence: Evidence,
    save: Save,
    swept: SweepResult,
    told: Told | None,
) -> list[Failure]:
    """`tried` has other shards' states too, which help to name a cause and are not counted."""

    def fails(trial: Trial, state: State) -> bool:
        return recovery.run(state.image, trial.source.past, state.seen).verdict is Verdict.FAIL

    def passes(trial: Trial, state: State) -> bool:
        return recovery.run(state.image, trial.source.past, state.seen).verdict is Verdict.PASS

    failures: list[Failure] = []
    numbers: dict[Trial, int] = {}
    own, causes = set(trials), []
    if any(trial.verdict is Verdict.FAIL for trial in trials):
        from harness.sweep.explain.causes import find_causes

        causes = find_causes(tried, fails, passes)
    for cause in causes:
        number, cause.trials = len(swept.findings), [trial for trial in cause.trials if trial in own]
        if not cause.trials:
            continue
        try:
            confirmed = _confirm(cause, recovery, f"finding-{number + 1}")
        except Unknown as refusal:
            message = f"{plural(len(cause.trials), 'state')} cannot be judged: in the recovery, {refusal.message}"
            failures.append(Failure(message=message, verdict=Verdict.UNKNOWN, actual=refusal.actual))
            continue
        if confirmed:
            finding, failure = _tell(cause, *confirmed, evidence, save, number + 1)
            finding.kinship = _kinship(cause, finding) if swept.part else None
            if told:
                told(finding, confirmed[0], cause.trials, number + 1)
            swept.findings.append(finding)
            failures.append(failure)
            numbers |= dict.fromkeys(cause.trials, number)
        else:
            failures.append(_flaky(cause))
    swept.tried = [
        CrashPoint(
            (trial.after or trial).state.point, trial.state.fault, _last_made(trial), verdict, numbers.get(trial)
        )
        for trial in trials
        if (verdict := Verdict.UNKNOWN if trial.verdict is Verdict.FAIL and trial not in numbers else trial.verdict)
    ]
    swept.failed = len(numbers)
    return failures + _unknowns(trials)


def _last_made(trial: Trial) -> str:
    return trial.moment.removeprefix("after ")


def _confirm(cause: Cause, recovery: Recovery, name: str) -> tuple[Trial, ScenarioResult] | None:
    """A state that fails a second time, alone and put back from nothing."""
    whole = recovery.blueprint.folder
    for trial in [cause.witness, *cause.trials][:_MOST_WITNESSES]:
        blueprint = replace_fields(recovery.quiet(), folder=EvidenceFolder(whole.run_folder, f"{whole.name}/{name}"))
        recovery.restorer.image = None
        outcome = recovery.confirm(blueprint, trial.state.image, trial.source.past, trial.state.seen)
        if outcome.verdict is Verdict.FAIL:
            return trial, blueprint.result
    return None


def _tell(
    cause: Cause, witness: Trial, result: ScenarioResult, evidence: Evidence, save: Save, number: int
) -> tuple[Finding, Failure]:
    state, operations = witness.state, witness.recording.history.operations
    folder = evidence.folder.make(private=True) / f"case-{number}"
    save(witness, folder)
    for attachment in result.attachments:
        evidence.result.attachments.append(replace(attachment, title=f"Finding {number}: {attachment.title}"))
    faults = [each for each in result.failures if each.verdict is Verdict.FAIL]
    message = "; ".join(each.message for each in faults)
    title, fix = cause.pattern
    subject = witness.moment if cause.pattern is patterns.OTHER else some([show(path) for path in cause.paths], 3)
    lost = list(cause.lost_in_words) if witness is cause.witness else []
    if state.cut and state.cut[1]:
        lost = [f"all but {plural(state.cut[1], 'byte')} of {operations[state.cut[0]]}"]
    if len(lost) > _MOST_LOST:
        lost[_MOST_LOST - 1 :] = [f"and {len(lost) - _MOST_LOST + 1:,} more"]
    finding = Finding(
        title=("in the recovery: " if witness.after and cause.pattern is not patterns.OTHER else "")
        + title.format(subject),
        fault=state.fault,
        states=len(cause.trials),
        message=message,
        before=_around(witness, range(state.point - 1, -1, -1))[::-1],
        after=_around(witness, range(state.point, len(operations))),
        lost=lost,
        fix=fix,
        case=str(folder),
        moment=witness.moment,
        last_lines=result.last_lines,
        notes=result.notes,
    )
    told = f"{message} [{state.fault}, {witness.moment}]"
    return finding, replace(faults[0], message=told, case=str(folder), stalled=False)


def _kinship(cause: Cause, finding: Finding) -> Kinship:
    paths = [show(path) for path in cause.paths]
    lead = finding.title.removesuffix(cause.pattern.title.format(some(paths, 3)))
    names_paths = "{}" in cause.pattern.title and lead != finding.title
    return Kinship(sorted(cause.marks), lead + cause.pattern.title if names_paths else "", paths)


def _around(trial: Trial, indexes: range) -> list[str]:
    """Those that made points, and the syncs between them, whose absence or presence is the story."""
    operations, counted = trial.recording.history.operations, set(trial.survey.changes)
    found = []
    for index in indexes:
        if index in counted or (operations[index].kind == trace.SYNC and len(counted) > len(operations) / 2):
            found.append(str(operations[index]))
        if len(found) == _AROUND:
            break
    return found


def _flaky(cause: Cause) -> Failure:
    trial = cause.trials[0]
    assert trial.outcome
    first = trial.outcome.failures[0]
    message = (
        f"{plural(len(cause.trials), 'state')} failed, but not when run again, so the recovery or its check is flaky: "
        f"{first.message} [{trial.state.fault}, {trial.moment}]"
    )
    return replace(first, message=message, verdict=Verdict.UNKNOWN, stalled=False)


def _unknowns(trials: list[Trial]) -> list[Failure]:
    groups: dict[object, list[tuple[Trial, Failure]]] = defaultdict(list)
    for trial in trials:
        if trial.outcome and trial.verdict is Verdict.UNKNOWN:
            first = trial.outcome.failures[0]
            groups[first.line, shape(first.message)].append((trial, first))
    failures = []
    for (trial, first), *others in list(groups.values())[:_MOST_UNKNOWNS]:
        more = f", and {plural(len(others), 'more state')}" if others else ""
        failures.append(
            replace(first, message=f"{first.message} [{trial.state.fault}, {trial.moment}{more}]", stalled=False)
        )
    return failures
