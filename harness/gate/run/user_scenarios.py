"""Points a user's scenario at the build, so that one written for the workspace cannot pass by testing that."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.gate.run.subject import Keys, Subject
from harness.runner.loading.document import read_document
from harness.runner.loading.load import from_document
from harness.runner.loading.scenario import Scenario
from harness.syntax.nodes import Collector, Items, Node, Pairs, Place, Scalar, Source, from_value, show

_NAMES_THE_BUILD = re.compile(r"\$(build\b|\{\s*build\s*\})")
_SETS_A_HOME = re.compile(r"\b(XDG_CONFIG_)?HOME[:=]")


def load_for_build(
    path: Path, overrides: Mapping[str, str], *, subject: Subject, warn: Callable[[str], object]
) -> list[Scenario]:
    collector = Collector()
    root = read_document(path, collector)
    if isinstance(root, Pairs):
        root = _with(root, "app", _app_for_build(root, subject, warn))
    return from_document(root, path, overrides, collector)


def extended(
    path: Path,
    overrides: Mapping[str, str],
    subject: Subject,
    steps: Sequence[Keys],
    defaults: Mapping[str, str],
    *,
    is_users: bool,
    sweep: Mapping[str, object] | None,
) -> Scenario:
    """A user's scenario, or an empty one, with steps of the gate's after its own. With a `sweep`, in their place."""
    collector, place = Collector(), Place(Source("the gate"))
    root = read_document(path, collector) if is_users else Pairs([], place)
    assert isinstance(root, Pairs)  # it has been loaded before
    command, subject = _own_command(_app_of(root)), _in_home_of(root, subject)
    # A command of the user's says where the data is; what tells that it has started may need the gate's arguments.
    missing = [] if not command or all(word in show(command) for word in subject.words) else subject.words
    added = [
        from_value({"launch": missing} if step == "launch" and missing else _in_time(step), place) for step in steps
    ]
    own = None if sweep else root.get("steps")
    root = _with(root, "steps", Items([*(own.items if isinstance(own, Items) else filter(None, [own])), *added], place))
    root = _with(root, "app", _app_for_build(root, subject, lambda warning: None))
    root = _with(root, "vars", _over(defaults, root.get("vars"), place))
    root = _with(root, "sweep", sweep or False)
    return from_document(root, path, overrides, collector)[0]


def _in_time(step: Keys) -> Keys:
    """The scenario's own timeout is not the gate's."""
    return {"timeout": "$start_within", **step} if isinstance(step, Mapping) and "wait" in step else step


def _with(pairs: Pairs, key: str, value: object) -> Pairs:
    node = value if isinstance(value, Pairs | Items) else from_value(value, pairs.place)
    others = [pair for pair in pairs.pairs if pair[0].text != key]
    return Pairs([*others, (Scalar(key, pairs.place), node)], pairs.place, pairs.flow)


def _over(defaults: Mapping[str, object], given: Node | None, place: Place) -> Pairs:
    pairs = given if isinstance(given, Pairs) else Pairs([], place)
    for key, value in defaults.items():
        pairs = pairs if pairs.get(key) else _with(pairs, key, value)
    return pairs


def _app_of(root: Pairs) -> Pairs:
    given = root.get("app")
    if isinstance(given, Pairs):
        return given
    return Pairs([(Scalar("command", given.place), given)], given.place) if given else Pairs([], root.place)


def _own_command(app: Pairs) -> Node | None:
    """One that uses the build."""
    own = app.get("command")
    return own if own and _NAMES_THE_BUILD.search(show(own)) else None


def _in_home_of(root: Pairs, subject: Subject) -> Subject:
    """Return the subject, marked if the scenario may point HOME or XDG_CONFIG_HOME at the user's own folders."""
    home = _app_of(root).get("home")
    is_real = bool(home) and not (isinstance(home, Scalar) and home.text == "private")
    return replace(subject, has_real_home=is_real or bool(_SETS_A_HOME.search(show(root))))


def _app_for_build(root: Pairs, subject: Subject, warn: Callable[[str], object]) -> Pairs:
    app, wanted = _app_of(root), _in_home_of(root, subject).app
    if not _own_command(app):
        if (own := app.get("command")) and show(own):
            warn(f"{own.place}: this command does not use $build, so the build's own runs in its place")
        app = _with(app, "command", wanted["command"])
    if isinstance(env := wanted.get("env"), Mapping) and isinstance(given := app.get("env"), Pairs):
        app = _with(app, "env", _over(env, given, app.place))
    return _over(wanted, app, app.place)
