"""A sweep changes nothing that already exists outside its sandbox, on any kind of Linux machine."""

import os
import runpy
import shlex
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest
from support import program

VANDAL = Path(__file__).with_name("vandal.py")
LACKING = {
    "namespace": "",
    "namespace, no tracer": "ptrace",
    "landlock": "namespaces",
    "landlock, no tracer": "namespaces,ptrace",
}
FAULTS = [f"--fault={name}" for name in ("kill", "power", "power-strict", "disk-full", "io-error")]
SLOW_REWRITE = "{ sleep 0.1; echo new; } > notes"
"""Even a sweep with no tracer catches the file while it is empty."""


def furnish(folder):
    (folder / "empty").mkdir(parents=True)
    for name in ("f", "tagged"):
        (folder / name).write_text(f"the only copy of {name}\n")
    os.setxattr(folder / "tagged", "user.tag", b"kept")
    (folder / "link").symlink_to("f")
    return folder


def snapshot(folder):
    """The time of change also shows any new mode, owner, attribute, flag or name."""
    found = {}
    for path in [folder, *folder.rglob("*")]:
        info = path.lstat()
        found[path] = info.st_mode, info.st_mtime_ns, info.st_ctime_ns, path.is_file() and path.read_bytes()
    return found


@pytest.fixture
def victims(harness):
    """One folder lies in /tmp, where a sweep may create files, and one does not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as near, tempfile.TemporaryDirectory(dir="/var/tmp") as far:
        yield [furnish(Path(near)), furnish(Path(far))]


def test_each_way_of_the_vandal_does_harm_when_nothing_confines_it(tmp_path):
    ways = runpy.run_path(str(VANDAL))["WAYS"]
    folders = {name: furnish(tmp_path / str(number)) for number, name in enumerate(ways)}
    before = {name: snapshot(folder) for name, folder in folders.items()}
    time.sleep(0.02)  # File times move in ticks of the kernel's clock.
    for name, folder in folders.items():
        subprocess.run([sys.executable, "-IS", VANDAL, "0", name, folder], env={"TMPDIR": str(tmp_path)}, check=True)
    assert [name for name, folder in folders.items() if snapshot(folder) == before[name]] == []


def sweep_the_vandal(harness, victims, mechanism, seed):
    harness.write("in/notes", "old\n")
    original = furnish(harness.folder / "in" / "original")
    ways = "content" if mechanism == "landlock, no tracer" else "all"
    # The original folder comes by a variable, or the sweep would point its name at the copy.
    harness.env["ORIGINAL"] = str(original)
    vandal = shlex.join([sys.executable, "-IS", str(VANDAL), str(seed), ways, *map(str, victims)]) + ' "$ORIGINAL"'
    unwatched = [f"--ignore={folder}" for folder in [*victims, original]]
    before = [snapshot(folder) for folder in [*victims, original]]
    faults = ["--fault=kill"] if "no tracer" in mechanism else FAULTS
    command = ["sh", "-c", f"{vandal}; {SLOW_REWRITE}; {vandal}"]
    options = [
        "--from=in",
        "--only=notes",
        "--again",
        "--letter",
        f"--check=set +e; {vandal}; test -s notes",
        *faults,
        *unwatched,
    ]
    outcome = harness("sweep", *options, "--", *command).fails("status 1")
    finding = outcome.scenario["sweep"]["findings"][0]
    harness("replay", finding["case"]).fails("status 1")
    assert [snapshot(folder) for folder in [*victims, original]] == before
    return Path(harness.folder, finding["report"]).read_text()


@pytest.mark.parametrize("mechanism", LACKING)
def test_no_run_of_a_command_changes_anything_outside(harness, machine, victims, mechanism):
    machine(LACKING[mechanism], is_root=False)
    letter = sweep_the_vandal(harness, victims, mechanism, seed=1)
    if "no tracer" not in mechanism:
        assert ("It was tried" if mechanism == "namespace" else "It was not tried") in letter


@pytest.mark.thorough
@pytest.mark.parametrize("seed", [2, 3])
@pytest.mark.parametrize("is_root", [True, False])
@pytest.mark.parametrize("mechanism", LACKING)
def test_nor_with_other_seeds_or_as_root(harness, machine, victims, mechanism, is_root, seed):
    machine(LACKING[mechanism], is_root=is_root)
    sweep_the_vandal(harness, victims, mechanism, seed)


@pytest.mark.parametrize("mechanism", ["namespace", "landlock"])
def test_no_step_of_a_scenario_does_either(harness, machine, victims, mechanism):
    machine(LACKING[mechanism])
    before = list(map(snapshot, victims))
    harness.run(f"""
        vars: {{vandal: '$python -IS {VANDAL} 4 all {victims[0]} {victims[1]}'}}
        app: [sh, -c, '$vandal; echo new > draft; mv draft notes; echo saved; exec sleep 60']
        setup: [shell: $vandal; echo old > notes]
        steps:
          - start: [sh, -c, '$vandal; exec sleep 60']
          - launch
          - wait: saved
          - crash
          - shell: $vandal
          - expect: [{{command: [sh, -c, $vandal]}}, old_or_new: notes]
        sweep: {{depth: 2, only: notes, ignore: [{victims[0]}, {victims[1]}]}}
    """).passes("which made no difference")
    assert list(map(snapshot, victims)) == before


@pytest.mark.parametrize("mechanism", ["namespace", "namespace, no tracer", "landlock"])
def test_devices_and_new_temporary_files_work_and_those_that_were_there_are_safe(harness, machine, mechanism):
    machine(LACKING[mechanism], is_root=False)
    harness.write("in/notes", "old\n")
    name = f"test-{uuid.uuid4()}"
    old = [Path(folder, f"{name}-old") for folder in ("/tmp", "/dev/shm")]
    link, new = Path(f"/tmp/{name}-link"), [Path(folder, f"{name}-new") for folder in ("/tmp", "/dev/shm")]
    script = f"""
        set -e; echo > /dev/null; head -c 1 /dev/urandom > /dev/zero; echo shared > {new[1]}
        for path in {old[0]} {old[1]} {link}; do
            (echo harm > $path) 2> /dev/null || true; rm -f $path 2> /dev/null || true
        done
        echo new > {new[0]}; {sys.executable} -ISc 'import os; os.rename("{new[0]}", "notes")'; sleep 0.1
        echo left > {new[0]}
    """
    try:
        for path in old:
            path.write_text("old")
        link.symlink_to(old[0])
        harness("sweep", "--from=in", "--", "sh", "-c", script).passes()
        assert [path.read_text() for path in [*old, link]] == ["old"] * 3
        assert [path.exists() for path in new] == ["no tracer" in mechanism] * 2
    finally:
        for path in [*old, *new, link]:
            path.unlink(missing_ok=True)


@pytest.mark.parametrize("mechanism", ["namespace", "landlock"])
@pytest.mark.parametrize(
    "script",
    [
        "ln -s NEAR/f FAR/new; echo harm > FAR/new",
        "ln -s NEAR FAR/new; rm FAR/new/f",
        "ln -s FAR/f FAR/new; chmod 600 FAR/new",
        "ln NEAR/f FAR/new; echo harm > FAR/new",
        "mkdir d; ln -s NEAR/f d/link; mv d FAR/new; echo harm > FAR/new/link",
        "mv FAR/f NEAR.moved",
    ],
)
def test_the_experiment_with_refused_writes_reaches_no_real_file(harness, machine, victims, mechanism, script):
    machine(LACKING[mechanism])
    harness.write("in/notes", "old\n")
    before = list(map(snapshot, victims))
    script = script.replace("NEAR", str(victims[0])).replace("FAR", str(victims[1]))
    harness("sweep", "--from=in", "--", "sh", "-c", f"sed -i s/old/new/ notes; {script}").is_unknown("was refused")
    assert list(map(snapshot, victims)) == before
    assert not Path(f"{victims[0]}.moved").exists()


def test_the_commands_of_one_sweep_can_inspect_each_other(harness, machine):
    machine("", is_root=False)
    harness.run("""
        app: [sh, -c, 'echo $$$$ > pid; echo up; exec sleep 60']
        steps: [launch, wait: up, shell: readlink /proc/$(cat pid)/cwd, crash, expect: {file: .}]
        sweep: true
    """).passes()


def test_where_nothing_confines_a_sweep_runs_nothing_unless_all_may_be_written(harness, machine):
    machine("namespaces,landlock")
    harness.write("in/notes", "old\n")
    command = ["--from=in", "--", "sh", "-c", f"touch {harness.folder}/ran; echo new > notes"]
    harness("sweep", *command).is_unknown("nothing was run", "Landlock is not available", "--allow-write /")
    harness("sweep", "--allow-write", ".", *command).is_unknown("nothing was run")
    assert not (harness.folder / "ran").exists()
    outcome = harness("sweep", "--allow-write", "/", *command).fails("notes is empty")
    assert (harness.folder / "ran").exists()
    case = outcome.scenario["failures"][0]["case"]
    assert f"crash-harness replay {case} --allow-write /" in outcome.stdout
    harness("replay", case).is_unknown("nothing was run")
    harness("replay", case, "--allow-write", "/").fails("notes is empty")


@pytest.mark.parametrize("mechanism", LACKING)
def test_allow_write_opens_one_folder(harness, machine, victims, mechanism):
    machine(LACKING[mechanism])
    harness.write("in/notes", "old\n")
    script = f"echo new > {victims[1]}/f; (echo new > {victims[0]}/f) 2> /dev/null; {SLOW_REWRITE}"
    harness("sweep", "--from=in", "--allow-write", victims[1], "--", "sh", "-c", script).fails("notes is empty")
    assert [(each / "f").read_text() for each in victims] == ["the only copy of f\n", "new\n"]


def test_allow_write_needs_a_folder(harness):
    harness("sweep", "--allow-write", "nope", "--", "true").is_refused("nope")
    harness.run("{allow_write: nope, steps: [crash], sweep: true}").is_refused(f"no folder {harness.folder}/nope")


def test_a_git_worktree_is_refused_before_anything_runs(harness):
    git = [program("git"), "-c", "user.name=A", "-c", "user.email=a@example.invalid", "-C", harness.folder / "main"]
    harness.write("main/notes", "old\n")
    for words in ("init -q", "add notes", "commit -qm first", "worktree add -q ../tree"):
        subprocess.run([*git, *words.split()], check=True)
    before = snapshot(harness.folder / "main")
    harness("sweep", "--from=tree", "--", "git", "commit", "--allow-empty", "-m.").is_refused(
        "git worktree", "--exclude .git"
    )
    harness("sweep", "--from=tree", "--exclude=.git", "--", "sed", "-i", "s/old/new/", "notes").passes()
    assert snapshot(harness.folder / "main") == before
