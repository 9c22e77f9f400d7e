"""scenarios/sweeps/, with and without the planted bugs."""

import pytest
from support import ROOT

SWEEPS = ROOT / "scenarios" / "sweeps"


def titles(outcome):
    return [finding["title"] for each in outcome.record["scenarios"] for finding in each["sweep"]["findings"]]


def test_each_way_to_save_a_file_has_its_own_finding(harness):
    assert titles(harness("run", SWEEPS / "saving-a-file.yaml").passes("6 passed")) == [
        "in-place rewrite of settings.json",
        "no fsync before rename: settings.json",
        "no folder fsync for settings.json",
    ]


@pytest.mark.thorough
def test_the_sweep_finds_the_manifest_bug_that_the_marker_kill_misses(harness):
    assert titles(harness("run", SWEEPS / "recorder-manifest.yaml").passes("2 passed")) == [
        "in-place rewrite of recovery/a.json"
    ]
    text = (SWEEPS / "recorder-manifest.yaml").read_text().partition("\nsweep:")[0].replace("$here", str(SWEEPS))
    harness.run(text, "--var", "bug=in-place-manifest", "--var", "fails=").passes("1 passed")


@pytest.mark.thorough
def test_git_leaves_stale_locks(harness):
    found = titles(harness("run", SWEEPS / "git-locks.yaml").passes("2 passed"))
    assert {"stale lock .git/index.lock", "stale lock .git/HEAD.lock"} <= set(found)


@pytest.mark.parametrize(("bug", "title"), [("none", None), ("in-place", "in-place"), ("early-ack", "no folder fsync")])
@pytest.mark.thorough
def test_node_with_four_threads(harness, bug, title):
    outcome = harness("run", SWEEPS / "node-threads.yaml", "--var", f"bug={bug}").ends(1 if title else 0)
    assert titles(outcome)[0].startswith(title) if title else outcome.scenario["sweep"]["states"] > 30


@pytest.mark.thorough
def test_chromium_comes_back_green_from_every_state_of_its_data(harness):
    swept = harness("run", SWEEPS / "window.yaml").passes().scenario["sweep"]
    assert swept["states"] >= 3
    assert swept["left_out"] == 0
