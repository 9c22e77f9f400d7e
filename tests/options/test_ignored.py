"""An option that would have no effect is refused, at its own line."""

import json
import shutil

import pytest
from inprocess import gives
from support import ROOT

from harness.checks.base import CHECKS
from harness.runner.loading.load import load
from harness.steps.base import STEPS

REFUSED = {
    "timeout": [
        "launch: a",
        "send: a",
        "start: 'true'",
        "write: a",
        "copy: a",
        "sleep: 2s",
        "resize: 10x10",
        "relay: 1234, to: 1235",
        "disrupt: cut",
        "freeze: all",
        "thaw: main",
        "damage: a, how: empty",
    ],
    "bytes": ["damage: a, how: zero, bytes: 1"],
    "any": ["damage: a, how: zero, any: true"],
    "text": ["dialog: dismiss, text: a", "expect: {screen: renderer-crashed, text: a}"],
    "shows": ["wait: {not: {screen: empty-page, shows: a}}"],
    "strict": ["expect: {screen: loading, strict: true}"],
    "like": ["expect: {screen: covered, like: start}"],
    "owns": ["each_manifest: a, count: 0, owns: b, steps: [sleep: 0]"],
    "reason": ["crash: main, reason: oom"],
    "signal": ["crash: renderer, reason: oom, signal: SIGTERM"],
    "terminal": ["type: a, into: b, terminal: true"],
    "window": [
        "press: a, terminal: true, window: a",
        "freeze: all, window: a",
        "expect: {heap_growth: 1MB, node: true, window: a}",
    ],
    "from": ["crash: gpu, from: c"],
    "towards": ["disrupt: cut, towards: client", "disrupt: heal, towards: client"],
    "count": ["disrupt: silence, count: 1"],
    "exact": ["wait: {exit: 0}, exact: true"],
    "within": ["wait: {screen: green, within: 1s}", "expect: {screen: green, within: 0}"],
    "via": ["suspend: 1h, via: r"],
    "allow": ["expect: {screen: green, allow: a}"],
    "since": ["expect: {usage: app, memory: 1GiB, since: start}", "expect: {usage: app, disk: 1GiB, since: start}"],
    "usage": ["expect: {usage: redis, disk: 1GiB, disk_growth: 1MiB}"],
    "floor": ["expect: {metric: (a), floor: 1}", "expect: {not: {latency: a, until: b, floor: 1s}}"],
}


@pytest.mark.parametrize(("key", "step"), [(key, step) for key, steps in REFUSED.items() for step in steps])
def test_an_option_without_effect_is_refused(key, step, tmp_path):
    step += ", timeout: 1s" * (key == "timeout")
    text = f"app: 'true'\nsteps:\n  - {{start: 'true', name: c}}\n  - {{{step}}}"
    gives(f"refused: scenario.yaml:4: `{key}` would be ignored here", text, tmp_path)


@pytest.mark.parametrize(
    ("values", "step"),
    [
        ("accept, dismiss", "dialog: $x, text: a"),
        ("renderer, main", "freeze: $x, timeout: 1s"),
        ("renderer, main", "thaw: $x, timeout: 1s"),
        ("garbage, empty", "damage: a, how: $x, timeout: 1m"),
        ("1, 0", "each_manifest: a, count: $x, owns: b, steps: [sleep: 0]"),
        ("green, empty-page", "expect: {screen: $x, text: a, strict: true}"),
        ("empty-page, green", "wait: {screen: $x, within: 1s}"),
        ("app, redis", "expect: {usage: $x, disk: 1GiB}"),
    ],
)
def test_an_option_that_only_some_rows_of_a_matrix_need_is_accepted(values, step, tmp_path):
    file = tmp_path / "scenario.yaml"
    file.write_text(f"app: 'true'\nmatrix: {{x: [{values}]}}\nsteps:\n  - {{{step}}}")
    assert len(load(file)) == 2


def test_a_value_that_only_the_run_knows_is_judged_then(tmp_path):
    steps = "[write: a, shell: echo zero, wait: {output: '(?P<how>zero)', from: s}, {damage: a, how: $how, bytes: 1}]"
    text = "steps: " + steps.replace("shell: echo zero", "{shell: echo zero, name: s}")
    gives("unknown: `bytes` would be ignored here", text, tmp_path)


def test_every_rule_names_a_key_that_exists():
    for kind in [*STEPS.kinds.values(), *CHECKS.kinds.values()]:
        for rule in vars(kind).get("ignores", ()):
            assert {key.partition(".")[0] for key in (*rule.keys, rule.depends_on) if key} <= kind.fields.keys(), kind


def test_a_saved_state_replays_although_its_scenario_has_an_option_that_is_now_refused(harness):
    file = shutil.copytree(ROOT / "tests/release/case-1", harness.folder / "case") / "case.json"
    case = json.loads(file.read_text())
    case["scenario"] = case["scenario"].replace("  - crash\n", "  - crash\n  - {sleep: 0, timeout: 1s}\n")
    file.write_text(json.dumps(case))
    harness.run(case["scenario"], "--list").is_refused("`timeout` would be ignored")
    harness("replay", file.parent).fails("neither old nor new: a is empty")
