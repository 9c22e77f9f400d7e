"""Each option of each step and check has a case in which it changes the outcome.

A file of `cases/` lists groups. A group is a scenario with one more key, `cases`, whose entries look like this:

    file.size: [fail, pass, expect: {file: a, size: 4}]

The steps from the third item on are added to the group's steps, and the scenario runs twice. The first run is as
written, and must give the first answer. For the second, this test takes the option out of the last step or check that
has it. If the option's value is `{either: [A, B]}`, the two runs use those two values instead. An answer is a regex for
the verdict and the failures' messages.

`name` and `if_seen` are handled by one piece of code for all steps, and so have one case each, as `step.name` and
`step.if_seen`. A step that always refuses an option needs no case for it. The cases of `cases/slow/` are `thorough`.
"""

import json
import re
from pathlib import Path

import pytest
import yaml

from harness.checks.base import CHECKS
from harness.record.progress import Progress
from harness.record.store import RunStore
from harness.runner.loading.document import parse_document
from harness.runner.loading.load import from_document
from harness.runtime import clock
from harness.steps.base import STEPS, Step
from harness.suite.execution import Plan, execute, storing
from harness.syntax.ignored import always
from harness.syntax.nodes import Collector

FOLDER = Path(__file__).with_name("cases")
KINDS = {name: kind for name, kind in (STEPS.kinds | CHECKS.kinds).items() if kind.__module__.startswith("harness.")}
CASES = [
    pytest.param(name, group, case, id=name, marks=[pytest.mark.thorough] * (file.parent.name == "slow"))
    for file in sorted(FOLDER.rglob("*.yaml"))
    for group in yaml.safe_load(file.read_text())
    for name, case in group["cases"].items()
]


def options_that_need_a_case():
    for name, kind in KINDS.items():
        rules = [rule for base in kind.__mro__ for rule in vars(base).get("ignores", ())]
        refused = {key for rule in rules if rule.when is always for key in rule.keys}
        for key in kind.fields.keys() - refused - {name}:
            yield f"step.{key}" if issubclass(kind, Step) and key in ("name", "if_seen") else f"{name}.{key}"


def test_every_option_has_a_case():
    have, need = {case.id for case in CASES}, set(options_that_need_a_case())
    assert not need - have, f"add a case for {sorted(need - have)}; see the top of this file"
    assert not have - need


def mappings(value):
    """Yield every mapping in the data, in the order of the text."""
    if isinstance(value, dict):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from mappings(each)


def twins(steps, kind, key):
    """Return two copies of the steps that differ in nothing but the option."""
    pair = [json.loads(json.dumps(steps)) for _ in range(2)]
    first, second = ([each for each in mappings(one) if key in each and kind in (*each, "step")][-1] for one in pair)
    value = second.pop(key)
    if isinstance(value, dict) and "either" in value:
        first[key], second[key] = value["either"]
    return pair


def load(keys):
    collector = Collector()
    text = yaml.safe_dump(keys, sort_keys=False).replace(": null\n", ":\n")
    root = parse_document(text, "case.yaml", collector)
    return from_document(root, FOLDER.parents[1] / "case.yaml", {}, collector)  # `$here` is the folder of all tests.


def answer(scenarios, folder):
    store = RunStore(folder, 1)
    with storing(store, None):
        execute(Plan(scenarios=scenarios, jobs=1), store, Progress())
    messages = "; ".join(each.message for result in store.run.scenarios for each in result.failures)
    assert "itself broke" not in messages
    return f"{store.run.verdict}: {messages}"


@pytest.mark.parametrize(("name", "group", "case"), CASES)
def test_the_option_changes_the_outcome(name, group, case, tmp_path, monkeypatch):
    (kind, key), (wanted, wanted_of_twin, *steps) = name.split("."), case
    keys = {each: value for each, value in group.items() if each not in ("cases", "own_work_limit")}
    # Where `timeout` can only lengthen the harness's own limit, a case lowers that limit so as not to take so long.
    monkeypatch.setattr(clock, "OWN_WORK_LIMIT", group.get("own_work_limit", clock.OWN_WORK_LIMIT))
    written, twin = (load({**keys, "steps": [*group.get("steps", []), *each]}) for each in twins(steps, kind, key))
    assert any(
        kind in (spec.form.kind, "step") and key in spec.form.fields and spec.has(key) for spec in written[0].foreseen
    )
    answers = answer(written, tmp_path), answer(twin, tmp_path)
    assert re.match(wanted, answers[0], re.DOTALL) and re.match(wanted_of_twin, answers[1], re.DOTALL), answers
    assert not re.match(wanted, answers[1], re.DOTALL), answers
