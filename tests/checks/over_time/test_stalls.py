"""`silence`, `paired`, `wait` with `takes`, and the evidence of a stall."""

import re
import time
from contextlib import closing

import pytest

from harness.runtime.journal.file import Journal

TOOLS = {"paired": r"start (\w+)", "closed_by": r"end (\w+)|reset"}


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("start a\nstart b\nend b\nend a", "pass: all 2 closed"),
        ("start a\nstart b\nreset\nstart c start d\nend c\n", "fail: 1 opening was never closed: start c start d"),
        ("start a\nstart a\nend a\n", "fail: 1 opening was never closed: start a"),
        ("end a\nstart a\n", "fail: 1 opening was never closed: start a"),
        ("start a\nstart a: end a\n", "pass: all 1 closed"),
        ("end a\n", "unknown: nothing was opened"),
    ],
)
def test_paired(judge, text, verdict):
    assert judge(text, TOOLS)[0].startswith(verdict)


def test_paired_sees_an_opening_with_no_newline_and_can_be_waited_for(harness):
    harness.run("""
        app: sh -c 'printf "start 1..."; read go; echo; echo end 1; read go'
        steps:
          - launch
          - wait: start
          - expect:
              - not: &tools {paired: 'start (\\d)', closed_by: 'end (\\d)'}
              - {<<: *tools, within: 1h}
          - send: "\\n"
          - wait: *tools
    """).passes()


def test_silence_counts_the_first_gap_a_past_one_and_the_one_still_open(harness):
    outcome = harness.run("""
        app: sh -c 'read go; echo first; echo a; read go; echo b; echo last; read go'
        steps:
          - launch
          - sleep: 300ms
          - send: "\\n"
          - wait: ^a
          - sleep: 300ms
          - send: "\\n"
          - wait: last
          - sleep: 300ms
          - expect:
              - {silence: 250ms}
              - {silence: 550ms, matching: last}
              - {silence: 550ms, matching: first}
              - {silence: 850ms, matching: never}
              - {silence: 1h}
    """).fails("silence: nothing was printed for", "no line matched /last/", "and counting, from the start")
    assert [step["verdict"] for step in outcome.scenario["steps"][-1]["steps"]] == ["fail"] * 4 + ["pass"]


def test_silence_is_ended_by_bytes_without_a_newline_and_ignores_time_when_nothing_ran(harness):
    harness.run("""
        app: sh -c 'for n in 1 2 3 4 5 6 7 8 9 10 11 12; do printf .; sleep 0.15; done'
        steps:
          - launch
          - wait: {exit: 0}
          - sleep: 1.6s
          - expect: {silence: 1.5s}
    """).passes()


def test_under_watch_an_exit_does_not_end_a_silence(harness):
    harness.run("""
        app: echo beat
        steps:
          - launch
          - watch: {silence: 300ms}
            for: 60s
    """).fails("silence: nothing was printed")


def test_silence_with_nothing_running_is_unknown(harness):
    harness.run("steps: [expect: {silence: 1s}]").is_unknown("nothing has run")


def waiting(harness, script, wait, keys):
    return harness.run(f"""
        app: sh -c 'echo ready; read go; {script}'
        steps:
          - launch
          - wait: ready
          - send: "\\n"
          - {{wait: {wait}, {keys}}}
    """)


@pytest.mark.parametrize("check", ["done", "{exit: 0}"])
def test_takes_has_two_ends(harness, check):
    waiting(harness, "sleep 0.5; echo done", check, "takes: 50ms..60s").passes()
    waiting(harness, "echo done", check, "takes: 50s..60s").fails("came true too soon")
    waiting(harness, "read never", check, "takes: ..100ms").fails("too late: it should take at most 100ms")


def test_takes_outlasts_the_default_timeout_but_not_the_steps_own(harness):
    harness.run("""
        app: sleep 0.5
        timeout: 100ms
        steps: [launch, {wait: {exit: 0}, takes: ..60s}]
    """).passes()
    outcome = waiting(harness, "read never", "done", "takes: ..60s, timeout: 100ms").fails("timed out after 100ms")
    assert "too late" not in outcome.messages[0]


def test_takes_is_not_timed_by_the_marker_of_an_earlier_wait(harness):
    harness.run("""
        app: sh -c 'echo a; read never'
        steps: [launch, wait: a, {wait: {output: a, count: ..1}, takes: 50s..}]
    """).fails("came true too soon")
    waiting(harness, "true", "done", "takes: 1s").is_refused("`takes` needs a range")


def test_a_timeout_says_what_each_process_does_and_what_is_still_open(harness):
    outcome = harness.run("""
        app:
          command:
            - sh
            - -c
            - sleep 61 & sleep 62 & (while :; do :; done) & echo start 7; echo ready; wait
        steps:
          - launch
          - wait: ready
          - wait: {processes: 2, matching: ^sleep}
          - {freeze: all, matching: ^sleep 62}
          - {wait: never, timeout: 200ms}
          - expect:
              - {paired: 'start (\\d)', closed_by: 'end (\\d)'}
              - {latency: 'start (?P<id>\\d)', until: 'end (?P<id>\\d)'}
    """).fails("timed out")
    (note,) = outcome.scenario["notes"]
    assert re.search(r"last line, \S+s ago: ready", note)
    assert note.count("1 opening was never closed: start 7") == 1
    assert re.search(r"the app \(pid \d+\) is idle: sh", note)
    assert "is idle: sleep 61" in note and "is stopped: sleep 62" in note and "is spinning" in note


def test_a_failure_that_is_no_stall_gets_no_such_evidence(harness):
    outcome = harness.run("{app: sleep 60, steps: [launch, expect: {file: absent}]}").fails()
    assert outcome.scenario["notes"] == []


def test_a_sweeps_recovery_and_its_replay_judge_what_the_work_printed(harness):
    scenario = """
        app: sh -c 'echo in 1; read go; echo out 1; echo in 2; echo x > file; echo written; read never'
        steps:
          - launch
          - wait: in 1
          - sleep: 300ms
          - send: "\\n"
          - wait: written
          - crash
          - expect:
              - {silence: 200ms}
              - {latency: 'in (?P<id>.)', until: 'out (?P<id>.)', max: 200ms}
              - {latency: 'in (?P<id>.)', until: 'out (?P<id>.)', min: 300ms, max: 1m}
              - {silence: 1m}
              - {paired: 'in (.)', closed_by: 'out (.)'}
              - {metric: 'in (.)', scales: 2x}
    """
    case = harness.run(scenario, command="sweep").ends(1).scenario["failures"][0]["case"]
    replayed = harness("replay", case).fails("after: in 1", "max is", "never closed: in 2", "`scales` cannot be judged")
    verdicts = [step["verdict"] for step in replayed.scenario["steps"][-1]["steps"]]
    assert verdicts == ["fail", "fail", "pass", "pass", "fail", "unknown"]


def test_the_time_between_a_crash_and_its_recovery_in_a_sweep_is_not_the_apps(tmp_path):
    earlier = []
    for name, moments in {"work": [10, 13], "idle": [], "first recovery": [500, 501]}.items():
        with closing(Journal(tmp_path / name)) as journal:
            for moment in moments:
                journal.append(1, 0, b"line\n", moment)
        earlier.append((journal.path, journal.path.stat().st_size))
    before = time.monotonic()
    with closing(Journal(tmp_path / "second recovery", earlier)) as journal:
        moments = [frame.time for frame in journal.frames(0, journal.now())]
    assert before <= moments[-1] <= time.monotonic()
    assert [moments[-1] - each for each in moments] == pytest.approx([4, 1, 1, 0], abs=1e-6)
