"""Collects scenario files as pytest tests."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness.api.files import run_together
from harness.api.outcome import NotPassed
from harness.errors import Misuse
from harness.pytest_plugin.options import read_options
from harness.record.masking import Masker
from harness.report.inert import inert
from harness.runner.loading.extending import is_only_extended
from harness.runner.loading.load import load
from harness.runner.loading.scenario import Scenario
from harness.suite.selection import unused_overrides, yaml_files
from harness.syntax.nodes import Items, Node, Pairs


class ScenarioCollector(pytest.File):
    def collect(self) -> Iterator["ScenarioItem"]:
        overrides = read_options(self.config).overrides
        try:
            rows = load(self.path, overrides)
            list(unused_overrides(rows, overrides))  # This raises for a misspelt variable name.
        except Misuse as misuse:
            if is_only_extended(self.path, self._neighbours()):
                return
            raise self.CollectError("\n".join(map(inert, misuse.message.split("\n")))) from None
        if len(rows) > 1 and _compares_rows(rows[0].keys.node):
            yield ScenarioItem.from_parent(self, name=self.path.stem, scenarios=rows)
        else:
            yield from (ScenarioItem.from_parent(self, name=_name(row), scenarios=[row]) for row in rows)

    def _neighbours(self) -> Iterator[Path]:
        """Yield the scenario files in the configured folders, and the files that the command line names."""
        for folder in self.config.getini("crash_harness_scenarios"):
            yield from yaml_files(folder)
        yield from (self.config.invocation_params.dir / each.partition("::")[0] for each in self.config.args)


class ScenarioItem(pytest.Item):
    def __init__(self, *, scenarios: list[Scenario], **keys: Any) -> None:
        super().__init__(**keys)
        self._scenarios = scenarios
        self.add_marker("crash_harness")

    def runtest(self) -> None:
        options = read_options(self.config)
        run_together(self._scenarios, out=options.out, seed=options.seed, keep=options.keep)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if isinstance(excinfo.value, NotPassed) else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._scenarios[0].place.line - 1, self.name


def _compares_rows(node: Node) -> bool:
    """Return whether the scenario uses `scales`. Its rows must then be one test, or xdist and `-k` could split them."""
    if isinstance(node, Pairs):
        return any(key.text == "scales" or _compares_rows(value) for key, value in node.pairs)
    return isinstance(node, Items) and any(map(_compares_rows, node.items))


def _name(scenario: Scenario) -> str:
    """Return a test name that is safe in a node id, which pytest splits at `::`."""
    return inert(Masker(scenario.secrets).text(scenario.name)).replace("::", ":")
