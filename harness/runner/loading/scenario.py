"""Defines the top-level keys of a scenario file, and the validated scenario that is made from them."""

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


def _expected_failure(text: str, variables: Variables) -> re.Pattern[str]:
    """Read an entry of `xfail` as a regex. `$home` and `$tmp` are not expanded, as findings print paths with them."""
    return read_regex(re.sub(r"(?<![\\$])\$(?=(home|tmp)\b)", r"\\$", text), variables)


def _read_beforehand(label: str, schema: dict[str, object]) -> Reader[None]:
    """Return a reader that does nothing, for the keys that the loader reads before all the others."""
    return Reader(label, schema, lambda node, variables: None, nested=True)


_BLANK = {"type": "null"}
_VALUE = {"anyOf": [ANY_SCALAR, _BLANK]}
_ROW: dict[str, object] = {"type": ["object", "null"], "additionalProperties": _VALUE}
_COLUMNS = {"type": "object", "additionalProperties": {"anyOf": [_VALUE, {"type": "array", "items": _VALUE}]}}


class ScenarioFile(Form):
    """Describes a crash-harness scenario: the app to test, and the steps to take."""

    name = option(TEXT, "The scenario's name in reports. Default: the file's name without its extension.")
    extends = option(
        _read_beforehand(PATH.label, {"type": "string"}),
        "Takes from that file each key that this one lacks, except `name`. `vars` and `secrets` are merged. The path "
        "starts at `$here`, which in each file is its own folder.",
    )
    app = option(
        Reader("a command, or a mapping", {"anyOf": [COMMAND.schema, _APP_FORM.schema]}, _app, nested=True),
        "The app under test.",
    )
    vars_ = option(_read_beforehand("names and values", _ROW), "Defines variables. `--var` overrides them.")
    matrix = option(
        _read_beforehand(
            "names with lists of values, or a list of rows", {"anyOf": [_COLUMNS, {"type": "array", "items": _ROW}]}
        ),
        "Runs the scenario once for each combination of values, or for each row. The names become variables.",
    )
    setup = option(
        Reader(STEP_LIST.label, {"anyOf": [STEP_LIST.schema, _BLANK]}, _setup, nested=True),
        "Steps that prepare the state. A failure here is UNKNOWN.",
        [],
    )
    steps = required(STEP_LIST, "The steps that make up the test. A file that is only extended needs none.")
    sweep = option(SWEEP, "Makes `run` try the recovery at every crash point.")
    allow_write = option(
        list_of(PATH),
        "Folders outside the sandbox that the app may really change, even though it may be killed while it writes "
        "there. Paths are relative to `$here`.",
        [],
    )
    secrets = option(
        list_of(NAME), "The names of scenario variables or environment variables whose values reports must mask.", []
    )
    timeout = option(DURATION, "The time limit of each step that waits for the app. Default: 30s.", DEFAULT_TIMEOUT)
    xfail = option(
        list_of(scalar("a regex", _expected_failure, may_be_empty=True)),
        "Expects failures. Each entry is a finding's id, its whole heading, or a regex for a failure's message. A run "
        "passes only if every failure is expected, and every entry is met. Empty text switches this off.",
        [],
    )


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """One scenario, validated and ready to run. A file with a matrix gives one scenario for each row."""

    name: str
    """The name includes the row's values if the file has a matrix."""
    file: str
    folder: Path
    place: Place
    keys: Spec[ScenarioFile]
    definitions: Mapping[str, Node | str]
    """Holds the variables of `vars` and of the row, in the order of evaluation. A plain string came from `--var`."""
    overrides: Mapping[str, str]
    """Holds the values of `--var` that apply to this scenario."""
    row: Mapping[str, str]
    needs: frozenset[Need]
    foreseen: Sequence[Spec[Any]] = ()
    """Lists all the steps and checks of the scenario, including the nested ones."""
    programs: frozenset[str]
    setup: list[Spec[Step]]
    steps: list[Spec[Step]]
    sweep: Request | None = None
    timeout: float
    xfail: Sequence[re.Pattern[str]]
    secrets: frozenset[str]

    def variables(self, places: Mapping[str, object], port_named: Callable[[str], int]) -> Variables:
        """Return the variables for one run. `places` gives that run's `$data`, `$home` and `$tmp`."""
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
        folders = []
        for spec in (self.keys, self.sweep.spec if self.sweep else None):
            if spec and isinstance(spec.node, Pairs) and (node := spec.node.get("allow_write")):
                here, given = node.place.source.folder or self.folder, spec.peek("allow_write", variables)
                folders += [each if each == EVERYWHERE else str(here / each) for each in given]
        return folders

    @property
    def lines(self) -> list[str]:
        """Return the lines of the scenario's file, and of each file from which it inherits a key or a variable."""
        nodes = [self.keys.node, *self.definitions.values()]
        nodes += [value for _, value in self.keys.node.pairs] if isinstance(self.keys.node, Pairs) else []
        sources = dict.fromkeys(node.place.source for node in nodes if not isinstance(node, str))
        return [line for source in sources for line in source.lines]


def fixed_values(folder: Path) -> dict[str, object]:
    """Return the built-in variables that are known before the run starts."""
    return {"here": str(folder), "python": sys.executable}


def read_value(node: Node, variables: Variables) -> str:
    """Read the value of a variable's definition. A blank definition gives empty text."""
    return "" if isinstance(node, Scalar) and node.is_blank else TEXT.read(node, variables)
