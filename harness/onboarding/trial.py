"""Runs a scenario that was built in code, and stores nothing."""

from collections.abc import Mapping
from pathlib import Path

from harness.live.evidence import EvidenceFolder
from harness.process.ledger import Ledger
from harness.record.run import ScenarioResult
from harness.runner.scenario import Test, new_result, run_scenario
from harness.runner.session import Settings
from harness.scenario.builder import build
from harness.suite.execution import Plan, choose_test


def try_out(keys: Mapping[str, object], path: Path, test: Test | None = None) -> ScenarioResult:
    """`path` gives `$here`. `test` takes the place of the steps."""
    scenario = build(keys, path, path.name)
    with Ledger().temporary_folder() as folder:
        settings = Settings(EvidenceFolder(folder, "trial"))
        result = new_result(scenario, settings)
        run_scenario(scenario, settings, result, test or choose_test(scenario, Plan(scenarios=[scenario])))
    return result
