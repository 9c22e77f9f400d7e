"""Defines the `sweep` key of a scenario, and merges it with the options of the command line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.runner.loading.command_settings import OneCommand
from harness.runtime.observers.sleeps import MOVABLE_CLOCK
from harness.steps.base import Step
from harness.steps.crash import Crash
from harness.syntax.forms import Form, Spec, form_reader, option
from harness.syntax.globs import Glob
from harness.syntax.nodes import Node, Pairs, Scalar, mistake
from harness.syntax.readers import COUNT, DURATION, FLAG, GLOB, PATH, REGEX
from harness.syntax.reading import Reader, choice, list_of, non_empty
from harness.syntax.variables import Variables
from harness.wording import repeated_option

FAULTS = ("disk-full", "io-error", "kill", "power", "power-strict")
"""The names of the faults, as scenarios and stored runs spell them. Each has a module in `harness/sweep/faults/`."""
DEFAULT_BUDGET = 240.0
"""The seconds for which a sweep tries crash states by default.

Four minutes leave one minute to explain a failure, so that the sweep takes about five in all.
"""
FILE_SYSTEMS = ("ext4", "xfs", "btrfs")


class SweepSettings(Form):
    """Makes `run` simulate a crash at every point in the steps before `crash`, and try the recovery from each.

    `true` takes the defaults.
    """

    faults = option(
        non_empty(list_of(choice(*FAULTS)), "a fault"), "The faults to simulate. Default: `kill`.", ["kill"]
    )
    from_ = option(REGEX, "Uses only the crash points after the app printed a line that matches.")
    only = option(list_of(GLOB), "Only changes to these files make crash points.", [])
    ignore = option(
        list_of(GLOB), "Changes to these files make no crash points, and it is no error if they cannot be recorded.", []
    )
    limit = option(COUNT, "Asks for a sample of this many states. It can pass only if it has one of each class.")
    budget = option(DURATION, "Asks for a sample, and starts no further state after this much time.")
    depth = option(COUNT, "With 2, each recovery is itself crashed at every point, and then run again. Default: 1.", 1)
    skip_known = option(
        FLAG, "With false, tries every state however long that takes, those of Chromium's caches too.", True
    )
    fs = option(
        choice(*FILE_SYSTEMS),
        "Simulates power cuts on a real file system of this type, instead of on the model. Needs root.",
    )
    allow_write = option(list_of(PATH), "The same as the scenario's own `allow_write`.", [])

    @property
    def asks_for_sample(self) -> bool:
        return bool(self.limit or self.budget)

    def validate(self) -> None:
        if self.depth not in (1, 2):
            raise ValueError("`depth` must be 1 or 2")
        if self.limit == 0:
            raise ValueError("a `limit` of 0 would try no crash state")
        if self.budget == 0:
            raise ValueError("a `budget` of 0 would try no crash state")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options for sweeping a scenario. `spec` comes from the scenario, and the rest from the command line."""

    spec: Spec[SweepSettings] | None = None
    faults: Sequence[str] = ()
    only: Sequence[str] = ()
    ignore: Sequence[str] = ()
    limit: int | None = None
    budget: float | None = None
    depth: int | None = None
    fs: str | None = None
    no_skip: bool = False
    check: str | None = None
    """Holds the shell command of `--check`, which becomes the last step of the recovery."""
    source: Path | None = None
    """Names the folder that a sweep of a command copies into the sandbox. The original must stay unchanged."""
    skipped: Sequence[Path] = ()
    command: OneCommand | None = None

    def settings(self, variables: Variables) -> SweepSettings:
        """Return the scenario's sweep settings, with the options of the command line applied to them."""
        settings = self.spec.bind(variables) if self.spec else SweepSettings()
        settings.faults = list(self.faults or settings.faults)
        settings.only = _globs(self.only) or settings.only
        settings.ignore = [*_globs(self.ignore), *settings.ignore]
        settings.limit = self.limit or settings.limit
        settings.budget = self.budget or settings.budget
        settings.depth = self.depth or settings.depth
        settings.fs = self.fs or settings.fs
        settings.skip_known = settings.skip_known and not self.no_skip
        return settings

    def options(self) -> list[str]:
        """Return the command-line options that would repeat this request."""
        given = {"--fault": self.faults, "--only": self.only, "--ignore": self.ignore}
        given |= {"--fs": [self.fs] if self.fs else [], "--budget": [f"{self.budget:g}s"] if self.budget else []}
        given |= {"--limit": [str(self.limit)] if self.limit else [], "--check": [self.check] if self.check else []}
        given |= {"--depth": [str(self.depth)] if self.depth else []}
        words = [word for name, values in given.items() for word in repeated_option(name, values)]
        return words + ["--no-skip"] * self.no_skip


def _globs(typed: Sequence[str]) -> list[Glob]:
    """Read the values of `--only` or `--ignore`. Each is a glob, or a path just as a finding prints it."""
    # A relative glob starts at `$data`, and the sandbox's other folders are its siblings. So `$home` is `../home`.
    paths = [re.sub(r"^\$(?=(data|home|tmp|run)(/|$))", "../", each) for each in typed]
    return list(dict.fromkeys(glob for path in paths for glob in (Glob(path), Glob.exactly(path))))


_FORM = form_reader(SweepSettings, "sweep")


def _read(node: Node, variables: Variables) -> Request | None:
    if isinstance(node, Scalar) and (node.is_blank or node.text.lower() in ("true", "false", "yes", "no", "on", "off")):
        return Request() if node.is_blank or FLAG.read(node, variables) else None
    return Request(spec=_FORM.read(node, variables))


SWEEP = Reader("a mapping, or true", {"anyOf": [_FORM.schema, {"type": ["boolean", "null"]}]}, _read, nested=True)


def split(steps: Sequence[Spec[Step]]) -> tuple[Sequence[Spec[Step]], Spec[Step], Sequence[Spec[Step]]]:
    """Return the steps before the first top-level `crash`, that `crash` step, and the steps after it."""
    at = next((index for index, spec in enumerate(steps) if spec.form is Crash), None)
    if at is None:
        hint = "a sweep needs one, with the steps that write data before it, and the recovery after it"
        raise mistake(steps[0].node, "there is no top-level `crash` step to sweep", hint)
    crash = steps[at]
    if (
        crash.settled.get("crash", "all") != "all"
        or (crash.settled.keys() | crash.open) - {"crash", "name", "timeout"}
        or "crash" in crash.open
    ):
        hint = "move this step into `setup`, or run without a sweep"
        raise mistake(
            crash.node, "in a sweep, the first crash must be a plain `crash`, which kills the whole app", hint
        )
    return steps[:at], crash, steps[at + 1 :]


def require_sweepable(root: Node, steps: Sequence[Spec[Step]], foreseen: Sequence[Spec[Any]]) -> None:
    """Raise `Mistakes` if the scenario cannot be swept.

    That is so if it has no `crash` step that kills the whole app, uses the real home folder, or moves the clock.
    `foreseen` lists all the scenario's steps and checks, including the nested ones.
    """
    split(steps)
    if sleep := next((each for each in foreseen if MOVABLE_CLOCK in each.form.needs), None):
        hint = "a crash state holds no clock; run this scenario without a sweep"
        raise mistake(sleep.node, "`suspend` does not work in a sweep", hint)
    app = root.get("app") if isinstance(root, Pairs) else None
    home = app.get("home") if isinstance(app, Pairs) else None
    if isinstance(home, Scalar) and home.text == "real":
        raise mistake(
            home, "a sweep does not work with `home: real`", "a sweep can restore files only inside the sandbox"
        )
