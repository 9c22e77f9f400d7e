"""A follow-on run finds the first run's files, but the two runs share no failure and no doubt."""

import pytest

from harness.errors import FailureCause
from harness.gate.run.follow_on import run_follow_on
from harness.runner.loading import builder
from harness.runner.phases import Settings
from harness.runner.running import new_result, perform_steps, run_scenario
from harness.runtime.evidence import EvidenceFolder
from harness.runtime.failures import Doubt


@pytest.mark.parametrize(("doubted", "verdicts"), [("first", ["unknown", "fail"]), ("second", ["fail", "unknown"])])
def test_a_doubt_stays_in_the_run_that_raised_it(tmp_path, doubted, verdicts):
    first = builder.build({"setup": [{"write": "notes"}], "steps": [{"expect": {"file": "one"}}]}, tmp_path / "first")
    second = builder.build({"steps": [{"expect": {"file": name}} for name in ("notes", "two")]}, tmp_path / "second")
    settings = Settings(EvidenceFolder(tmp_path, "evidence"))
    results = [new_result(first, settings)]

    def test(scenario, context):
        if scenario.name == doubted:
            context.evidence.doubts.append(Doubt(FailureCause.MACHINE))
        if scenario is first:
            results.append(run_follow_on(context, second, test))
        perform_steps(scenario, context)

    run_scenario(first, settings, results[0], test)
    assert [each.verdict for each in results] == verdicts
    (own,), (following,) = (each.failures for each in results)
    assert "one" in own.message and "two" in following.message
