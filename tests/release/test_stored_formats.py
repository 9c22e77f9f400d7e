"""What users stored opens whole in every later release. Add samples for a new release; never edit the samples.

Release 8a8db3e (0.1.0) wrote run-1, from scenarios-1, and case-1. Release e49479f wrote run-2, from scenarios-2; run-3
and its saved crash state case-2, with `sweep -- CMD`; and probe-journal-1.json. Its `gate --previous` saved case-3,
in which only the paths of that machine were replaced. The gate's listing of the data and the build lie in that folder.
Its `sweep --again` saved case-4, with the same replacement.
"""

import json
import os
import shutil
from pathlib import Path

import pytest
from desktop import says

HERE = Path(__file__).parent


def assert_holds(now, stored, where="run"):
    """Assert that every stored value is still there. Later versions may add keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(stored, list):
        for index, pair in enumerate(zip(now, stored, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert now == stored, where


def assert_same_shape(now, stored, where="journal"):
    """Assert that every stored key is still there, with a value of the same type. Null fits every type."""
    if now is None or stored is None:
        return
    assert type(now) is type(stored) or {type(now), type(stored)} == {int, float}, where
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in now, f"{where}.{key}"
            assert_same_shape(now[key], value, f"{where}.{key}")
    elif isinstance(stored, list) and stored and now:
        assert_same_shape(now[0], stored[0], f"{where}[0]")


@pytest.mark.parametrize(
    ("sample", "texts"),
    [
        ("run-1", ["in-place rewrite of notes", "0 files match draft-2", "begin → ready"]),
        ("run-2", ["a known bug", "0 files match draft", "memory peaked at 1.7MiB", "The terminal of the app"]),
        ("run-3", ["in-place rewrite of notes.txt", "truncate notes.txt to 0 bytes"]),
    ],
)
def test_a_run_of_format_1_opens_whole(harness, sample, texts):
    run = shutil.copytree(HERE / sample, harness.folder / "run")
    shown = harness("report", run, "--json").ends(1)
    assert_holds(json.loads(shown.stdout), json.loads((HERE / sample / "run.json").read_text()))
    page = (run / "report.html").read_text()
    assert [text for text in texts if text not in page] == []


@pytest.mark.parametrize("number", [1, 2])
def test_scenarios_of_format_1_give_the_same_failures(harness, number):
    stored = json.loads((HERE / f"run-{number}/run.json").read_text())
    messages = [failure["message"] for scenario in stored["scenarios"] for failure in scenario["failures"]]
    harness("run", HERE / f"scenarios-{number}").fails(*messages)


def test_a_case_of_format_1_replays(harness):
    harness("replay", HERE / "case-1").fails("neither old nor new: a is empty", "lost: x")


def test_a_case_with_rules_replays(harness):
    (failure,) = json.loads((HERE / "run-3/run.json").read_text())["scenarios"][0]["failures"]
    assert harness("replay", HERE / "case-2").fails().messages == [failure["message"]]


def test_every_stored_rule_still_judges_its_file(harness):
    case = shutil.copytree(HERE / "case-2", harness.folder / "case")
    (case / "sandbox/data/notes.txt").write_text("a\nb\n")
    harness("replay", case).passes()
    for name in ("draft.txt", "history.log", "notes.db"):
        (case / "sandbox/data" / name).write_text("?")
    harness("replay", case).fails("draft.txt", "history.log", "notes.db")


def test_a_case_of_the_upgrade_gate_replays(harness):
    """Its scenario starts Python on a module of release e49479f, which `replay` replaces with today's data steps."""
    case = shutil.copytree(HERE / "case-3", harness.folder / "case")
    text = (case / "case.json").read_text()
    (case / "case.json").write_text(text.replace("/path/to/stored.json", str(case / "stored.json")))
    replay = ["replay", case, "--var", f"build={case / 'build'}"]
    harness(*replay).fails('what the previous build had stored is lost: "Monday: rain", "Tuesday: fog"')
    (case / "sandbox/home/.diary/days.v2").write_text("Monday,rain\nTuesday,fog\n")
    harness(*replay).passes()


def test_a_case_of_a_command_that_was_run_again_replays(harness):
    case = shutil.copytree(HERE / "case-4", harness.folder / "case")
    harness("replay", case).fails("status 1, not 0", "m.gz is missing", "differs in the rows of t", "log has 1 line")


def test_a_probe_journal_keeps_every_key(harness, own_desktop):
    """Only users' programs read a journal, so a new journal must have the shape of the stored one."""
    with own_desktop.page(own_desktop.open("healthy")) as page:
        page.call("Runtime.enable")
        probe = harness.start("probe", own_desktop.port, "--watch", "100s", "--timeout", "60s", "--out", "out")
        while "crash-harness" not in json.dumps(page.events):
            page.events.clear()
            page.await_event("Runtime.executionContextCreated")
    os.killpg(own_desktop.process.pid, 9)
    says(harness.finish(probe), "RED", "app-exited")
    (path,) = harness.folder.glob("out/*-journal.json")
    journal, stored = json.loads(path.read_text()), json.loads((HERE / "probe-journal-1.json").read_text())
    assert_same_shape(journal, stored)
    assert [journal[key] for key in ("format", "verdict", "cause")] == [1, "RED", stored["cause"]]
