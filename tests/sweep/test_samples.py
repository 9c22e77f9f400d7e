"""Classes of states, the order that they give, and when a sweep that left states out may pass."""

import re
import sys

import pytest
import support

from harness.sweep.model.operations import shape

APPENDS = """
steps:
  - shell: for i in $(seq 50); do echo $i >> a; done; mv a b; for i in $(seq 50); do echo $i >> b; done
  - crash
  - expect: {file: .}
"""
TRUNCATES = """
setup: [{write: doc, text: old}]
steps:
  - shell: |
      for n in 1 2 3; do echo x > info; chmod 600 info; mv info info$n; echo started $n; done
      cp doc doc.bak; echo new > doc; sync doc; rm doc.bak; echo done
  - crash
  - expect: {file: doc, size: 1..}
"""


def sweep(harness, scenario, *options):
    return harness.run(scenario, *options, command="sweep")


def titles(outcome):
    return [finding["title"] for finding in outcome.scenario["sweep"]["findings"]]


@pytest.mark.parametrize(
    "names",
    [
        ("tmp3fyoa9o", "tmpab_cdefg"),
        ("tmp.Zq1xYbcdEF", "tmp.aaBBccDDee"),
        ("s/c43872ea-bc59-4ff3-afbd-2f41b4fc98ae.json", "s/0aa872ea-1111-abcd-0f0f-2f41b4fc9811.json"),
        ("objects/8b/1f3a9c0d", "objects/ab/00e1d2c3"),
    ],
)
def test_the_random_parts_of_a_name_do_not_count(names):
    assert shape(names[0]) == shape(names[1]) != shape("notes.json")


def test_a_limit_passes_only_with_a_state_of_each_class_and_the_advised_one_is_enough(harness):
    too_few = sweep(harness, APPENDS, "--limit", 2).is_unknown("the sample is too small to pass")
    enough = int(re.search(r"--limit (\d+) would be enough", too_few.stdout)[1])
    classes = too_few.scenario["sweep"]["classes"]
    sweep(harness, APPENDS, "--limit", classes - 1).is_unknown(f"--limit {enough} would be enough")
    outcome = sweep(harness, APPENDS, "--limit", enough).passes("this is a sample", f"{103 - enough} states left out")
    swept = outcome.scenario["sweep"]
    assert swept["classes"] == swept["classes_tried"] == classes <= enough < 12
    assert "rename a to b" in [tried[2] for tried in swept["tried"]]


def test_the_rest_of_a_sample_follows_the_seed(harness):
    runs = [sweep(harness, APPENDS, "--limit", 20, "--seed", seed).scenario["sweep"]["tried"] for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_the_state_after_the_users_file_is_emptied_comes_first_and_its_cause_is_named(harness):
    outcome = sweep(harness, TRUNCATES, "--limit", 2).fails()
    assert titles(outcome) == ["in-place rewrite of doc"]
    assert [each["verdict"] for each in outcome.scenario["failures"]] == ["fail", "unknown"]


def test_each_file_that_existed_before_the_work_is_a_class_of_its_own(harness):
    def classes(setup):
        work = "for i in $(seq 9); do echo new >> f$i; done"
        scenario = f"setup: [shell: '{setup}']\nsteps: [shell: '{work}', crash, expect: {{file: .}}]"
        return sweep(harness, scenario).passes().scenario["sweep"]["classes"]

    assert (classes("touch f1 f2 f3 f4 f5 f6 f7 f8 f9"), classes("true")) == (10, 4)


def test_with_no_option_a_sweep_that_runs_out_of_time_is_unknown_and_no_skip_tries_it_all(harness, monkeypatch):
    hurried = "from harness.sweep.stages import workspace; workspace.DEFAULT_BUDGET = 0.001"
    monkeypatch.setattr(support, "COMMAND", [sys.executable, "-c", f"{hurried}; from harness.cli import main; main()"])
    said = sweep(harness, APPENDS).is_unknown("too large to try whole").stdout
    assert re.search(r"of 103 states.*--no-skip.*--limit \d+ or --budget \d+s", said)
    sweep(harness, APPENDS, "--no-skip").passes("in 103 states")


def test_an_accepted_finding_does_not_let_too_small_a_sample_pass(harness):
    sweep(harness, TRUNCATES + "xfail: doc has 0 bytes", "--limit", 2).is_unknown("too small")


def test_a_finding_is_confirmed_once_however_many_states_show_it(harness):
    scenario = """
        setup: [{write: doc, text: old}]
        steps:
          - shell: for i in $(seq 6); do echo $i > step; echo new $i > doc; done
          - crash
          - expect: {command: [sh, -c, 'test -s doc || { echo >> $here/failures; exit 1; }']}
    """
    outcome = sweep(harness, scenario, "--jobs", 1, "--fault", "power", "--allow-write", ".").fails()
    assert titles(outcome)[0] == "in-place rewrite of doc"
    swept, failures = outcome.scenario["sweep"], len((harness.folder / "failures").read_text())
    assert swept["failed"] > 10
    assert failures <= swept["failed"] + 2 * len(swept["findings"])


PROFILE = """
vars: {marks: GPUCache blob_storage DawnCache, save: 'echo new > notes.new; sync notes.new; mv notes.new notes'}
setup: [shell: mkdir $home/app; echo old > $home/app/notes]
steps:
  - shell: |
      cd $home/app; for each in $(echo $marks); do mkdir $each; done; mkdir IndexedDB
      cache() { for i in $(seq 8); do echo $i >> GPUCache/data_$1; done; }
      cache 1; for i in 1 2 3 4; do echo $i >> IndexedDB/log; cache 2; done
      eval $save; cache 3; echo saved; cache 4
  - crash
  - expect: {file: $home/app/notes, size: 1..}
"""


def test_of_chromiums_profile_every_state_of_the_data_is_tried_and_one_of_each_class_of_the_rest(harness):
    outcome = sweep(harness, PROFILE).passes("Chromium's caches and housekeeping got one state of each class")
    moments = [tried[2] for tried in outcome.scenario["sweep"]["tried"]]
    assert sum("write $home/app/IndexedDB/log" in each for each in moments) == 4
    assert 0 < sum("write $home/app/GPUCache" in each for each in moments) < 8
    assert "sample" not in outcome.stdout and "every state of the app's own files" in outcome.stdout
    assert "every state" not in sweep(harness, PROFILE, "--ignore", "$home/app/notes*").passes("Chromium's").stdout
    assert sweep(harness, PROFILE, "--no-skip").passes().scenario["sweep"]["left_out"] == 0


def test_every_state_of_an_apps_own_file_in_one_of_chromiums_folders_is_tried(harness):
    outcome = sweep(harness, PROFILE.replace("IndexedDB/log", "GPUCache/drafts")).passes("Chromium's caches")
    moments = [tried[2] for tried in outcome.scenario["sweep"]["tried"]]
    assert sum("write $home/app/GPUCache/drafts" in each for each in moments) == 4


def test_one_of_chromiums_names_does_not_make_a_profile(harness):
    assert sweep(harness, PROFILE, "--var", "marks=GPUCache").passes().scenario["sweep"]["left_out"] == 0


@pytest.mark.parametrize(
    ("save", "fault", "title"),
    [
        ("exec 3> notes; cache 5; echo new >&3", "kill", "in-place rewrite of $home/app/notes"),
        ("echo new > t; mv t notes", "power", "no fsync before rename: $home/app/notes"),
    ],
)
def test_a_finding_is_not_put_down_to_a_cache_that_was_written_meanwhile(harness, save, fault, title):
    scenario = PROFILE.replace("eval $save", save)
    outcome = sweep(harness, scenario, "--fault", fault).fails()
    assert titles(outcome) == [title]
    assert "GPUCache" not in str(outcome.scenario["sweep"]["findings"])


def test_a_finding_in_a_pages_storage_gives_advice_that_a_page_can_follow(harness):
    not_empty = "{command: find $home/app -name log -empty, equals: ''}"
    scenario = PROFILE.replace("{file: $home/app/notes, size: 1..}", not_empty)
    (finding,) = sweep(harness, scenario).fails().scenario["sweep"]["findings"]
    assert finding["fix"].startswith("Chromium writes this file")


def test_a_sample_tells_a_bug_once_though_a_power_cut_shows_it_too(harness):
    scenario = """
        setup: [{write: doc, text: end}]
        steps:
          - shell: for i in $(seq 30); do (echo $i; echo end) > doc; sync doc; echo $i >> log; done
          - crash
          - expect: {file: doc, contains: end}
    """
    for seed in (1, 2):
        outcome = sweep(harness, scenario, "--fault", "kill", "--fault", "power", "--limit", 30, "--seed", seed)
        assert not [title for title in titles(outcome.fails()) if "is not survived" in title]


def test_the_folders_of_a_real_home_are_there_from_the_start(harness):
    harness.run("steps: [expect: {command: ls -d $home/.config $home/.cache $home/.local/share}]").passes()
