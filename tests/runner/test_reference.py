import json
import re

import jsonschema
import pytest
import yaml
from support import ROOT

from harness.checks.base import CHECKS
from harness.runner.loading.reference import PAGE, options, page
from harness.runner.loading.schema import scenario_schema
from harness.steps.base import STEPS


@pytest.fixture(scope="module")
def validator():
    return jsonschema.Draft7Validator(scenario_schema())


def test_the_reference_is_up_to_date():
    assert (ROOT / PAGE).read_text(encoding="utf-8") == page(), "run ./dev reference"


def test_the_reference_names_every_key_in_few_words():
    entries = dict(re.findall(r"^### `(\w+)`$(.*?)(?=^#|\Z)", page(), re.DOTALL | re.MULTILINE))
    for name, kind in (STEPS.kinds | CHECKS.kinds).items():
        if kind.__module__.startswith("harness."):
            assert [key for key in options(kind) if f"`{key}`" not in entries[name]] == [], name
    assert len(page().split()) <= 4800, "the page is a fifth of the manual at most; move detail to a later paragraph"


def test_every_kind_and_option_is_described():
    for kind in [*STEPS.kinds.values(), *CHECKS.kinds.values()]:
        assert kind.__doc__, kind
        assert all(field.doc or field.is_argument for _, field in kind.fields.values()), kind


def test_the_command_prints_a_valid_schema(harness):
    jsonschema.Draft7Validator.check_schema(json.loads(harness("schema").passes().stdout))


def test_every_shipped_scenario_fits_the_schema(validator):
    files = [*ROOT.glob("scenarios/**/*.y*ml"), *ROOT.glob("harness/**/*.y*ml")]
    assert len(files) > 5
    errors = {
        str(file): error.message
        for file in files
        if (error := jsonschema.exceptions.best_match(validator.iter_errors(yaml.safe_load(file.read_bytes()))))
    }
    assert not errors


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        ("{x-shared: 1, vars: {bug: }, setup: , steps: [crash: , wait: ready, wait: {exit: 0}]}", True),
        ("steps: [lanch]", False),
        ("steps: [{crash: all, launch: x}]", False),
        ("steps: [expect: {file: a, parses: jsn}]", False),
        ("steps: [{repeat: 2, steps: [expect: {not: {file: a, cont: 1}}]}]", False),
        ("{extends: [a, b], steps: [sleep: 0]}", False),
    ],
)
def test_the_schema_agrees_with_the_harness(harness, validator, text, fits):
    assert validator.is_valid(yaml.safe_load(text)) is fits
    harness.run(text, "--list").ends(0 if fits else 2)


def test_the_schema_accepts_a_shared_set_up_and_a_scenario_that_inherits_its_steps(validator):
    assert validator.is_valid({"app": "x"})
    assert validator.is_valid({"extends": "base.yaml", "vars": {"a": 1}})


def test_the_python_examples_run(harness, run_pytest):
    with_fixture, without, check = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    (harness.folder / "fixtures").symlink_to(ROOT / "fixtures")
    harness.write("docs/test_examples.py", with_fixture + "def test_without():\n" + re.sub("(?m)^", "    ", without))
    harness.write("docs/conftest.py", check)
    for name, text in {"whole": r"a,b\n1,2\n", "cut": r"a,b\n1"}.items():
        harness.write(f"docs/{name}.yaml", f'steps: [{{write: t, text: "{text}"}}, expect: {{csv: t, rows: 2}}]')
    outcome, results = run_pytest("docs/test_examples.py", "docs/whole.yaml", "docs/cut.yaml")
    outcome.ends(1, "1 failed, 3 passed", "a row that is cut short")
    assert results["cut"] == "failure"
