"""The gate starts a package as a user does, and judges the files and processes that really ran."""

import os
import runpy
import shlex
import shutil
import socket

import pytest
from builds import compile_c, gates, having, make_deb, put
from support import FIXTURES, program

from harness.gate.inspect.machine_copies import MachineCopies
from harness.gate.unpack.unpacking import unpack

ONE_START = ["--var=steady_for=200ms", "--var=start_within=90s", "--skip=permissions", "--ready=^up"]
ONE_START += [f"--skip={name}" for name in ("quit", "relaunch", "orphans", "empty-settings")]
ADVICE = "Install this build on a machine that can be thrown away, and gate it there"


def script(path, text):
    return put(path, f"#!/bin/sh\n{text}\n", 0o755)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def gate(harness, root):
    """Package the folder `root`, and gate that package."""
    return lambda *options, **fields: harness(
        "gate", make_deb(root, root.with_name("new.deb"), **fields), *ONE_START, *options
    )


def test_the_machines_copy_may_run_only_if_it_is_the_builds(harness, gate, root):
    script(root / "usr/bin/tally", "/usr/bin/tac /dev/null && echo up")
    script(root / "usr/bin/tac", "exit 1")
    assert "/usr/bin/tac, which differs" in having(gate().ends(3, ADVICE), "unknown")["starts"]
    assert "/usr/bin/tac, which differs" in harness("gate", root, "--exe=usr/bin/tally", *ONE_START).ends(3).stdout
    previous = root.with_name("new.deb").rename(root.with_name("old.deb"))
    shutil.copy(program("tac"), root / "usr/bin/tac")
    outcome = gate("--previous", previous).ends(3)
    assert {"bin/tally", "/usr/bin/tac"} < set(outcome.record["gate"]["programs"])
    assert [name for name, evidence in having(outcome, "unknown").items() if "not run" not in evidence] == ["upgrade"]
    assert "/usr/bin/tac, which differs" in gates(outcome)["upgrade"]["evidence"]


@pytest.mark.parametrize(("use", "status"), [("/usr/bin/tac", 3), ("cat", 0)])
def test_the_starts_of_an_upgrade_must_not_use_the_machines_copy_either(gate, root, use, status):
    """Only the old data makes the new release run the program. The previous release may, as its copy is the same."""
    script(root / "usr/bin/tally", "[ -e ~/days ] || echo rain > ~/days; /usr/bin/tac ~/days; echo up")
    shutil.copy(program("tac"), root / "usr/bin/tac")
    previous = make_deb(root, root.with_name("old.deb"))
    script(root / "usr/bin/tally", f"[ ! -e ~/days ] || {{ {use} ~/days; : > ~/seen; }}; echo up")
    script(root / "usr/bin/tac", "exit 1")
    evidence = gates(gate("--previous", previous).ends(status))["upgrade"]["evidence"]
    assert ("/usr/bin/tac, which differs" in evidence) == bool(status)


def test_a_program_that_only_the_installed_release_has_does_not_count(gate, root):
    script(root / "usr/bin/coreutils", "/usr/bin/tac /dev/null && echo up")
    gate(Package="coreutils").ends(3, "/usr/bin/tac, which the build does not have")


@pytest.mark.parametrize(
    ("launcher", "status"),
    [
        ("[ -f /usr/share/tally/words ] && echo up", 3),
        ("ls /usr/share | grep -qx tally && echo up", 3),
        ("/usr/share/tally/count; echo up", 3),
        ("[ -f /usr/share/tally/forgotten ] && echo up", 1),
    ],
    ids=["tests for a file", "lists a folder", "goes on without its program", "wants a file that it lacks"],
)
def test_a_package_that_needs_its_real_paths_is_unknown(gate, root, launcher, status):
    script(root / "usr/bin/tally", launcher)
    script(root / "usr/share/tally/count", "")
    put(root / "usr/share/tally/words", "")
    assert (ADVICE in gate().ends(status).stdout) == (status == 3)


def test_a_start_that_fails_for_want_of_another_package_is_unknown(gate, root):
    script(root / "usr/bin/tally", '"${0%/*}/tac" /dev/null && echo up')
    gate().ends(3, "/usr/bin/tac, which belongs to another package")
    script(root / "usr/bin/tally", "tac /dev/null && tally-helper && echo up")
    gate(Depends="tally-helpers").ends(3, "depends on tally-helpers, which this machine lacks")
    gate(Depends="coreutils").ends(1)


@pytest.mark.parametrize(("own_path", "status"), [("$0", 1), ('$(readlink "$0")', 0)])
def test_a_package_is_started_by_its_link(gate, root, own_path, status):
    script(root / "opt/tally/tally", f'[ -f "$(dirname "{own_path}")/words" ] && echo up')
    put(root / "opt/tally/words", "")
    (root / "usr/bin").mkdir(parents=True)
    (root / "usr/bin/tally").symlink_to("/opt/tally/tally")
    assert list(having(gate().ends(status), "fail")) == ["starts"] * status


def test_a_package_is_started_by_its_menu_entry(gate, root):
    script(root / "usr/lib/tally/start", '[ "$MODE $*" = "plain --count 100% --title Tally" ] && echo up')
    entry = "Name=Tally\nExec=env -u WAYLAND_DISPLAY MODE=plain /usr/lib/tally/start --count 100%% --title %c %U"
    action = "[Desktop Action new]\nExec=/usr/lib/tally/start"
    put(root / "usr/share/applications/tally.desktop", f"[Desktop Entry]\n{entry}\n{action}\n")
    gate().passes()


@pytest.mark.parametrize(
    ("entry", "condition"),
    [
        ("Path=/opt/tally\nExec=./start", "-f words"),
        ("Exec=env -C /opt/tally -u COLOUR -u HOME ./start", '-f words -a -z "$COLOUR" -a -d "$HOME"'),
        ("Exec=env -i PATH=/opt/tally A=b start", '-z "$COLOUR" -a "$A" = b -a -d "$HOME" -a "$(command -v start)"'),
        ("Path={outside}\nExec=/opt/tally/start", "! -f mine"),
    ],
    ids=["Path", "env -C and -u", "env -i and PATH", "never in a folder of this machine"],
)
def test_a_menu_entry_gives_the_folder_and_the_environment(gate, root, monkeypatch, entry, condition):
    monkeypatch.setenv("COLOUR", "red")
    script(root / "opt/tally/start", f"[ {condition} ] && echo up")
    put(root / "opt/tally/words", "")
    entry = entry.format(outside=put(root.with_name("outside") / "mine", "").parent)
    put(root / "usr/share/applications/tally.desktop", f"[Desktop Entry]\n{entry}\n")
    gate().passes()


ALONE = "while [ -d /proc/$$ ]; do :; done"
"""Waits, in a child of a launcher, until the launcher has ended."""
LAUNCHERS = {
    "in the background": ("(echo up; exit 1) & wait", 1, "printed the ready line, and then exited with status 1"),
    "in a pipeline": ("python3 -ISc 'import os; print(\"up\", flush=True); os.abort()' | cat", 1, "killed by SIGABRT"),
    "while the launcher lives": (
        "node -e 'console.log(\"up and away\"); process.exit(4)'; read line",
        1,
        "node printed the ready line",
    ),
    "with 0, while the launcher lives": ("perl -le 'print q(up)'; read line", 3, "perl exited with status 0 behind"),
    "silently, with 0": (
        "perl -e 'select $a, $a, $a, .6' & sleep .1; echo up; read line",
        3,
        "perl exited with status 0",
    ),
    "a server that outlives a banner": ("perl -e 1; echo up | cat; perl -e '<STDIN>'", 0, "up for"),
    "as a daemon": (f"echo up; ({ALONE}; exit 5) &", 1, "outlived its launcher"),
    "as a daemon, with 0": (f"({ALONE}; echo up) &", 1, "outlived its launcher, and then exited with status 0"),
    "as a silent daemon, with 0": (f"({ALONE}; sleep 0.1; :) & echo up", 3, "may be the server"),
    "silently": ('"${0%/*}/server"; echo up', 3, "server exited with status 6 behind the launcher"),
    "in an interpreter": ("perl -e 'exit 7'; echo up", 3, "perl exited with status 7 behind the launcher"),
    "a sound tool": ("grep -q absent /dev/null; yes up | head -1; false; true", 0, "ready, and exited with 0"),
    "a tool that asks first": ("state=$(echo upset; exit 1); which absent; echo up", 0, "ready, and exited with 0"),
}


@pytest.mark.parametrize(("launcher", "status", "text"), LAUNCHERS.values(), ids=LAUNCHERS)
def test_a_server_that_dies_behind_its_launcher_does_not_pass(harness, root, launcher, status, text):
    script(root / "server", "exit 6")
    build = script(root / "root", launcher).parent
    outcome = harness("gate", build, *ONE_START, "--var=steady_for=1s", "--skip=self-contained")
    assert list(having(outcome.ends(status, text), "fail")) == ["steady"] * (status == 1)


def test_a_server_that_dies_behind_its_launcher_only_on_old_data_fails_the_upgrade(harness, root):
    old = script(root / "1/notes", "echo rain > ~/days; echo up; read line").parent
    new = script(root / "2/notes", "(echo up; [ ! -e ~/days ] && read line); read line").parent
    failed = having(harness("gate", new, "--previous", old, *ONE_START, "--var=settle_for=200ms").ends(1), "fail")
    assert list(failed) == ["upgrade"] and "printed the ready line, and then exited with status 1" in failed["upgrade"]


def test_a_failed_start_quotes_each_process(harness, root):
    lines = "node -e 'require(\"left-out\")'; expr 0 > /dev/null; echo 'Error: no backend' >&2; exit 2"
    evidence = having(harness("gate", script(root / "app", lines), *ONE_START).ends(1), "fail")["starts"]
    assert evidence.splitlines()[1:-1] == [
        "app exited with status 2: Error: no backend",
        "node exited with status 1: Error: Cannot find module 'left-out'",
    ]


@pytest.mark.thorough
def test_a_failed_start_shows_the_pages_error_beside_the_backends(harness, root):
    with socket.create_server(("127.0.0.1", 0)) as closed_again:
        address = f"http://127.0.0.1:{closed_again.getsockname()[1]}/"
    browser = runpy.run_path(str(FIXTURES / "browser.py"))
    window = shlex.join([browser["find_chromium"](), *browser["QUIET"], f"--app={address}"])
    put(root / "resources/app/package.json", "{}")
    put(root / "resources/app/index.js", 'require("left-out")')
    script(root / "app", f'node "${{0%/*}}/resources/app"; exec {window} "$@"')
    evidence = having(harness("gate", root, "--var=start_within=10s").ends(1), "fail")["starts"]
    assert "ERR_CONNECTION_REFUSED" in evidence and "Cannot find module 'left-out'" in evidence


@pytest.mark.parametrize(("folder", "verdict"), [("own", "pass"), ("elsewhere", "unknown")])
def test_the_loaders_path_is_the_one_that_the_launcher_really_sets(harness, root, folder, verdict):
    codec = compile_c(root / "own/libcodec.so.2", "int encode;", "-shared", "-Wl,-soname,libcodec.so.2")
    compile_c(root / "tools/exporter", "int main(void) {}", codec)
    script(root / "root", f'name=LD_LIBRARY; exec env "${{name}}_PATH=${{0%/*}}/{folder}" echo up')
    assert gates(harness("gate", root, *ONE_START))["libraries"]["verdict"] == verdict


def test_settings_full_of_zeros_are_tried_too(harness, root):
    app = script(root / "app", "[ -s ~/a.conf ] && { grep -q size ~/a.conf || exit 1; }; echo size > ~/a.conf; echo up")
    outcome = harness("gate", app, "--ready=^up", "--strict").ends(1)
    assert having(outcome, "fail")["empty-settings"].startswith("with its settings full of zeros")
    script(app, "[ -e ~/a.conf ] && rm ~/a.conf || echo size > ~/a.conf; echo up")
    harness("gate", app, "--ready=^up", "--strict").passes("after zeroing $home/a.conf")


def test_a_name_that_is_not_utf8(harness, tmp_path):
    build = script(tmp_path / os.fsdecode(b"caf\xe9") / os.fsdecode(b"th\xe9"), "echo up").parent
    assert len(harness("gate", build, *ONE_START).passes().record["gate"]["programs"]) == 2


def test_an_installed_package_may_load_its_code_from_opt(monkeypatch, root, tmp_path):
    script(root / "opt/tally/tally", "")
    unpacked = unpack(make_deb(root, tmp_path / "a.deb"), tmp_path / "out", 1 << 20)
    listed = ["/opt/tally/lib/a.so", "/opt/tally/tally", "/usr/bin/tally", "/usr/local/bin/tally"]
    monkeypatch.setattr(MachineCopies, "_installed", listed)
    assert MachineCopies(unpacked, None).installed_places == ["/opt/tally", "/usr/local/bin/tally"]


@pytest.mark.parametrize(("second", "status"), [("b.cfg", 0), ("misspelt.cfg", 3)])
def test_each_glob_of_settings_must_find_a_file(harness, root, second, status):
    tool = script(root / "tool", "echo 1 > ~/a.cfg; echo 2 > ~/b.cfg; echo up")
    outcome = harness("gate", tool, "--ready=^up", "--strict", "--settings=a.cfg", f"--settings={second}")
    outcome.ends(status, second)
