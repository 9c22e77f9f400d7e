"""A scenario's `sweep`, and what the command line adds to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.runner.loading.command_settings import OneCommand
from harness.steps.base import Step
from harness.steps.crash import Crash
from harness.syntax.forms import Form, Spec, form_reader, option
from harness.syntax.globs import Glob
from harness.syntax.nodes import Mistake, Mistakes, Node, Pairs, Scalar, mistake
from harness.syntax.readers import COUNT, DURATION, FLAG, GLOB, PATH, REGEX
from harness.syntax.reading import Reader, choice, list_of, non_empty
from harness.syntax.variables import Variables
from harness.wording import repeated_option

FAULTS = ("disk-full", "io-error", "kill", "power", "power-strict")
"""The names of the faults, as scenarios and stored runs spell them. Each has a module in `harness/sweep/faults/`."""
MOST_STATES = 10_000
FILE_SYSTEMS = ("ext4", "xfs", "btrfs")


class SweepSettings(Form):
    """Makes `run` try the recovery at every crash point of the work. `true` takes the defaults."""

    faults = option(non_empty(list_of(choice(*FAULTS)), "a fault"), "What strikes. Default: `kill`.", ["kill"])
    from_ = option(REGEX, "Only the points after this marker.")
    only = option(list_of(GLOB), "Only changes to these make crash points.", [])
    ignore = option(list_of(GLOB), "Changes to these make none, and need not be seen.", [])
    limit = option(COUNT, f"Sample this many states, the most telling first. Needed past {MOST_STATES:,}.")
    budget = option(
        DURATION, "Start no state after this long, and try the most telling first. It stands in for `limit`."
    )
    depth = option(COUNT, "2 also crashes each recovery at every point, and recovers again. Default: 1.", 1)
    skip_known = option(FLAG, "`false` asks for every state to be run. No state is skipped in any case.", True)
    fs = option(choice(*FILE_SYSTEMS), "Cut the power of this real file system, in place of the model's. Needs root.")
    allow_write = option(list_of(PATH), "The same as the scenario's own `allow_write`.", [])

    def validate(self) -> None:
        if self.depth not in (1, 2):
            raise ValueError("depth is 1 or 2")
        if self.limit == 0:
            raise ValueError("a limit of 0 would try nothing")
        if self.budget == 0:
            raise ValueError("a budget of 0 would try nothing")


@dataclass(frozen=True, kw_only=True)
class Request:
    """That a scenario is to be swept. All but `spec` comes from the command line."""

    spec: Spec[SweepSettings] | None = None
    faults: Sequence[str] = ()
    only: Sequence[str] = ()
    ignore: Sequence[str] = ()
    limit: int | None = None
    budget: float | None = None
    fs: str | None = None
    no_skip: bool = False
    check: str | None = None
    """A shell command, which is also the recovery's last step."""
    source: Path | None = None
    """With no scenario: the folder that is copied in, and that nothing may change."""
    skipped: Sequence[Path] = field(default=())
    command: OneCommand | None = None

    def settings(self, variables: Variables) -> SweepSettings:
        settings = self.spec.bind(variables) if self.spec else SweepSettings()
        settings.faults = list(self.faults or settings.faults)
        settings.only = [*map(Glob, self.only)] or settings.only
        settings.ignore = [*map(Glob, self.ignore), *settings.ignore]
        settings.limit = self.limit or settings.limit
        settings.budget = self.budget or settings.budget
        settings.fs = self.fs or settings.fs
        settings.skip_known = settings.skip_known and not self.no_skip
        return settings

    def options(self) -> list[str]:
        """As they were typed."""
        given = {"--fault": self.faults, "--only": self.only, "--ignore": self.ignore}
        given |= {"--fs": [self.fs] if self.fs else [], "--budget": [f"{self.budget:g}s"] if self.budget else []}
        given |= {"--limit": [str(self.limit)] if self.limit else [], "--check": [self.check] if self.check else []}
        words = [word for name, values in given.items() for word in repeated_option(name, values)]
        return words + ["--no-skip"] * self.no_skip


_FORM = form_reader(SweepSettings, "sweep")


def _read(node: Node, variables: Variables) -> Request | None:
    if isinstance(node, Scalar) and (node.is_blank or node.text.lower() in ("true", "false", "yes", "no", "on", "off")):
        return Request() if node.is_blank or FLAG.read(node, variables) else None
    return Request(spec=_FORM.read(node, variables))


SWEEP = Reader("a mapping, or true", {"anyOf": [_FORM.schema, {"type": ["boolean", "null"]}]}, _read, nested=True)


def split(steps: Sequence[Spec[Step]]) -> tuple[Sequence[Spec[Step]], Spec[Step], Sequence[Spec[Step]]]:
    """The work, the crash and the recovery."""
    at = next((index for index, spec in enumerate(steps) if spec.form is Crash), None)
    if at is None:
        hint = "a sweep needs one, with the work before it and the recovery after it"
        raise mistake(steps[0].node, "there is no top-level crash to sweep", hint)
    crash = steps[at]
    if (
        crash.settled.get("crash", "all") != "all"
        or (crash.settled.keys() | crash.open) - {"crash", "name", "timeout"}
        or "crash" in crash.open
    ):
        hint = "a sweep stands for the death of the whole app; move this one into setup, or use run"
        raise mistake(crash.node, "the first crash must be a plain one to be swept", hint)
    return steps[:at], crash, steps[at + 1 :]


def require_sweepable(root: Node, steps: Sequence[Spec[Step]]) -> None:
    split(steps)
    app = root.get("app") if isinstance(root, Pairs) else None
    home = app.get("home") if isinstance(app, Pairs) else None
    if isinstance(home, Scalar) and home.text == "real":
        raise Mistakes(
            [Mistake(home.place, "home: real cannot be swept", "no state could be put back outside the sandbox")]
        )
