"""Launching, waiting, crashing and quitting real processes."""

import os
from pathlib import Path

import pytest

from harness.process.ledger import remove_folder

SERVER = """
app: [sh, -c, 'sleep 600 & echo ready; exec sleep 601']
steps:
  - launch
  - wait: ready
  - wait: {processes: 2, matching: ^sleep}
"""


def test_the_sandbox_lasts_across_launches_and_is_private(harness):
    outcome = harness.run(
        """
        app: [sh, -c, 'echo "in $$PWD $$HOME $$XDG_CONFIG_HOME $$TMPDIR [$$ELECTRON_RUN_AS_NODE]"; echo x >> ~/n']
        steps:
          - launch
          - wait: '^in $data $home $home/.config $tmp \\[\\]$'
          - wait: {exit: 0}
          - launch
          - wait: {exit: 0}
          - expect: {file: $home/n, size: 4}
        """,
        "--keep",
        env={"ELECTRON_RUN_AS_NODE": "1"},
    ).passes("sandbox kept in")
    kept = outcome.scenario["sandbox"]
    assert sorted(os.listdir(kept)) == ["data", "home", "run", "tmp"]
    remove_folder(Path(kept))


@pytest.mark.parametrize(("terminal", "seen"), [("true", "24 80"), ("120x40", "40 120"), ("false", "pipe")])
def test_terminal_or_pipes(harness, terminal, seen):
    harness.run(f"""
        app:
          command: [sh, -c, 'stty size 2>/dev/null || echo pipe; printf "name? "; read name; echo "hello $$name"']
          terminal: {terminal}
        steps:
          - launch
          - wait: ^{seen}$
          - wait: 'name\\? $'
          - send: "世界\\n"
          - wait: ^hello 世界$
          - expect: {{output: 世界, count: 1}}
    """).passes()


def test_ctrl_c_reaches_the_app_through_its_terminal(harness):
    harness.run("""
        app: [sh, -c, 'echo ready; exec sleep 600']
        steps: [launch, wait: ready, send: "\\x03", wait: {exit: SIGINT}]
    """).passes()


def test_a_launch_can_use_another_command_and_environment(harness):
    harness.run("""
        app: {command: 'false', env: {A: app, B: app}}
        steps:
          - {launch: [-c, echo $$A $$B], command: sh, env: {B: launch}}
          - wait: ^app launch$
    """).passes()


def test_wait_looks_on_from_the_last_match_and_ends_with_the_app(harness):
    harness.run("""
        app: printf 'one\\ntwo\\n'
        timeout: 10m
        steps: [launch, wait: two, expect: {output: one}, wait: one]
    """).fails("did not print /one/")


def test_the_rest_of_a_matched_line_is_not_the_start_of_a_line(harness):
    harness.run("""
        app: printf 'not saved, not synced\\n'
        steps: [launch, wait: 'not ', wait: saved, wait: 'not ', wait: ^synced]
    """).fails("did not print /^synced/")


@pytest.mark.parametrize("script", ["printf 'not saved'", "printf 'not saved'; read x; echo"])
def test_nor_is_the_rest_of_a_line_that_had_no_newline_yet(harness, script):
    harness.write("app.sh", script)
    answer = 'send: "x\\n", ' if "read" in script else ""
    harness.run(f"""
        app: sh $here/app.sh
        steps: [launch, wait: 'not ', {answer}wait: {{exit: 0}}, wait: ^saved]
    """).fails("did not print /^saved/")


def test_a_marker_from_an_earlier_launch_does_not_count(harness):
    harness.run("""
        app: echo
        steps: [launch: first, wait: first, launch: second, wait: second, expect: {output: first}]
    """).fails("did not print /first/")


def test_a_wait_times_out_with_the_last_lines_and_the_way_to_run_it_again(harness):
    outcome = harness.run(SERVER + "  - {wait: never, timeout: 100ms}", "--seed", "7")
    outcome.fails("timed out after 100ms").ends(1, "│ ready", "scenario.yaml:6", "run scenario.yaml --seed 7")


def test_a_wait_for_a_file_ends_with_the_app(harness):
    harness.run("{app: 'true', timeout: 10m, steps: [launch, wait: {file: never}]}").fails("the app is gone")


@pytest.mark.parametrize(("script", "death"), [("exit 3", "status 3"), ("kill -SEGV $$$$", "SIGSEGV")])
def test_an_unasked_death_fails_unless_an_exit_check_accepts_it(harness, script, death):
    scenario = f"app: [sh, -c, '{script}']\nsteps:\n  - launch\n  - wait: {{processes: 0}}\n"
    harness.run(scenario).fails(death)
    harness.run(scenario + f"  - expect: {{exit: {death.removeprefix('status ')}}}").passes()


def test_a_later_exit_check_does_not_accept_an_earlier_launchs_death(harness):
    harness.run("""
        app: sh -c
        steps: [launch: [exit 3], wait: {processes: 0}, launch: [exit 0], wait: {exit: 0}]
    """).fails("status 3")


def test_an_exit_check_that_fails_inside_not_accepts_no_death(harness):
    steps = "[launch, wait: {processes: 0}, expect: {not: {exit: 0}}]"
    harness.run(f"{{app: 'false', steps: {steps}}}").fails("status 1, and no step asked")


def test_a_wait_for_processes_ends_with_the_app_although_a_companion_lives(harness):
    harness.run("{app: 'true', timeout: 10m, steps: [start: sleep 600, launch, wait: {processes: 2}]}").fails(
        "0 living"
    )


def test_a_main_process_that_dies_behind_its_launcher_is_noticed(harness):
    harness.run("""
        app:
          command: [sh, -c, 'sleep 600 & echo "main $$!"; exec sleep 601']
          main: ^sleep 600
        steps:
          - launch
          - wait: main (?P<main>\\d+)
          - wait: {processes: 1, matching: ^sleep 600}
          - expect: {not: {exit: 0}}
          - run: sh -c 'kill -SEGV $main'
          - wait: {processes: 1}
    """).fails("killed by SIGSEGV")


def test_crashing_only_the_main_process_shows_an_orphan(harness):
    harness.run(SERVER + "  - crash: main\n  - expect: {processes: 0}").fails("1 living process")
    harness.run(SERVER + "  - crash\n  - expect: [processes: 0, exit: SIGKILL]").passes("SIGKILL to 2 processes")


def test_crash_picks_by_command_line_and_signal(harness):
    harness.run(
        SERVER
        + """
  - {crash: , matching: '600$'}
  - expect: [processes: 1, {processes: 1, matching: '601'}]
  - {crash: main, signal: SIGABRT}
  - expect: {exit: SIGABRT}
"""
    ).passes()


def test_a_crash_takes_every_launch(harness):
    harness.run(SERVER + "  - launch\n  - wait: ready\n  - crash\n  - expect: {processes: 0}").passes("4 processes")


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[launch, wait: {exit: 0}, crash, expect: {processes: 0}]", "nothing to crash"),
        ("[{launch: '600', command: sleep}, {crash: , matching: nope}]", "no process of the app matches"),
        ("[{launch: '600', command: sleep}, expect: {processes: 1}, crash]", "no check was judged after"),
        ("[{launch: '600', command: sleep}, {crash: , signal: WINCH, timeout: 50ms}]", "there was no crash"),
        ("[freeze]", "nothing to freeze"),
        ("[quit]", "no process of the app was alive"),
        ("[expect: {not: {output: x}}]", "has not been launched"),
    ],
)
def test_what_was_not_tested_is_unknown(harness, steps, message):
    harness.run(f"app: 'true'\nsteps: {steps}").is_unknown(message)


def test_a_profile_outside_the_sandbox_is_not_crashed(harness):
    scenario = """
        app:
          command: [sh, -c, 'trap "touch $here/closed; exit" TERM; echo ready; read x', helper, --type=renderer]
          home: %s
        steps: [launch: --user-data-dir=$here/profile, wait: ready, crash, expect: {processes: 0}]
    """
    harness.run(scenario % "private").is_unknown("nothing was killed")
    assert (harness.folder / "closed").exists()
    harness.run(scenario % "real").passes()
    (harness.folder / "closed").unlink()
    harness.run((scenario % "private").replace(", crash, expect: {processes: 0}", "")).passes("asked to quit")
    assert (harness.folder / "closed").exists()


def test_a_frozen_app_does_nothing_until_it_is_thawed(harness):
    harness.run("""
        app: [sh, -c, 'echo ready; read x; echo got $$x; read x']
        steps:
          - launch
          - wait: ready
          - freeze
          - send: "it\\n"
          - {watch: {output: got, count: 0}, for: 200ms}
          - thaw
          - wait: got it
    """).passes()


def test_quit_lets_the_app_clean_up_and_fails_if_anything_stays(harness):
    harness.run("""
        app: [sh, -c, 'trap "touch bye; exit" TERM; echo ready; read x']
        steps: [launch, wait: ready, quit, expect: {file: bye}]
    """).passes()
    harness.run(SERVER + "  - {quit: , timeout: 2s}").fails("1 process of the app outlived SIGTERM")


def test_a_missing_program_is_bad_usage(harness):
    harness.run("{app: no-such-program, steps: [launch]}").is_refused("'no-such-program' is not on PATH")
    harness.run("{app: ./not-built, steps: [launch]}").is_refused("cannot start './not-built'")
    harness.write("script", "#!/bin/sh\r\n").chmod(0o755)
    harness.run("{app: $here/script, steps: [launch]}").is_refused("its interpreter is not")


def test_a_death_straight_after_the_last_marker_is_not_missed(harness):
    scenario = """{app: [$python, -Sc, 'print("recovered"); raise SystemExit(1)'], steps: [launch, wait: recovered]}"""
    assert [each["verdict"] for each in harness.run(scenario, "--repeat", "10").record["scenarios"]] == ["fail"] * 10
