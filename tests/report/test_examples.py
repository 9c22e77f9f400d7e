"""No CI system runs here, so the scripts in the action and the examples are run as a runner would run them."""

import os
import shlex
import subprocess
import sys

import pytest
import yaml
from support import COMMAND, ROOT, program

from harness.cli import group

EXAMPLES = ROOT / "examples/ci"
STEPS = {step.get("id"): step for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]}


def bash(harness, script, env):
    argv = [program("bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    return subprocess.run(argv, cwd=harness.folder, env=harness.env | env, capture_output=True, text=True, timeout=120)


def use_action(harness, command, args, baseline=""):
    """All but its installation, for which this interpreter stands in. Returns the exit code and the outputs."""
    place = harness.folder / "runner temp"
    harness.write("runner temp/venv/bin/python", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n').chmod(0o755)
    values = {"steps.install.outputs.place": str(place), "inputs.command": command, "inputs.args": args}
    values["inputs.baseline"] = baseline
    codes = []
    for step in (STEPS["run"], STEPS["result"]):
        env = {name: values[value.strip("${} ")] for name, value in step["env"].items()}
        codes.append(bash(harness, step["run"], env | {"GITHUB_OUTPUT": "outputs"}).returncode)
    assert codes[1] == 0
    return codes[0], dict(line.split("=", 1) for line in (harness.folder / "outputs").read_text().splitlines())


def test_the_action_passes_arguments_as_text_and_names_its_outputs(harness):
    harness.write("my scenario.yaml", "{vars: {said: ''}, steps: [run: echo $said, run: 'false']}")
    code, outputs = use_action(harness, "run", """'my scenario.yaml'\n--var "said=$(echo expanded) *" """)
    assert (code, outputs["verdict"]) == (1, "fail")
    with open(f"{outputs['folder']}/report.html", encoding="utf-8") as page:
        assert "| $(echo expanded) *" in page.read()
    assert os.path.getsize(outputs["junit"])


def test_the_action_compares_with_a_baseline_and_counts_the_findings(harness):
    baseline = harness.run("steps: [expect: [file: a, file: b]]").ends(1).run_folder
    harness.write("scenario.yaml", "steps: [write: a, expect: [file: a, file: b]]")
    code, outputs = use_action(harness, "run", "scenario.yaml", baseline=str(baseline))
    assert (code, *(outputs[name] for name in ("verdict", "new", "known", "fixed"))) == (0, "pass", "0", "1", "1")


@pytest.mark.parametrize("args", ["absent.yaml", "'unclosed"])
def test_the_action_has_no_verdict_when_nothing_could_start(harness, args):
    assert use_action(harness, "run", args) == (2, {"verdict": "unknown"})


def test_the_gitlab_pipeline_passes_only_once_every_shard_has_reported(harness):
    jobs = yaml.safe_load((EXAMPLES / "gitlab-recovery.yml").read_text())
    harness.write("scenarios/a.yaml", "steps: [run: 'true']")

    def job(name, **env):
        script = [f'crash-harness() {{ {shlex.join(COMMAND)} "$@"; }}', *jobs[name]["script"]]
        return bash(harness, "\n".join(script), env).returncode

    for index, merged in (("1", 3), ("2", 0)):
        assert job("crash-shard", CI_NODE_INDEX=index, CI_NODE_TOTAL="2") == 0
        assert job("crash-recovery") == merged
    assert (harness.folder / jobs["crash-recovery"]["artifacts"]["reports"]["junit"]).exists()


def test_the_other_examples_use_real_commands_and_options():
    lines = yaml.safe_load((EXAMPLES / "gitlab-release-gate.yml").read_text())["release-gate"]["script"]
    for workflow in EXAMPLES.glob("github-*.yml"):
        for job in yaml.safe_load(workflow.read_text())["jobs"].values():
            uses = [step["with"] for step in job["steps"] if step.get("uses", "").endswith("crash-harness")]
            lines += [f"crash-harness {each.get('command', 'run')} {each['args']}" for each in uses]
    assert len(lines) == 4
    for line in lines:
        _, name, *arguments = line.replace("${{ matrix.shard }}/${{ strategy.job-total }}", "1/2").split()
        group.get_command(None, name).make_context(name, arguments)  # it raises on bad usage
