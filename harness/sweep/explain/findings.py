"""Confirms a cause by running one of its states again, and turns the cause into a finding and a failure."""

from collections import defaultdict
from dataclasses import dataclass
from dataclasses import replace as replace_fields
from pathlib import Path

from msgspec.structs import replace

from harness import trace
from harness.data.chromium_profile import FileRole
from harness.record.known import Known
from harness.record.run import Failure, ScenarioResult
from harness.record.sweep import Finding, Kinship
from harness.record.verdict import Verdict
from harness.runtime.evidence import EvidenceFolder
from harness.sweep.explain.cause import Cause
from harness.sweep.model.operations import shape, show
from harness.sweep.recover.recovery import Recovery
from harness.sweep.recover.trials import Trial
from harness.wording import plural, some

_AROUND = 4
"""How many operations a finding shows on each side of the crash. More would bury the one that matters."""
_MOST_LOST = 12
"""The most lost writes that a finding lists, so that it fits on a screen."""
_MOST_WITNESSES = 3
"""How many states of a cause are run again before its failure is called flaky. It is a chosen bound on the time."""
_MOST_UNKNOWNS = 5
"""The most distinct reasons for UNKNOWN states that are reported, so that they fit on a screen."""
_FIX_FOR_PAGE_STORAGE = (
    "Chromium writes this file, so the page must cope: check that the data is there after opening, and say that it is "
    "saved only once a strict IndexedDB transaction completes; keep what must never be lost in a file of your own"
)


@dataclass(frozen=True)
class Confirmed:
    """A cause, with one of its states that failed a second time."""

    cause: Cause
    trial: Trial
    result: ScenarioResult
    """The result of that second recovery, with its evidence."""

    @property
    def failures(self) -> list[Failure]:
        return [each for each in self.result.failures if each.verdict is Verdict.FAIL]


def confirm(cause: Cause, recovery: Recovery, folder_name: str) -> Confirmed | None:
    """Restore a state of the cause from scratch and run its recovery again. Return None if no state fails again."""
    parent = recovery.blueprint.folder
    folder = EvidenceFolder(parent.run_folder, f"{parent.name}/{folder_name}")
    for trial in [cause.witness, *cause.trials][:_MOST_WITNESSES]:
        blueprint = replace_fields(recovery.quiet(), folder=folder)
        recovery.restorer.image = None
        outcome = recovery.confirm(blueprint, trial.state.image, trial.source.past, trial.state.seen)
        if outcome.verdict is Verdict.FAIL:
            return Confirmed(cause, trial, blueprint.result)
    return None


def describe(confirmed: Confirmed, case: Path, *, is_shard: bool) -> Finding:
    """Return the finding for a cause whose state was saved in the folder `case`."""
    cause, witness = confirmed.cause, confirmed.trial
    state, operations = witness.state, witness.recording.history.operations
    lost = list(cause.lost_in_words) if witness is cause.witness else []
    if state.cut and state.cut[1]:
        lost = [f"all but {plural(state.cut[1], 'byte')} of {operations[state.cut[0]]}"]
    if len(lost) > _MOST_LOST:
        lost[_MOST_LOST - 1 :] = [f"and {len(lost) - _MOST_LOST + 1:,} more"]
    paths, template = [show(path) for path in cause.paths], cause.template if "{}" in cause.template else ""
    return Finding(
        title=cause.title(witness),
        fault=state.fault,
        states=len(cause.trials),
        message="; ".join(each.message for each in confirmed.failures),
        before=_around(witness, range(state.point - 1, -1, -1))[::-1],
        after=_around(witness, range(state.point, len(operations))),
        lost=lost,
        fix=_fix(cause),
        case=str(case),
        moment=witness.moment,
        last_lines=confirmed.result.last_lines,
        notes=[*confirmed.result.notes, *_other_failures(confirmed)],
        kinship=Kinship(sorted(cause.marks), template, paths) if is_shard else None,
    )


def _fix(cause: Cause) -> str | None:
    """Return the pattern's usual fix, unless the files are a page's storage, which only Chromium writes."""
    roles = set(map(cause.witness.recording.history.chromium.role, cause.paths))
    return _FIX_FOR_PAGE_STORAGE if roles == {FileRole.PAGE_STORAGE} else cause.pattern.fix


def _other_failures(confirmed: Confirmed) -> list[str]:
    """Return a note on the ways in which the cause's states fail that the confirmed state does not show."""
    shown = {part.id for failure in confirmed.failures for part in failure.parts}
    parts = (part for trial in confirmed.cause.trials for failure in trial.failures for part in failure.parts)
    others = {part.id: part.message.partition("\n")[0] for part in parts if part.id not in shown}
    return [f"in other states: {some(list(others.values()), 3)}"] if others else []


def failure_of(confirmed: Confirmed, finding: Finding, known: Known) -> Failure:
    message = f"{finding.message} [{finding.fault}, {finding.moment}]"
    found = replace(confirmed.failures[0], message=message, case=finding.case, stalled=False)
    found = found.made_of(confirmed.cause.parts)
    return replace(found, xfail=confirmed.cause.xfail, known=known.in_baseline(found.parts))


def _around(trial: Trial, indexes: range) -> list[str]:
    """Describe the first few operations at `indexes` that made crash points.

    Other syncs are included only if most of the recording's operations made crash points.
    """
    operations, counted = trial.recording.history.operations, set(trial.survey.changes)
    found = []
    for index in indexes:
        if trial.is_incidental(operations[index]):
            continue
        if index in counted or (operations[index].kind == trace.SYNC and len(counted) > len(operations) / 2):
            found.append(str(operations[index]))
        if len(found) == _AROUND:
            break
    return found


def flaky_failure(cause: Cause) -> Failure:
    """Return the UNKNOWN for a cause whose states did not fail when they were run again."""
    trial = cause.trials[0]
    assert trial.outcome
    first = trial.outcome.failures[0]
    message = (
        f"{plural(len(cause.trials), 'state')} failed, but not when run again, so the recovery or its check is flaky: "
        f"{first.message} [{trial.state.fault}, {trial.moment}]"
    )
    return replace(first, message=message, verdict=Verdict.UNKNOWN, stalled=False)


def unknown_failures(trials: list[Trial]) -> list[Failure]:
    """Return one failure for each distinct reason why states could not be judged."""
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
