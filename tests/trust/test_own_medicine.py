"""The harness itself is killed, interrupted and starved of disk."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from support import COMMAND, ROOT, until

EVERY_KIND_OF_WAIT = """
app: [sh, -c, 'echo ready; exec sleep 600']
setup: [{write: a.json, text: '{}'}]
steps:
  - {start: sleep 600, name: peer}
  - repeat: 3
    steps: [launch, wait: ready, freeze, thaw, crash, expect: [command: 'true', unchanged: a.json]]
  - {each_manifest: '*.json', steps: [shell: rm $manifest]}
  - launch
  - wait: ready
  - {watch: {processes: 1}, for: 20ms}
  - quit
"""


@pytest.fixture
def temporary():
    """Short, or the sandbox would go elsewhere."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def processes_using(folder):
    return [
        process.info["cmdline"]
        for process in psutil.process_iter(["environ", "cmdline"])
        if (process.info["environ"] or {}).get("TMPDIR", "").startswith(str(folder))
    ]


def assert_stored_runs_are_honest(out):
    if os.path.lexists(out / "latest"):
        assert (out / "latest" / "run.json").exists()
    for record in out.glob("*/run.json"):
        run = json.loads(record.read_text())
        assert run["verdict"] == ("pass" if run["finished"] else "unknown"), run


@pytest.mark.thorough
def test_a_sweep_of_the_harness_itself(harness):
    rows = harness("run", ROOT / "scenarios/sweeps/own-medicine.yaml").passes().record["scenarios"]
    assert [row["sweep"]["states"] > 5 for row in rows] == [True, True]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.thorough
def test_a_signal_at_any_moment_leaves_an_honest_record_and_nothing_else(harness, temporary, number):
    out, env, rng = harness.folder / "reports", {"TMPDIR": str(temporary)}, random.Random(number)
    duration = harness.run(EVERY_KIND_OF_WAIT, env=env).passes().record["seconds"]
    for _ in range(8):
        earlier = set(out.glob("2*"))
        process = harness.start("run", "scenario.yaml", "--repeat", "10000", env=env, stdout=subprocess.DEVNULL)
        until(lambda: set(out.glob("2*")) - earlier)  # noqa: B023
        time.sleep(rng.uniform(0, duration))
        process.send_signal(number)
        outcome = harness.finish(process)
        assert_stored_runs_are_honest(out)
        if number == signal.SIGKILL:
            until(lambda: not processes_using(temporary))
            harness("clean").ends(0)
        else:
            outcome.ends(128 + number)
            assert outcome.record["interrupted"] == number
            assert (outcome.run_folder / "report.html").exists()
        assert (os.listdir(temporary), processes_using(temporary)) == ([], [])
    harness("run", "scenario.yaml").passes()


SIGNALLED_AT_FIRST_SAVE = """
import runpy, signal
from harness.record.store import RunStore
save = RunStore.save
RunStore.save = lambda store: (signal.raise_signal(signal.SIGTERM), save(store))
runpy.run_module("harness", run_name="__main__")
"""


def test_a_signal_just_after_the_folder_of_the_run_is_made_leaves_a_record_too(harness, monkeypatch):
    monkeypatch.setattr("support.COMMAND", [sys.executable, "-c", SIGNALLED_AT_FIRST_SAVE])
    outcome = harness.run(EVERY_KIND_OF_WAIT)
    outcome.ends(128 + signal.SIGTERM)
    assert (outcome.record["interrupted"], outcome.record["verdict"]) == (signal.SIGTERM, "unknown")
    assert (outcome.run_folder / "report.html").exists()


@pytest.mark.parametrize("full", ["out", "temporary"])
def test_a_full_disk_is_never_a_false_verdict(harness, temporary, full):
    """A small tmpfs, in a namespace of the test's own, has less and less room."""
    harness.write("scenario.yaml", EVERY_KIND_OF_WAIT.replace("echo ready", "seq 2000; echo ready"))
    (harness.folder / "out").mkdir()
    disk = temporary if full == "temporary" else harness.folder / "out"
    script = 'mount -t tmpfs -o size=$1 none "$2"; disk=$2; shift 2; "$@"; code=$?; cp -a "$disk" seen; exit $code'
    codes = set()
    for pages in (1, 2, 4, 7, 10, 200):
        argv = ["unshare", "-Urm", "sh", "-c", script, "sh", f"{pages * 4}k", disk, *COMMAND, "run", "scenario.yaml"]
        env = harness.env | {"TMPDIR": str(temporary)}
        done = subprocess.run([*argv, "--out", "out"], cwd=harness.folder, env=env, capture_output=True, text=True)
        printed = done.stdout + done.stderr
        assert done.returncode == 0 or (done.returncode == 3 and "No space left" in printed), printed
        assert "Traceback" not in printed
        codes.add(done.returncode)
        seen = (harness.folder / "seen").rename(harness.folder / f"seen-{pages}")
        if full == "temporary":
            assert not os.listdir(seen)
        else:
            assert os.path.exists(seen / "latest" / "run.json") == os.path.lexists(seen / "latest")
            assert all(json.loads(record.read_text())["format"] for record in seen.glob("*/run.json"))
        assert (os.listdir(temporary), processes_using(temporary)) == ([], [])
    assert codes == {0, 3}
