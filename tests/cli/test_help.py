"""`crash-harness help`, the hints for wrong names, and mistakes as JSON."""

import json
import re
from textwrap import dedent

import pytest
from click.testing import CliRunner
from inprocess import gives, load

from harness.checks.base import CHECKS
from harness.cli import COMMANDS, group
from harness.errors import Misuse
from harness.steps.base import STEPS, Step

KINDS = {name: kind for name, kind in (STEPS.kinds | CHECKS.kinds).items() if kind.__module__.startswith("harness.")}


def help_on(*name):
    return CliRunner().invoke(group, ["help", *name], catch_exceptions=False).output


def words(text):
    return re.sub(r"\s", "", text)


@pytest.mark.parametrize("name", KINDS)
def test_help_has_the_whole_description_every_key_and_an_example_that_loads(name, tmp_path):
    kind, (described, _, example) = KINDS[name], help_on(name).partition("\nExample:\n")
    assert words(kind.__doc__) in words(described)
    for key, entry in kind.fields.items():
        assert entry == Step.fields.get(key) or words(entry[1].doc) in words(described)
    assert example, "add one to harness/runner/loading/examples.py"
    assert kind in [spec.form for spec in load(dedent(example), tmp_path).foreseen]


def test_the_overview_fits_a_screen_and_names_everything():
    text = help_on()
    assert len(text.splitlines()) <= 36
    assert set(KINDS) <= set(re.findall(r"\w+", text))


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("app", "search_paths"),
        ("step", "if_seen"),
        ("xfail", "Expects failures"),
        ("since", "unchanged.since"),
        ("scenario.xfail", "Expects failures"),
        ("probe", "Usage: crash-harness probe"),
        ("sweep", "crash-harness sweep --help"),
    ],
)
def test_help_explains_sections_keys_and_commands(name, said):
    assert words(said) in words(help_on(name))


@pytest.mark.parametrize(
    ("name", "said"),
    [("kill", "'crash'"), ("latncy", "'latency'"), ("app.comand", "'app.command'"), ("zzz", "lists the names")],
)
def test_help_on_a_wrong_name_suggests_the_right_one(name, said):
    with pytest.raises(Misuse, match=said):
        help_on(name)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("steps: [kill]", "crash"),
        ("steps: [{name: x, kill: main}]", "crash"),
        ("steps: [assert: {file: a}]", "expect"),
        ("steps: [expect: {exists: a}]", "file"),
        ("steps: [{write: a, content: b}]", "text"),
        ("steps: [expect: {file: a, content: b}]", "contains"),
        ("steps: [{write: a, txt: b}]", "text"),
        ("{variables: {a: 1}, steps: [sleep: 0]}", "vars"),
    ],
)
def test_a_wrong_name_in_a_scenario_suggests_the_right_one(text, meant, tmp_path):
    gives(f"refused.*did you mean '{meant}'", text, tmp_path)


def test_a_misspelt_command_suggests_the_right_one():
    result = CliRunner().invoke(group, ["swep"])
    assert result.exit_code == 2
    assert "No such command 'swep'. Did you mean 'sweep'?" in result.output


def test_with_json_each_mistake_of_a_scenario_has_its_place(harness):
    outcome = harness.run("app: sleep 9\nsteps:\n  - kill\n  - sleep: soon\n", "--json").is_refused("unknown step")
    first, second = json.loads(outcome.stdout)["mistakes"]
    wanted = {"file": "scenario.yaml", "line": 3, "message": "unknown step 'kill'", "hint": "did you mean 'crash'?"}
    assert (first, second["line"]) == (wanted, 4)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "absent.yaml"],
        ["run", "--jobs", "0"],
        ["nonsense"],
        *(pytest.param([name, "--nonsense"], marks=pytest.mark.thorough) for name in COMMANDS),
    ],
    ids=" ".join,
)
def test_with_json_a_mistake_in_the_command_line_is_one_object(harness, arguments):
    (mistake,) = json.loads(harness(*arguments, "--json").is_refused().stdout)["mistakes"]
    assert (mistake["file"], mistake["line"], bool(mistake["message"])) == (None, None, True)


def test_with_json_a_mistake_that_only_the_run_finds_is_listed_too(harness):
    printed = json.loads(harness.run("steps:\n  - write: $here/outside\n", "--json").is_refused().stdout)
    assert [(each["file"], each["line"]) for each in printed["mistakes"]] == [("scenario.yaml", 2)]
    assert printed["scenarios"]


def test_json_mistakes_hold_no_secret(harness):
    outcome = harness.run("steps: [sleep: $env.API_TOKEN]", "--json", env={"API_TOKEN": "hunter2hunter2"})
    assert "hunter2" not in outcome.is_refused('"mistakes"').stdout
