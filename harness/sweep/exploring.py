"""Runs one sweep: record, plan, recover, explain, summarise."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.record.run import StepResult
from harness.record.sweep import SweepPart
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.steps.sequence import recording
from harness.sweep.stages.explaining import explain
from harness.sweep.stages.judging import SweepTarget, scenario_target
from harness.sweep.stages.planning import NoCrashPoint, plan
from harness.sweep.stages.recording import record
from harness.sweep.stages.recovering import recover
from harness.sweep.stages.summarising import summarise
from harness.sweep.stages.workspace import Workspace, open_workspace


def sweep(
    scenario: Scenario, context: RunContext, *, jobs: int | None, prove: bool = False, part: SweepPart | None = None
) -> None:
    """Sweep a scenario whose `setup` has run, and store what was found in the result's `sweep`.

    With `part`, only that shard's share of the states is tried. Raise `Ended` unless the sweep passes. If the work left
    no moment at which to crash it, the failure's cause is `FailureCause.NO_CRASH_POINT`.
    """
    target = _target(scenario, context)
    with open_workspace(scenario, context, target.default_folder, target.advise_on_refusal) as workspace:
        recorded = target.widen(record(workspace))
        with _shown_as_step(workspace):
            planned = plan(recorded, part)
            if isinstance(planned, NoCrashPoint):
                raise target.nothing_to_judge(planned)
            recovered = recover(planned, target.make_judge(planned), jobs)
            explained = explain(recovered)
            if failures := summarise(explained, prove=prove):
                raise Ended(failures)


def _target(scenario: Scenario, context: RunContext) -> SweepTarget:
    if not (scenario.sweep and scenario.sweep.command):
        return scenario_target(context)
    from harness.sweep.command.judging import prepare_command  # A scenario's sweep needs none of that package.

    return prepare_command(scenario.sweep, context)


@contextmanager
def _shown_as_step(workspace: Workspace) -> Iterator[None]:
    """Report everything after the recording as one step, on the line of the scenario's `crash`."""
    evidence, place, swept = workspace.context.evidence, workspace.crash.node.place, workspace.swept
    step = StepResult(title="sweep", line=place.line or None)
    evidence.result.steps.append(step)
    evidence.progress.step_started(step.title)
    try:
        with recording(step, place, workspace.context):
            yield
    finally:
        if swept.points:
            step.title, step.detail = f"sweep: {', '.join(swept.faults)}", swept.summary
        evidence.progress.step_finished(evidence.masker().record(step))
