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


def pypi(name, version, *others):
    """Return a build of a Python program: its packages, and a launcher that uses the system's Python."""
    folder = KEPT / "pypi" / f"{name}-{version}"
    if not folder.is_dir():
        make.run(sys.executable, "-m", "pip", "install", "--target", folder / "lib", f"{name}=={version}", *others)
        launcher = f'#!/bin/sh\nPYTHONPATH="${{0%/*}}/../lib" exec /usr/bin/python3 -m {name} "$@"\n'
        put(folder / "bin" / name, launcher, 0o755)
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


def planted(harness, build, program, commands):
    """Return a copy of the build whose program runs these shell commands before it starts."""
    copy = shutil.copytree(build, harness.folder / "planted", symlinks=True)
    shutil.copytree(build, copy / "real", symlinks=True)
    put(copy / program, f'#!/bin/sh\n{commands}\nexec "${{0%/*}}/../real/{program}" "$@"\n', 0o755)
    return copy


def upgrade(harness, old, new, program, scenario, loss, *options):
    """Gate a pair of releases. `loss` is None, or shell commands to plant and what the gate must then say."""
    own = ["--scenario", harness.write("own.yaml", scenario), "--exe", program, *PATIENT]
    if loss:
        new = planted(harness, new, program, loss[0])
        own += [f"--skip={name}" for name in ("upgrade-after-kill", "upgrade-sweep", "downgrade")]
    outcome = harness.finish(harness.start("gate", new, "--previous", old, *own, *options), timeout=900)
    if loss:
        assert loss[1] in having(outcome.ends(1), "fail")["data-kept"]
    else:
        assert {"upgrade", "data-kept", "upgrade-sweep"} < having(outcome.passes(), "pass").keys()


@pytest.mark.parametrize(
    ("old", "new", "loss"),
    [
        ("7.2", "8", None),
        ("6.2.6", "7.2", None),
        ("6.2.6", "7.2", ("[ ! -e appendonly.aof ] || truncate -s -44 appendonly.aof", '"good night"')),
    ],
    ids=["7.2 to 8", "6.2 to 7.2", "6.2 to 7.2, with the last command cut off"],
)
def test_two_releases_of_redis(harness, old, new, loss):
    """Redis 7 moves the append-only file into a folder, and writes a manifest."""
    port = free_port()
    own = f"""
        steps:
          - launch
          - wait: Ready to accept
          - run: $build/bin/redis-cli -p {port} set greeting 'good morning'
          - run: $build/bin/redis-cli -p {port} set farewell 'good night'
          - quit
          - launch
          - wait: Ready to accept
          - expect: {{command: $build/bin/redis-cli -p {port} get greeting, equals: good morning}}
        """
    options = ["--not-data", "dump.rdb"]  # With an append-only file Redis never reads it, so no scenario can check it.
    options += ["--ready", "Ready to accept", "--", "--bind", "127.0.0.1", "--port", port, "--appendonly", "yes"]
    upgrade(harness, conda("redis-server", old), conda("redis-server", new), "bin/redis-server", own, loss, *options)


@pytest.mark.parametrize(
    ("new", "failing"), [("3.1.2", "upgrade-sweep"), ("3.7.1", "data-kept")], ids=["killed", "no longer migrates"]
)
def test_fish_3_can_lose_the_variables_of_fish_2(harness, new, failing):
    """fish 3.1 copies them to a new file, unless a kill has left that file empty. fish 3.7 ignores the old file."""
    own = """
        app: $build/bin/fish
        steps:
          - launch: [-c, 'set -U greeting morning']
          - wait: {exit: 0}
          - launch: [-c, 'set -U']
          - wait: greeting morning
        """
    options = ["--previous", conda("fish", "2.7.1"), "--exe", "bin/fish", "--scenario", harness.write("own.yaml", own)]
    outcome = harness("gate", conda("fish", new), *options, *PATIENT, "--ready", "is up", "--", "-c", "echo is up")
    has_only(having(outcome.ends(1), "fail"), **{failing.replace("-", "_"): "did not print /greeting morning/"})


def in_sqlite(database, statement):
    script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    return f'[ ! -e "{database}" ] || /usr/bin/python3 -c "{script}" "{database}" "{statement}"'


@pytest.mark.parametrize(
    "loss",
    [None, (in_sqlite("feeds.db", "delete from entries where id = 'second'"), '"A thaw is coming"')],
    ids=["sound", "drops an entry"],
)
def test_two_releases_of_reader(harness, loss):
    """reader 3.9 rebuilds the table of entries of reader 3.2, and copies every row."""
    entries = [("first", "Snow in the hills"), ("second", "A thaw is coming")]
    items = "".join(
        f"<item><guid isPermaLink='false'>{key}</guid><title>{text}</title></item>" for key, text in entries
    )
    put(harness.folder / "feed.xml", f"<rss version='2.0'><channel><title>The weather</title>{items}</channel></rss>")
    own = """
        app: $build/bin/reader --db feeds.db --feed-root $here
        steps:
          - launch: add --update feed.xml
          - wait: {exit: 0}
          - launch: list entries
          - wait: feed.xml first
        """
    old, new = (
        pypi("reader", version, "click==8.1.7", "PyYAML==6.0.2", "feedparser==6.0.11") for version in ("3.2", "3.9")
    )
    options = ["--ready", "^search: ", "--", "--db", "feeds.db", "search", "status"]
    upgrade(harness, old, new, "bin/reader", own, loss, *options)


@pytest.mark.parametrize(
    "loss",
    [
        None,
        (in_sqlite("$XDG_CONFIG_HOME/beets/library.db", "delete from item_attributes"), '"quite gloomy"'),
        ('rm -rf "$HOME/Music"', "$home/Music"),
    ],
    ids=["sound", "empties a table", "drops the music"],
)
def test_two_releases_of_beets(harness, loss):
    """beets 2 adds columns to the tables of its library."""
    own = """
        app: $build/bin/beets
        steps:
          - run: ffmpeg -v error -f lavfi -i sine=d=1 -metadata 'title=A winter song' $tmp/song.flac
          - launch: [import, -A, -q, $tmp/song.flac]
          - wait: {exit: 0}
          - launch: [modify, -y, mood=quite gloomy]
          - wait: {exit: 0}
          - launch: [list]
          - wait: A winter song
        """
    old, new = (pypi("beets", version) for version in ("1.6.0", "2.0.0"))
    upgrade(harness, old, new, "bin/beets", own, loss, "--ready", "^Tracks", "--", "stats")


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
