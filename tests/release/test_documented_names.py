"""The names that each release documented still work. Add to this file; never weaken it."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from harness.cli import group

HERE = Path(__file__).parent


@pytest.mark.parametrize("release", ["0.1.0", "e49479f"])
def test_every_scenario_key_is_still_known(harness, release):
    released = yaml.safe_load((HERE / f"keys-{release}.yaml").read_text())
    schema = json.loads(harness("schema").passes().stdout)

    def mappings(choice):
        return [set(each["properties"]) for each in choice["anyOf"] if "properties" in each]

    assert set(released["scenario"].split()) <= schema["properties"].keys()
    for key in ("app", "sweep"):
        assert set(released[key].split()) <= mappings(schema["properties"][key])[0]
    for family in ("step", "check"):
        for kind, keys in released[family].items():
            assert any(set(keys.split()) <= known for known in mappings(schema["$defs"][family])), kind


def test_every_command_still_has_its_flags():
    for name, flags in yaml.safe_load((HERE / "keys-e49479f.yaml").read_text())["flags"].items():
        known = {flag for parameter in group.get_command(None, name).params for flag in parameter.opts}
        assert set(flags.split()) <= known, name


def test_the_example_scenarios_still_load(harness):
    files = sorted((HERE / "examples-e49479f").rglob("*.yaml"))
    assert len(files) == 33
    harness("run", "--list", *files).passes(*(file.name for file in files))


def test_the_python_names_that_e49479f_added(harness, run_pytest):
    """The older names and the pytest options, which are the same in both releases, are in test_release_0_1_0.py."""
    shutil.copy(HERE / "program_e49479f.py", harness.folder / "test_program.py")
    outcome, results = run_pytest()
    assert list(results.values()) == ["passed"] * 3, outcome.stdout
