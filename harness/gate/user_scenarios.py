"""Points a user's scenario at the build, so that one written for the workspace cannot pass by testing that."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.scenario.document import read_document
from harness.scenario.load import from_document
from harness.scenario.model import Scenario
from harness.syntax.nodes import Collector, Node, Pairs, Scalar, from_value, show

_NAMES_THE_BUILD = re.compile(r"\$(build\b|\{\s*build\s*\})")


def load_for_build(
    path: Path, overrides: Mapping[str, str], *, command: Sequence[str], warn: Callable[[str], object]
) -> list[Scenario]:
    collector = Collector()
    root = read_document(path, collector)
    if isinstance(root, Pairs):
        root = _with(root, "app", _app_for_build(root, command, warn))
    return from_document(root, path, overrides, collector)


def _with(pairs: Pairs, key: str, value: object) -> Pairs:
    node = value if isinstance(value, Pairs) else from_value(value, pairs.place)
    others = [pair for pair in pairs.pairs if pair[0].text != key]
    return Pairs([*others, (Scalar(key, pairs.place), node)], pairs.place, pairs.flow)


def _app_for_build(root: Pairs, command: Sequence[str], warn: Callable[[str], object]) -> Pairs:
    given: Node | None = root.get("app")
    if isinstance(given, Pairs):
        app = given
    else:
        app = Pairs([(Scalar("command", given.place), given)], given.place) if given else Pairs([], root.place)
    own = app.get("command")
    if not (own and _NAMES_THE_BUILD.search(show(own))):
        if own and show(own):
            warn(f"{own.place}: this command does not use $build, so the build's own runs in its place")
        app = _with(app, "command", list(command))
    return app if app.get("search_paths") else _with(app, "search_paths", "system")
