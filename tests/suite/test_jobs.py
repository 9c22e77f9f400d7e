import json
import os
import signal

import pytest
from support import is_alive, until

# It passes only while its partner runs too.
MEETING = """
    matrix: [{me: a, other: b}, {me: b, other: a}]
    steps:
      - shell: touch "$here/$me"
      - wait: {file: $here/$other}
      - run: echo $me
"""
WAITING = """
    matrix: {n: [1, 2, 3]}
    app: [sh, -c, 'setsid sleep 600 & echo $$! $$$$ > "$$0.new"; mv "$$0.new" "$$0"; wait', $here/$n.pids]
    steps: [launch, sleep: 10m]
"""


def test_scenarios_run_at_once_and_each_is_printed_whole(harness):
    outcome = harness.run(MEETING, "--jobs", 2).passes("2 passed")
    assert [each["row"]["me"] for each in outcome.record["scenarios"]] == ["a", "b"]
    for block in outcome.stdout.split("\n\n")[:2]:
        heading, *steps, verdict = block.splitlines()
        assert len(steps) == 3
        assert heading.startswith("scenario")
        assert verdict.startswith("  PASS")


def test_jobs_give_the_record_that_one_job_gives(harness):
    scenario = """
        matrix: {status: [0, 1], pause: [200ms, 0]}
        steps: [sleep: $pause, shell: 'echo $status; exit $status']
    """

    def essence(*arguments):
        record = harness.run(scenario, "--seed", 5, "--repeat", 2, *arguments).ends(1).record
        keys = ("name", "attempt", "seed", "verdict", "failures", "attachments", "reproduce")
        return [[each[key] for key in keys] for each in record["scenarios"]]

    assert essence("--jobs", 3) == essence()


def test_x_starts_nothing_after_a_failure(harness):
    outcome = harness.run("{matrix: {n: [1, 2, 3, 4, 5]}, steps: [run: 'false']}", "-j", 2, "-x").ends(1)
    assert len(outcome.record["scenarios"]) == 2


def start_waiting(harness):
    """The harness, its two workers, and every other process under it."""
    harness.write("scenario.yaml", WAITING)
    process = harness.start("run", "scenario.yaml", "--jobs", 2, start_new_session=True)
    files = [harness.folder / f"{n}.pids" for n in (1, 2)]
    until(lambda: all(file.exists() for file in files))
    made = [json.loads(line) for line in (harness.folder / "reports/latest/made.jsonl").read_text().splitlines()]
    workers = [each["pid"] for each in made if each.get("role") == "worker"]
    others = [int(pid) for file in files for pid in file.read_text().split()]
    others += [each["pid"] for each in made if each.get("role") == "supervisor"]
    assert len(workers) == 2
    return process, workers, others, [each["folder"] for each in made if "folder" in each]


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interrupt_ends_everything_and_keeps_the_results_so_far(harness, send, number):
    process, workers, others, folders = start_waiting(harness)
    send(process.pid, number)
    outcome = harness.finish(process).ends(128 + number)
    assert outcome.messages == ["interrupted", "interrupted"]
    assert not any(map(is_alive, workers + others))
    assert not any(map(os.path.exists, folders))
    assert not outcome.stderr


def test_workers_and_their_apps_die_with_a_killed_harness(harness):
    process, workers, others, folders = start_waiting(harness)
    process.kill()
    outcome = harness.finish(process)
    until(lambda: not any(map(is_alive, workers + others)))
    assert outcome.record["verdict"] == "unknown"
    harness("clean").passes()
    assert not any(map(os.path.exists, folders))


def test_a_killed_worker_makes_its_scenario_unknown_and_the_rest_still_run(harness):
    scenario = """
        matrix: {n: [1, 2, 3]}
        steps:
          - shell: 'if [ $n != 3 ]; then touch "$here/$n"; exec sleep 600; fi'
    """
    harness.write("scenario.yaml", scenario)
    process = harness.start("run", "scenario.yaml", "--jobs", 2)
    until(lambda: (harness.folder / "1").exists() and (harness.folder / "2").exists())
    made = [json.loads(line) for line in (harness.folder / "reports/latest/made.jsonl").read_text().splitlines()]
    for worker in (each["pid"] for each in made if each.get("role") == "worker"):
        os.kill(worker, signal.SIGKILL)
    outcome = harness.finish(process).is_unknown("SIGKILL")
    assert [each["verdict"] for each in outcome.record["scenarios"]] == ["unknown", "unknown", "pass"]
    harness("clean").passes("removed")
