"""The last stage: decide whether the result can be trusted, and say what was tested and what was not."""

from collections import Counter
from dataclasses import replace

from harness.errors import Unknown
from harness.record.run import Failure
from harness.record.sweep import CheckCount, CrashPoint
from harness.record.verdict import Verdict
from harness.runner.loading.sweep_settings import FAULTS
from harness.runtime.confining import refusal_message
from harness.runtime.failures import failure
from harness.sweep.faults.base import fault_named
from harness.sweep.faults.power_strict import PowerStrict
from harness.sweep.model.operations import shape
from harness.sweep.record.capturing import CapturingRecorder
from harness.sweep.recover import proving
from harness.sweep.recover.trials import Trial
from harness.sweep.stages.explaining import Explained
from harness.sweep.stages.extent import judge_extent
from harness.sweep.stages.judging import checks_in
from harness.sweep.stages.recovering import Recovered
from harness.units import show_duration
from harness.wording import plural, some

_UNSEEN_REFUSAL = "With no tracer, a write outside the sandbox may have been refused unseen. See --allow-write."
_UNASKED_SAMPLE = (
    "the checks held in every state that was caught, but with no tracer those are only a sample, which misses most "
    "brief damage. Sweep where the work can be traced; or, to accept a sample, give a --budget or a --limit"
)


def summarise(explained: Explained, *, prove: bool) -> list[Failure]:
    """Complete the stored result, and return the sweep's failures. Raise UNKNOWN if the result proves nothing."""
    recovered, failures = explained.recovered, explained.failures
    planned, judge = recovered.planned, recovered.judge
    workspace = planned.workspace
    swept, result = workspace.swept, workspace.context.evidence.result
    swept.judged, swept.checks = judge.criteria, _count_judged(recovered)
    if failures and (doubt := judge.doubt_about_failures()):
        swept.tried = [_crash_point(trial, Verdict.UNKNOWN, None) for trial in recovered.trials]
        raise doubt
    swept.findings, swept.failed = explained.findings, len(explained.finding_of)
    swept.tried = [_crash_point(trial, trial.verdict, explained.finding_of.get(trial)) for trial in recovered.trials]
    result.expected_failures += [each for each in failures if each.is_accepted]
    failures = [each for each in failures if not each.is_accepted] + judge_extent(recovered)
    failures += [failure(reason, workspace.crash.node.place) for reason in planned.untested]
    try:
        # Check this even if there are FAILs, because `report --baseline` may later accept them and give a PASS.
        if all(each.verdict is Verdict.FAIL for each in failures):
            _require_meaningful_pass(recovered, has_findings=bool(explained.findings))
    except Unknown as reason:
        if not failures:
            raise
        result.unknown_if_accepted.append(failure(reason, workspace.crash.node.place))
    if failures and not workspace.context.mode.traced and workspace.refusals.confinement.orders:
        result.notes.append(_UNSEEN_REFUSAL)
    _note_scope(recovered)
    swept.restrictions = _restrictions(recovered)
    if prove and not explained.failures:
        result.notes.append(proving.prove(judge.recovery, planned.recorded.work, planned.survey.end))
    result.proof_not_run = prove and bool(explained.failures)
    if result.sandbox:  # The user keeps the sandbox, and expects to find in it what the work left.
        workspace.restorer.put(planned.survey.end)
    return failures


def _restrictions(recovered: Recovered) -> list[str]:
    """Return each thing that narrowed the sweep, in words that are the same in another run with the same options."""
    workspace = recovered.planned.workspace
    settings, show = workspace.settings, workspace.context.sandbox.show
    found = [
        settings.only and f"only {sorted(show(str(glob)) for glob in settings.only)}",
        *(f"ignore {show(str(glob))}" for glob in settings.ignore),
        settings.from_ and f"from {settings.from_.pattern}",
        settings.fs and f"fs {settings.fs}",
        settings.depth == 1 and "depth 1",
        workspace.swept.left_out > recovered.spared and "a sample",
        not workspace.context.mode.traced and "no tracer",
    ]
    return [each for each in found if each and isinstance(each, str)]


def _count_judged(recovered: Recovered) -> list[CheckCount]:
    """Count the states in which each check had something to judge, and was neither skipped nor left unreached."""
    times = Counter(place for trial in recovered.trials if trial.outcome for place in trial.outcome.coverage.exercised)
    checks = checks_in(recovered.planned.workspace.recovery_steps)
    return [CheckCount(name, each.node.place.line, times[each.node.place]) for name, each in checks]


def _crash_point(trial: Trial, verdict: Verdict | None, finding: int | None) -> CrashPoint:
    """Return the stored form of a tried state. A failure that belongs to no confirmed finding is UNKNOWN."""
    if verdict is None or (verdict is Verdict.FAIL and finding is None):
        verdict = Verdict.UNKNOWN
    return CrashPoint((trial.after or trial).state.point, trial.state.fault, trial.last_change, verdict, finding)


def _require_meaningful_pass(recovered: Recovered, *, has_findings: bool) -> None:
    """Raise UNKNOWN if the states that passed did so for a reason that says nothing about the app."""
    planned, recovery = recovered.planned, recovered.judge.recovery
    workspace = planned.workspace
    _require_no_help_from_confinement(recovered)
    # Verify that `--check` can fail. That is not needed if it is the only judge and has already produced a finding.
    if workspace.request.check and (recovery.final_check or not has_findings):
        check_alone = replace(recovery, steps=recovery.steps[-1:], final_check=None)
        proving.require_check_can_fail(check_alone, planned.recorded.work, planned.survey, workspace.recorder.store)
    workspace.swept.remarks[:0] = recovered.judge.remarks_on_pass()
    if isinstance(workspace.recorder, CapturingRecorder):
        has_users_check = bool(workspace.request.check or not workspace.request.command)
        workspace.recorder.vouch(workspace.swept, workspace.requested_faults, has_users_check=has_users_check)
        if has_users_check and not workspace.settings.asks_for_sample:
            raise Unknown(_UNASKED_SAMPLE)


def _require_no_help_from_confinement(recovered: Recovered) -> None:
    """Raise UNKNOWN if a recovery passed only because confinement refused it a write. Record the harmless refusals."""
    refusals = recovered.planned.workspace.refusals
    outcomes = [trial.outcome for trial in recovered.trials if trial.outcome]
    if paths := next((each.refused for each in outcomes if each.depends_on_refusal), None):
        why = refusal_message(paths, refusals.advise(paths, True))
        raise Unknown(f"the recovery passes only while it is confined: {why}")
    # A temporary file may get a new name in each recovery, so only one name of each shape is listed.
    refusals.harmless += refusals.untried({shape(path): path for each in outcomes for path in each.refused}.values())


def _note_scope(recovered: Recovered) -> None:
    """Add to the result what the sweep left untried, for the line that is printed with a PASS."""
    workspace, unreached = recovered.planned.workspace, recovered.unreached
    swept, settings = workspace.swept, workspace.settings
    where = f" in shard {swept.part.index}/{swept.part.count}" if swept.part else ""
    unsampled = swept.left_out - unreached - recovered.spared
    if settings.budget and unreached:
        total = swept.states + swept.left_out - recovered.spared
        share = f"{percent}%" if (percent := 100 * swept.states // total) else "under 1%"
        swept.remarks.append(
            f"the budget of {show_duration(settings.budget)} ran out after {share} of {total:,} states{where}"
        )
    if swept.refused:
        swept.remarks.append(f"it was refused a change to {some(swept.refused, 3)}, which made no difference")
    covered = {milder.name for name in swept.faults for milder in fault_named(name).with_milder()}
    narrowing = [key for key in ("from", "only", "ignore") if getattr(settings, settings.fields[key][0])]
    if swept.fs:
        covered.add(PowerStrict.name)
    untried = [
        ", ".join(sorted(set(FAULTS) - covered, key=lambda name: (not fault_named(name).is_modelled, name))),
        unsampled and f"{plural(unsampled, 'state')} left out of the sample",
        recovered.spared and f"{plural(recovered.spared, 'more state')} of Chromium's housekeeping{where}",
        unreached and f"{plural(unreached, 'state')} past the budget{where}",
        narrowing and f"the points that the sweep's {' and '.join(narrowing)} leave{'s' * (len(narrowing) == 1)} out",
        any(trial.state.is_extra for trial in recovered.trials) and "orders of unsynced changes beyond a chosen set",
        swept.fs and f"what POSIX allows and {swept.fs} did not do",
        settings.depth == 1 and "a crash during the recovery",
    ]
    swept.untried = [*(each for each in untried if each and isinstance(each, str)), *swept.untried]
