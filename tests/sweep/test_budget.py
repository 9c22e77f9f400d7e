"""A sweep that stops when its time is up."""

import re

APPENDS = """
steps:
  - shell: for i in $(seq 20); do echo $i >> list; done; echo saved 20; for i in $(seq 20); do echo $i >> other; done
  - crash
  - expect: CHECK
sweep: SWEEP
"""


def appends(sweep, check="{file: absent, count: 0}"):
    return APPENDS.replace("SWEEP", sweep).replace("CHECK", check)


def test_a_spent_budget_still_tries_each_fault_and_the_pass_gives_the_share(harness):
    outcome = harness.run(appends("{faults: [kill, power, disk-full], budget: 1ms}")).passes()
    swept = outcome.scenario["sweep"]
    assert sorted(fault for _, fault, *_ in swept["tried"]) == ["disk-full", "kill", "power"]
    total = swept["states"] + swept["left_out"]
    assert swept["remarks"] == [f"the budget of 1ms ran out after under 1% of {total} states"]
    assert f"{total - 3} states past the budget" in outcome.stdout
    assert "sample" not in outcome.stdout


def test_the_state_that_loses_an_acknowledgement_is_tried_first_and_told_at_once(harness):
    scenario = appends("{faults: [kill, power]}", r"{acked: '^saved (\d+)', listed_by: cat list}")
    outcome = harness.run(scenario, "--budget", "1ms", command="sweep").fails()
    assert outcome.scenario["sweep"]["states"] == 2
    assert outcome.stdout.index("! a state has failed [power, ") < outcome.stdout.index("sweep: kill, power")
    assert "--budget 0.001s" in outcome.stdout


def test_at_depth_two_the_pass_says_whose_recoveries_were_not_interrupted(harness):
    outcome = harness.run(appends("{depth: 2, budget: 1ms}")).passes()
    assert re.search(r"a crash during the recovery of 4\d states", outcome.stdout)


def test_a_budget_of_nothing_is_refused(harness):
    harness.run(appends("{budget: 0s}")).is_refused("would try no crash state")
    harness.run(appends("true"), "--budget", "0", command="sweep").is_refused("would try no crash state")
