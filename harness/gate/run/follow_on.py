"""Runs a second scenario in the sandbox of a run that is still open, on the files that the app left there.

This saves starting the app once more only to create those files. The two runs share only the sandbox and the variables.
Each has its own processes, output, failures and doubts, so neither can change the other's verdict.
"""

from dataclasses import replace

from harness.gate.run.session import LiveProgress
from harness.record.run import ScenarioResult
from harness.runner.assembly import assembled
from harness.runner.loading.scenario import Scenario
from harness.runner.phases import conclude, gather_evidence, noting_failures
from harness.runner.running import Test
from harness.runner.verdict import settle
from harness.runtime.context import RunContext
from harness.runtime.journal.file import Journal
from harness.syntax.needs import Needs


def run_follow_on(first: RunContext, scenario: Scenario, test: Test) -> ScenarioResult:
    """Run `test` in the sandbox of `first`, whose app must have stopped. The result is not added to the stored run."""
    earlier, folder = first.evidence.result, first.blueprint.folder
    result = ScenarioResult(name=scenario.name, file=scenario.file, seed=earlier.seed, reproduce=earlier.reproduce)
    blueprint = replace(
        first.blueprint,
        result=result,
        needs=Needs(scenario.needs, is_open_ended=False),
        foreseen=scenario.foreseen,
        folder=replace(folder, name=f"{folder.name}-follow-on"),
        progress=LiveProgress(first.evidence.progress),
    )
    with assembled(blueprint, Journal(first.sandbox.scratch / "follow-on-journal")) as context:
        with noting_failures(result, scenario.place):
            test(scenario, context)
        with noting_failures(result, scenario.place):
            conclude(context)
            gather_evidence(context)
        result.seconds = context.clock.offset()
    settle(result, context.evidence.doubts)
    return context.evidence.masker().record(result)
