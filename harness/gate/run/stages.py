"""The gates that run the app. Each is a few steps of an ordinary scenario, whose text is put together here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from harness.gate.run.subject import Keys, Subject
from harness.runner.loading.builder import as_yaml, step_lines
from harness.syntax.variables import literal

LIMITS = {
    "start_within": "30s",
    "steady_for": "5s",
    "quit_within": "10s",
    "orphans_within": "5s",
    "recover_within": "3s",
}
"""The scenario's variables, so `--var` changes them."""
NAMES = (
    *("starts", "steady", "page-errors", "self-contained", "quit", "relaunch", "orphans"),
    *("empty-settings", "renderer-crash"),
)
QUIT = {"quit": "SIGTERM", "timeout": "$quit_within"}


@dataclass(frozen=True, eq=False)
class Stage:
    """Its steps begin with the app up."""

    name: str
    claim: str
    steps: tuple[Keys, ...]
    evidence: str
    """For a pass. `start` is the time since the last launch, `took` that of the last step and `all_took` that of its
    own steps; `said` holds each step's own words."""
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
    when_down: "Stage | None" = None
    """What takes its place after a stage that ends the app; its steps begin with the app down."""


def stages_for(subject: Subject) -> list[Stage]:
    """Those that apply to it."""
    up, start = subject.up, ("launch", *subject.awaited)
    contained = {"expect": {"self_contained": "$build", **({"allow": subject.allowed} if subject.allowed else {})}}
    stop = () if subject.is_tool else (QUIT,)
    ended = "ready, and exited with 0" if subject.is_tool else up
    starts = Stage("starts", f"it is soon {up}", (), f"{ended} after {{start}}", vital=True)
    steady = Stage(
        "steady",
        "it stays so; some apps hang a few seconds in",
        ({"watch": subject.still_up, "for": "$steady_for"},),
        f"{'GREEN' if subject.has_window else 'up'} for {{took}}, {{said[0]}}",
        vital=True,
    )
    borrows = Stage("self-contained", "it loads no code from outside itself and the system", (contained,), "{said[0]}")
    quits = Stage("quit", "it quits in time", (QUIT,), "all gone {took} after SIGTERM", ends_app=True)
    relaunch = Stage(
        "relaunch",
        "after SIGKILL it comes back on the same profile",
        ("crash", *start),
        f"{{said[0]}}, then {up} after {{start}}",
        occasion="started again after SIGKILL",
    )
    later = Stage(
        "self-contained", "nor did it while it quit and recovered", (contained,), "{said[0]}", second_look=True
    )
    orphans = Stage(
        "orphans",
        "killing only its main process leaves nothing behind",
        ({"crash": "main"}, {"wait": {"processes": 0}, "timeout": "$orphans_within"}),
        "all gone {took} after its main process",
        occasion="with its main process killed",
        ends_app=True,
    )
    emptied = Stage(
        "empty-settings",
        "it starts after a crash has left its settings empty",
        ({"damage": subject.settings, "how": "empty"}, *start),
        f"{up} after emptying {{said[0]}}",
        occasion="with its settings emptied",
        lead_in=1,
        advisory=True,
    )
    settings = replace(
        emptied,
        steps=(*stop, *emptied.steps),
        evidence=f"{up} after emptying {{said[{len(stop)}]}}",
        lead_in=len(stop) + 1,
        when_down=emptied,
    )
    renderer = Stage(
        "renderer-crash",
        "it brings back a window whose renderer crashed",
        (
            {"crash": "renderer"},
            {"wait": {"not": {"screen": "renderer-crashed"}}, "timeout": "$recover_within"},
            subject.awaited[-1],
        ),
        "GREEN again after {all_took}",
        occasion="it did not recover",
        lead_in=1,
        advisory=True,
    )
    if subject.is_tool:
        return [starts, borrows, settings]
    stages = [starts, steady, borrows, quits, relaunch, later, *([] if subject.has_bootloader else [orphans]), settings]
    return [*stages, renderer] if subject.takes_switches and subject.has_window else stages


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
        *(f"  {key}: {as_yaml(value)}" for key, value in subject.app.items()),
        "timeout: $start_within",
    ]


def write_script(name: str, stages: Sequence[Stage], subject: Subject) -> Script:
    script, lines, start = Script(), _head(name, subject), ["launch", *subject.awaited]
    # Where the first start is not what is being judged, it is setup.
    running = stages[0].name != "starts"
    lines += ["setup:", *chain(*map(step_lines, start)), "steps:"] if running else ["steps:"]
    begin, end = 0, len(start) if running else 0
    for given in stages:
        stage = given if running else given.when_down or given
        steps = [*(() if running or given.when_down else start), *stage.steps]
        lines += [f"  # {stage.name}: {stage.claim}", *chain(*map(step_lines, steps))]
        end += len(steps)
        script.spans[stage] = range(begin, end)
        begin, running = end, not stage.ends_app
    script.text = "\n".join(lines) + "\n"
    return script
