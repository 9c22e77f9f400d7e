import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import is_alive, until

from harness.process.host import host

PASSING = "steps: [run: 'true']"
# Its child is orphaned at once, and neither minds a hang-up.
WAITING = """
    app: [sh, -c, 'trap "" HUP; (sleep 600 & echo $$! > "$$0.new"); echo $$$$ >> "$$0.new"; mv "$$0.new" "$$0"; exec sleep 600', $here/pids]
    steps: [launch, wait: {file: $here/go}]
"""  # noqa: E501


def ledger_of(harness):
    return harness.folder / "reports/latest/made.jsonl"


def made(harness, key, role=None):
    entries = map(json.loads, ledger_of(harness).read_text().splitlines())
    return [entry[key] for entry in entries if key in entry and entry.get("role") == role]


def add_to_ledger(harness, *entries):
    with ledger_of(harness).open("a") as file:
        file.writelines(json.dumps(entry) + "\n" for entry in entries)


def start_waiting(harness):
    harness.write("scenario.yaml", WAITING)
    process = harness.start("run", "scenario.yaml")
    until((harness.folder / "pids").exists)
    until(lambda: made(harness, "pid", "app"))
    return process, [int(pid) for pid in (harness.folder / "pids").read_text().split()]


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


def test_it_ends_and_removes_what_a_killed_harness_and_supervisor_left(harness, bystander):
    process, pids = start_waiting(harness)
    process.send_signal(signal.SIGSTOP)
    for supervisor in made(harness, "pid", "supervisor"):
        os.kill(supervisor, signal.SIGKILL)
    process.kill()
    harness.finish(process)
    folders = made(harness, "folder")

    harness("clean", "--dry-run").passes("would kill", "would remove")
    assert len(pids) == 2 and all(map(is_alive, pids))
    assert folders and all(map(os.path.exists, folders))

    outcome = harness("clean").passes("killed", "removed")
    assert not any(map(is_alive, pids)) and not any(map(os.path.exists, folders))
    assert bystander.poll() is None
    assert outcome.record["verdict"] == "unknown"
    harness("clean").passes("nothing to clean")


def test_it_leaves_a_live_run_alone_even_through_a_copy(harness):
    process, pids = start_waiting(harness)
    shutil.copytree(harness.folder / "reports", harness.folder / "copy", symlinks=True)
    for out in ("reports", "copy"):
        harness("clean", "--keep-last", 0, "--out", out).passes("still running")
    assert all(map(is_alive, pids)) and all(map(os.path.exists, made(harness, "folder")))
    harness.write("go", "")
    harness.finish(process).passes()


def test_it_spares_a_recycled_pid_and_folders_that_are_not_ours(harness, bystander):
    sandbox = Path(harness.run(PASSING, "--keep").passes().scenario["sandbox"])
    precious = harness.write("precious/file", "mine").parent
    (sandbox / "data/link").symlink_to(precious)
    link = harness.folder / "crash-harness-0123456789"
    link.symlink_to(precious)
    machine, _, tick = host.birthmark(bystander.pid).rpartition(" ")
    add_to_ledger(
        harness,
        {"pid": bystander.pid, "role": "app", "born": f"{machine} {float(tick) - 1:.0f}"},
        {"pid": bystander.pid, "role": "app", "born": f"another-machine {tick}"},
        {"pid": os.getsid(bystander.pid), "role": "supervisor", "born": "long ago"},
        {"folder": str(precious)},
        {"folder": str(link)},
    )
    with ledger_of(harness).open("a") as file:
        file.write('{"folder": "/tm')
    outcome = harness("clean").passes()
    assert outcome.stdout == f"removed {sandbox}\n"
    assert bystander.poll() is None and not sandbox.exists()
    assert (link / "file").read_text() == "mine"


def test_it_prunes_only_stored_runs_and_only_when_asked(harness):
    ids = [harness.run(PASSING).record["id"] for _ in range(3)]
    reports = harness.folder / "reports"
    old = "20200101-000000-abcdef"
    (reports / ids[0]).rename(reports / old)
    (reports / old / "run.json").write_text((reports / old / "run.json").read_text().replace(ids[0], old))
    shutil.copytree(reports / ids[1], reports / "baseline")
    harness.write("reports/20200101-000000-000000/notes.txt", "not a run")
    foreign = {"baseline", "20200101-000000-000000"}

    def left(*arguments):
        harness("clean", *arguments).passes()
        return set(os.listdir(reports)) - foreign

    harness("clean", "--older-than", "7").is_refused("give it a unit")
    assert left() == left("--older-than", "7d", "--keep-last", 3) == {old, *ids[1:], "latest"}
    assert left("--older-than", "7d") == {*ids[1:], "latest"}
    assert left("--keep-last", 1) == {ids[2], "latest"}
    assert left("--keep-last", 0) == set()
    assert set(os.listdir(reports)) == foreign


def test_a_ledger_of_a_later_format_is_not_guessed_at(harness):
    outcome = harness.run(PASSING)
    add_to_ledger(harness, {"format": 2})
    harness("clean", "--keep-last", 0).ends(3, "later format")
    (outcome.run_folder / "run.json").write_text('{"format": 2}')
    harness("clean", "--keep-last", 0).passes("left alone", "has format 2")
    assert outcome.record


def test_it_spares_a_live_replay_at_the_path_that_an_earlier_run_listed(harness):
    scenario = """
        vars: {gate: scenario.yaml}
        allow_write: $here
        app: [sh, -c, 'echo new > notes']
        setup: [{write: notes, text: old}]
        steps:
          - launch
          - wait: {exit: 0}
          - crash
          - shell: 'echo "$data" > "$here/$gate.new"; mv "$here/$gate.new" "$here/$gate.reached"'
          - shell: 'until [ -e "$here/$gate" ]; do sleep 0.02; done'
          - expect: {old_or_new: notes}
    """
    (failure,) = harness.run(scenario, "--jobs", 1, command="sweep").ends(1).scenario["failures"]
    process = harness.start("replay", failure["case"], "--var", "gate=go")
    reached = harness.folder / "go.reached"
    until(reached.exists)
    cleaned = harness("clean")
    spared = Path(reached.read_text().strip()).exists()
    harness.write("go", "")
    harness.finish(process).ends(1)
    assert spared, cleaned.stdout
