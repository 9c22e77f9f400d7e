import json
import shutil
from pathlib import Path

import pytest

FILES = {
    "a.yaml": "steps: [run: echo from-a]",
    "b.yaml": "{matrix: {n: [1, 2, 3]}, steps: [run: 'true']}",
    "c.yaml": "{vars: {v: 1}, steps: [run: 'echo $v']}",
}


@pytest.fixture
def suite(harness):
    for name, text in FILES.items():
        harness.write(f"scenarios/{name}", text)
    return harness


def shard(harness, which, *arguments, out=None):
    out = out or f"shards/{which.replace('/', '-of-')}"
    return harness("run", "--shard", which, "--out", out, *arguments)


def listed(harness, *arguments):
    outcome = harness("run", "--list", "--json", *arguments).passes()
    return [(each["file"], each["name"]) for each in json.loads(outcome.stdout)["scenarios"]]


def test_two_shards_merged_give_the_verdicts_of_one_run(suite):
    suite.write("scenarios/d.yaml", "steps: [shell: 'echo from-d; exit 1']")
    suite.write("scenarios/e.yaml", "steps: [crash]\napp: 'true'")
    whole = suite("run", "--seed", 3).ends(1).record
    codes = {shard(suite, which, "--seed", 3).code for which in ("1/2", "2/2")}
    merged = suite("report", "shards").ends(1)
    shutil.rmtree(suite.folder / "shards")

    def essence(record):
        return record["verdict"], [(each["name"], each["verdict"], each["failures"]) for each in record["scenarios"]]

    assert 1 in codes
    assert {each["verdict"] for each in whole["scenarios"]} == {"pass", "fail", "unknown"}
    assert merged.record["id"] != whole["id"]
    assert essence(merged.record) == essence(whole)
    logs = [merged.run_folder / log["path"] for each in merged.record["scenarios"] for log in each["attachments"]]
    assert [log.read_text().split()[-1] for log in logs] == ["from-a", "1", "from-d"]
    assert "from-a" in (merged.run_folder / "report.html").read_text().rpartition("<h3>Logs")[0]


def test_shards_cover_the_selection_once_and_keep_a_matrix_together(suite):
    parts = [listed(suite, "--shard", f"{index}/2") for index in (1, 2)]
    assert sorted(parts[0] + parts[1]) == sorted(listed(suite))
    assert [{Path(file).name for file, _ in part} for part in parts] == [{"b.yaml"}, {"a.yaml", "c.yaml"}]


def test_an_empty_shard_passes_and_is_still_needed(suite):
    shard(suite, "1/2", "-k", "a.yaml").passes("1 passed")
    suite("report", "shards").ends(3, "shard 2/2 is missing")
    shard(suite, "2/2", "-k", "a.yaml").passes("nothing ran")
    suite("report", "shards").passes("1 passed")


def test_copies_of_a_run_count_once_and_two_runs_of_a_shard_are_unknown(suite):
    for which in ("1/2", "2/2"):
        shard(suite, which, out="reports")
    shutil.copytree(suite.folder / "reports", suite.folder / "downloaded")  # `latest` becomes a copy
    suite("report", "downloaded").passes("5 passed")
    suite("report", "reports").passes("5 passed")  # which now holds the merged run too
    shard(suite, "2/2", out="downloaded/again")
    suite("report", "downloaded").ends(3, "shard 2/2 is there 2 times")


@pytest.mark.parametrize("second", [["2/3"], ["2/2", "-k", "b.yaml"], ["2/2", "--var", "v=2"], ["2/2", "--repeat", 2]])
def test_shards_of_different_runs_do_not_merge(suite, second):
    shard(suite, "1/2").passes()
    shard(suite, *second).passes()
    suite("report", "shards").ends(3, "do not belong together")


def test_shards_from_different_checkouts_merge_unless_a_scenario_differs(suite):
    first = shard(suite, "1/2", "--var", f"v={suite.folder}/build").passes()
    other = type(suite)(suite.folder / "other")
    for name, text in FILES.items():
        other.write(f"scenarios/{name}", text)
    shard(other, "2/2", "--var", f"v={other.folder}/build").passes()
    suite("report", first.folder / "shards", "other/shards").passes()
    other.write("scenarios/a.yaml", "steps: [run: echo edited]")
    shard(other, "2/2", "--var", f"v={other.folder}/build", out="edited").passes()
    suite("report", "shards", "other/edited").ends(3, "do not belong together")


def test_a_merged_sweep_replays_from_its_copy_and_needs_the_same_faults(harness):
    scenario = """
        app: [sh, -c, 'echo new > notes']
        setup: [{write: notes, text: old}]
        steps: [launch, wait: {exit: 0}, crash, expect: {old_or_new: notes}]
    """
    harness.write("sound.yaml", scenario.replace("old_or_new", "file"))
    harness.run(scenario, "sound.yaml", "--shard", "1/2", "--out", "runner/a", command="sweep").ends(1)
    harness.run(
        scenario, "sound.yaml", "--shard", "2/2", "--out", "runner/b", "--fault", "power", command="sweep"
    ).passes()
    (harness.folder / "runner").rename(harness.folder / "downloaded")
    merged = harness("report", "downloaded").ends(1, "do not belong together")
    shutil.rmtree(harness.folder / "downloaded")
    (failure,) = merged.record["scenarios"][0]["failures"]
    harness("replay", failure["case"]).ends(1, "notes")


def test_an_unfinished_shard_is_unknown(suite):
    shard(suite, "1/2")
    shard(suite, "2/2")
    record = suite.folder / "shards/2-of-2/latest/run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"finished": False, "scenarios": []}))
    suite("report", "shards").ends(3, "shard 2/2 did not finish")


@pytest.mark.parametrize("given", ["0/2", "3/2", "2"])
def test_a_bad_shard_is_refused(suite, given):
    suite("run", "--shard", given).is_refused("I/N")


def test_two_runs_at_once_into_one_out_do_not_disturb_each_other(harness):
    scenario = """
        vars: {me: a, other: b, status: 0}
        steps:
          - shell: touch "$here/$me"; echo "I am $me"
          - wait: {file: $here/$other}
          - shell: exit $status
    """
    harness.write("meet.yaml", scenario)
    first = harness.start("run", "meet.yaml", "--json")
    second = harness.start("run", "meet.yaml", "--json", "--var", "me=b", "--var", "other=a", "--var", "status=1")
    records = [json.loads(harness.finish(process).ends(code).stdout) for process, code in ((first, 0), (second, 1))]
    for record, me, other in zip(records, "ab", "ba", strict=True):
        folder = harness.folder / "reports" / record["id"]
        assert json.loads((folder / "run.json").read_text()) == record
        page = (folder / "report.html").read_text()
        assert f"I am {me}" in page and f"I am {other}" not in page
    assert (harness.folder / "reports/latest").resolve().name in [record["id"] for record in records]
