"""Runs a scenario without storing a report, for `init` and `doctor`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harness.process.ledger import unstored_run
from harness.record.run import ScenarioResult
from harness.runner.loading.builder import build
from harness.runner.loading.load import load
from harness.runner.loading.scenario import Scenario
from harness.runner.phases import Settings
from harness.runner.running import Test, new_result
from harness.runtime.evidence import EvidenceFolder
from harness.suite.execution import Plan, run_as_planned


def try_out(
    keys: Mapping[str, object], path: Path, test: Test | None = None, *, runs_in_project: bool = False
) -> ScenarioResult:
    """Run the scenario that these keys describe, as if it were stored at `path`, and keep no report.

    If `test` is given, it is called instead of performing the steps. With `runs_in_project`, the app is asked to quit
    at the end, and not killed.
    """
    return _unstored(build(keys, path, path.name), Plan(test=test), runs_in_project=runs_in_project)


def try_to_prove(path: Path, timeout: float) -> ScenarioResult:
    """Run a scenario's file as `run --prove` would, but confined to its sandbox, and with this step timeout."""
    (scenario,) = load(path)
    return _unstored(replace(scenario, timeout=timeout), Plan(prove=True), is_confined=True)


def _unstored(
    scenario: Scenario, plan: Plan, *, runs_in_project: bool = False, is_confined: bool = False
) -> ScenarioResult:
    with unstored_run() as (ledger, folder):
        evidence = EvidenceFolder(folder, "trial")
        settings = Settings(evidence, ledger=ledger, runs_in_project=runs_in_project, is_confined=is_confined)
        result = new_result(scenario, settings)
        run_as_planned(scenario, settings, result, plan)
    return result
