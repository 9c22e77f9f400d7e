"""`app.logs`."""

import json
import os
import random

import pytest
from inprocess import gives

from harness.runtime.journal.tailing import Tail
from harness.runtime.observers.logs import Logs


def run(harness, script, *steps, logs="*.log", setup=()):
    app = {"command": ["sh", "-c", script], "logs": logs}
    return harness.run(json.dumps({"app": app, "setup": list(setup), "steps": list(steps)}))


def printed(pattern, count):
    return {"expect": {"output": pattern, "count": count}}


GO, EXIT = {"send": "\n"}, {"wait": {"exit": 0}}


def test_only_what_is_written_while_the_app_runs_is_its_output(harness):
    run(
        harness,
        "echo new >> a.log",
        {"shell": "echo old > a.log"},
        *("launch", EXIT, printed("new", 1)),
        {"shell": "echo between >> a.log"},
        printed("old|between", 0),
        *("launch", EXIT, printed("new", 1), printed("old|between", 0)),
    ).passes()


def test_a_wait_sees_the_last_line_before_an_exit_in_a_file_and_folder_that_came_late(harness):
    script = r"mkdir -p logs/$$$$; printf '\357\273\277bye\r\nno newline' > logs/$$$$/late.log"
    rounds = {"repeat": 20, "steps": ["launch", {"wait": "^bye$"}, {"wait": "^no newline$"}, EXIT]}
    run(harness, script, rounds, logs="logs/**/*.log").passes()


def test_a_line_written_just_before_a_crash_counts_as_seen_before_it(harness):
    script = "echo saved 1 >> a.log; echo ready; read never"
    seen = {"expect": {"acked": r"saved (\d)", "listed_by": "echo 2"}, "if_seen": "saved 1"}
    run(harness, script, "launch", {"wait": "ready"}, "crash", seen).fails("1 of 1 acknowledged item lost")


def test_a_log_that_each_launch_writes_afresh_with_the_same_words_is_read_again(harness):
    script = "echo ready > a.log; [ -e again ] && echo more >> a.log; touch again"
    run(harness, script, *["launch", EXIT, printed("^ready$", 1)] * 3, printed("^more$", 1)).passes()


def test_touching_an_old_log_does_not_bring_its_lines_back(harness):
    setup = [{"shell": "echo ready > a.log"}]
    run(harness, "touch a.log", "launch", {"wait": "ready"}, setup=setup).fails("did not print /ready/")


def test_rotation_loses_and_repeats_nothing(harness):
    script = """
        exec 3>> a.log; echo one >&3; read go
        echo two >&3; mv a.log a.log.1; echo three >&3; echo four > a.log; read go
        echo five >&3; rm a.log.1; echo six >> a.log
    """
    for logs in ("a.log", "a.log*"):
        waits = [{"wait": "one"}, GO, {"wait": "two"}, {"wait": "three"}, {"wait": "four"}, GO, EXIT]
        once = [printed(word, 1) for word in ("one", "two", "three", "four", "five", "six")]
        run(harness, script, "launch", *waits, *once, logs=logs).passes()


def test_what_is_not_a_file_is_passed_over_and_a_glob_that_matched_nothing_is_pointed_out(harness):
    outcome = run(harness, "mkfifo a.log; mkdir b.log", "launch", {"wait": "ready"}).fails("did not print")
    assert "No file matched app.logs: *.log" in outcome.stdout


def test_too_many_logs_are_refused(harness):
    setup = [{"shell": "seq -f %g.log 201 | xargs touch"}]
    run(harness, "true", "launch", EXIT, setup=setup).is_unknown("matches 201 files, and the limit is 200")


def test_a_tail_yields_exactly_what_was_written_since_the_file_was_last_emptied(tmp_path):
    chance, path = random.Random(1), tmp_path / "log"
    path.write_bytes(b"before")
    tail = Tail(os.open(path, os.O_RDONLY))
    tail.skip()
    for _ in range(500):
        unread = b""
        for _ in range(chance.randrange(3)):
            mode, data = chance.choice(["ab", "ab", "wb"]), b"same\n" * chance.choice([0, 1, 1, 2, 20_000])
            with path.open(mode) as file:
                file.write(data)
            unread = data if mode == "wb" else unread + data
        assert b"".join(tail.read()) == unread
    tail.close()


@pytest.mark.parametrize(("logs", "wanted"), [("a.log", "unknown: .*rotated away"), ("a.log*", "fail: .*ERROR holds")])
def test_a_log_that_comes_and_goes_between_two_searches_is_no_proof_of_an_absence(tmp_path, monkeypatch, logs, wanted):
    monkeypatch.setattr(Logs, "tick", lambda _: None)  # The logs are then read only for a check.
    app = f"{{command: [sh, -c, 'echo ERROR > a.log; mv a.log a.log.1; echo fine > a.log'], logs: {logs}}}"
    gives(wanted, f"app: {app}\nsteps: [launch, wait: {{exit: 0}}, expect: {{not: {{output: ERROR}}}}]", tmp_path)


@pytest.mark.parametrize("earlier", ["true", "touch a.log", "echo old > a.log"])
@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        ("echo ERROR >> a.log; cp a.log kept; true > a.log", "unknown: .*truncated"),
        ("echo ERROR >> a.log; cp a.log kept; echo fine > a.log", "unknown: .*truncated"),
        ("cp a.log kept; echo fine > a.log; echo more >> a.log; cat a.log", "pass"),
    ],
)
def test_a_log_that_is_copied_and_truncated_before_the_first_read(tmp_path, monkeypatch, earlier, script, wanted):
    monkeypatch.setattr(Logs, "tick", lambda _: None)
    steps = f"[shell: '{earlier}', launch, wait: {{exit: 0}}, expect: {{not: {{output: ERROR}}}}]"
    gives(wanted, f"app: {{command: [sh, -c, '{script}'], logs: a.log}}\nsteps: {steps}", tmp_path)


@pytest.mark.parametrize("earlier", ["true", "echo older > a.log.1"])
@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        ("cp a.log a.log.1; echo broken > a.log", "unknown: .*a copy of another"),
        ("cp a.log a.log.1; echo copied; read go; echo broken > a.log", "unknown: .*a copy of another"),
        ("cp a.log a.log.1; echo ready > a.log", "pass"),
        ("echo ready >> a.log; cp a.log a.log.1; true > a.log", "pass"),
    ],
)
def test_an_old_line_in_a_copy_of_a_log_does_not_end_a_wait(tmp_path, earlier, script, wanted):
    pause = 'wait: copied, send: "\\n", ' if "read go" in script else ""
    steps = f"[shell: '{earlier}; echo ready > a.log', launch, {pause}wait: ready]"
    gives(wanted, f"app: {{command: [sh, -c, '{script}'], logs: a.log*}}\nsteps: {steps}", tmp_path)


@pytest.mark.parametrize(("second", "wanted"), [("cp a.log b.log", "unknown: .*copy"), ("echo saved > b.log", "pass")])
def test_a_line_counts_twice_if_it_is_written_to_two_logs_but_not_if_it_is_copied(tmp_path, second, wanted):
    app = f"{{command: [sh, -c, 'echo saved > a.log; read go; {second}'], logs: '*.log'}}"
    steps = '[launch, wait: saved, send: "\\n", wait: {exit: 0}, expect: {output: saved, count: 2}]'
    gives(wanted, f"app: {app}\nsteps: {steps}", tmp_path)


def test_a_log_is_read_while_other_files_in_its_folder_are_written_without_a_pause(harness):
    writers = "for each in a b; do dd if=/dev/zero of=$$each bs=1 count=30M 2> /dev/null & done"
    script = f"{writers}; sleep 0.2; echo ready > a.log; wait"
    run(harness, script, "launch", {"wait": "ready", "timeout": "5s"}).passes()


def test_a_log_is_read_and_timed_while_a_slow_check_runs(tmp_path):
    script = "until test -e go; do sleep 0.01; done; echo a > log; sleep 0.6; echo b >> log"
    app = f"{{command: [sh, -c, '{script}'], logs: log}}"
    slow = "{command: [sh, -c, 'touch go; until grep -qs b log; do sleep 0.02; done']}"
    gives("pass", f"app: {app}\nsteps: [launch, expect: [{slow}, {{latency: a, until: b, min: 50ms}}]]", tmp_path)
