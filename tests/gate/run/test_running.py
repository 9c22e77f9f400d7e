"""The whole gate, on builds of a real Electron app."""

import hashlib
import os
import re
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from builds import gates, having, make, put
from support import FIXTURES, until

slow = pytest.mark.thorough
RUNNING = ["starts", "steady", "self-contained", "quit", "relaunch", "orphans"]
ADVISORY = ["empty-settings", "renderer-crash"]
PATIENT = ["start_within=90s", "quit_within=60s", "orphans_within=60s", "recover_within=60s", "steady_for=200ms"]


def options(only, *limits):
    """Each start costs seconds, so a test runs only the gates that it is about."""
    skipped = [word for name in RUNNING[1:] + ADVISORY if name not in only for word in ("--skip", name)]
    return [*skipped, *(word for limit in [*PATIENT, *limits] for word in ("--var", limit))]


def test_a_sound_folder_passes_every_gate_and_renders_again(harness, sound):
    own = FIXTURES / "packaged/render-again.yaml"
    outcome = harness("gate", sound, "--scenario", own, "-v", *options(RUNNING + ADVISORY))
    outcome.passes("loaded resources/app.asar.unpacked/native/painter.node")
    assert re.search(r"emptying \$home/\S+/settings\.json", gates(outcome)["empty-settings"]["evidence"])
    static = ["executable", "asar", "main", "unpacked", "native-modules", "architecture", "programs"]
    static += ["libraries", "fuses"]
    verdicts = {name: row["verdict"] for name, row in gates(outcome).items()}
    assert verdicts == dict.fromkeys([*static, *RUNNING, *ADVISORY, "page-errors", "it renders a story again"], "pass")


@slow
def test_a_sound_package_passes(harness, sound, tmp_path):
    """Every format unpacks to the same files, and test_any_build.py runs the others."""
    package = make.make_deb(sound, tmp_path / "storyteller.deb")
    outcome = harness("gate", package, *options(RUNNING)).passes(hashlib.sha256(package.read_bytes()).hexdigest())
    assert set(RUNNING) < having(outcome, "pass").keys()


@pytest.mark.parametrize(
    ("bugs", "only", "limit", "failing"),
    [
        (
            ["borrowed-library", "borrowed-script", "missing-unpacked", "stale-lock", "orphan"],
            RUNNING,
            "orphans_within=3s",
            {
                "unpacked": ["native/NOTICE is missing"],
                "libraries": ["painter.node needs libpalette.so, which is only outside the build"],
                "self-contained": ["workspace/libpalette.so", "workspace/app/encoding.js"],
                "relaunch": ["app-exited"],
                "orphans": ["storyteller-backend"],
            },
        ),
        pytest.param(["absolute-assets"], RUNNING, "start_within=10s", {"starts": ["empty-page"]}, marks=slow),
        pytest.param(["late-hang"], RUNNING, "steady_for=5s", {"steady": ["the screen is RED"]}, marks=slow),
        (["borrowed-recovery"], ["self-contained", "relaunch"], "quit_within=60s", {"self-contained": ["encoding.js"]}),
        (["never-quits"], ["quit"], "quit_within=2s", {"quit": ["outlived SIGTERM"]}),
    ],
    ids=["five faults", "absolute-assets", "late-hang", "borrowed-recovery", "never-quits"],
)
def test_each_planted_fault_fails_its_own_gate(harness, tmp_path, bugs, only, limit, failing):
    outcome = harness("gate", make.make_folder(tmp_path / "made", bugs), *options(only, limit)).ends(1)
    failed = having(outcome, "fail")
    assert failed.keys() == failing.keys()
    assert all(text in failed[name] for name, texts in failing.items() for text in texts), failed
    unknown = having(outcome, "unknown")
    assert all("not run" in evidence for evidence in unknown.values())
    assert bool(unknown) == bool(failed.keys() & {"starts", "steady"})


@slow
def test_advisory_gates_count_only_when_strict(harness, tmp_path):
    build = make.make_folder(tmp_path / "made", ["no-reload", "fragile-settings"])
    outcome = harness("gate", build, *options(["quit", *ADVISORY], "recover_within=1s")).passes("(not counted)")
    assert [each["verdict"] for each in outcome.record["scenarios"]] == ["pass"]
    assert [gates(outcome)[name]["verdict"] for name in ADVISORY] == ["fail", "fail"]
    assert all((outcome.run_folder / file).is_file() for file in gates(outcome)["empty-settings"]["files"])
    strict = harness("gate", build, "--strict", *options(["renderer-crash"], "recover_within=1s")).ends(1)
    assert "renderer-crashed" in having(strict, "fail")["renderer-crash"]


def test_the_printed_scenario_is_an_ordinary_one(harness, sound, tmp_path):
    build = shutil.copytree(sound, tmp_path / "it's $odd, {ü} #1", copy_function=os.link)
    printed = harness("gate", build, "--print-scenario", *options([]), "--", "--lang=$en").passes("--lang=$$en").stdout
    assert not (harness.folder / "reports").exists()
    harness.run(printed + "  - expect: {js: 'document.title', equals: Storyteller}\n").passes()


def test_a_scenario_gets_the_build_and_none_of_the_workspace(harness, tmp_path):
    script = '#!/bin/sh\necho "at $0 with $*"; echo "[$PATH] [$LD_LIBRARY_PATH$NODE_PATH] [$KEPT] [$OWN]"\n'
    build = put(tmp_path / "dist/tool", script, 0o755).parent
    own = """
        app: {command: npm start, env: {OWN: own}}
        steps:
          - launch: last
          - wait: ^at $build/tool with --flag last$
          - wait: '^\\[/usr/bin:/bin:/usr/sbin:/sbin\\] \\[\\] \\[kept\\] \\[own\\]$'
          - shell: test "$build" != "$here/dist"
        """
    harness.write("own.yaml", own)
    env = {"LD_LIBRARY_PATH": str(tmp_path), "NODE_PATH": str(tmp_path), "KEPT": "kept"}
    outcome = harness("gate", build, "--scenario", "own.yaml", "--", "--flag", env=env)
    outcome.ends(3, "own.yaml:1: this command does not use $build")
    assert [gates(outcome)[name]["verdict"] for name in ("starts", "own")] == ["unknown", "pass"]
    harness.write("own.yaml", "steps: [lunch]")
    harness("gate", build, "--scenario", "own.yaml").is_refused("own.yaml:1: unknown step 'lunch'")
    harness("gate", build, "--var", "quit_witin=1s").is_refused("did you mean quit_within?")


def test_an_interrupted_gate_leaves_nothing_and_does_not_pass(harness, tmp_path):
    told = tmp_path / "told"
    tool = put(
        tmp_path / "tool", f'#!/bin/sh\necho "$$ $0" > {told}.new; mv {told}.new {told}; exec sleep 600\n', 0o755
    )
    process = harness.start("gate", tool)
    until(told.exists)
    process.send_signal(signal.SIGTERM)
    assert harness.finish(process).ends(143).record["verdict"] == "unknown"
    pid, copy = told.read_text().split()
    assert not psutil.pid_exists(int(pid)) and not Path(copy).parent.exists()


@slow
def test_a_scenario_that_extends_a_development_set_up_runs_on_the_build(harness, sound):
    harness.write("shared/note.txt", "seeded")
    harness.write("shared/base.yaml", "app: npm start\nsetup: [copy: $here/note.txt]")
    own = harness.write(
        "own.yaml", "extends: shared/base.yaml\nsteps: [launch, wait: {screen: green}, expect: {file: note.txt}]"
    )
    outcome = harness("gate", sound, "--scenario", own, *options([]))
    outcome.passes("base.yaml:1: this command does not use $build")
    assert gates(outcome)["own"]["verdict"] == "pass"
