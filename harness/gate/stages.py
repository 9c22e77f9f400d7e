"""The gates that run the app. Each is a few steps of an ordinary scenario, whose text is put together here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from harness.scenario.builder import as_yaml, step_lines
from harness.syntax.variables import literal

LIMITS = {
    "start_within": "30s",
    "steady_for": "5s",
    "quit_within": "10s",
    "orphans_within": "5s",
    "recover_within": "3s",
}
"""The scenario's variables, so `--var` changes them."""
SETTINGS_FILES = [f"$home/**/*.{suffix}" for suffix in ("json", "ini", "conf", "cfg", "toml", "yaml", "yml", "plist")]
Keys = str | Mapping[str, object]
"""A step, as a scenario has it."""
_GREEN = {"wait": {"screen": "green"}}
_START: tuple[Keys, ...] = ("launch", _GREEN)
_QUIT = {"quit": "SIGTERM", "timeout": "$quit_within"}


def _contained(subject: "Subject") -> Keys:
    return {"expect": {"self_contained": "$build", **({"allow": subject.allowed} if subject.allowed else {})}}


def _empty_settings(subject: "Subject") -> Keys:
    return {"damage": subject.settings, "how": "empty"}


@dataclass(frozen=True, eq=False)
class Stage:
    """Its steps begin with the app running and GREEN."""

    name: str
    claim: str
    steps: "tuple[Keys | Callable[[Subject], Keys], ...]"
    evidence: str
    """For a pass. `took` is the last step's time, `all_took` that of all, and `said` holds each step's own words."""
    occasion: str = ""
    """Goes before the message of a failure."""
    lead_in: int = 0
    """How many of its steps only prepare."""
    ends_app: bool = False
    vital: bool = False
    """If it does not pass, later ones would only fail for the same reason."""
    advisory: bool = False
    second_look: bool = False
    """It judges an earlier stage's gate again, over what came between, so only in the same scenario."""


STARTS = Stage("starts", "it turns GREEN", (), "GREEN after {took}", vital=True)
STAGES = (
    STARTS,
    Stage(
        "steady",
        "it stays so; some apps hang a few seconds in",
        ({"watch": {"screen": "green"}, "for": "$steady_for"},),
        "GREEN for {took}, {said[0]}",
        vital=True,
    ),
    Stage("self-contained", "it loads no code from outside itself and the system", (_contained,), "{said[0]}"),
    Stage("quit", "it quits in time", (_QUIT,), "all gone {took} after SIGTERM", ends_app=True),
    Stage(
        "relaunch",
        "after SIGKILL it comes back on the same profile",
        ("crash", *_START),
        "{said[0]}, then GREEN after {took}",
        occasion="started again after SIGKILL",
    ),
    Stage("self-contained", "nor did it while it quit and recovered", (_contained,), "{said[0]}", second_look=True),
    Stage(
        "orphans",
        "killing only its main process leaves nothing behind",
        ({"crash": "main"}, {"wait": {"processes": 0}, "timeout": "$orphans_within"}),
        "all gone {took} after its main process",
        occasion="with its main process killed",
        ends_app=True,
    ),
    Stage(
        "empty-settings",
        "it starts after a crash has left its settings empty",
        (_QUIT, _empty_settings, *_START),
        "GREEN after emptying {said[1]}",
        occasion="with its settings emptied",
        lead_in=2,
        advisory=True,
    ),
    Stage(
        "renderer-crash",
        "it brings back a window whose renderer crashed",
        (
            {"crash": "renderer"},
            {"wait": {"not": {"screen": "renderer-crashed"}}, "timeout": "$recover_within"},
            _GREEN,
        ),
        "GREEN again after {all_took}",
        occasion="it did not recover",
        lead_in=1,
        advisory=True,
    ),
)


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What the text needs to know of a build. Lists hold scenario text, with literal dollar signs doubled."""

    command: list[str]
    folder: str | None
    """The default for `$build`; an archive has none."""
    allowed: list[str]
    settings: list[str]


@dataclass
class Script:
    text: str = ""
    spans: dict[Stage, range] = field(default_factory=dict)
    """Which of the scenario's steps, `setup` included, belong to each stage."""


def _head(name: str, subject: Subject) -> list[str]:
    build = as_yaml(literal(subject.folder or "/path/to/the/unpacked/build"))
    return [
        "# Run it with: crash-harness gate BUILD --scenario FILE, which sets $build to its own copy.",
        f"name: {name}",
        "vars:",
        f"  build: {build}",
        *(f"  {variable}: {value}" for variable, value in LIMITS.items()),
        "app:",
        f"  command: {as_yaml(subject.command)}",
        "  search_paths: system",
        "timeout: $start_within",
    ]


def write_script(name: str, stages: Sequence[Stage], subject: Subject) -> Script:
    script, lines = Script(), _head(name, subject)
    # Where the first start is not what is being judged, it is setup.
    running = stages[0] is not STARTS
    lines += ["setup:", *chain(*map(step_lines, _START)), "steps:"] if running else ["steps:"]
    begin, end = 0, len(_START) if running else 0
    for stage in stages:
        steps = [*(() if running else _START), *(step(subject) if callable(step) else step for step in stage.steps)]
        lines += [f"  # {stage.name}: {stage.claim}", *chain(*map(step_lines, steps))]
        end += len(steps)
        script.spans[stage] = range(begin, end)
        begin, running = end, not stage.ends_app
    script.text = "\n".join(lines) + "\n"
    return script
