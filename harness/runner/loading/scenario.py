"""A scenario, ready to run: one row of one file."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.process.fence import EVERYWHERE
from harness.record import secrets
from harness.runner.loading.sweep_settings import SWEEP, Request
from harness.runtime.app_settings import AppSettings
from harness.steps.base import STEP_LIST, STEPS, Step
from harness.syntax.forms import Form, Spec, form_reader, option, required
from harness.syntax.needs import Need
from harness.syntax.nodes import Node, Pairs, Place, Scalar
from harness.syntax.readers import COMMAND, DURATION, NAME, PATH, TEXT, read_regex
from harness.syntax.reading import ANY_SCALAR, Reader, list_of, scalar
from harness.syntax.variables import Variables

DEFAULT_TIMEOUT = 30.0
_APP_FORM = form_reader(AppSettings, "app")


def _app(node: Node, variables: Variables) -> Spec[AppSettings]:
    if not isinstance(node, Pairs):
        node = Pairs([(Scalar("command", node.place), node)], node.place)
    return _APP_FORM.read(node, variables)


def _setup(node: Node, variables: Variables) -> list[Spec[Step]]:
    return [] if isinstance(node, Scalar) and node.is_blank else list_of(STEPS.reader).read(node, variables)


def _expected_failure(text: str, variables: Variables) -> re.Pattern[str] | None:
    pattern = read_regex(text, variables)
    return pattern if pattern.pattern else None


def _read_beforehand(label: str, schema: dict[str, object]) -> Reader[None]:
    """For the keys that give the other keys their variables."""
    return Reader(label, schema, lambda node, variables: None, nested=True)


_BLANK = {"type": "null"}
_VALUE = {"anyOf": [ANY_SCALAR, _BLANK]}
_ROW: dict[str, object] = {"type": ["object", "null"], "additionalProperties": _VALUE}
_COLUMNS = {"type": "object", "additionalProperties": {"anyOf": [_VALUE, {"type": "array", "items": _VALUE}]}}


class ScenarioFile(Form):
    """A crash-harness scenario."""

    name = option(TEXT, "Default: the file's stem.")
    app = option(
        Reader("a command, or a mapping", {"anyOf": [COMMAND.schema, _APP_FORM.schema]}, _app, nested=True),
        "The app under test.",
    )
    vars_ = option(_read_beforehand("names and values", _ROW), "Variables; `--var` overrides them.")
    matrix = option(
        _read_beforehand(
            "names with lists of values, or a list of rows", {"anyOf": [_COLUMNS, {"type": "array", "items": _ROW}]}
        ),
        "One run for each combination or row, with its names as variables.",
    )
    setup = option(
        Reader(STEP_LIST.label, {"anyOf": [STEP_LIST.schema, _BLANK]}, _setup, nested=True),
        "Steps that prepare the state. A failure here is UNKNOWN.",
        [],
    )
    steps = required(STEP_LIST, "The test.")
    sweep = option(SWEEP, "Makes `run` try the recovery at every crash point.")
    allow_write = option(
        list_of(PATH),
        "Folders outside the sandbox that the app may really change, and be killed while it does. Relative to `$here`.",
        [],
    )
    secrets = option(
        list_of(NAME), "Variables, the scenario's or the environment's, whose values reports must mask.", []
    )
    timeout = option(DURATION, "For each step that waits on the app. Default: 30s.", DEFAULT_TIMEOUT)
    xfail = option(
        scalar("a regex", _expected_failure, may_be_empty=True),
        "Each run passes only by failing, with every failure's message matching. Empty text switches it off.",
    )


@dataclass(frozen=True, kw_only=True)
class Scenario:
    name: str
    """With the row's values, if there is a matrix."""
    file: str
    folder: Path
    place: Place
    keys: Spec[ScenarioFile]
    definitions: Mapping[str, Node | str]
    """`vars` and the row, in order. Plain text came from `--var`."""
    overrides: Mapping[str, str]
    """The `--var`s that apply to it."""
    row: Mapping[str, str]
    needs: frozenset[Need]
    foreseen: Sequence[Spec[Any]] = ()
    """Its steps and checks at every depth."""
    programs: frozenset[str]
    setup: list[Spec[Step]]
    steps: list[Spec[Step]]
    sweep: Request | None = None
    timeout: float
    xfail: re.Pattern[str] | None
    secrets: frozenset[str]

    def variables(self, places: Mapping[str, object], port_named: Callable[[str], int]) -> Variables:
        """For one run, given its `$data`, `$home` and `$tmp`."""
        variables = Variables({**fixed_values(self.folder), **places}, port_named)
        variables.secrets |= self.secrets
        for name, definition in self.definitions.items():
            variables.values[name] = definition if isinstance(definition, str) else read_value(definition, variables)
        variables.secret_names = self.keys.peek("secrets", variables)
        variables.secrets.update(secrets.of_variables(variables.values, variables.secret_names))
        return variables

    def app(self, variables: Variables) -> AppSettings | None:
        spec: Spec[AppSettings] | None = self.keys.peek("app", variables)
        return spec.bind(variables) if spec else None

    def allow_write(self, variables: Variables) -> list[str]:
        """Return the folders that the scenario itself allows the app to change."""
        in_sweep = self.sweep.spec.peek("allow_write", variables) if self.sweep and self.sweep.spec else []
        given = [*self.keys.peek("allow_write", variables), *in_sweep]
        return [each if each == EVERYWHERE else str(self.folder / each) for each in given]


def fixed_values(folder: Path) -> dict[str, object]:
    return {"here": str(folder), "python": sys.executable}


def read_value(node: Node, variables: Variables) -> str:
    """Of a variable, which may be left empty."""
    return "" if isinstance(node, Scalar) and node.is_blank else TEXT.read(node, variables)
