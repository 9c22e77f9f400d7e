"""Sweeps of scenarios: their keys, their findings, and replay."""

import json
import shutil
from pathlib import Path

import pytest
from support import FIXTURES, ROOT


def shell(work, check, sweep="true", setup="'true'"):
    """A scenario whose work is a script, and whose recovery is a list of steps. Both may keep notes in `$here`."""
    steps = f"steps:\n  - shell: |\n      {work}\n  - crash\n  - {check}\n"
    return f"setup:\n  - shell: {setup}\n{steps}sweep: {sweep}\nallow_write: $here\n"


def findings(outcome):
    return outcome.scenario["sweep"]["findings"]


def logged(harness):
    return (harness.folder / "log").read_text().splitlines()


LOG_FILES = "shell: echo $(ls) >> $here/log\n  - expect: {file: .}"
OLD_OR_NEW = "expect: {old_or_new: '*'}"
ACKED = r"expect: {acked: '^saved (\w+)', listed_by: cat list}"


def test_the_final_state_comes_first_and_equal_states_are_tried_once(harness):
    outcome = harness.run(shell("touch a b; rm b; touch c", LOG_FILES)).passes()
    assert logged(harness) == ["a c", "", "a b", "a"]
    swept = outcome.scenario["sweep"]
    assert (swept["points"], swept["states"], swept["failed"], swept["left_out"]) == (5, 4, 0, 0)


@pytest.mark.parametrize(
    ("sweep", "states"),
    [
        ("{from: ready}", ["a b c", "a b"]),
        ("{only: b}", ["a b c", "a"]),
        ("{ignore: [a, b]}", ["a b c", "a b"]),
    ],
)
def test_from_only_and_ignore_choose_the_points(harness, sweep, states):
    harness.run(shell("touch a b; echo ready; touch c", LOG_FILES, sweep)).passes()
    assert logged(harness) == states


@pytest.mark.parametrize(
    ("work", "check", "sweep", "why"),
    [
        (
            "echo > $here/outside",
            "expect: {file: .}",
            "true",
            "the work changed nothing in the sandbox; it wrote outside",
        ),
        ("touch a", "expect: {file: .}", "{only: b}", "nothing that only and ignore let count"),
        ("touch a", "expect: {file: .}", "{from: ready}", "never printed /ready/"),
        ("touch a", "run: 'true'", "true", "no check was judged after the last crash"),
        ("touch a", "{expect: {file: .}, if_seen: ready}\n  - expect: {file: .}", "true", "this step never ran"),
        ("touch list", ACKED, "true", "nothing was acknowledged"),
        ("touch a", "expect: {old_or_new: b}", "true", "b matched no file"),
        ("touch a", "shell: rm $here/once 2>/dev/null && exit 1 || true\n  - expect: {file: .}", "true", "is flaky"),
    ],
)
def test_what_was_not_observed_is_unknown(harness, work, check, sweep, why):
    harness.write("once", "")
    harness.run(shell(work, check, sweep)).is_unknown(why)


@pytest.mark.parametrize(
    ("scenario", "why"),
    [
        ("steps: [{run: 'true'}]", "no top-level `crash`"),
        ("app: sleep 9\nsteps: [launch, {crash: main}]", "must be a plain `crash`"),
        ("app: {command: sleep 9, home: real}\nsteps: [launch, crash]", "does not work with `home: real`"),
        ("steps: [crash]\nsweep: {faults: [powr]}", "did you mean 'power'"),
        ("steps: [crash]\nsweep: {depth: 3}", "`depth` must be 1 or 2"),
    ],
)
def test_what_cannot_be_swept_is_refused_before_anything_starts(harness, scenario, why):
    harness.run(scenario, "--list", command="sweep").is_refused(why, "scenario.yaml:")


def test_old_or_new_means_nothing_outside_a_sweep(harness):
    harness.run("steps: [{write: a}, {expect: {old_or_new: a}}]").is_unknown("only after the crash of a sweep")


def test_old_or_new_takes_what_a_rename_put_in_place_and_what_the_recovery_mended(harness):
    setup = "echo 0 > a"
    harness.run(shell("for i in 1 2 3; do echo $i > t; mv t a; done", OLD_OR_NEW, setup=setup)).passes()
    mend = f"shell: test -e a || mv backup a\n  - {OLD_OR_NEW}"
    harness.run(shell("echo 1 > t; mv a backup; mv t a; rm backup", mend, setup=setup)).passes()
    harness.run(shell("echo 1 > t; mv t a", f"shell: echo 7 > a\n  - {OLD_OR_NEW}", setup=setup)).fails("a holds")


def test_two_hundred_bad_states_with_one_cause_are_one_finding(harness):
    setup = "for i in $(seq 100); do echo old > f$i; done"
    outcome = harness.run(shell("for f in f*; do { echo a; echo b; } > $f; done", OLD_OR_NEW, setup=setup))
    (finding,) = findings(outcome.fails("f1 is empty [kill, after truncate f1 to 0 bytes]"))
    assert (finding["states"], outcome.scenario["sweep"]["failed"], len(outcome.messages)) == (200, 200, 1)
    assert finding["title"].startswith("in-place rewrite of f1, ")
    assert (finding["before"], finding["after"][0]) == (["truncate f1 to 0 bytes"], "write f1 (2 bytes at 0)")
    assert "rename it over the old one" in outcome.stdout


@pytest.mark.parametrize(
    ("work", "check", "fault", "title", "lost"),
    [
        ("echo 1 > t; rm list; mv t list", OLD_OR_NEW, "kill", "list is gone before its successor is there", []),
        ("echo saved a; echo a >> list", ACKED, "kill", "acknowledged before durable: list", []),
        ("touch a.lock; rm a.lock", "expect: {file: '*.lock', count: 0}", "kill", "stale lock a.lock", []),
        ("{ printf a; echo b; } >> list", OLD_OR_NEW, "kill", "list is left between two writes", []),
        ("dd if=/dev/zero bs=64k count=1 >> list", OLD_OR_NEW, "kill", "a write to list can be cut short", []),
        (
            "echo x > $tmp/x; echo a >> list; echo y > $tmp/y; echo saved a",
            ACKED,
            "power",
            "acknowledged before durable: list",
            ["write list (2 bytes at 2)"],
        ),
        (
            "{ echo a; echo b; } > t; echo x > $tmp/x; mv t list",
            OLD_OR_NEW,
            "power",
            "no fsync before rename: list",
            ["write t (2 bytes at 2)"],
        ),
        (
            "echo a > t; sync t; mv t list; touch other $tmp/x; echo saved a",
            ACKED,
            "power-strict",
            "no folder fsync for list",
            ["rename t to list"],
        ),
    ],
)
def test_a_finding_names_its_pattern_and_the_least_that_must_be_lost(harness, work, check, fault, title, lost):
    outcome = harness.run(shell(work, check, setup="echo 0 > list"), "--fault", fault, command="sweep")
    (finding,) = findings(outcome.fails(f"[{fault}, "))
    assert (finding["title"], finding["fault"], finding["lost"]) == (title, fault, lost)
    assert finding["fix"]


def test_a_write_that_is_acknowledged_before_it_begins_is_not_blamed_for_being_torn(harness):
    scenario = shell("echo saved abc; echo abc >> list; sync list", ACKED, setup="echo 0 > list")
    outcome = harness.run(scenario, "--fault", "kill", "--fault", "power", command="sweep").fails()
    assert [each["title"] for each in findings(outcome)] == ["acknowledged before durable: list"]


def test_two_causes_are_two_findings(harness):
    check = "expect: [{old_or_new: a}, {file: '*.lock', count: 0}]"
    outcome = harness.run(shell("echo 1 > a; touch b.lock; rm b.lock", check, setup="echo 0 > a"))
    assert [each["title"] for each in findings(outcome)] == ["in-place rewrite of a", "stale lock b.lock"]


def test_a_server_from_setup_a_client_and_the_steps_own_changes_share_one_order(any_user):
    any_user.run(r"""
        app: sh -c 'echo ready; while read id < $tmp/in; do echo $$id >> list; echo > $tmp/out; done'
        setup:
          - shell: mkfifo $tmp/in $tmp/out; touch list
          - launch
          - wait: ready
        steps:
          - write: deep/note
            text: one
          - {copy: deep, to: copied}
          - {damage: deep/note, how: empty}
          - {damage: deep, how: delete}
          - start: sh -c 'for id in $$(seq 12); do echo trying $$id;
              echo $$id > $tmp/in; cat $tmp/out; echo saved $$id; done'
            name: client
          - wait: {output: saved 12, from: client}
          - crash
          - expect:
              - {acked: '^saved (\d+)', attempted: '^trying (\d+)', listed_by: cat list}
          - expect: {file: copied/note, contains: one}
            if_seen: trying
        sweep: {faults: kill}
    """).passes("17 points")


def test_a_line_in_a_log_counts_from_the_write_that_made_it(harness):
    scenario = r"""
        app: {command: [sh, -c, $script], logs: app.log}
        steps: [launch, {wait: {exit: 0}}, crash, {expect: {acked: '^saved (\w+)', listed_by: ls}}]
        sweep: {ignore: app.log}
    """
    harness.run(scenario, "--var", "script=echo saved a >> app.log; : > a").fails("1 of 1 acknowledged item lost")
    harness.run(scenario, "--var", "script=: > a; echo saved a >> app.log; : > b").passes()


def test_an_old_line_in_a_copy_of_a_log_acknowledges_nothing(harness):
    scenario = r"""
        app: {command: [sh, -c, 'cp app.log app.log.1; : > app.log; $script'], logs: app.log*}
        setup: [shell: echo saved old > app.log]
        steps: [launch, {wait: {exit: 0}}, crash, {expect: {acked: '^saved (\w+)', listed_by: ls}}]
        sweep: {faults: kill}
    """
    harness.run(scenario, "--var", "script=echo saved a >> app.log; : > a").fails("1 of 1 acknowledged item lost")
    harness.run(scenario, "--var", "script=: > a; echo saved a >> app.log").passes()


def test_states_have_their_path_modes_times_and_links_side_by_side(any_user):
    check = "sleep 0.02; test $(cat here) = $data; test $(stat -c %a.%h.%Y ro/a) = 400.2.5; test -L link"
    setup = "pwd > here; mkdir ro; touch -d @5 ro/a; ln ro/a b; ln -s b link; chmod 400 b; chmod 500 ro"
    recovery = f"shell: {check}; test ! -e mine; touch mine; chmod 700 ro; rm -r ro here\n  - expect: {{file: mine}}"
    outcome = any_user.run(shell("for i in $(seq 30); do echo >> n; done", recovery, setup=setup), "--jobs", 3)
    assert outcome.passes("32 states").scenario["sweep"]["workers"] == 3


def test_recoveries_that_could_meet_run_one_at_a_time(harness):
    shares = "shell: sleep 0.02; echo >> $here/log"
    scenario = shell("for i in $(seq 25); do echo >> n; done", f"{shares}\n  - expect: {{file: .}}")
    assert harness.run(scenario, "--jobs", 3).passes().scenario["sweep"]["workers"] == 1


def test_a_full_disk_finds_the_error_that_nobody_checks(harness):
    careless, careful = "echo 1 > t || true; mv t a", "echo 1 > t; mv t a"
    outcome = harness.run(shell(careless, OLD_OR_NEW, "{faults: [kill, disk-full]}", "echo 0 > a"))
    (finding,) = findings(outcome.fails("a is empty [disk-full, from write t (2 bytes at 0) on]"))
    assert finding["title"] == "a full disk at a is not survived"
    harness("replay", finding["case"]).fails("a is empty")
    harness.run(
        shell(careful, f"shell: echo room > $tmp/x\n  - {OLD_OR_NEW}", "{faults: disk-full}", "echo 0 > a")
    ).passes()


def test_a_full_disk_runs_setup_again_where_it_left_a_server(harness):
    harness.run(r"""
        app: sh -c 'echo ready; while read id; do echo $$id >> list; echo saved $$id; done'
        setup: [{write: list}, launch, {wait: ready}]
        steps: [{send: "a\n"}, {wait: saved a}, crash, {expect: {acked: '^saved (\w+)', listed_by: cat list}}]
        sweep: {faults: disk-full}
    """).fails("1 of 1 acknowledged item lost: a [disk-full")


def test_depth_two_finds_a_recovery_that_is_not_crash_safe(harness):
    work, setup = "echo 1 > t; mv t journal", "echo 0 > a"
    check = "\n  - {expect: {file: a, contains: 1}, if_seen: saved}"
    unsafe = "shell: if [ -e journal ]; then v=$(cat journal); rm journal; echo $v > a; fi" + check
    safe = "shell: if [ -e journal ]; then cat journal > a; rm journal; fi" + check
    harness.run(shell(f"{work}; echo saved", unsafe, setup=setup)).passes()
    harness.run(shell(f"{work}; echo saved", safe, "{depth: 2}", setup)).passes()
    outcome = harness.run(shell(f"{work}; echo saved", unsafe, "{depth: 2}", setup))
    outcome.fails("after rename t to journal, and in the recovery after remove journal")
    harness("replay", findings(outcome)[0]["case"]).fails("a lacks '1'")


def test_a_saved_state_replays_from_anywhere_with_its_path_output_and_variables(any_user):
    outcome = any_user.run(
        r"""
        vars: {mend: 'true'}
        app: sh -c 'pwd > here; echo id 42 $env.TOKEN; echo saved a; echo a > list'
        setup: [{write: kept, text: k}]
        steps:
          - launch
          - wait: id (?P<id>\d+)
          - wait: {exit: 0}
          - crash
          - shell: $mend
          - if_seen: saved
            expect:
              - {file: here, contains: $data}
              - {command: echo $id, equals: 42}
              - {unchanged: kept, since: start}
              - {acked: '^saved (\w+)', listed_by: cat list}
        sweep: true
        """,
        "--keep",
        env={"TOKEN": "hunter2-secret"},
    )
    (failure,), kept = outcome.fails("acknowledged").scenario["failures"], outcome.scenario["sandbox"]
    case = any_user.folder / failure["case"]
    assert case.parent.stat().st_mode & 0o077 == 0
    assert not any(b"hunter2" in path.read_bytes() for path in outcome.run_folder.rglob("*") if path.is_file())
    moved = shutil.copytree(case, any_user.folder / "elsewhere" / "case")
    (any_user.folder / "scenario.yaml").unlink()
    any_user.folder, env = moved.parent, {"TOKEN": "another"}
    try:
        assert len(any_user("replay", "case", env=env).fails("acknowledged").messages) == 1
        assert Path(kept, "data/list").read_text() == "a\n"
    finally:
        shutil.rmtree(kept)
    any_user("replay", "case", "--var", "mend=eval echo a > list", env=env).passes()
    assert not Path(kept).exists()


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"format": 2}, "has format 2"),
        ({"root": "/nowhere"}, "not the path of a sandbox"),
        (
            {"names": [{"path": "../x", "node": 1, "mode": 0o100644, "mtime_ns": 0}]},
            "does not lie in one of its folders",
        ),
        ({"names": 1}, "is not a saved crash state"),
    ],
)
def test_a_damaged_case_is_refused(harness, change, why):
    case = shutil.copytree(ROOT / "tests/release/case-1", harness.folder / "case") / "case.json"
    case.write_text(json.dumps(json.loads(case.read_text()) | change))
    harness("replay", case.parent).is_refused(why)


def test_check_adds_to_a_scenarios_recovery(harness):
    scenario = f"""
        app: $python {FIXTURES}/saver.py in-place a
        steps: [{{launch: 1}}, {{wait: {{exit: 0}}}}, crash]
    """
    outcome = harness.run(scenario, "--check", "test ! -e a || grep -q value a", command="sweep").fails("status 1")
    harness("replay", findings(outcome)[0]["case"]).fails("grep -q value a")
