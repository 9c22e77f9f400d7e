"""An output replaces only what we wrote, and a run leaves nothing behind."""

import os
import re
import signal
import subprocess

import pytest
import support
from support import is_alive, until

SOUND = "steps: [write: a, expect: {file: a}]"
FOREIGN_JUNIT = '<?xml version="1.0"?><testsuites name="pytest tests"><testsuite name="pytest"/></testsuites>'


@pytest.mark.parametrize("content", [SOUND, FOREIGN_JUNIT])
def test_junit_refuses_to_replace_another_file(harness, content):
    theirs = harness.write("theirs", content)
    harness.run(SOUND).passes()
    for command in (["run", "scenario.yaml"], ["report"], ["run", "nope.yaml"]):
        harness(*command, "--junit", "theirs").is_refused("would replace theirs")
    assert theirs.read_text() == content


def test_junit_replaces_an_empty_file_and_its_own_even_after_an_editor(harness):
    junit = harness.write("junit.xml", "")
    harness.run(SOUND, "--junit", junit).passes()
    junit.write_bytes(b"\xef\xbb\xbf" + junit.read_bytes().replace(b"\n", b"\r\n"))
    harness.run("steps: [expect: {file: nope}]", "--junit", junit).fails()
    assert 'failures="1"' in junit.read_text()


@pytest.mark.parametrize("kind", ["file", "folder", "link"])
def test_out_refuses_to_replace_a_latest_of_the_users(harness, kind):
    kept = harness.write({"file": "out/latest", "folder": "out/latest/q3", "link": "out/2024/q3"}[kind], "mine")
    if kind == "link":
        (harness.folder / "out/latest").symlink_to("2024")
    before = sorted((harness.folder / "out").rglob("*"))
    harness.run(SOUND, "--out", "out").is_refused("would replace out/latest")
    assert (sorted((harness.folder / "out").rglob("*")), kept.read_text()) == (before, "mine")


@pytest.mark.parametrize("command", [["probe", "--no-switches"], ["init"]])
def test_clean_finds_what_a_killed_probe_or_init_left_and_spares_a_live_one(harness, tmp_path_factory, command):
    temporary, started = tmp_path_factory.mktemp("t"), harness.folder / "pid"
    harness.env["TMPDIR"] = str(temporary)
    process = harness.start(*command, "--timeout=60s", "--", "sh", "-c", f"echo $$ > {started}; exec sleep 60")
    pid = int(until(lambda: started.exists() and started.read_text()))
    harness("clean").passes("nothing to clean")
    assert is_alive(pid)
    os.kill(process.pid, signal.SIGKILL)
    harness.finish(process)
    assert list(temporary.iterdir())
    harness("clean").passes("removed")
    assert not list(temporary.iterdir()) and not is_alive(pid)


def test_each_run_has_a_runtime_folder_and_still_finds_the_desktop(harness):
    desktop = harness.write("desktop/pulse/native", "").parents[1]
    script = f"""
        test "$XDG_RUNTIME_DIR" = "$(dirname "$data")/run"; test "$(stat -c %a "$XDG_RUNTIME_DIR")" = 700
        test "$WAYLAND_DISPLAY $PULSE_SERVER" = "{desktop}/wayland-0 unix:{desktop}/pulse/native"
    """
    harness.write("check.sh", script)
    env = {"XDG_RUNTIME_DIR": str(desktop), "WAYLAND_DISPLAY": "wayland-0"}
    harness.run("steps: [shell: . $here/check.sh]", env=env).passes()


def test_a_stale_lock_in_the_runtime_folder_is_found_by_a_sweep(harness):
    harness.write("in/n", "0")
    script = "mkdir $XDG_RUNTIME_DIR/lock && sed -i s/0/1/ n && rmdir $XDG_RUNTIME_DIR/lock"
    harness("sweep", "--from=in", "--again", "--", "sh", "-c", script).fails("does not end as a clean run does")


@pytest.fixture
def services(harness):
    """Each service makes a file in HOME and one in the runtime folder, and ends without taking its name."""
    harness.write("service.sh", 'touch "$XDG_RUNTIME_DIR/$1"; echo set > "$HOME/$1"; exit 1')
    for name in ("org.freedesktop.portal.Documents", "org.example.Settings"):
        text = f"[D-BUS Service]\nName={name}\nExec=/bin/sh {harness.folder}/service.sh {name}\n"
        harness.write(f"share/dbus-1/services/{name}.service", text)
    harness.env["XDG_DATA_DIRS"] = str(harness.folder / "share")
    return "dbus-send --session --print-reply --dest=%s / a.b.Wake || true"


def test_the_session_bus_starts_services_but_no_portal(harness, services):
    harness.run(f"""
        app: {{command: 'true', display: true}}
        steps:
          - shell: {services % "org.freedesktop.portal.Documents"}; {services % "org.example.Settings"}
          - expect: [{{file: $home/org.example.Settings}}, {{file: $home/org.freedesktop.*, count: 0}}]
    """).passes()


def test_a_sweep_sees_what_a_service_on_its_bus_writes_for_the_app(harness, services):
    harness.run(f"""
        app: {{command: 'true', display: true}}
        setup: [run: 'true']
        steps:
          - shell: {services % "org.example.Settings"}; echo saved; touch a
          - crash
          - {{expect: {{file: $home/org.example.Settings, contains: set}}, if_seen: saved}}
        sweep: true
    """).passes()


def test_junit_can_go_to_a_standard_output_that_is_a_file(harness):
    log = harness.write("log", "earlier\n")
    harness.write("a.yaml", SOUND)
    with log.open("a") as file:
        argv = [*support.COMMAND, "run", "a.yaml", "--junit=/dev/stdout"]
        subprocess.run(argv, stdout=file, cwd=harness.folder, env=harness.env, check=True)
    assert re.fullmatch(r"earlier\n.*PASS.*</testsuites>.*", log.read_text(), re.DOTALL)
    assert log.read_text().count("<?xml") == 1
