"""Provides the phases of one run: open its context, perform its setup, apply the end-of-run rules, gather evidence."""

import time
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from harness.errors import FailureCause, Unknown
from harness.process.child import await_news, why_untraceable
from harness.process.host import host
from harness.process.interrupts import shielded
from harness.process.ledger import Ledger
from harness.process.ports import Ports
from harness.record.baseline import Baseline
from harness.record.identity import digest
from harness.record.known import Known
from harness.record.progress import Progress
from harness.record.run import MOST_CHANGES, Change, Failure, ScenarioResult
from harness.runner.assembly import assembled
from harness.runner.loading.scenario import Scenario
from harness.runtime import transcript
from harness.runtime.confining import CONFINEMENT, advice_to_allow, confined, refusal_message
from harness.runtime.context import Blueprint, RunContext
from harness.runtime.coverage import Coverage
from harness.runtime.evidence import EvidenceFolder
from harness.runtime.failures import Doubt, Ended, failure
from harness.runtime.journal.file import Journal
from harness.runtime.mode import Mode
from harness.runtime.observers.logs import Logs
from harness.runtime.processes import Role
from harness.runtime.sandbox.folders import Sandbox
from harness.runtime.sandbox.listing import Scanner, compare
from harness.steps.base import Step
from harness.steps.sequence import blamed_on, perform
from harness.syntax.forms import Spec
from harness.syntax.needs import Needs
from harness.syntax.nodes import Place, show
from harness.syntax.variables import Variables

_SETTLE_LIMIT = 0.25
"""The most seconds to wait for a busy app to go idle. We chose a short time, because some apps never do."""


@dataclass(frozen=True)
class Settings:
    evidence: EvidenceFolder
    seed: int = 0
    attempt: int = 1
    keep: bool = False
    progress: Progress = field(default_factory=Progress)
    ledger: Ledger = field(default_factory=Ledger)
    allow_write: Sequence[str] = ()
    """The folders that the command line adds to the scenario's `allow_write`."""
    runs_in_project: bool = False
    """Whether the app works on the user's own files. At the end, such an app is asked to quit and is not killed."""
    is_confined: bool = False
    """Whether to confine the run to its sandbox even though it is not a sweep."""
    baseline: Baseline | None = None


def known_failures(scenario: Scenario, settings: Settings, result: ScenarioResult) -> Known:
    return Known(scenario.xfail, settings.baseline.parts_for(result) if settings.baseline else frozenset())


@contextmanager
def noting_failures(result: ScenarioResult, place: Place) -> Iterator[None]:
    """Catch any error in the block, even a bug in the harness, and add it to the result as a failure."""
    try:
        with blamed_on(place):
            yield
    except Ended as ended:
        result.failures += ended.failures
    except Exception as error:
        result.failures.append(failure(Unknown(f"the harness itself broke: {error!r}"), None))
        result.notes.append(traceback.format_exc())


@contextmanager
def open_context(scenario: Scenario, settings: Settings, result: ScenarioResult) -> Iterator[RunContext]:
    """Yield a run's context in a new sandbox. When the block ends, kill its processes and remove its folders."""
    stack = ExitStack()
    try:
        with shielded():
            scratch = stack.enter_context(settings.ledger.temporary_folder())
            sandbox = Sandbox.create(scratch, settings.ledger)
            if settings.keep:
                result.sandbox = str(sandbox.root)
            else:
                stack.callback(sandbox.remove)
            variables = scenario.variables(sandbox.places(), stack.enter_context(closing(Ports())).named)
            app = scenario.app(variables)
            sandbox = fenced(
                replace(sandbox, has_real_home=bool(app and app.home == "real")), scenario, variables, result
            )
            is_confined = settings.is_confined or (CONFINEMENT in scenario.needs and not scenario.sweep)
            if scenario.sweep or is_confined:
                sandbox = stack.enter_context(confined(sandbox, is_sweep=bool(scenario.sweep)))
            if sandbox.confinement and is_confined:
                stack.enter_context(sandbox.confinement.listing_refusals())
            blueprint = Blueprint(
                sandbox=sandbox,
                scanner=Scanner(sandbox.root),
                variables=variables,
                app=app,
                timeout=scenario.timeout,
                needs=Needs(scenario.needs, is_open_ended=not scenario.steps),
                foreseen=scenario.foreseen,
                mode=Mode(traced=bool(scenario.sweep) and not why_untraceable()),
                result=result,
                folder=settings.evidence,
                progress=settings.progress,
                runs_in_project=settings.runs_in_project,
                known=known_failures(scenario, settings, result),
                repeats=_repeats(scenario.foreseen),
            )
            context = stack.enter_context(assembled(blueprint, Journal(scratch / "journal")))
        yield context
    finally:
        with shielded():
            stack.close()


def _repeats(specs: Sequence[Spec[Any]]) -> dict[Place, int]:
    """Number the steps and checks that have the same text, so that a failure in each has an id of its own."""
    places: dict[str, dict[Place, None]] = defaultdict(dict)
    for spec in specs:
        places[show(spec.node)][spec.node.place] = None
    return {place: number for alike in places.values() for number, place in enumerate(alike) if number}


def fenced(sandbox: Sandbox, scenario: Scenario, variables: Variables, result: ScenarioResult) -> Sandbox:
    """Return a copy of the sandbox that may also write where the scenario and the command line allow."""
    allowed = [*result.allow_write, *scenario.allow_write(variables)]
    return sandbox.fenced(allowed, scenario.sweep.source if scenario.sweep else None)


def prepare(context: RunContext, steps: Sequence[Spec[Step]]) -> None:
    with preparing(context):
        perform(steps, context, context.evidence.result.steps)


@contextmanager
def preparing(context: RunContext) -> Iterator[None]:
    """Treat the block as the run's `setup`. If the block does not finish, the run's failures become UNKNOWN."""
    context.coverage.in_setup = True
    yield
    if deaths := deaths_so_far(context):
        raise Ended(deaths)
    context.coverage.in_setup = False
    context.output.setup_end = context.output.end()
    context.snapshots.take("start")


def _let_app_settle(context: RunContext) -> None:
    """Wait briefly until the app and its companions are idle, so that a death which is about to happen is seen."""
    if not context.processes.live:
        return
    deadline, quiet_looks = time.monotonic() + _SETTLE_LIMIT, 0
    # Look twice, because a child may wake its parent during one look.
    while quiet_looks < 2 and time.monotonic() < deadline:
        if host.are_at_rest([*context.processes.pids(Role.APP), *context.processes.pids(Role.COMPANION)]):
            quiet_looks += 1
        else:
            quiet_looks = 0
            await_news([each.child for each in context.processes.living()], 0.002, output=False)


def deaths_so_far(context: RunContext) -> list[Failure]:
    """Return a failure for each unexpected death of the app or a companion that has not been reported yet."""
    _let_app_settle(context)
    context.processes.refresh()
    context.processes.follow_mains()
    return context.monitor.unasked_deaths()


def conclude(context: RunContext) -> None:
    """Add the failures that show only at the end of a run, such as a crash that no check followed.

    Also note any reason, such as a full disk, why the run's failures may not be the app's fault.
    """
    result = context.evidence.result
    failures, completed = result.failures, not result.failures
    if context.coverage.in_setup:  # This comes first, so that the doubt stays if the rest is interrupted.
        context.evidence.doubts.append(Doubt(FailureCause.SETUP_FAILED, before="setup failed: "))
    failures[:0] = reversed(deaths_so_far(context))
    if (failures or result.expected_failures) and context.sandbox.is_out_of_room():
        no_space = f"; No space left on the disk of {context.sandbox.root.parent}, so the app may be blameless"
        context.evidence.doubts.append(Doubt(FailureCause.MACHINE, after=no_space))
    if failures and not (result.sweep or context.mode.is_one_of_many):
        failures += _possible_cause(context)
    if not context.mode.is_one_of_many:
        for each in context.blueprint.foreseen:
            result.judged[digest(context.blueprint.subject_of(each))] = each.node.place in context.coverage.exercised
    if completed:
        if context.app and context.app.logs:
            context.observers.of(Logs).require_matches()
        failures += _untested(context)
    elif not (context.mode.is_one_of_many or result.steps_not_run):
        result.unknown_if_accepted += _untested(context)


def _untested(context: RunContext) -> list[Failure]:
    """Return an UNKNOWN for each thing that a run must have seen or tested before it can pass, and has not."""
    failures = []
    for launch in context.processes.living(Role.APP):
        if launch.main_ended and launch.main_status is None and not launch.asked:
            failures.append(failure(Unknown("the main process ended, and this system does not tell how"), launch.place))
    if context.coverage.unjudged_crash:
        failures.append(
            failure(Unknown("no check was judged after the last crash; add an expect"), context.coverage.unjudged_crash)
        )
    if not context.mode.is_one_of_many:
        failures += never_exercised(context.coverage)
    return failures


def _possible_cause(context: RunContext) -> list[Failure]:
    """Return an UNKNOWN that lists the writes which were refused, since they may have caused the run's failure.

    This covers only the steps before a sweep begins. The sweep itself reports the writes that are refused later.
    """
    confinement = context.sandbox.confinement
    if not (confinement and (paths := confinement.take_refused())):
        return []
    why = refusal_message(paths, advice_to_allow(paths, context.evidence.result.reproduce))
    return [failure(Unknown(f"this may be why: {why}", cause=FailureCause.REFUSED_WRITE), None)]


def never_exercised(coverage: Coverage) -> list[Failure]:
    """Return an UNKNOWN failure for each step or check that never had anything to act on."""
    idle = [(place, why) for place, why in coverage.idle.items() if place not in coverage.exercised]
    unseen = [wanted for wanted, is_unseen in coverage.unseen.items() if is_unseen]
    return [failure(Unknown(why), place) for place, why in [*idle, *unseen]]


def gather_evidence(context: RunContext) -> None:
    """Add the observers' findings, the changed files and the log to the result. Call this before the app is killed."""
    result = context.evidence.result
    for observer in context.observers:
        # An observer may find that the machine caused a failure, which `xfail` must then not accept.
        if result.failures or result.expected_failures:
            observer.explain_failure()
        observer.finish()
    if result.failures or result.expected_failures:
        result.last_lines = transcript.last_lines(context) or result.last_lines
    if (before := context.snapshots.listings.get("crash")) is not None:
        after = context.snapshots.scan(content=False)
        paths = sorted(path for paths in compare(before, after) for path in paths)
        result.changes = [
            Change(
                path=context.sandbox.show(path),
                before=before[path].size if path in before else None,
                after=after[path].size if path in after else None,
            )
            for path in paths[:MOST_CHANGES]
        ]
    transcript.save_log(context)
