"""Runs one scenario once."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from harness.errors import Failed, Unknown
from harness.process.interrupts import shielded
from harness.record.masking import Masker
from harness.record.run import ScenarioResult
from harness.record.verdict import Verdict, worst
from harness.runner.loading.scenario import Scenario
from harness.runner.session import Settings, conclude, gather_evidence, noting_failures, open_context, prepare
from harness.runtime import transcript
from harness.runtime.context import RunContext
from harness.runtime.failures import failure
from harness.steps.sequence import perform

Test = Callable[[Scenario, RunContext], None]
"""What follows `setup`."""


def new_result(scenario: Scenario, settings: Settings) -> ScenarioResult:
    result = ScenarioResult(
        name=scenario.name, file=scenario.file, row=dict(scenario.row), attempt=settings.attempt, seed=settings.seed
    )
    result.allow_write = list(settings.allow_write)
    return Masker(scenario.secrets).record(result)


def perform_steps(scenario: Scenario, context: RunContext) -> None:
    perform(scenario.steps, context, context.evidence.result.steps)


def run_scenario(scenario: Scenario, settings: Settings, result: ScenarioResult, test: Test = perform_steps) -> None:
    """Fills in `result`, which is whole even when an interrupt leaves through here."""
    with ExitStack() as stack:
        context = begin_run(stack, scenario, settings, result)
        prepare(context, scenario.setup)
        test(scenario, context)


def begin_run(stack: ExitStack, scenario: Scenario, settings: Settings, result: ScenarioResult) -> RunContext:
    """The run ends with `stack`. What was raised by then joins `result`, and only an interrupt goes further."""
    secrets = stack.enter_context(_settling(scenario, settings, result))
    stack.enter_context(noting_failures(result, scenario.place))
    context = stack.enter_context(open_context(scenario, settings, result))
    stack.callback(secrets.update, context.variables.secrets)
    stack.enter_context(_concluding(context, scenario))
    return context


@contextmanager
def _settling(scenario: Scenario, settings: Settings, result: ScenarioResult) -> Iterator[set[str]]:
    began = time.monotonic()
    secrets = set(scenario.secrets)
    settings.progress.scenario_started(result)
    try:
        yield secrets
    except BaseException:  # Ctrl-C, or a test runner's own time limit
        result.failures.append(failure(Unknown("interrupted"), None))
        raise
    finally:
        with shielded():
            _settle(result, scenario.xfail)
            result.seconds = round(time.monotonic() - began, 6)
            Masker(secrets).record(result)


@contextmanager
def _concluding(context: RunContext, scenario: Scenario) -> Iterator[None]:
    try:
        with noting_failures(context.evidence.result, scenario.place):
            yield
        conclude(context)
    except KeyboardInterrupt:
        transcript.save_log(context)
        raise
    gather_evidence(context)


def _settle(result: ScenarioResult, xfail: re.Pattern[str] | None) -> None:
    if xfail:
        faults = [each for each in result.failures if each.verdict is Verdict.FAIL]
        if not result.failures and any(each.scales for each in result.measurements):
            result.xfail_across_rows = xfail.pattern
        elif not result.failures:
            result.failures.append(failure(Failed(f"it passed, but xfail expects a failure: /{xfail.pattern}/"), None))
        elif all(xfail.search(each.message) for each in faults):
            result.expected_failures = faults
            result.failures = [each for each in result.failures if each.verdict is not Verdict.FAIL]
        else:
            result.notes.append(f"It failed, but not only as xfail expects: /{xfail.pattern}/")
    result.verdict = worst(each.verdict for each in result.failures)
