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


def test_a_spent_budget_tries_each_fault_and_names_a_budget_that_is_enough(harness):
    scenario = appends("{faults: [kill, power, disk-full], budget: 1ms}")
    outcome = harness.run(scenario).is_unknown("the sample is too small to pass: it has states of 3 of ")
    assert sorted(fault for _, fault, *_ in outcome.scenario["sweep"]["tried"]) == ["disk-full", "kill", "power"]
    assert re.search(r"--budget \d+s would be enough", outcome.stdout)


def test_a_budget_that_reaches_every_class_passes_as_a_sample(harness):
    scenario = appends("{budget: 2s}").replace("- crash", "- crash\n  - sleep: 100ms")
    outcome = harness.run(scenario, "--jobs", "1").passes("this is a sample", "states past the budget")
    assert re.search(r"the budget of 2s ran out after \d+% of 43 states", outcome.stdout)


def test_the_state_that_loses_an_acknowledgement_is_tried_first_and_told_at_once(harness):
    scenario = appends("{faults: [kill, power]}", r"{acked: '^saved (\d+)', listed_by: cat list}")
    outcome = harness.run(scenario, "--budget", "1ms", command="sweep").fails()
    assert outcome.scenario["sweep"]["states"] == 2
    assert outcome.stdout.index("! a state has failed [power, ") < outcome.stdout.index("sweep: kill, power")
    assert "--budget 0.001s" in outcome.stdout


def test_once_states_fail_the_others_stop_early_to_leave_time_for_the_causes(harness):
    scenario = """
        setup: [{write: doc, text: old}]
        steps:
          - shell: for i in $(seq 99); do echo $i > doc; echo $i >> log; done
          - crash
          - sleep: 100ms
          - expect: {file: doc, size: 1..}
    """
    swept = harness.run(scenario, "--budget", "3s", "--jobs", "1", command="sweep").fails().scenario["sweep"]
    assert swept["states"] <= 20  # The whole budget would be enough for nearly 30.


def test_at_depth_two_a_class_counts_only_if_a_recovery_in_it_was_interrupted(harness):
    outcome = harness.run(appends("{depth: 2, budget: 1ms}")).is_unknown("it has states of 1 of 7 classes")
    assert re.search(r"a crash during the recovery of 4\d states", str(outcome.scenario["sweep"]["untried"]))


def test_a_budget_of_nothing_is_refused(harness):
    harness.run(appends("{budget: 0s}")).is_refused("would try no crash state")
    harness.run(appends("true"), "--budget", "0", command="sweep").is_refused("would try no crash state")
