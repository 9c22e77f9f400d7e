"""Two releases of an app, taking turns in one sandbox."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from harness.data.contents import StoredData
from harness.errors import FailureCause
from harness.gate.build import Build
from harness.gate.run import sight, stages
from harness.gate.run.bench import Bench
from harness.gate.run.sight import Sight
from harness.gate.run.subject import Keys, Subject
from harness.gate.run.user_scenarios import extended
from harness.record.run import StepResult
from harness.runner.loading.scenario import Scenario
from harness.runner.session import deaths_so_far, prepare
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, Ended
from harness.runtime.processes import Role
from harness.steps.app import Launch, Quit
from harness.steps.base import Step
from harness.steps.crash import Crash
from harness.steps.expect import Expect
from harness.steps.sequence import perform, sleep
from harness.syntax.forms import Spec

OLD = "the previous build"
LIMITS = {"settle_for": "1s"}
"""How long an app is left to write its data, once it is up."""
Steps = Sequence[Spec[Step]]


@dataclass(frozen=True)
class Release:
    subject: Subject
    scenario: Scenario
    """The user's, pointed at this release, with the gate's own steps after its last."""
    parts: Mapping[str, Steps]

    @classmethod
    def load(
        cls,
        bench: Bench,
        build: Build,
        subject: Subject,
        own: Scenario | None,
        more: Mapping[str, Sequence[Keys]] | None = None,
        sweep: Mapping[str, object] | None = None,
    ) -> "Release":
        """With a `sweep`, the steps are those of `more` alone."""
        stays = not subject.is_tool
        parts = more or {
            "start": ["launch", *subject.awaited],
            "settle": [{"watch": subject.still_up, "for": "$settle_for"}] * stays,
            "steady": [{"watch": subject.still_up, "for": "$steady_for"}] * stays,
            "quit": [stages.QUIT],
            "kill": ["crash"],
        }
        path = Path(own.file) if own else Path("--previous")
        added = [step for steps in parts.values() for step in steps]
        overrides = {**bench.overrides(build), **(own.row if own else {})}
        scenario = extended(path, overrides, subject, added, stages.LIMITS | LIMITS, is_users=bool(own), sweep=sweep)
        at = len(scenario.steps) - len(added)
        found = {"own": scenario.steps[:at]}
        for name, steps in parts.items():
            found[name], at = scenario.steps[at : at + len(steps)], at + len(steps)
        return cls(subject, scenario, found)

    def second_half(self) -> int | None:
        """Where the user's steps turn from making data to finding it again."""
        own, setup = self.parts["own"], self.scenario.setup
        launches = [at for at, spec in enumerate([*setup, *own], -len(setup)) if spec.form is Launch]
        if launches:
            return launches[-1] if launches[1:] and launches[-1] >= 0 else None
        return len(own) - 1 if own[1:] and own[-1].form is Expect else None

    def first_stop(self) -> int | None:
        """Where the user's steps, having made their data, end the app."""
        making = self.parts["own"][: self.second_half()]
        return max((at for at, spec in enumerate(making) if spec.form in (Quit, Crash)), default=None)


def shared(name: str, old: Release, new: Release) -> Scenario:
    """The scenario that the runner is given: the new release's, with what both of them need."""
    return replace(
        new.scenario,
        name=name,
        setup=[],
        needs=old.scenario.needs | new.scenario.needs,
        foreseen=[*old.scenario.foreseen, *new.scenario.foreseen],
    )


class Turn:
    """One release's use of the sandbox."""

    def __init__(self, release: Release, context: RunContext, records: list[StepResult]) -> None:
        self._release, self.context, self._records = release, context, records

    def perform(self, steps: Steps | str) -> None:
        specs = self._release.parts[steps] if isinstance(steps, str) else steps
        perform(specs, self.context, self._records)

    @property
    def is_alive(self) -> bool:
        self.context.processes.refresh()
        return bool(self.context.processes.pids(Role.APP))

    def start(self, lag: float = 0) -> Sight:
        """`lag` is how long it is known to go on changing its data once it is up."""
        began = time.monotonic()
        self.perform("start")
        seconds, up_at = time.monotonic() - began, time.time()
        sleep(self.context, lag)
        self.perform("settle")
        seen = replace(sight.look(self.context), seconds=seconds, up_at=up_at)
        sight.read(self.context, seen)
        return seen

    def leave_data(self, until: int | None = None) -> None:
        """Through the user's steps, or else by starting. The app may still run afterwards."""
        if own := self._release.parts["own"]:
            prepare(self.context, self._release.scenario.setup)
            self.perform(own[:until])
        else:
            self.perform("start")
            self.perform("settle")

    def stop(self) -> None:
        """How well it quits is another gate's matter."""
        if deaths := deaths_so_far(self.context):
            raise Ended(deaths)
        for part in ("quit", "kill"):
            with suppress(Ended):
                if self.is_alive:
                    perform(self._release.parts[part], self.context, [])
        self.context.coverage.unjudged_crash = None

    def stored(self, seen: Sight | None = None) -> StoredData:
        root, is_chromium = str(self.context.sandbox.root), self._release.subject.takes_switches
        return StoredData(root, is_chromium=is_chromium, local_storage=seen.local_storage if seen else None)


@contextmanager
def turn_of(
    release: Release, context: RunContext, *, prepares: str | None = None, records: list[StepResult] | None = None
) -> Iterator[Turn]:
    """`prepares` names a release whose turn only sets the scene, so that its failure proves nothing.

    With `records`, its steps go there and not into the scenario's result.
    """
    records = context.evidence.result.steps if records is None else records
    variables = context.variables
    own = release.scenario.variables(context.sandbox.places(), lambda name: int(str(variables.port(name))))
    with variables.having({name: own.values[name] for name in release.scenario.definitions}):
        try:
            yield Turn(release, replace(context, app=release.scenario.app(variables)), records)
        except Ended:
            if prepares:
                why = f"{prepares} did not get that far: "
                context.evidence.doubts.append(Doubt(FailureCause.SETUP_FAILED, before=why))
            raise
