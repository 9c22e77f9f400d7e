"""`extends`: what is inherited, and that everything which names a place names the file that holds it."""

import json
import re
import shutil

import pytest

from harness.errors import Misuse
from harness.gate.run.app import AppUnderTest
from harness.gate.run.user_scenarios import with_gate_steps
from harness.runner.loading.load import from_document, load
from harness.suite.selection import select, unused_overrides
from harness.sweep.recover.saved_scenarios import from_saved, to_saved
from harness.syntax.nodes import Collector


@pytest.fixture
def files(harness, monkeypatch):
    """Write files, given by name with `/` as `__`, into the working folder. Return the path of the first."""
    monkeypatch.chdir(harness.folder)

    def write(**texts):
        paths = [harness.write(f"{name.replace('__', '/')}.yaml", text) for name, text in texts.items()]
        return paths[0].relative_to(harness.folder)

    return write


def test_keys_are_inherited_through_a_chain_unless_given(files):
    path = files(
        a__own="{extends: ../b/middle.yaml, vars: {x: own}, steps: [sleep: 1]}",
        b__middle="{extends: $here/base.yaml, timeout: 2s, vars: {y: middle}}",
        b__base="{name: base, timeout: 1s, vars: {x: 0, y: 0, z: $x-$y}, setup: [sleep: 2], steps: [crash, crash]}",
    )
    (scenario,) = load(path)
    assert (scenario.name, scenario.timeout, len(scenario.setup), len(scenario.steps)) == ("own", 2, 1, 1)
    assert scenario.variables({}, len).values["z"] == "own-middle"


def test_here_is_the_folder_of_the_file_that_holds_it(harness, files):
    path = files(
        a__own="""
            extends: ../b/base.yaml
            vars: {own: $here}
            steps:
              - launch
              - wait: {exit: 0}
              - shell: test "$here $own" = "$expected/a $expected/a"; test "$inherited" = "$expected/b"
              - expect: [output: '^app $expected/b$', {file: script, contains: $expected/b}, file: base.yaml]
        """,
        b__base="""
            app: echo app $here
            vars: {inherited: $here}
            setup: [copy: $here/base.yaml, shell: echo $here > script]
        """,
    )
    harness("run", path, "--var", f"expected={harness.folder}").passes()


@pytest.mark.parametrize("key", ["allow_write: cache", "sweep: {allow_write: cache}"])
def test_an_inherited_folder_to_write_in_is_beside_the_file_that_names_it(harness, files, key):
    (scenario,) = load(files(a__own="{extends: ../b/base.yaml, steps: [crash]}", b__base=key))
    assert scenario.allow_write(scenario.variables({}, len)) == [str(harness.folder / "b/cache")]


@pytest.mark.parametrize(
    ("base", "said"),
    [
        ("app: x\nsetup: [lanch]", r"b/base.yaml:2: unknown step 'lanch'.*2 \| setup: \[lanch\]"),
        ("\nsetup: [", r"b/base.yaml:2: bad YAML"),
        ("tiemout: 1", r"b/base.yaml:1: a scenario has no key 'tiemout'"),
        ("[a]", r"b/base.yaml:1: a file that is extended is a mapping"),
        ("extends: absent.yaml", r"b/base.yaml:1: cannot read b/absent.yaml"),
        ("extends: .", r"b/base.yaml:1: cannot read b: "),
        ("extends: ../own.yaml", r"b/base.yaml:1: .* circle: own.yaml → b/base.yaml → own.yaml"),
        ("extends: base.yaml", r"b/base.yaml:1: .* circle"),
        ("extends: [x, y]", r"b/base.yaml:1: `extends` takes one file"),
        ("extends:", r"b/base.yaml:1: expected a path, found nothing"),
        ("{extends: $x, vars: {x: y}}", r"b/base.yaml:1: `extends` can use only \$here"),
    ],
)
def test_a_mistake_names_the_file_that_holds_it(files, base, said):
    path = files(own="extends: b/base.yaml\nsteps: [sleep: 0]", b__base="# A comment." * base.startswith("\n") + base)
    with pytest.raises(Misuse, match=re.compile(f"^{said}", re.DOTALL)):
        load(path)


def test_a_variable_is_refused_if_an_inherited_matrix_would_always_replace_it(files):
    own = "{extends: base.yaml, vars: {x: 3}, steps: [sleep: $x]}"
    with pytest.raises(Misuse, match=r"^own.yaml:1: this value would be ignored, because the matrix at base.yaml:1"):
        load(files(own=own, base="matrix: {x: [1, 2]}"))
    assert len(load(files(own=own, base="matrix: [{x: 1}, {y: 2}]"))) == 2


def test_a_circle_through_a_link_is_refused(harness, files):
    (harness.folder / "again").symlink_to(".")
    with pytest.raises(Misuse, match="circle"):
        load(files(own="{extends: again/own.yaml, steps: [sleep: 0]}"))


def test_a_folder_runs_without_its_shared_files_but_no_scenario_is_skipped(files):
    folder = files(
        s__one="{extends: middle.yaml, vars: {x: 0}, steps: [sleep: $x]}",
        s__two="extends: one.yaml",
        s__middle="extends: shared/base.yaml",
        s__shared__base="setup: [sleep: $x]",
    ).parent
    assert [each.name for each in select([folder], {}, None)] == ["one", "two"]
    files(s__forgotten="setup: [sleep: 0]")
    with pytest.raises(Misuse, match=r"^s/forgotten.yaml:1: a scenario needs the key 'steps'"):
        select([folder], {}, None)


def test_a_scenario_with_a_mistake_is_reported_even_if_another_replaces_its_steps(files):
    folder = files(s__one="steps: [lanch]", s__two="{extends: one.yaml, steps: [sleep: 0]}").parent
    with pytest.raises(Misuse, match="lanch"):
        select([folder], {}, None)


def test_a_variable_that_only_the_extended_file_uses_counts_as_used(files):
    path = files(own="{extends: base.yaml, steps: [sleep: 0]}", base="setup: [sleep: $pause]")
    assert list(unused_overrides(load(path, {"pause": "0"}), {"pause": "0"})) == []


def test_reports_quote_the_extended_file_and_mask_the_secrets_of_both(harness, files):
    path = files(
        own="extends: b/base.yaml\nsecrets: [mine]\nvars: {mine: second-hidden}",
        b__base="""
            secrets: [theirs]
            vars: {theirs: first-hidden}

            steps:
              - run: sh -c 'echo first-hidden second-hidden; false'
        """,
    )
    outcome = harness("run", path, "--junit", "junit.xml", env={"GITHUB_ACTIONS": "true"}).fails()
    outcome.ends(1, "b/base.yaml:5", "5 | - run: sh -c 'echo *** ***; false'", "file=b/base.yaml,line=5")
    reports = [(outcome.run_folder / "report.html").read_text(), (harness.folder / "junit.xml").read_text()]
    assert all("b/base.yaml:5" in each for each in reports)
    assert not re.search("(first|second)-hidden", "".join([*reports, outcome.stdout, json.dumps(outcome.record)]))


def test_measurements_at_the_same_place_in_two_files_stay_apart(harness, files):
    path = files(
        own="steps: [shell: echo 1, expect: {metric: (1)}]\nextends: base.yaml",
        base="setup: [shell: echo 2, expect: {metric: (2)}]",
    )
    assert [each["p50"] for each in harness("run", path).passes().scenario["measurements"]] == [2, 1]


def test_a_saved_state_replays_without_the_files(harness, files):
    path = files(
        a__own="extends: ../b/base.yaml\nvars: {kept: new}\nmatrix: {n: [1]}",
        b__base="""
            setup: [{write: f, text: old}]
            steps:
              - shell: true > f; echo new > f
              - crash
              - shell: test "$(basename $here) $kept" = "b new"
              - expect: {file: f, size: 1..}
            sweep: {only: f}
        """,
    )
    (found,) = harness("run", path).fails().scenario["failures"]
    case = shutil.copytree(harness.folder / found["case"], harness.folder / "case")
    for folder in ("a", "b"):
        shutil.rmtree(harness.folder / folder)
    (again,) = harness("replay", case).ends(1, "b/base.yaml:6", "6 | - expect: {file: f").scenario["failures"]
    assert (again["file"], again["line"]) == (found["file"], found["line"]) == ("b/base.yaml", 6)


def test_a_saved_state_holds_a_scenario_that_inherited_nothing(files):
    (scenario,) = load(files(own="{extends: base.yaml, steps: [sleep: 0]}", base="steps: [crash]"))
    assert from_saved(to_saved(scenario.keys.node)).get("extends") is None


def test_the_gate_replaces_an_inherited_command_and_saves_the_rest_with_its_folder(harness, files):
    path = files(
        own="{extends: b/base.yaml, steps: [launch]}", b__base="app: {command: npm start, env: {SEEDS: $here/seeds}}"
    )
    facts = dict.fromkeys(["is_electron", "takes_switches", "draws", "has_bootloader"], False)
    build = AppUnderTest(
        program="/the/build", arguments=[], env={}, folder=None, allowed=[], settings=[], screen={}, **facts,
        ready="up", ready_port=None,
    )  # fmt: skip
    swept = with_gate_steps(path, {"build": "/the"}, build, ["launch", "crash"], {}, {"sweep": True})
    (replayed,) = from_document(from_saved(to_saved(swept.keys.node)), path, {"build": "/the"}, Collector())
    for scenario in (swept, replayed):
        app = scenario.app(scenario.variables(dict.fromkeys(["data", "home", "tmp"], "x"), len))
        assert (app.command[0], app.env["SEEDS"]) == ("/the/build", f"{harness.folder}/b/seeds")


def test_pytest_collects_the_scenarios_and_not_their_shared_file(harness, files, run_pytest):
    files(s__one="{extends: shared/base.yaml, steps: [expect: {file: f}]}", s__shared__base="setup: [write: f]")
    outcome, results = run_pytest("-o", "crash_harness_scenarios=s")
    assert (outcome.code, results) == (0, {"one": "passed"})
