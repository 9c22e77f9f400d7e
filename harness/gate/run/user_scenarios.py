"""Makes a user's scenario start the packaged build.

Otherwise a scenario that was written for the development workspace could pass by testing the workspace.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.gate.run.app import AppUnderTest, StepKeys
from harness.runner.loading.extending import read_scenario
from harness.runner.loading.load import from_document
from harness.runner.loading.scenario import Scenario
from harness.syntax.nodes import Collector, Items, Node, Pairs, Place, Scalar, Source, from_value, show

_NAMES_THE_BUILD = re.compile(r"\$(build\b|\{\s*build\s*\})")
_SETS_A_HOME = re.compile(r"\b(XDG_CONFIG_)?HOME[:=]")


def load_for_build(
    path: Path, overrides: Mapping[str, str], *, app: AppUnderTest, warn: Callable[[str], object]
) -> list[Scenario]:
    """Load a scenario file, and make its `app` start the build. Call `warn` if that replaces the file's command."""
    collector = Collector()
    root = read_scenario(path, collector)
    if isinstance(root, Pairs):
        root = _with(root, "app", _app_for_build(root, app, warn))
    return from_document(root, path, overrides, collector)


def with_gate_steps(
    path: Path | None,
    overrides: Mapping[str, str],
    app: AppUnderTest,
    steps: Sequence[StepKeys | Node],
    default_variables: Mapping[str, str],
    sweep_keys: Mapping[str, object] | None = None,
) -> Scenario:
    """Load the user's scenario at `path` so that it starts the build, and append the gate's `steps`.

    Without a path, the scenario has only the gate's steps. `sweep_keys` are the top-level keys that make the scenario a
    sweep. If they are given, `steps` replace the user's steps, so pass any of the user's steps that should stay as
    nodes in `steps`.
    """
    collector, place = Collector(), Place(Source("the gate"))
    root = read_scenario(path, collector) if path else Pairs([], place)
    assert isinstance(root, Pairs)  # The file has been loaded once before.
    command, app = _command_using_build(_app_section(root)), _noting_real_home(root, app)
    # The user's own command is kept. If that command lacks some of the gate's arguments, `launch` adds them, because
    # the gate may need them to see that the app is up.
    is_complete = not command or all(word in show(command) for word in app.all_arguments)
    launch = "launch" if is_complete else {"launch": app.all_arguments}
    added = [
        step if isinstance(step, Node) else from_value(launch if step == "launch" else _with_start_timeout(step), place)
        for step in steps
    ]
    own = None if sweep_keys else root.get("steps")
    root = _with(root, "steps", Items([*(own.items if isinstance(own, Items) else filter(None, [own])), *added], place))
    root = _with(root, "app", _app_for_build(root, app, lambda warning: None))
    root = _with(root, "vars", _with_defaults(default_variables, root.get("vars"), place))
    for key, value in (sweep_keys or {"sweep": False}).items():
        root = _with(root, key, value)
    if sweep_keys:
        # A saved crash state must contain the steps built here, and not the text of the user's file.
        root = replace(root, place=place)
    return from_document(root, path or Path("--previous"), overrides, collector)[0]


def _with_start_timeout(step: StepKeys) -> StepKeys:
    """Give a `wait` step the gate's time limit for a start, so that the user's `timeout` does not apply to it."""
    return {"timeout": "$start_within", **step} if isinstance(step, Mapping) and "wait" in step else step


def _with(pairs: Pairs, key: str, value: object) -> Pairs:
    """Return a copy of the mapping in which the key has this value."""
    node = value if isinstance(value, Pairs | Items) else from_value(value, pairs.place)
    others = [pair for pair in pairs.pairs if pair[0].text != key]
    return Pairs([*others, (Scalar(key, pairs.place), node)], pairs.place, pairs.flow)


def _with_defaults(defaults: Mapping[str, object], given: Node | None, place: Place) -> Pairs:
    pairs = given if isinstance(given, Pairs) else Pairs([], place)
    for key, value in defaults.items():
        pairs = pairs if pairs.get(key) else _with(pairs, key, value)
    return pairs


def _app_section(root: Pairs) -> Pairs:
    """Return the scenario's `app` as a mapping, even if the file gives only a command, or nothing."""
    given = root.get("app")
    if isinstance(given, Pairs):
        return given
    return Pairs([(Scalar("command", given.place), given)], given.place) if given else Pairs([], root.place)


def _command_using_build(section: Pairs) -> Node | None:
    """Return the `command` of a scenario's `app` if it mentions `$build`, and otherwise None."""
    own = section.get("command")
    return own if own and _NAMES_THE_BUILD.search(show(own)) else None


def _noting_real_home(root: Pairs, app: AppUnderTest) -> AppUnderTest:
    """Return a copy of `app` with `has_real_home` set if the scenario may use the user's real home or config folder."""
    home = _app_section(root).get("home")
    is_real = bool(home) and not (isinstance(home, Scalar) and home.text == "private")
    return replace(app, has_real_home=is_real or bool(_SETS_A_HOME.search(show(root))))


def _app_for_build(root: Pairs, app: AppUnderTest, warn: Callable[[str], object]) -> Pairs:
    section, wanted = _app_section(root), _noting_real_home(root, app).app_keys
    if not _command_using_build(section):
        if (own := section.get("command")) and show(own):
            warn(f"{own.place}: this command does not use $build, so the build's own runs in its place")
        section = _with(section, "command", wanted["command"])
    else:
        wanted.pop("cwd", None)  # The relative paths in the user's own command start at `$data`.
    if isinstance(env := wanted.get("env"), Mapping) and isinstance(given := section.get("env"), Pairs):
        section = _with(section, "env", _with_defaults(env, given, section.place))
    return _with_defaults(wanted, section, section.place)
