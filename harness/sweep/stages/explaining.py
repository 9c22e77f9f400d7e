"""The fourth stage: group the failed states by cause, and confirm, save and describe one state for each cause."""

from dataclasses import dataclass

from msgspec.structs import replace

from harness.errors import Unknown
from harness.record.run import Failure
from harness.record.sweep import Finding
from harness.record.verdict import Verdict
from harness.sweep.explain import findings
from harness.sweep.explain.accepting import split_by_acceptance
from harness.sweep.explain.cause import Cause
from harness.sweep.explain.grouping import find_causes
from harness.sweep.model.history import State
from harness.sweep.recover import saved_states
from harness.sweep.recover.trials import Trial
from harness.sweep.stages.recovering import Recovered
from harness.wording import plural


@dataclass(frozen=True)
class Explained:
    recovered: Recovered
    findings: list[Finding]
    finding_of: dict[Trial, int]
    """The index in `findings` for each state whose failure was confirmed."""
    failures: list[Failure]
    """A FAIL for each finding, and an UNKNOWN for each group of states that could not be judged."""


def explain(recovered: Recovered) -> Explained:
    recovered.planned.workspace.context.evidence.progress.step_started("looking for the causes")
    found: list[Finding] = []
    finding_of: dict[Trial, int] = {}
    failures = []
    known = recovered.judge.recovery.blueprint.known
    for cause in (side for whole in _causes(recovered) for side in split_by_acceptance(whole, known)):
        number = len(found) + 1
        try:
            confirmed = findings.confirm(cause, recovered.judge.recovery, f"finding-{number}")
        except Unknown as refusal:
            message = f"{plural(len(cause.trials), 'state')} cannot be judged: in the recovery, {refusal.message}"
            failures.append(Failure(message=message, verdict=Verdict.UNKNOWN, actual=refusal.actual))
            continue
        if not confirmed:
            failures.append(findings.flaky_failure(cause))
            continue
        finding_of |= dict.fromkeys(cause.trials, len(found))
        found.append(_save_and_describe(recovered, confirmed, number))
        failures.append(findings.failure_of(confirmed, found[-1], known))
    return Explained(recovered, found, finding_of, failures + findings.unknown_failures(recovered.trials))


def _causes(recovered: Recovered) -> list[Cause]:
    """Return the causes of this shard's failed states.

    States of other shards that were tried here help to identify a cause, but are not listed under it.
    """

    known = {
        (id(trial.source.past), trial.state.image.key, trial.state.seen): trial.verdict
        for trial in recovered.with_borrowed
    }

    def verdict_of(trial: Trial, state: State) -> Verdict | None:
        """Return the recovery's verdict on the state. It is cached, because a failing recovery can be very slow."""
        if (key := (id(trial.source.past), state.image.key, state.seen)) not in known:
            known[key] = recovered.judge.recovery.run(state.image, trial.source.past, state.seen).verdict
        return known[key]

    own = set(recovered.trials)
    if not any(trial.verdict is Verdict.FAIL for trial in own):
        return []
    causes = find_causes(
        recovered.with_borrowed,
        fails=lambda trial, state: verdict_of(trial, state) is Verdict.FAIL,
        passes=lambda trial, state: verdict_of(trial, state) is Verdict.PASS,
    )
    workspace = recovered.planned.workspace
    for cause in causes:
        cause.trials = [trial for trial in cause.trials if trial in own]
        for origin in cause.origins:
            origin.is_from_sample = workspace.settings.asks_for_sample or not workspace.sees_every_state
    return [cause for cause in causes if cause.trials]


def _save_and_describe(recovered: Recovered, confirmed: findings.Confirmed, number: int) -> Finding:
    workspace, judge = recovered.planned.workspace, recovered.judge
    context, evidence = workspace.context, workspace.context.evidence
    folder = evidence.folder.make(private=True) / f"case-{number}"
    versions, store = judge.recovery.versions, workspace.recorder.store
    saved_states.save(
        workspace.scenario, context, versions, store, confirmed.trial, folder, recovered.planned.recorded.survivors
    )
    for attachment in confirmed.result.attachments:
        evidence.result.attachments.append(replace(attachment, title=f"Finding {number}: {attachment.title}"))
    finding = findings.describe(confirmed, folder, is_shard=bool(workspace.swept.part))
    return judge.write_up(finding, confirmed, number)
