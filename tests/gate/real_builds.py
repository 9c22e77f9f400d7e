"""The gate on programs and modules that others wrote. `./dev builds` runs this, since it downloads and compiles.

They are kept in the folder that CRASH_HARNESS_REAL_BUILDS names.
"""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from builds import debian, faults, gates, has_only, having, inspect, make, put
from support import program

KEPT = Path(os.environ["CRASH_HARNESS_REAL_BUILDS"])
PATIENT = [f"--var={each}" for each in ("start_within=90s", "quit_within=60s", "recover_within=60s", "steady_for=2s")]
MODULES = ["sharp@0.34", "better-sqlite3@12", "node-pty@1.1.0", "bufferutil@4"]
USES = {
    "sharp": "require('sharp')({create: {width: 1, height: 1, channels: 3, background: 'red'}}).png().toBuffer()",
    "better-sqlite3": "new (require('better-sqlite3'))(':memory:')",
    "node-pty": "require('node-pty').spawn('true', [])",
    "bufferutil": "require('bufferutil')",
}


@pytest.fixture(scope="module")
def node_modules():
    if not (KEPT / "npm/node_modules/node-pty/build").is_dir():
        headers = make.run("node", "-p", "path.resolve(process.execPath, '../..')").strip()
        env = os.environ | {"npm_config_nodedir": headers, "CFLAGS": "-O0", "CXXFLAGS": "-O0"}
        make.run("npm", "install", "--prefix", KEPT / "npm", "--no-audit", "--no-package-lock", *MODULES, env=env)
    return KEPT / "npm/node_modules"


def conda(name, version):
    folder = KEPT / "conda" / f"{name}-{version}"
    if not folder.is_dir():
        channel = ["--override-channels", "--channel", "conda-forge"]
        make.run(program("micromamba"), "create", "--yes", "--prefix", folder, *channel, f"{name}={version}")
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize(
    ("removed", "user", "expected"),
    [
        (None, None, {}),
        ("@img/sharp-linux-*", "sharp", {"native_modules": "sharp needs the binary of @img/sharp-linux-"}),
        ("@img/sharp-linux-*/lib/*.node", "sharp", {"native_modules": "sharp needs the binary of @img/sharp-linux-"}),
        ("@img/sharp-libvips-linux-*/lib/*.so*", "sharp", {"libraries": "needs libvips-cpp.so"}),
        ("better-sqlite3/build", "better-sqlite3", {"native_modules": "has no better_sqlite3.node"}),
        ("better-sqlite3/build/Release/better*.node", "better-sqlite3", {"native_modules": "where its loader looks"}),
        ("node-pty/build", "node-pty", {"architecture": "node-pty has no binary for Linux"}),
        ("bufferutil/prebuilds/linux-*", None, {}),
    ],
)
def test_real_node_modules_are_judged_as_node_finds_them(build, stub, node_modules, tmp_path, removed, user, expected):
    app = shutil.copytree(stub.with_name("workspace") / "app", tmp_path / "app")
    sources = shutil.ignore_patterns("deps", ".deps", "*.a", "*.o", ".bin")
    shutil.copytree(node_modules, app / "node_modules", ignore=sources)
    gone = list((app / "node_modules").glob(removed)) if removed else []
    assert bool(gone) == bool(removed)
    make.run("rm", "-rf", *gone)
    broken = [name for name, use in USES.items() if subprocess.run(["node", "-e", use], cwd=app).returncode]
    assert broken == ([user] if user else [])
    shutil.rmtree(build / "resources/app.asar.unpacked")
    # sharp and its library are unpacked, as its manual says. The others stay in the archive.
    asar = make.HERE / "node_modules/.bin/asar"
    make.run(asar, "pack", app, build / "resources/app.asar", "--unpack-dir", "{native,node_modules/@img}")
    has_only(faults(build), **expected)
    assert removed or all(name in inspect(build)["native-modules"] for name in USES)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ripgrep", ["--ready", "^ripgrep", "--", "--version"]),
        ("fzf", ["--ready", r"^\d", "--", "--version"]),
        ("git", ["--ready", "^git version", "--", "--version"]),
        ("memcached", ["--ready-port", "PORT", "--", "-u", "nobody", "-l", "127.0.0.1", "-p", "PORT"]),
        ("xterm", []),
        ("x11-apps", ["--exe", "usr/bin/xcalc"]),
        ("featherpad", []),
    ],
)
def test_debians_packages_pass(harness, name, options):
    port = free_port()
    outcome = harness(
        "gate", debian(KEPT, name), *PATIENT, *(port if word == "PORT" else word for word in options)
    ).passes()
    assert {"package", "permissions", "starts"} < having(outcome, "pass").keys()


def test_a_build_of_conda_forge_passes(harness):
    port = free_port()
    arguments = ["--bind", "127.0.0.1", "--port", port]
    harness("gate", conda("redis-server", "8"), *PATIENT, "--ready-port", port, "--", *arguments).passes()


@pytest.mark.parametrize("kind", ["onedir", "onefile"])
def test_pyinstallers_builds_pass(harness, kind):
    if not (built := KEPT / kind / "dist/ticker").exists():
        source = put(KEPT / kind / "ticker.py", "import sqlite3, time\nprint('ticking', flush=True)\ntime.sleep(600)\n")
        make.run(sys.executable, "-m", "PyInstaller", f"--{kind}", "--log-level=ERROR", source, cwd=source.parent)
    outcome = harness("gate", built / "ticker" if built.is_dir() else built, "--ready", "ticking", *PATIENT).passes()
    assert int(gates(outcome)["libraries"]["evidence"].partition(" ")[0]) > 1  # not the bootloader alone


@pytest.mark.parametrize(("old", "new"), [("7.2", "8"), ("6.2.6", "7.2")])
def test_two_releases_of_redis(harness, old, new):
    port = free_port()
    own = f"""
        steps:
          - launch
          - wait: Ready to accept
          - run: $build/bin/redis-cli -p {port} set greeting 'good morning'
          - quit
          - launch
          - wait: Ready to accept
          - expect: {{command: $build/bin/redis-cli -p {port} get greeting, equals: good morning}}
        """
    options = ["--previous", conda("redis-server", old), "--scenario", harness.write("own.yaml", own), *PATIENT]
    arguments = ["--bind", "127.0.0.1", "--port", port, "--appendonly", "yes"]
    outcome = harness("gate", conda("redis-server", new), *options, "--ready", "Ready to accept", "--", *arguments)
    assert {"upgrade", "data-kept", "upgrade-after-kill", "upgrade-sweep"} < having(outcome.passes(), "pass").keys()


@pytest.mark.parametrize(
    ("bugs", "failing", "text"),
    [
        ([], None, None),
        (["needs-new-settings"], "upgrade", "reading 'font'"),
        (["hasty-migration"], "upgrade-sweep", "The lighthouse keeper"),
        (["drops-a-story"], "data-kept", "The lighthouse keeper"),
        (["gutted"], "starts", "ui.js"),
    ],
)
def test_upgrades_of_an_app_with_a_window(harness, sound, tmp_path, bugs, failing, text):
    second = make.make_folder(tmp_path / "second", bugs, release=2)
    others = ["self-contained", "quit", "relaunch", "orphans", "empty-settings", "renderer-crash"]
    others += [name for name in ("upgrade-after-kill", "upgrade-sweep", "downgrade") if bugs and name != failing]
    limits = ["--var=start_within=20s"] if failing in ("upgrade", "starts") else []
    process = harness.start("gate", second, "--previous", sound, *PATIENT, *limits, *(f"--skip={n}" for n in others))
    outcome = harness.finish(process, timeout=900).ends(1 if failing else 0)
    assert list(having(outcome, "fail")) == ([failing] if failing else [])
    assert (
        text in gates(outcome)[failing]["evidence"] if failing else gates(outcome)["same-window"]["verdict"] == "pass"
    )
    assert failing == "starts" or 'alt="upgraded.png"' in (outcome.run_folder / "report.html").read_text()
