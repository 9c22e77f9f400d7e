"""Builds scenarios from Python data. Their text may hold variables, so escape a user's own text with `literal`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import yaml

from harness.runner.loading.load import from_document
from harness.runner.loading.scenario import Scenario
from harness.runner.loading.sweep_settings import Request, require_sweepable
from harness.steps.base import STEPS
from harness.syntax.nodes import Collector, Place, Source, from_value
from harness.syntax.variables import Variables, literal


def build(keys: Mapping[str, object], path: Path, source: str | None = None) -> Scenario:
    """Build and validate a scenario from its top-level keys.

    `path` gives `$here` and the default name, and need not exist. Error messages name `source` as the file.
    """
    (scenario,) = from_document(from_value(keys, Place(Source(source or str(path)))), path, {}, Collector())
    return scenario


def as_yaml(value: object) -> str:
    """Format a value as one line of YAML that is valid wherever a value may stand."""
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=1 << 30, sort_keys=False)
    if "\n" in text.strip():
        text = yaml.safe_dump([value], default_flow_style=True, default_style='"', width=1 << 30, sort_keys=False)
    return text.strip()[1:-1]


def step_lines(step: str | Mapping[str, object]) -> list[str]:
    """Format a step as the lines of one entry under `steps`, with one key on each line."""
    lines = [step] if isinstance(step, str) else [f"{key}: {as_yaml(value)}" for key, value in step.items()]
    return [f"  - {lines[0]}", *(f"    {line}" for line in lines[1:])]


def swept(scenario: Scenario, request: Request) -> Scenario:
    """Return a copy of the scenario that is set up for `crash-harness sweep`, with `--check` as its last step."""
    require_sweepable(scenario.keys.node, scenario.steps, scenario.foreseen)
    steps = scenario.steps
    if request.check:
        script = literal(request.check)
        node = from_value({"expect": {"command": ["sh", "-c", script]}, "name": "--check"}, Place(Source("--check")))
        steps = [*steps, STEPS.parse(node, Variables({}))]
        (check,) = steps[-1].peek("expect", Variables({}))
        check.settled["script"] = request.check
    return replace(scenario, steps=steps, sweep=replace(request, spec=scenario.sweep.spec if scenario.sweep else None))
