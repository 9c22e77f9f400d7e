"""Runs one scenario once."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from harness.errors import FailureCause, Unknown
from harness.process.interrupts import shielded
from harness.record.masking import Masker
from harness.record.run import ScenarioResult
from harness.runner.loading.scenario import Scenario
from harness.runner.phases import (
    Settings,
    conclude,
    gather_evidence,
    known_failures,
    noting_failures,
    open_context,
    prepare,
)
from harness.runner.verdict import settle
from harness.runtime import transcript
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, failure
from harness.steps.sequence import perform

Test = Callable[[Scenario, RunContext], None]
"""A function that performs the part of a run that follows `setup`."""
Proof = Callable[[Scenario, Settings, ScenarioResult], None]
"""A function that tests a run further after its sandbox is gone. It may add failures before the verdict is settled."""


def new_result(scenario: Scenario, settings: Settings) -> ScenarioResult:
    result = ScenarioResult(
        name=scenario.name, file=scenario.file, row=dict(scenario.row), attempt=settings.attempt, seed=settings.seed
    )
    result.allow_write = list(settings.allow_write)
    return Masker(scenario.secrets).record(result)


def perform_steps(scenario: Scenario, context: RunContext) -> None:
    perform(scenario.steps, context, context.evidence.result.steps)


def run_scenario(
    scenario: Scenario,
    settings: Settings,
    result: ScenarioResult,
    test: Test = perform_steps,
    proof: Proof | None = None,
) -> None:
    """Run the scenario and fill in `result`. The result is complete even if an interrupt is raised."""
    with ExitStack() as stack:
        context = begin_run(stack, scenario, settings, result, proof)
        prepare(context, scenario.setup)
        test(scenario, context)


def begin_run(
    stack: ExitStack, scenario: Scenario, settings: Settings, result: ScenarioResult, proof: Proof | None = None
) -> RunContext:
    """Start a run that ends when `stack` closes, and return its context.

    An exception inside the stack becomes a failure in `result`. Only an interrupt is raised further.
    """
    secrets = set(scenario.secrets)
    doubts: list[Doubt] = []
    stack.enter_context(_settling(scenario, settings, result, secrets, doubts, proof))
    stack.enter_context(noting_failures(result, scenario.place))
    context = stack.enter_context(open_context(scenario, settings, result))
    stack.callback(secrets.update, context.variables.secrets)
    stack.callback(doubts.extend, context.evidence.doubts)
    stack.enter_context(_concluding(context, scenario))
    return context


@contextmanager
def _settling(
    scenario: Scenario,
    settings: Settings,
    result: ScenarioResult,
    secrets: set[str],
    doubts: list[Doubt],
    proof: Proof | None,
) -> Iterator[None]:
    """When the block ends, decide the result's verdict and mask the secrets in it.

    The block may still add to `secrets`, and to `doubts`, the reasons why a failure may not be the app's fault.
    """
    began = time.monotonic()
    settings.progress.scenario_started(result)
    try:
        yield
        if proof:
            result.seconds = round(time.monotonic() - began, 6)
            with noting_failures(result, scenario.place):
                proof(scenario, settings, result)
    except BaseException:  # This is Ctrl-C, or a test runner's own time limit.
        result.failures.append(failure(Unknown("interrupted", cause=FailureCause.INTERRUPTED), None))
        raise
    finally:
        with shielded():
            settle(result, doubts, known_failures(scenario, settings, result))
            result.seconds = round(time.monotonic() - began, 6)
            Masker(secrets).record(result)


@contextmanager
def _concluding(context: RunContext, scenario: Scenario) -> Iterator[None]:
    """When the block ends, add the failures that show only at the end, and gather evidence while the app still runs."""
    try:
        with noting_failures(context.evidence.result, scenario.place):
            yield
        conclude(context)
    except KeyboardInterrupt:
        transcript.save_log(context)
        raise
    gather_evidence(context)
