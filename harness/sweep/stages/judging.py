"""The interface through which a sweep has its states judged, and the judge that applies a scenario's checks.

A judge is made from the finished plan. The stages call the judge and use its answers, and the judge never changes their
data. The other implementation is `command.judging.CommandJudge`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from harness.checks.base import Check
from harness.checks.old_or_new import FILE_VERSIONS
from harness.errors import FailureCause, Unknown
from harness.record.sweep import Finding
from harness.runtime.confining import advice_to_allow
from harness.runtime.context import RunContext
from harness.steps.judging import JudgingStep
from harness.sweep.explain.findings import Confirmed
from harness.sweep.recover.companions import Companion
from harness.sweep.recover.recovery import Recovery
from harness.sweep.recover.varying import add_real_runs, doubt_varying_files
from harness.sweep.recover.versions import Versions
from harness.sweep.stages.planning import NoCrashPoint, Planned
from harness.sweep.stages.recording import Recorded
from harness.sweep.stages.workspace import RefusalAdvice, path_filter
from harness.syntax.forms import Spec


class Judge(Protocol):
    recovery: Recovery
    """Gives the verdict on one state."""
    criteria: list[str]
    """What each state is tested for, in a few words each."""

    def write_up(self, finding: Finding, confirmed: Confirmed, number: int) -> Finding:
        """Return the finding with whatever this judge can add to it. The state has been saved in `finding.case`."""

    def doubt_about_failures(self) -> Unknown | None:
        """Return the reason why the states that did not pass prove nothing, or None if they can be trusted."""

    def remarks_on_pass(self) -> list[str]:
        """Return what the user should know when every state passed. Raise UNKNOWN if that proves nothing."""


@dataclass(frozen=True, kw_only=True)
class SweepTarget:
    """What a sweep needs to know about the thing that is swept, which is a scenario or a single command."""

    make_judge: Callable[[Planned], Judge]
    default_folder: str
    """If the user gave no `only`, changes below this folder make crash points. It ends in `/`, or is empty for all."""
    advise_on_refusal: RefusalAdvice
    nothing_to_judge: Callable[[NoCrashPoint], Unknown]
    """Returns the UNKNOWN to raise when the work has no crash point."""
    widen: Callable[[Recorded], Recorded] = lambda recorded: recorded
    """Returns the recorded work with any further paths marked as swept. It is called once the work is recorded."""


def scenario_target(context: RunContext) -> SweepTarget:
    return SweepTarget(
        make_judge=ScenarioJudge,
        default_folder="",
        advise_on_refusal=lambda paths, _: advice_to_allow(paths, context.evidence.result.reproduce),
        nothing_to_judge=lambda facts: Unknown(facts.describe(), cause=FailureCause.NO_CRASH_POINT),
    )


class ScenarioJudge:
    """Judges a state by the steps that follow the scenario's crash."""

    def __init__(self, planned: Planned) -> None:
        workspace = planned.workspace
        self.criteria = list(dict.fromkeys(name for name, _ in checks_in(workspace.recovery_steps)))
        self.recovery = Recovery(
            workspace.context.blueprint,
            workspace.crash.node.place,
            workspace.recovery_steps,
            workspace.restorer,
            _allowed_versions(planned),
            workspace.refusals,
            companions=[Companion.of(each, workspace.scenario) for each in planned.recorded.survivors],
        )

    def write_up(self, finding: Finding, confirmed: Confirmed, number: int) -> Finding:
        return finding

    def doubt_about_failures(self) -> Unknown | None:
        return None

    def remarks_on_pass(self) -> list[str]:
        return []


def _allowed_versions(planned: Planned) -> Versions:
    """Work out, from every run of the work, which contents of each file count as old or new."""
    workspace, context = planned.workspace, planned.workspace.context
    versions_of = partial(
        Versions.of,
        root=str(context.sandbox.root),
        counts=path_filter([], workspace.settings.ignore, context),
        new=not workspace.request.source,
    )
    versions = versions_of(planned.recorded.work, planned.survey)
    if FILE_VERSIONS in workspace.scenario.needs:
        doubt_varying_files(versions, planned.trials, planned.recorded.rerun, versions_of)
    add_real_runs(versions, planned.of_all_shards, versions_of)
    return versions


def checks_in(value: object, name: str = "") -> Iterator[tuple[str, Spec[Check]]]:
    """Yield every check in some steps, however deeply it is nested, with its step's `name` or else its own kind."""
    if isinstance(value, Spec) and issubclass(value.form, Check):
        yield name or value.form.kind, value
    elif isinstance(value, Spec | list | tuple):
        if isinstance(value, Spec) and issubclass(value.form, JudgingStep) and (own := value.settled.get("name")):
            name = str(own)
        for inner in value.settled.values() if isinstance(value, Spec) else value:
            yield from checks_in(inner, name)
