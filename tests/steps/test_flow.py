"""Commands, companions, repetition, conditions and setup."""

import pytest


def test_commands_have_a_status_and_can_be_read_by_name(harness):
    harness.run("""
        steps:
          - {run: sh -c 'echo id=42; exit 3', status: 3, name: maker}
          - expect: {output: 'id=(?P<id>\\d+)', from: maker}
          - run: test $id = 42
          - run: sh -c 'echo why >&2; exit 4'
    """).fails("exited with status 4").ends(1, "why")


def test_a_command_that_hangs_fails_on_time(harness):
    harness.run("steps: [{run: sleep 600, timeout: 100ms}]").fails("did not end within 100ms")


def test_values_stay_text_in_commands_and_scripts(harness):
    value = "a b'; touch $here/broke; \" $(touch $here/broke) *"
    harness.run(
        """
        vars: {v: unset}
        steps:
          - {write: wanted, text: $v}
          - shell: printf %s "$v" > script
          - run: [sh, -c, 'printf %s "$$1" > command', sh, $v]
          - expect: [{file: script, same_as: wanted}, {file: command, same_as: wanted}, {file: wanted, contains: touch}]
        """,
        "--var",
        f"v={value}",
    ).passes()
    assert not (harness.folder / "broke").exists()


def test_any_failing_line_fails_a_script(harness):
    harness.run('steps: [shell: "false\\ntrue"]').fails("the script exited with status 1")


def test_a_companion_can_be_frozen_and_crashed_apart_from_the_app(harness):
    harness.run("""
        app: sleep 600
        steps:
          - launch
          - {start: sh -c 'echo up; exec sleep 600', name: peer}
          - wait: {output: up, from: peer}
          - {freeze: , from: peer}
          - expect: {command: cat /proc/$pid.peer/status, prints: stopped}
          - {crash: , from: peer}
          - expect: [processes: 1, {file: /proc/$pid.peer, count: 0}]
    """).passes()


def test_a_companion_that_fails_is_not_the_apps_fault(harness):
    scenario = "{app: sleep 600, steps: [launch, {start: 'false', name: peer%s}, {wait: never, timeout: %s}]}"
    harness.run(scenario % ("", "10m")).is_unknown("the companion peer exited with status 1")
    harness.run(scenario % (", status: 1", "200ms")).fails("timed out")


def test_a_companion_that_fails_as_it_starts_is_not_missed(harness):
    outcome = harness.run("steps: [start: sh -c 'exit 1']", "--repeat", "10")
    assert [each["verdict"] for each in outcome.record["scenarios"]] == ["unknown"] * 10


@pytest.mark.parametrize("setup", ["[run: 'false']", "[launch, wait: {processes: 0}]", "[expect: {file: nope}]"])
def test_a_failure_in_setup_is_unknown(harness, setup):
    harness.run(f"{{app: 'false', setup: {setup}, steps: [run: touch $here/ran]}}").is_unknown("setup failed")
    assert not (harness.folder / "ran").exists()


def test_repeat_counts_from_one_and_names_the_round_that_failed(harness):
    harness.run("""
        steps:
          - {repeat: 3, steps: [shell: printf $i >> n]}
          - expect: {file: n, equals: 123}
          - {repeat: 50ms, steps: [write: timed-$i]}
          - expect: {file: timed-1}
          - {repeat: 5, steps: [run: test $i -lt 4]}
    """).fails("(round 4)")


def test_a_timeout_on_repeat_covers_all_its_rounds(harness):
    harness.run("steps: [{repeat: 1h, timeout: 100ms, steps: [sleep: 10ms]}]").fails("did not finish within 100ms")


def test_a_random_sleep_follows_the_seed(harness):
    def drawn(seed):
        steps = harness.run("steps: [sleep: 1ms..9ms, sleep: 1ms..9ms]", "--seed", seed).scenario["steps"]
        return [step["detail"] for step in steps]

    assert drawn(1) == drawn(1) != drawn(2)


def test_if_seen_reads_up_to_the_crash_and_a_step_that_never_ran_is_unknown(harness):
    scenario = """
        app: [sh, -c, 'echo $$0; exec sleep 600']
        setup: [launch: early, wait: early]
        steps:
          - launch: saved
          - wait: saved
          - crash
          - launch: late
          - wait: late
          - {expect: {file: nope}, if_seen: %s}
    """
    harness.run(scenario % "saved").fails("nope")
    harness.run(scenario % "early|late").is_unknown("never ran")


def test_watch_catches_what_is_wrong_only_in_between(harness):
    harness.run("""
        steps:
          - write: kept
          - watch: {file: kept}
            steps: [run: rm kept, sleep: 1m, write: kept]
    """).fails("into the watch")


def test_expect_reports_every_check_and_then_ends(harness):
    outcome = harness.run("steps: [expect: [file: a, {file: b, count: 0}, file: c], run: touch $here/ran]")
    assert outcome.fails().messages == ["0 files match a", "0 files match c"]
    assert not (harness.folder / "ran").exists()


@pytest.mark.parametrize(
    ("checks", "code"),
    [
        ("[file: lost]", 0),
        ("[file: lost, file: other]", 1),
        ("[{file: lost, count: 0}]", 1),
        ("[unchanged: lost]", 3),
        ("[file: lost, unchanged: lost]", 3),
    ],
)
def test_xfail_passes_only_by_failing_in_that_way(harness, checks, code):
    harness.run(f"xfail: lost\nsteps: [expect: {checks}]").ends(code)


def test_xfail_does_not_accept_a_failure_that_the_machine_caused(harness):
    harness.run("""
        app: sh -c 'echo No usable sandbox; exit 133'
        xfail: notes
        steps: [launch, wait: {exit: 133}, expect: {file: notes}]
    """).is_unknown("Chromium could not start its sandbox")
