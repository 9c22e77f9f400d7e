import json
import random
import re
import sys

import pytest
from support import FIXTURES, program

from harness.cli.onboarding.markers import marker

SERVER = """
    import json, socket, sys, time

    json.dump({}, open(f"session-{time.time_ns()}.json", "w"))
    server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    print(f"[{time.ctime()}] listening (pid {time.time_ns()})", flush=True)
    time.sleep(120)
"""


def steps_of(outcome):
    return [line.partition("  #")[0].strip() for line in outcome.stdout.splitlines() if line.startswith("  - ")]


def test_it_crashes_at_the_marker_and_the_scenario_catches_a_bug(harness, notes):
    proposed = harness("init", "--", sys.executable, "notes.py", "whole").passes("Wrote scenarios/notes.yaml")
    assert "command: $python $here/../notes.py whole" in proposed.stdout
    assert steps_of(proposed)[:3] == ["- launch", "- wait: saved id", "- crash"]
    harness("run").passes("notes.json")
    file = harness.folder / "scenarios/notes.yaml"
    file.write_text("timeout: 1s\n" + file.read_text().replace("notes.py whole", "notes.py torn"))
    harness("run").fails()


def test_it_notices_a_listener_and_leaves_out_what_varies(harness):
    harness.write("my server.py", SERVER)
    proposed = harness("init", "-o", "crash/s.yaml", "--", sys.executable, "my server.py", "$port").passes()
    waits = ["- wait: listening \\(pid", "- wait: {port: $port}"]
    files = ["- wait: {file: session-*.json, parses: json}"]
    assert steps_of(proposed) == ["- launch", *waits, "- crash", "- launch", *waits, *files]
    harness("run", "crash").passes()


def test_a_program_that_ends_is_swept_on_a_copy_of_its_data(harness):
    harness.run("steps: [run: [sqlite3, $here/my.db, create table t(x)]]").passes()
    before = (harness.folder / "my.db").read_bytes()
    proposed = harness("init", "--", program("sqlite3"), "my.db", "insert into t values('$5: #')").passes()
    assert "- expect: {sqlite: my.db}" in steps_of(proposed)
    assert harness("run").passes().scenario["sweep"]["states"] > 1
    assert (harness.folder / "my.db").read_bytes() == before


def test_files_of_one_name_get_a_copy_each(harness, tmp_path_factory):
    first, second = (tmp_path_factory.mktemp("elsewhere") / "notes.txt" for _ in range(2))
    first.write_text("a\n")
    second.write_text("b\n")
    harness.write("notes.txt", "c\n")
    script = 'test $(cat "$@" | tr -d "\\n") = abac && echo done'
    proposed = harness("init", "--", "sh", "-c", script, "sh", first, second, first, "notes.txt").passes()
    assert proposed.stdout.count("copy:") == 3


@pytest.mark.thorough
def test_it_notices_a_window_and_gives_it_a_debugging_port(harness):
    harness.write(
        "app.py",
        f"""
        import os, sys
        sys.path.insert(0, {str(FIXTURES)!r})
        from browser import chromium_command
        command = chromium_command(os.environ["HOME"] + "/profile", "--app=data:text/html,<h1>Notes", *sys.argv[1:])
        os.execv(command[0], command)
        """,
    )
    proposed = harness("init", "--timeout", "60s", "--", sys.executable, "app.py").passes("--remote-debugging-port")
    green = "- wait: {screen: green}"
    assert steps_of(proposed) == ["- launch", green, "- crash", "- launch", green]
    harness("run").passes()


def test_a_launch_that_is_not_healthy_proposes_nothing(harness, notes):
    harness("init", "--", *notes, "die").ends(3, "launch was not healthy", "SIGABRT", "dying")
    harness("init", "--", "no-such-program-here").is_refused("missing program")
    assert not (harness.folder / "scenarios").exists()


def test_no_file_is_overwritten(harness):
    mine = harness.write("scenarios/echo.yaml", "mine")
    harness("init", "--output", mine, "--", "echo").is_refused("is there already")
    harness("init", "--", "echo", "a: #\n\x1b[1m\u2028 'b").passes("Wrote scenarios/echo-2.yaml")
    harness("run", "scenarios/echo-2.yaml").passes()
    assert mine.read_text() == "mine"


def test_a_marker_matches_its_line_whatever_varies():
    draw = random.Random(1)
    shapes = ["{n}:M {n} Dec {n} * Ready (to) accept?", "saved {h} to /tmp/x{n}/a", "[{n}ms] 保存 ok+ id={h}"]
    for shape in shapes * 50:
        first, second = (shape.format(n=draw.randrange(9999), h=draw.randbytes(4).hex()) for _ in range(2))
        assert re.search(marker(first), second), (first, second)
    assert marker("12:00:01 45%") is None


@pytest.mark.parametrize(("words", "offered"), [("crash-harness do", "doctor"), ("crash-harness run --se", "--seed")])
def test_shell_completion(harness, words, offered):
    env = {"_CRASH_HARNESS_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert harness(env=env).passes().stdout.split() == [f"plain,{offered}"]


def findings(outcome):
    return {each["name"]: each for each in json.loads(outcome.stdout)["findings"]}


def test_doctor_finds_that_all_works_here(harness):
    found = findings(harness("doctor", "--json").passes())
    assert found.pop("namespaces")["detail"]  # containers often forbid them
    assert {name: each["works"] or each["detail"] for name, each in found.items()} == dict.fromkeys(
        [
            "crash",
            "terminal",
            "subreaper",
            "tracing",
            "confinement",
            "suspend",
            "ffmpeg",
            "display",
            "accessibility",
            "chromium",
        ],
        True,
    )


def test_doctor_is_not_fooled_by_programs_that_are_only_present(harness, install):
    for name in ("ffmpeg", "ffprobe", "chromium", "Xvfb"):
        harness.write(f"bin/{name}", "#!/bin/sh\necho cannot load libbroken.so >&2; exit 127").chmod(0o755)
    install("team", "crash_harness.checks", {"lines": "team:Lines"})
    env = {"PATH": str(harness.folder / "bin"), "CRASH_HARNESS_PORTABLE": "1", "CRASH_HARNESS_CHROMIUM": ""}
    outcome = harness("doctor", "--json", env=env).passes(
        "libbroken.so", "apt install ffmpeg", "No module named 'team'"
    )
    assert {name for name, each in findings(outcome).items() if each["works"]} - {"namespaces", "confinement"} == {
        "crash",
        "terminal",
    }
