"""What users stored opens whole in every later release. Add samples for a new format; never edit these."""

import json
import shutil
from pathlib import Path

HERE = Path(__file__).parent


def assert_holds(now, stored, where="run"):
    """Later versions may add keys, but lose none."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(stored, list):
        for index, pair in enumerate(zip(now, stored, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert now == stored, where


def test_a_run_of_format_1_opens_whole(harness):
    run = shutil.copytree(HERE / "run-1", harness.folder / "run")
    shown = harness("report", run, "--json").ends(1)
    assert_holds(json.loads(shown.stdout), json.loads((HERE / "run-1/run.json").read_text()))
    page = (run / "report.html").read_text()
    assert all(text in page for text in ("in-place rewrite of notes", "0 files match draft-2", "begin → ready"))


def test_scenarios_of_format_1_give_the_same_failures(harness):
    stored = json.loads((HERE / "run-1/run.json").read_text())
    messages = [failure["message"] for scenario in stored["scenarios"] for failure in scenario["failures"]]
    harness("run", HERE / "scenarios-1").fails(*messages)


def test_a_case_of_format_1_replays(harness):
    harness("replay", HERE / "case-1").fails("neither old nor new: a is empty", "lost: x")
