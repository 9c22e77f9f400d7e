"""The run command: selection, output, the stored run and exit codes."""

import json
import os
import subprocess

import pexpect
import pytest
from support import COMMAND


@pytest.fixture
def suite(harness):
    harness.write("scenarios/a.yaml", "{name: sound one, steps: [run: 'true']}")
    harness.write("scenarios/b.yaml", "name: unsure\nsteps:\n  - crash\n")
    harness.write("scenarios/deeper/c.yml", "name: broken\nsteps:\n  - expect: {file: nope}\n")
    return harness


def test_fail_outranks_unknown_which_outranks_pass(suite):
    suite("run").ends(1, "1 passed, 1 failed, 1 unknown")
    suite("run", "scenarios/a.yaml", "scenarios/b.yaml").ends(3)
    suite("run", "-k", "SOUND").ends(0, "1 passed")


def test_x_stops_at_the_first_that_does_not_pass(suite):
    assert [each["name"] for each in suite("run", "-x").record["scenarios"]] == ["sound one", "unsure"]


def test_list_starts_and_stores_nothing(suite):
    assert suite("run", "--list").ends(0).stdout.splitlines()[2] == "scenarios/deeper/c.yml: broken"
    assert not (suite.folder / "reports").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-k", "nope"], "nothing selected"),
        (["nope.yaml"], "no file or folder nope.yaml"),
        (["--var", "nope"], "is not NAME=VALUE"),
        (["--var", "data=x"], "built in"),
        (["--out", "scenarios/a.yaml/x"], "cannot store the run"),
    ],
)
def test_bad_usage(suite, arguments, message):
    suite("run", *arguments).is_refused(message)


def test_a_misspelt_var_does_not_let_the_default_pass(harness):
    harness.run("{vars: {fault: none}, steps: [run: 'true']}", "--var", "faultt=x").is_refused("did you mean fault?")


def test_json_is_alone_on_standard_output_and_is_the_stored_run(suite):
    outcome = suite("run", "-k", "broken", "--json", "--seed", "7").ends(1)
    run = json.loads(outcome.stdout)
    assert run == outcome.record
    assert (run["format"], run["verdict"], run["seed"], run["finished"]) == (1, "fail", 7, True)
    assert [(each["line"], each["message"]) for each in outcome.scenario["failures"]] == [(3, "0 files match nope")]


def test_one_failure_among_repeats_fails_and_its_seed_is_given(harness):
    scenario = "steps: [shell: 'echo >> $here/n; test $(wc -l < $here/n) != 2']"
    outcome = harness.run(scenario, "--repeat", "3", "--seed", "10").ends(1, "--seed 11")
    assert [each["verdict"] for each in outcome.record["scenarios"]] == ["pass", "fail", "pass"]


def test_secrets_and_the_environment_are_not_stored(harness):
    env = {"TOKEN": "s3cr.et+value", "OTHER": "never-mentioned"}
    outcome = harness.run(
        "{app: echo token $env.TOKEN, steps: [launch, wait: token, expect: {output: no $env.TOKEN}]}", env=env
    ).ends(1, "token ***")
    stored = [path.read_text() for path in outcome.run_folder.rglob("*") if path.is_file()]
    assert any("token ***" in text for text in stored)
    assert not any(secret in text for secret in ("s3cr", "never-mentioned") for text in [*stored, outcome.stdout])


def test_an_apps_output_stays_text_in_a_log(harness):
    harness.write("said", "::error::boom\n##[error]boom\nbell\x07 \x1b[31mred\n")
    printed = harness.run("steps: [run: sh -c 'cat $here/said; false']").fails().stdout
    assert "boom" in printed
    assert not any(line.lstrip().startswith("::") for line in printed.splitlines())
    assert not any(text in printed for text in ("##[", "\x07", "\x1b"))


def test_a_terminal_shows_what_is_being_waited_for(harness):
    harness.write("s.yaml", "{app: sleep 600, steps: [launch, wait: {file: $here/go}]}")
    env = harness.env | {"TERM": "xterm"}
    terminal = pexpect.spawn(COMMAND[0], [*COMMAND[1:], "run", "s.yaml"], cwd=harness.folder, env=env, encoding="utf-8")
    terminal.expect(r"[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏].* wait: \{file")
    (harness.folder / "go").touch()
    terminal.expect(r"\x1b\[[\d;]+mPASS")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0


@pytest.mark.parametrize("arguments", [[], ["--json"]])
def test_a_closed_standard_output_costs_neither_the_verdict_nor_the_record(suite, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    outcome = suite("run", "-k", "broken", *arguments, stdout=writer)
    os.close(writer)
    assert (outcome.code, outcome.record["finished"]) == (1, True)
    closed = ["sh", "-c", '"$@" >&- 2>&- <&-', "sh", *COMMAND, "run", "-k", "sound", *arguments]
    assert subprocess.run(closed, cwd=suite.folder, env=suite.env).returncode == 0


@pytest.mark.parametrize(("arguments", "code"), [(["--junit", "/dev/stdout"], 0), (["--list"], 141)])
def test_a_closed_standard_output_is_no_fail(suite, arguments, code):
    reader, writer = os.pipe()
    os.close(reader)
    outcome = suite("run", "-k", "sound", *arguments, stdout=writer)
    os.close(writer)
    assert (outcome.code, outcome.stderr) == (code, "")


def test_chromium_missing_dbus_does_not_crowd_out_the_last_lines(harness):
    noise = "[7:9:1226/051112.043192:ERROR:dbus/bus.cc:405] Failed to connect to the bus"
    harness.write("app.sh", f"echo the cause; for i in $(seq 40); do echo '{noise}'; done")
    outcome = harness.run("app: sh $here/app.sh\nsteps: [launch, wait: never]").fails()
    assert outcome.scenario["last_lines"] == ["the cause"]


@pytest.mark.parametrize(("printed", "own", "companions"), [(20, 10, 5), (2, 2, 13)])
def test_a_companion_does_not_crowd_out_the_apps_last_lines(harness, printed, own, companions):
    outcome = harness.run(f"""
        app: [sh, -c, 'seq {printed}; read x']
        steps:
          - launch
          - wait: '^{printed}'
          - {{start: [sh, -c, 'seq 40; sleep 60'], name: mock}}
          - wait: {{output: '^40', from: mock}}
          - expect: {{file: missing}}
    """).fails("missing")
    assert outcome.scenario["last_lines"] == [
        *(str(number + 1) for number in range(printed - own, printed)),
        *(f"[mock] {number + 1}" for number in range(40 - companions, 40)),
    ]
