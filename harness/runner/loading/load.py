"""Loads a scenario file, and validates each row of its matrix, so that every mistake shows before anything starts."""

import graphlib
import itertools
import math
import os
from collections.abc import Mapping
from pathlib import Path

from harness.runner.loading.document import read_document
from harness.runner.loading.extending import merged
from harness.runner.loading.scenario import Scenario, ScenarioFile, fixed_values, read_value
from harness.runner.loading.secrets import note_secrets
from harness.runner.loading.sweep_settings import require_sweepable
from harness.syntax.forms import parse_form
from harness.syntax.nodes import Collector, Items, Node, Pairs, Scalar, closest, describe, mistake, show
from harness.syntax.reading import Undecided
from harness.syntax.variables import BUILT_IN, NAME, Pending, Variables, names_in

MOST_ROWS = 256
_ANCHORS_ONLY = "x-"
"""Top-level keys with this prefix are ignored, so that users have a place to define YAML anchors."""

Row = dict[str, Node | str]


def load(path: Path, overrides: Mapping[str, str] | None = None) -> list[Scenario]:
    """Return one scenario for each row of the file's matrix. `overrides` holds the values of `--var`."""
    collector = Collector()
    return from_document(read_document(path, collector), path, overrides or {}, collector)


def from_document(root: Node, path: Path, overrides: Mapping[str, str], collector: Collector) -> list[Scenario]:
    """Return the scenarios of a parsed file, or raise all the mistakes that were collected.

    `path` gives `$here` and the default name, and need not exist.
    """
    scenarios = []
    with collector.catching():
        root = merged(root, path, collector)
        if not isinstance(root, Pairs):
            raise mistake(root, f"a scenario is a mapping, not {describe(root)}", "put the steps under steps:")
        defaults = _named(root.get("vars"), "vars", collector)
        for row in _rows(root.get("matrix"), overrides, collector):
            with collector.catching():
                scenarios.append(_rehearse(root, path, defaults, row, overrides, collector))
    collector.finish()
    return scenarios


def _named(node: Node | None, what: str, collector: Collector) -> dict[str, Node]:
    """Return the variables that a mapping defines, and report the names that are not allowed."""
    if node is None or (isinstance(node, Scalar) and node.is_blank):
        return {}
    if not isinstance(node, Pairs):
        collector.add(node, f"{what} needs names with values, not {describe(node)}", "write NAME: value")
        return {}
    for key, _ in node.pairs:
        if key.text in BUILT_IN:
            collector.add(key, f"${key.text} is built in", "choose another name")
        elif not NAME.fullmatch(key.text):
            collector.add(key, f"{key.text!r} cannot be a variable's name", "use letters, digits and _")
    return {key.text: value for key, value in node.pairs if key.text not in BUILT_IN}


def _rows(node: Node | None, overrides: Mapping[str, str], collector: Collector) -> list[Row]:
    """Return the distinct rows of the matrix, or one empty row if there is no matrix."""
    if node is None:
        return [{}]
    if isinstance(node, Items):
        count = len(node.items)
        rows: list[Row] = [dict(_named(item, "a row", collector)) for item in node.items[:MOST_ROWS]]
    else:
        columns = {
            name: values.items if isinstance(values, Items) else [values]
            for name, values in _named(node, "matrix", collector).items()
        }
        count = math.prod(map(len, columns.values())) if columns else 0
        combinations = itertools.islice(itertools.product(*columns.values()), MOST_ROWS)
        rows = [dict(zip(columns, values, strict=True)) for values in combinations]
    if not 0 < count <= MOST_ROWS:
        raise mistake(node, f"the matrix has {count:,} rows; it may have from 1 to {MOST_ROWS}")
    # A --var selects the rows that have its value. If no row has that value, it replaces the value in every row.
    picked = [row for row in rows if all(_text(row[name]) == overrides[name] for name in row.keys() & overrides)]
    rows = picked or [{name: overrides.get(name, value) for name, value in row.items()} for row in rows]
    return list({tuple((name, _text(value)) for name, value in row.items()): row for row in rows}.values())


def _text(value: Node | str) -> str:
    return value if isinstance(value, str) else value.text if isinstance(value, Scalar) else show(value)


def _in_order_of_use(definitions: Row) -> Row:
    """Sort variable definitions so that each comes after the variables that it uses."""
    uses = {
        name: [each for each in names_in(node.text) if each in definitions] if isinstance(node, Scalar) else []
        for name, node in definitions.items()
    }
    try:
        return {name: definitions[name] for name in graphlib.TopologicalSorter(uses).static_order()}
    except graphlib.CycleError as cycle:
        names = cycle.args[1][::-1]
        node = definitions[names[0]]
        assert isinstance(node, Scalar)
        raise mistake(node, f"${names[0]} is defined by itself: {' uses '.join(names)}") from None


def _rehearse(
    root: Pairs, path: Path, defaults: Mapping[str, Node], row: Row, overrides: Mapping[str, str], collector: Collector
) -> Scenario:
    """Validate the file with the variables of one row of its matrix, and return that row's scenario."""
    folder = path.absolute().parent
    variables = Variables({**fixed_values(folder), **dict.fromkeys(("data", "home", "tmp"), Pending())})
    variables.has_app = root.get("app") is not None
    definitions: Row = {**overrides, **row}
    definitions |= {name: value for name, value in defaults.items() if name not in definitions}
    definitions = _in_order_of_use(definitions)
    for name, definition in definitions.items():
        value: object = Pending()
        with collector.catching():
            pending_uses = variables.pending_uses
            text = definition if isinstance(definition, str) else read_value(definition, variables)
            value = text if variables.pending_uses == pending_uses else value
        variables.values[name] = value
    # The keys are read in the order in which they run, because a step may define names for later steps.
    pairs = sorted(
        (pair for pair in root.pairs if not pair[0].text.startswith(_ANCHORS_ONLY)),
        key=lambda pair: {"setup": 1, "steps": 2}.get(pair[0].text, 0),
    )
    keys = parse_form(ScenarioFile, root, pairs, variables, "a scenario")
    try:
        read = keys.bind(variables)
    except Undecided:
        raise mistake(root, "a scenario's top-level settings can use only variables from `vars` and `matrix`") from None
    if read.sweep:
        require_sweepable(root, read.steps, variables.specs)
    variables.secret_names = read.secrets
    for name in read.secrets:
        if name not in variables.values and name not in os.environ and (close := closest(name, variables.values)):
            raise mistake(root.get("secrets") or root, f"no variable is called {name}", f"did you mean {close}?")
    note_secrets(root, variables)
    texts = {name: _text(value) for name, value in row.items()}
    suffix = f" [{', '.join(f'{name}={text}' for name, text in texts.items())}]" if texts else ""
    return Scenario(
        name=" ".join((read.name or path.stem).split()) + suffix,
        file=str(path),
        folder=folder,
        place=root.place,
        keys=keys,
        definitions=definitions,
        overrides=overrides,
        row=texts,
        needs=frozenset(variables.needs),
        foreseen=variables.specs,
        programs=frozenset(variables.programs),
        setup=read.setup,
        steps=read.steps,
        sweep=read.sweep,
        timeout=read.timeout,
        xfail=[each for each in read.xfail if each.pattern],
        secrets=frozenset(variables.secrets),
    )
