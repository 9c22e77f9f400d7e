"""The shipped agent scenarios: they pass the sound agent, and name each planted bug."""

import pytest
from support import ROOT

SCENARIOS = ROOT / "scenarios" / "agent"


def run(harness, name, **values):
    options = [word for key, value in values.items() for word in ("--var", f"{key}={value}")]
    return harness("run", SCENARIOS / f"{name}.yaml", *options)


def test_the_sound_agent_passes_and_its_timeline_is_printed(harness):
    outcome = harness("run", SCENARIOS).passes("Timeline: streaming stays fast", "too few samples")
    table = next(each for each in outcome.record["tables"] if "streaming" in each["title"])
    assert table["columns"] == ["stage", "row", "samples", "p50", "p95", "p99", "max"]
    samples = {(stage, row): count for stage, row, count, *_ in table["rows"]}
    for history in (1000, 10000, 50000, 100000):
        row = f"history={history}"
        assert samples["first visible delta", row] == samples["commits for each turn", row] == "3"
        assert samples["delta to frame", row] == "180"
        assert ("draws a second", row) in samples


@pytest.mark.parametrize(
    ("scenario", "values", "message"),
    [
        ("watchdog", {"bug": "no-first-event", "prompt": "mute"}, "missed the stall (no event after the turn starts)"),
        ("watchdog", {"bug": "deaf-watchdog", "prompt": "stall"}, "missed the stall (silence in mid-stream)"),
        ("slow-stream", {"bug": "hasty-watchdog"}, "must not fire early, on a live stream: the app printed 1 line"),
        ("tool-calls", {"bug": "lost-tool-end"}, "a tool's completion was lost: 3 openings were never closed"),
        ("timeline", {"bug": "draw-per-token", "history": 1000}, "commits for each turn: max is 60"),
        ("soak", {"bug": "memory-leak"}, "memory grew by"),
        ("soak", {"bug": "file-leak"}, "open files grew by"),
        ("soak", {"bug": "disk-leak"}, "disk use grew by"),
    ],
)
def test_a_planted_bug_is_named(harness, scenario, values, message):
    run(harness, scenario, **values).fails(message)


def test_a_hanging_abort_is_shown_beside_its_frozen_provider(harness):
    outcome = run(harness, "abort", bug="hanging-abort").fails("must not hang on a frozen provider: timed out")
    (note,) = outcome.scenario["notes"]
    assert "1 opening was never closed: abort 1 asked" in note
    assert "is stopped: python" in next(line for line in note.splitlines() if "companion provider" in line)


def test_work_on_the_whole_history_is_traced_to_its_stage(harness):
    run(harness, "timeline", bug="whole-history", turns=1).ends(
        1, "delta to frame does not scale", "The stage that grows most is batch to commit"
    )
