"""An earlier run's pass never speaks for a later run."""

import json
import os
import resource
import shutil
from functools import partial

import pytest

SOUND = "steps: [write: a, expect: {file: a}]"


@pytest.fixture
def green(harness):
    harness.run(SOUND, "--junit", "junit.xml").passes()
    return harness


def is_gone(harness):
    return not os.path.lexists(harness.folder / "reports/latest") and not (harness.folder / "junit.xml").exists()


@pytest.mark.parametrize(
    "arguments",
    [("run", "nope.yaml"), ("sweep", "--no-such-option"), ("report", "no-shards")],
    ids=" ".join,
)
def test_a_refusal_leaves_nothing_green(green, arguments):
    green(*arguments, "--junit", "junit.xml").is_refused()
    assert is_gone(green)


def test_nor_does_a_kill_while_the_scenarios_are_read(green):
    os.mkfifo(green.folder / "slow.yaml")
    process = green.start("run", "slow.yaml", "--junit=junit.xml")
    with (green.folder / "slow.yaml").open("w"):
        process.kill()
    green.finish(process)
    assert is_gone(green)


def test_nor_does_a_disk_without_room(green):
    no_room = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, 0))
    green("run", "scenario.yaml", "--junit", "junit.xml", preexec_fn=no_room).is_refused("cannot store the run")
    assert is_gone(green)


def test_only_a_run_takes_only_what_runs_wrote(green):
    green("run", "scenario.yaml", "--list", "--junit", "junit.xml").passes()
    assert (green.folder / "junit.xml").exists() and (green.folder / "reports/latest").exists()
    green("run", "nope.yaml", "--junit", "scenario.yaml").is_refused()
    assert (green.folder / "scenario.yaml").read_text() == SOUND


@pytest.mark.parametrize("alone", [False, True])
def test_a_latest_that_a_cache_brought_back_as_a_folder_is_replaced(green, alone):
    reports = green.folder / "reports"
    earlier = (reports / "latest").resolve()
    (reports / "latest").unlink()
    (shutil.move if alone else shutil.copytree)(earlier, reports / "latest")
    assert green.run("steps: [expect: {file: nope}]").record["verdict"] == "fail"
    assert json.loads((earlier / "run.json").read_text())["verdict"] == "pass"
    assert len(list(reports.iterdir())) == 3


def test_a_shard_of_an_earlier_commit_does_not_stand_in_for_a_missing_one(harness):
    for shard, commit in (("1/2", "new"), ("2/2", "old")):
        harness.run(SOUND, "--shard", shard, "--out", "shards", env={"GITHUB_SHA": commit}).passes()
    harness("report", "shards").ends(3, "do not belong together")
