"""The recorder and the chat on real Electron: each sound app passes its scenarios, and each planted bug is named."""

import subprocess
import sys

import pytest
from builds import gates, having
from desktop import says
from support import FIXTURES, ROOT

from harness.screen.chromium.minidump import read_dump

RECORDER = ROOT / "scenarios/electron"
CHAT = ROOT / "scenarios/chat"
slow = pytest.mark.electron


@pytest.mark.parametrize(("moment", "found"), [("capture", "2 manifests"), ("encoding", "1 manifest")])
def test_the_sound_recorder_recovers(harness, moment, found):
    harness("run", RECORDER / f"kill-during-{moment}.yaml").passes(found)


@pytest.mark.parametrize(
    ("moment", "bug", "message"),
    [
        ("capture", "global-manifest", "1 manifest is pending"),
        ("encoding", "early-cleanup", "0 manifests are pending"),
        pytest.param("capture", "late-manifest", "0 manifests are pending", marks=slow),
        pytest.param("capture", "drops-a-frame", "has frame count", marks=slow),
        pytest.param("capture", "manifest-left", ".json was left behind", marks=slow),
        pytest.param("capture", "wipes-others", "touched what belongs to another", marks=slow),
        pytest.param("encoding", "encodes-in-place", "no unfinished video looks like a finished one", marks=slow),
    ],
)
def test_each_bug_of_the_recorder_is_named(harness, moment, bug, message):
    outcome = harness("run", RECORDER / f"kill-during-{moment}.yaml", "--var", f"bug={bug}").fails(message)
    assert "replaced it" not in outcome.stdout  # The scenario's own kill is no part of the app's story.


@pytest.fixture(scope="module")
def packaged_recorder(tmp_path_factory):
    out = tmp_path_factory.mktemp("recorder")
    subprocess.run(
        [sys.executable, FIXTURES / "packaged/package_app.py", FIXTURES / "electron/recorder", out], check=True
    )
    return out / "linux-unpacked"


@slow
def test_the_packaged_recorder_passes_every_gate_and_the_same_scenarios(harness, packaged_recorder):
    limits = ["--var=start_within=90s", "--var=recover_within=60s", "--var=steady_for=200ms"]
    passed = having(harness("gate", packaged_recorder, "--scenario", RECORDER, *limits).passes(), "pass")
    assert {"asar", "fuses", "starts", "self-contained", "quit", "relaunch", "orphans"} < passed.keys()
    assert len([name for name in passed if name.startswith("the Electron recorder recovers")]) == 2


@slow
def test_a_bug_in_the_packaged_recorder_fails_only_its_scenario(harness, packaged_recorder):
    others = ["steady", "self-contained", "quit", "relaunch", "orphans", "empty-settings", "renderer-crash"]
    options = ["--scenario", RECORDER / "kill-during-capture.yaml", *(f"--skip={name}" for name in others)]
    outcome = harness("gate", packaged_recorder, *options, "--", "--bug=global-manifest").ends(1)
    (evidence,) = having(outcome, "fail").values()
    assert "1 manifest is pending" in evidence and gates(outcome)["starts"]["verdict"] == "pass"


@pytest.mark.parametrize("name", ["snapshot-storm", "renderer-dies-mid-run", "flood-kills-renderer"])
def test_the_sound_chat(harness, name):
    harness("run", CHAT / f"{name}.yaml").passes()


@pytest.mark.parametrize(
    ("name", "bug", "message"),
    [
        ("snapshot-storm", "no-dedup", "the heap of the window Chat main grew by"),
        pytest.param("snapshot-storm", "no-dedup", "at show (file://", marks=slow),
        ("renderer-dies-mid-run", "busy-for-ever", '"running": true'),
        ("renderer-dies-mid-run", "interrupts-all", '"status": "interrupted"'),
        ("renderer-dies-mid-run", "reload-loop", "page loads since crash"),
        ("flood-kills-renderer", "busy-for-ever", '"running": true'),
    ],
)
def test_each_bug_of_the_chat_is_named(harness, name, bug, message):
    harness("run", CHAT / f"{name}.yaml", "--var", f"bug={bug}").fails(message)


@slow
def test_a_small_heap_survives_the_storm_only_if_snapshots_are_deduplicated(harness):
    storm = ["run", CHAT / "snapshot-storm.yaml", "--var", "heap_mib=24"]
    harness(*storm).passes()
    harness(*storm, "--var", "bug=no-dedup").fails("renderer-crashed")


@slow
def test_one_watch_tells_how_the_chat_grew_and_died(harness):
    electron = CHAT.parents[1] / "fixtures/electron"
    chat = [sys.executable, electron / "runtime.py", electron / "chat", "--bug=no-dedup", "--storm=20"]
    outcome = harness("probe", "--watch", "60s", "--out", "out", "--", *chat, "--js-flags=--max-old-space-size=96")
    told = [
        "the renderer process (pid",
        "MiB a second",
        "at show (file://",
        "ran out of memory",
        "chat 1.0.0, Electron",
    ]
    says(outcome, "RED", "renderer-crashed", *told, "symbols: https://symbols.electronjs.org/electron/")
    page = (harness.folder / "out/report.html").read_text()
    assert [each for each in (*told, "<polyline", "data:image/") if each not in page] == []
    (dump,) = harness.folder.glob("out/*-private/*.dmp")
    assert read_dump(dump).out_of_memory
