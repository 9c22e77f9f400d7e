"""The whole gate on builds that are not Chromium: servers, tools and wrappers."""

import runpy
import shutil
import socket

import pytest
from builds import compile_c, gates, having, make, make_deb, put
from support import FIXTURES

QUICK = ["--var", "steady_for=200ms", "--var", "start_within=90s", "--var", "quit_within=60s"]
STAYS = ["starts", "steady", "self-contained", "quit", "relaunch", "orphans"]
SERVER = """#!/usr/bin/env -S python3 -IS
import socket, sys, time
(port,) = sys.argv[1:]
server = socket.create_server(("127.0.0.1", int(port)))
print("serving", flush=True)
while True:
    server.accept()[0].close()
"""


def verdicts(outcome):
    return {name: row["verdict"] for name, row in gates(outcome).items() if name not in ("executable", "libraries")}


def script(path, text):
    return put(path, f"#!/bin/sh\n{text}\n", 0o755)


@pytest.mark.parametrize(("kind", "option"), [("gztar", "--ready"), ("zip", "--ready-port")])
def test_a_sound_server_passes_the_gates_that_apply(harness, tmp_path, kind, option):
    put(tmp_path / "wiki/bin/wiki", SERVER, 0o755)
    script(tmp_path / "wiki/bin/wiki-admin", "exit 1")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    archive = shutil.make_archive(tmp_path / "wiki-1.2", kind, tmp_path, "wiki")
    outcome = harness(
        "gate", archive, "--strict", option, "^serving$" if option == "--ready" else port, *QUICK, "--", port
    )
    assert verdicts(outcome.passes("ready after")) == dict.fromkeys(STAYS, "pass")


def test_a_server_with_a_stale_lock_fails_relaunch(harness, tmp_path):
    server = script(tmp_path / "server", "trap 'rmdir lock; exit' TERM; mkdir lock || exit 0; echo up; read line")
    outcome = harness("gate", server, "--ready", "^up", *QUICK).ends(1)
    assert list(having(outcome, "fail")) == ["relaunch"]


def test_a_doubt_about_one_gate_does_not_excuse_another(harness, tmp_path):
    """The first start of this server fails `orphans`. Later it dies while `empty-settings` only tries to stop it."""
    text = "echo a > ~/app.conf; trap 'kill $!; kill -ABRT $$' TERM; trap '' HUP; sleep 600 & echo up; wait"
    options = ["--ready", "^up", "--strict", "--skip=quit", "--skip=relaunch", "--var", "orphans_within=200ms"]
    outcome = harness("gate", script(tmp_path / "server", text), *options, *QUICK).ends(1)
    assert list(having(outcome, "fail")) == ["orphans"]
    assert having(outcome, "unknown")["empty-settings"].startswith("not reached: ")
    assert [each["verdict"] for each in outcome.record["scenarios"]] == ["fail", "unknown"]


def test_a_tool_has_started_if_it_says_so_and_exits_with_0(harness, tmp_path):
    tool = script(tmp_path / "tool", 'test $# = 2 && echo "$1"; exit "$2"')
    outcome = harness("gate", tool, "--ready", "^1.0$", "--", "1.0", "0").passes("ready, and exited with 0")
    assert verdicts(outcome) == {"starts": "pass", "self-contained": "pass"} and "✗" not in outcome.stdout
    harness("gate", tool, "--ready", "^1.0$", "--", "1.0", "3").ends(1, "exited with status 3")
    assert list(having(harness("gate", tool, "--ready", "^1.0$", "--", "none", "0").ends(1), "fail")) == ["starts"]
    harness("gate", tool, "--ready", "(").is_refused("--ready", "bad regex")


@pytest.mark.parametrize("text", ["exec sleep 600", "echo 'Usage: tool FILE'; exit 2"])
def test_with_no_window_and_no_option_it_is_unknown(harness, tmp_path, text):
    limit = "start_within=1s" if "sleep" in text else "start_within=90s"
    outcome = harness("gate", script(tmp_path / "tool", text), "--var", limit).ends(3)
    assert "--ready REGEX or --ready-port PORT" in having(outcome, "unknown")["starts"]


def test_electron_with_no_window_fails(harness, tmp_path):
    build = script(tmp_path / "build/app", "echo ready").parent
    put(build / "resources/app/package.json", "{}")
    put(build / "resources/app/index.js", "")
    for options in ([], ["--ready", "ready"]):
        assert list(having(harness("gate", build, *options).ends(1), "fail")) == ["starts"]


@pytest.mark.parametrize(
    ("scripts", "status", "error"),
    [
        ("<script src=src/lost.tsx></script>", 1, "lost.tsx"),
        pytest.param("<link rel=stylesheet href=lost.css>", 1, "lost.css", marks=pytest.mark.thorough),
        ("<script src=sync.js></script>", 0, "unheard-of:"),
    ],
    ids=["lost", "lost a style sheet", "refused a request"],
)
def test_a_wrapper_whose_files_do_not_tell_gets_the_switches_and_only_a_lost_file_counts(
    harness, tmp_path, scripts, status, error
):
    page = put(tmp_path / "build/page.html", f"<script src=draw.js></script>{scripts}")
    put(tmp_path / "build/draw.js", "document.write('<h1>Notes</h1><input><button>Add</button>')")
    put(tmp_path / "build/sync.js", "fetch('unheard-of://notes').catch(() => {})")
    browser = runpy.run_path(str(FIXTURES / "browser.py"))
    words = " ".join(
        [
            browser["find_chromium"](),
            *browser["QUIET"],
            f"--app={page.as_uri()}".replace(str(page.parent), "${0%/*}"),
        ]
    )
    put(tmp_path / "build/start.inc", f'exec {words} "$@"\n')
    build = script(tmp_path / "build/notes", '. "${0%/*}/start.inc"').parent
    skipped = [word for name in [*STAYS[1:], "empty-settings", "renderer-crash"] for word in ("--skip", name)]
    outcome = harness("gate", build, *skipped, "--var", "start_within=30s").ends(status, "GREEN after")
    assert list(having(outcome, "fail")) == ["page-errors"] * status
    assert error in gates(outcome)["page-errors"]["evidence"]
    assert (outcome.run_folder / gates(outcome)["starts"]["files"][0]).read_bytes().startswith(b"\x89PNG")


def test_an_appimage_gets_appdir(harness, tmp_path):
    script(tmp_path / "AppDir/AppRun", 'exec "$APPDIR/usr/bin/tool"')
    script(tmp_path / "AppDir/usr/bin/tool", "echo started")
    make.run("mksquashfs", tmp_path / "AppDir", tmp_path / "image", "-quiet", "-processors", "1")
    runtime = compile_c(tmp_path / "runtime", "int main(void) {}").read_bytes()
    image = put(tmp_path / "a.AppImage", runtime + (tmp_path / "image").read_bytes())
    harness("gate", image, "--ready", "started", "--skip", "permissions").passes()


def test_a_package_finds_its_own_libraries_and_is_not_blamed_for_lying_elsewhere(harness, tmp_path):
    root, options = tmp_path / "root", ["--ready", "counted", "--skip", "permissions"]
    source = 'int puts(const char *); void count(void) { puts("counted"); }'
    library = compile_c(root / "usr/lib/libcount.so.3", source, "-shared", "-Wl,-soname,libcount.so.3")
    compile_c(root / "usr/bin/counter", "void count(void); int main(void) { count(); }", library)
    script(root / "usr/bin/tally", "exec counter")
    harness("gate", make_deb(root, tmp_path / "a.deb"), *options).passes("tally, for Linux")
    script(root / "usr/bin/tally", "exec /usr/bin/counter")
    harness("gate", make_deb(root, tmp_path / "a.deb"), *options).ends(3, "only once the package is installed")


@pytest.mark.parametrize(("start", "status"), [("open_it();", 0), ("if (!open_it()) return 1;", 1), ("reach();", 3)])
def test_a_deb_must_start_with_only_what_depends_brings(harness, tmp_path, start, status):
    root = tmp_path / "root"
    compile_c(root / "usr/lib/tally/libstore.so", "int store;", "-shared", "-l:libsqlite3.so.0")
    source = f"""#include <dlfcn.h>\n#include <stdio.h>
        void *open_it(void) {{ return dlopen("libstore.so", RTLD_NOW); }}
        void reach(void) {{ dlopen("{make.run("cc", "-print-file-name=libsqlite3.so.0").strip()}", RTLD_NOW); }}
        int main(void) {{ {start} puts("counted"); }}"""
    compile_c(root / "usr/bin/tally", source, "-Wl,-rpath,$ORIGIN/../lib/tally")
    options = ["--ready", "counted", "--skip", "permissions"]
    outcome = harness("gate", make_deb(root, tmp_path / "a.deb", Depends="libc6"), *options).ends(status)
    told = {0: "it starts without", 1: "does not bring libsqlite3.so.0", 3: "found libsqlite3.so.0 all the same"}
    assert told[status] in gates(outcome)["depends"]["evidence"]
    if status == 1:
        harness("gate", make_deb(root, tmp_path / "a.deb", Depends="libsqlite3-0"), *options).passes()
