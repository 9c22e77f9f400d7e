"""`--baseline` and `xfail` accept known findings, and hide no new one."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

APP = """
    vars: {notes: careless, tags: safe, expected: ''}
    xfail: $expected
    setup: [{write: notes.json, text: '[1]'}, {write: tags.json, text: '[1]'}]
    steps:
      - shell: |
          careless() { echo [2] > $1; }
          safe() { echo [2] > draft; mv draft $1; }
          $notes notes.json; $tags tags.json
      - crash
      - expect: {file: '*.json', parses: json}
    sweep: true
"""


def standings(outcome):
    return [(each["status"], each["title"]) for each in outcome.record["baseline"]["findings"]]


def test_a_teams_week(harness):
    notes, tags = "in-place rewrite of notes.json", "in-place rewrite of tags.json"
    monday = harness.run(APP).fails("notes.json is not valid")
    (bug,) = monday.scenario["failures"]
    assert f"id: {bug['id']}" in monday.stdout

    # The bug is accepted. Editing the scenario moves its lines, which changes no id.
    accepted = harness.run(
        f"\n    # We know about notes.json.{APP}", "--baseline", "reports/latest", "--junit", "x.xml"
    )
    accepted.passes("0 new, 1 known, 0 fixed")
    assert [each["id"] for each in accepted.scenario["expected_failures"]] == [bug["id"]]
    assert ElementTree.parse(harness.folder / "x.xml").find(".//skipped").get("message").startswith("known: notes.json")
    shutil.copytree(accepted.run_folder, harness.folder / "main")

    # A second bug of the same kind, which the same check finds, fails the build and gets a state of its own.
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}
    second = harness.run(APP, "--var", "tags=careless", "--baseline", "main", "--junit", "x.xml", env=github)
    assert standings(second.fails("tags.json is not valid")) == [("new", tags), ("known", notes)]
    assert [("tags.json" in line) for line in second.stdout.splitlines() if line.startswith("::error")] == [True]
    for report in (harness.folder / "summary.md", harness.folder / "x.xml", second.run_folder / "report.html"):
        assert "1 new, 1 known, 0 fixed" in report.read_text()
    harness("replay", second.scenario["failures"][0]["case"]).fails("tags.json")

    # The first is fixed, which is told even while the second fails the build.
    mended = harness.run(APP, "--var", "tags=careless", "--var", "notes=safe", "--baseline", "main").ends(1)
    assert standings(mended) == [("new", tags), ("fixed", notes)]
    friday = harness.run(APP, "--var", "notes=safe", "--baseline", "main").passes(f"fixed   {bug['id']}")
    assert standings(friday) == [("fixed", notes)]


def test_report_finds_the_new_part_of_a_merged_finding_and_leaves_the_stored_run_alone(harness):
    one = harness.run(APP).ends(1).run_folder
    both = harness.run(APP, "--var", "tags=careless").ends(1, "in-place rewrite of notes.json, tags.json").run_folder
    assert standings(harness("report", both, "--baseline", one).ends(1)) == [("new", "in-place rewrite of tags.json")]
    assert [status for status, _ in standings(harness("report", one, "--baseline", both).passes())] == [
        "known",
        "fixed",
    ]
    assert json.loads((one / "run.json").read_text())["verdict"] == "fail"


def test_xfail_takes_an_id_and_accepts_no_other_file_with_it(harness):
    expected = f"expected={harness.run(APP).scenario['failures'][0]['id']}"
    harness.run(APP, "--var", expected).passes("failed as expected")
    (message,) = harness.run(APP, "--var", expected, "--var", "tags=careless").ends(1).messages
    assert message.startswith("tags.json")


def test_ids_do_not_depend_on_the_seed(harness):
    options = ["--fault", "power-strict", "--seed"]
    runs = [harness.run(APP, *options, seed, command="sweep").scenario["failures"] for seed in (1, 2, 3)]
    assert len({frozenset(each["id"] for each in failures) for failures in runs}) == 1


def test_merged_shards_keep_the_known_and_the_new_apart(harness):
    baseline = harness.run(APP).run_folder
    for shard in ("1/2", "2/2"):
        harness.run(APP, "--var", "tags=careless", "--baseline", baseline, "--shard", shard, "--out", "shards")
    merged = harness("report", "shards", "--baseline", baseline).fails("tags.json")
    assert [status for status, _ in standings(merged)] == ["new", "known"]


def test_a_command_is_compared_too(harness):
    for name in ("a", "b"):
        harness.write(f"project/{name}", "old\n")
    command = ["--from", "project", "--", "sh", "save"]
    harness.write("project/save", "echo new > a")
    baseline = harness("sweep", *command).ends(1).run_folder
    harness("sweep", "--baseline", baseline, *command).passes("0 new, 1 known")
    harness.write("project/save", "echo new > a; echo new > b")
    assert standings(harness("sweep", "--baseline", baseline, *command).ends(1))[0] == ("new", "in-place rewrite of b")


def test_the_steps_after_a_known_failure_run_and_what_was_not_reached_is_not_fixed(harness):
    scenario = "steps: [%s, expect: {file: a}, run: 'true', expect: {file: b}]"
    first = harness.run(scenario % "run: 'true'").ends(1).run_folder
    second = harness.run(scenario % "run: 'true'", "--baseline", first).fails("match b").run_folder
    assert [status for status, _ in standings(harness.run(scenario % "run: 'false'", "--baseline", second))] == ["new"]


def test_a_known_failure_that_ends_the_scenario_says_what_did_not_run(harness):
    scenario = "steps: [run: 'false', expect: {file: a}]"
    harness.run(scenario, "--baseline", harness.run(scenario).run_folder).passes("1 later step did not run")
    harness.run(f"xfail: status 1\n{scenario}").fails("match a")


@pytest.mark.parametrize(
    ("kind", "step"),
    [("repeat", "{repeat: 3, steps: [expect: {file: a}, run: 'false']}"), ("watch", "{watch: {file: b}, for: 9s}")],
)
def test_an_accepted_failure_says_that_it_cut_the_last_step_short(harness, kind, step):
    scenario = f"xfail: status 1|match b\nsteps: [run: touch a, {step}]"
    harness.run(scenario).passes(f"whatever was left of the `{kind}` step did not run")


@pytest.mark.parametrize("steps", ["shell: exit $code", "launch, sleep: 9s"])
def test_a_known_exit_status_hides_no_other(harness, steps):
    scenario = f"vars: {{code: %d}}\napp: [sh, -c, exit $code]\nsteps: [{steps}]"
    baseline = harness.run(scenario % 101).ends(1).run_folder
    harness.run(scenario % 101, "--baseline", baseline).passes("0 new, 1 known")
    harness.run(scenario % 134, "--baseline", baseline).ends(1, "1 new")


def test_a_gate_is_compared_row_by_row(harness):
    build = harness.folder / "build"
    harness.write("build/app", "#!/bin/sh\n").chmod(0o755)
    (build / "one").symlink_to("/nowhere/one")
    gate = ["gate", "build", "--inspect-only", "--strict"]
    baseline = harness(*gate).ends(1).run_folder
    harness(*gate, "--baseline", baseline).passes("(known)", "0 new, 1 known")
    (build / "two").symlink_to("/nowhere/two")
    harness(*gate, "--baseline", baseline).ends(1, "1 new")
    for name in ("one", "two"):
        (build / name).unlink()
    harness(*gate, "--baseline", baseline).passes("1 fixed")


@pytest.mark.parametrize("baseline", ["absent", "scenario.yaml"])
def test_a_baseline_that_is_no_run_is_refused(harness, baseline):
    harness.run("steps: [run: 'true']", "--baseline", baseline).is_refused(baseline)


NUMBERED = """
    vars: {bugs: '1', before: touch other}
    setup: [shell: $before]
    steps:
      - shell: |
          for n in 1 2; do
            case "$bugs" in
              *$n*) %s;;
              *) echo [2] > draft; sync draft; mv draft a$n.json;;
            esac
          done
      - crash
      - expect: {file: 'a*.json', count: 0.., parses: json}
    sweep: {faults: power}
"""


@pytest.mark.parametrize(
    ("save", "before"),
    [
        ("echo [2] > a$n.json; sync a$n.json", "touch other"),
        ("echo [2] > draft; mv draft a$n.json", "echo [1] | tee a1.json > a2.json"),
    ],
)
def test_a_known_file_hides_no_file_with_another_number(harness, save, before):
    scenario, setup = NUMBERED % save, ["--var", f"before={before}"]
    baseline = harness.run(scenario, *setup).ends(1).run_folder
    found = standings(harness.run(scenario, *setup, "--var", "bugs=12", "--baseline", baseline).ends(1))
    assert [title for status, title in found if status == "new" and "a2.json" in title and "a1" not in title]


def test_a_generated_name_does_not_change_an_id(harness):
    scenario = """
        setup: [shell: 'echo [1] > note-$(date +%s%N).json']
        steps: [shell: 'echo [2] > $(ls note*)', crash, expect: {file: '*.json', parses: json}]
        sweep: true
    """
    harness.run(scenario, "--baseline", harness.run(scenario).run_folder).passes("0 new, 1 known")


def test_a_known_check_hides_no_other_with_the_same_text(harness):
    scenario = "steps: [run: %s, expect: {file: a}, run: rm -f a, expect: {file: a}]"
    baseline = harness.run(scenario % "touch a").ends(1).run_folder
    harness.run(scenario % "touch b", "--baseline", baseline).ends(1, "1 new")


@pytest.mark.parametrize(
    "steps",
    [
        "{wait: {file: a}, timeout: 10ms}",
        "{watch: {file: a}, for: 10ms}",
        "launch, shell: test -e a || sleep 9, quit",
    ],
    ids=["wait", "watch", "death"],
)
def test_a_known_failure_late_in_a_scenario_hides_none_in_the_same_steps_earlier(harness, steps):
    app = "app: [sh, -c, 'test -e a && exec sleep 9']"
    scenario = f"{app}\nsteps: [run: touch %s, {steps}, run: rm -f a, {steps}]"
    baseline = harness.run(scenario % "a").ends(1).run_folder
    harness.run(scenario % "b", "--baseline", baseline).ends(1, "1 new")


def test_a_copy_of_a_scenario_has_no_known_findings_but_a_moved_one_has(harness, tmp_path):
    original, copy = tmp_path / "original.yaml", tmp_path / "copy.yaml"
    for file in (original, copy):
        file.write_text("{name: saving, steps: [run: 'false']}")
    baseline = harness("run", original).ends(1).run_folder
    both = harness("run", original, copy, "--baseline", baseline).ends(1, "1 new, 1 known").run_folder
    harness("report", both, "--baseline", baseline).ends(1, "1 new, 1 known")
    harness("run", copy, "--baseline", baseline).passes("0 new, 1 known")


def test_a_deleted_check_is_not_fixed(harness):
    scenario = "steps: [run: touch %s, expect: [%s]]"
    baseline = harness.run(scenario % ("a", "file: a, file: b")).ends(1).run_folder
    harness.run(scenario % ("a", "file: a"), "--baseline", baseline).passes("0 fixed")
    harness.run(scenario % ("a b", "file: a, file: b"), "--baseline", baseline).passes("1 fixed")


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ("steps: [expect: {file: a}, run: 'true', expect: {file: b}]", "kept later steps from running"),
        (APP.replace("      - crash\n", "      - crash\n      - {run: 'true', if_seen: never}\n"), "never ran"),
    ],
)
def test_report_does_not_pass_what_the_run_would_not(harness, scenario, reason):
    failed = harness.run(scenario).ends(1).run_folder
    harness("report", failed, "--baseline", failed).ends(3, reason)


def test_report_misses_the_expected_failure_that_the_run_would_miss(harness):
    failed = harness.run("xfail: gone\nsteps: [expect: {file: a}]").ends(1).run_folder
    harness("report", failed, "--baseline", failed).ends(1, "which did not happen: /gone/")


def test_a_state_is_replayed_through_latest(harness):
    case = Path(harness.run(APP).scenario["failures"][0]["case"])
    harness("replay", Path("reports/latest", *case.parts[2:])).fails("notes.json")


DATED = """
    vars: {bugs: first}
    setup: [shell: '%s']
    steps:
      - shell: |
          for n in first second; do
            name=$(cat $tmp/$n)
            case "$bugs" in *$n*) echo [2] > $name;; *) echo [2] > draft; mv draft $name;; esac
          done
      - crash
      - expect: {file: '*.json', count: 0.., parses: json}
    sweep: true
"""


@pytest.mark.parametrize("existing", ["echo [1] > $(cat $tmp/$n)", "true"], ids=["old files", "new files"])
def test_a_known_file_hides_no_other_whose_name_is_generated_too(harness, existing):
    scenario = DATED % f"for n in first second; do echo $(date +%s%N | rev).json > $tmp/$n; {existing}; done"
    baseline = harness.run(scenario).ends(1).run_folder
    harness.run(scenario, "--baseline", baseline).passes("0 new, 1 known")
    harness.run(scenario, "--var", "bugs=second", "--baseline", baseline).ends(1, "1 new")


def test_one_more_dated_file_that_fails_a_check_is_new(harness):
    scenario = "steps: [run: touch %s, expect: {file: '*.json', parses: json}]"
    baseline = harness.run(scenario % "2031-01-01.json").ends(1).run_folder
    harness.run(scenario % "2031-01-02.json", "--baseline", baseline).passes("1 known")
    harness.run(scenario % "2031-01-02.json 2031-01-03.json", "--baseline", baseline).ends(1, "1 new")


def test_a_finding_that_a_narrower_sweep_left_out_is_not_fixed(harness):
    def swept(*options):
        return harness.run(APP, *options, command="sweep")

    baseline = swept("--ignore", "$home/cache").ends(1).run_folder
    swept("--only", "tags.json", "--baseline", baseline).passes("0 fixed")
    swept("--ignore", "$home/cache", "--var", "notes=safe", "--baseline", baseline).passes("1 fixed")


def test_a_known_loss_hides_no_worse_one_in_the_second_run(harness):
    for name in ("timer", "history"):
        harness.write(f"project/{name}", "old\n")
    command = ["--from", "project", "--again", "--", "sh", "save"]
    save = "test -e timer || { %s; exit; }; mv timer aside; mv aside timer; touch done"
    harness.write("project/save", save % "touch done")
    baseline = harness("sweep", *command).fails("timer is missing").run_folder
    harness("sweep", "--baseline", baseline, *command).passes("0 new, 1 known")
    harness.write("project/save", save % "touch done; rm history")
    harness("sweep", "--baseline", baseline, *command).fails("history is missing")


WORSE = """
    vars: {work: 'true', recovery: 'true', expected: ''}
    xfail: $expected
    setup: [{write: timer.json, text: '[1]'}, {write: history.json, text: '[1]'}]
    steps:
      - shell: ': > timer.json; eval "$work"; echo [2] > timer.json'
      - crash
      - shell: test -s timer.json || eval "$recovery"
      - expect: %s
    sweep: true
"""


@pytest.mark.parametrize(
    ("check", "change"),
    [
        ("{file: '*.json', parses: json}", "recovery=: > history.json"),
        ("{old_or_new: '*.json'}", "work=rm timer.json"),
        ("{command: [sh, -c, 'test -s timer.json -a -s history.json']}", "work=mv history.json x; mv x history.json"),
        ("{command: cat timer.json, prints: '[12]'}", "recovery=rm timer.json"),
    ],
    ids=["another file", "another damage", "another file behind a command", "another way of failing"],
)
def test_a_known_finding_of_a_scenario_hides_no_worse_one(harness, check, change):
    known = harness.run(WORSE % check).ends(1)
    (bug,) = known.scenario["failures"]
    worse = harness.run(WORSE % check, "--var", change, "--baseline", known.run_folder).ends(1)
    assert "new" in dict(standings(worse))
    assert (
        harness.run(WORSE % check, "--var", change, "--var", f"expected={bug['id']}")
        .ends(1)
        .scenario["failures"][0]["case"]
    )


def test_a_known_fault_of_a_file_hides_no_other(harness):
    scenario = "steps: [{write: a, text: '%s'}, expect: {file: a, contains: milk, size: 3..}]"
    harness.run(scenario % "t", "--baseline", harness.run(scenario % "tea").ends(1).run_folder).ends(1, "1 new")


ENDING = """
    vars: {ending: exit 101}
    app: [sh, -c, 'test -s notes || { eval "$$1"; }; echo up; exec sleep 9', sh, $ending]
    setup: [{write: notes, text: old}]
    steps: [shell: echo new > notes, crash, %s, expect: {file: notes}]
    sweep: true
"""
RECOVERY = """shell: 'test -s notes || eval "$ending"'"""


@pytest.mark.parametrize(
    ("recovery", "ending"),
    [
        (RECOVERY, "exit 134"),
        ("""expect: {command: [sh, -c, 'test -s notes || eval "$$1"', sh, $ending]}""", "exit 134"),
        pytest.param("launch, wait: up", "exit 134", marks=pytest.mark.thorough),
        pytest.param(f"{{{RECOVERY}, timeout: 1s}}", "sleep 9", marks=pytest.mark.thorough),
    ],
    ids=["step", "check", "app", "hang"],
)
def test_a_known_ending_of_a_recovery_hides_no_other(harness, recovery, ending):
    baseline = harness.run(ENDING % recovery).ends(1, "101").run_folder
    harness.run(ENDING % recovery, "--var", f"ending={ending}", "--baseline", baseline).ends(1, "1 new")


@pytest.mark.thorough
def test_a_recovery_whose_status_depends_on_the_damage_keeps_its_id(harness):
    scenario = """
        setup: [{write: notes, text: old}]
        steps:
          - shell: for n in 1 2 3; do seq 3000; done > notes
          - crash
          - shell: size=$(wc -c < notes); test $size != 0 || exit 101; test $size = 3 -o $size = 41679 || exit 134
          - expect: {file: notes}
        sweep: {faults: [kill, power, power-strict]}
    """
    runs = [harness.run(scenario, "--seed", seed).ends(1).scenario["failures"] for seed in range(5)]
    assert len({frozenset(each["id"] for each in failures) for failures in runs}) == 1


ROUNDS = """
    vars: {lost: '2'}
    steps:
      - repeat: 4
        steps: [shell: 'case "$lost" in *$i*) ;; *) touch note-$i;; esac', %s]
"""


@pytest.mark.parametrize(
    ("step", "lost"),
    [
        ("expect: {file: note-$i}", "24"),
        pytest.param("run: test -e note-$i", "1", marks=pytest.mark.thorough),
        pytest.param("{wait: {file: note-$i}, timeout: 100ms}", "1", marks=pytest.mark.thorough),
    ],
)
def test_a_known_round_hides_no_other(harness, step, lost):
    baseline = harness.run(ROUNDS % step).ends(1, "round 2").run_folder
    harness.run(ROUNDS % step, "--var", f"lost={lost}", "--baseline", baseline).ends(1, "1 new", f"round {lost[-1]}")


@pytest.mark.parametrize(
    ("step", "lost"),
    [("expect: {file: note-$i}", "234"), ("sleep: 1ms..2ms, expect: {file: note-$i}", "3")],
    ids=["it goes on failing", "chance picks the round"],
)
def test_one_bug_in_other_rounds_is_known(harness, step, lost):
    baseline = harness.run(ROUNDS % step).ends(1).run_folder
    harness.run(ROUNDS % step, "--var", f"lost={lost}", "--baseline", baseline).passes("0 new")
