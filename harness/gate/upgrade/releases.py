"""Runs the previous and the new release of an app, one after the other, in the same sandbox."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from harness.data.contents import StoredData, forget_reads
from harness.errors import FailureCause, Unknown
from harness.gate.build import Build
from harness.gate.run import gates
from harness.gate.run.app import AppUnderTest, StepKeys
from harness.gate.run.observation import AppObservation, observe, read_content
from harness.gate.run.origins import checking_origins
from harness.gate.run.session import GateSession
from harness.gate.run.user_scenarios import with_gate_steps
from harness.runner.loading.scenario import Scenario
from harness.runner.phases import deaths_so_far, prepare
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, Ended
from harness.runtime.observers.loaded_files import Loads
from harness.runtime.processes import Role
from harness.steps.app import Launch, Quit
from harness.steps.base import Step
from harness.steps.crash import Crash
from harness.steps.expect import Expect
from harness.steps.sequence import perform, sleep
from harness.syntax.forms import Spec
from harness.syntax.nodes import Node

OLD = "the previous build"
LIMITS = {"settle_for": "1s"}
"""`settle_for` is how long an app is given to write its data after it is up. `--var` changes it."""
Steps = Sequence[Spec[Step]]


def load_scenario(
    session: GateSession,
    build: Build,
    app: AppUnderTest,
    own: Scenario | None,
    steps: Sequence[StepKeys | Node],
    sweep_keys: Mapping[str, object] | None = None,
) -> Scenario:
    """Load the user's scenario `own` again for this build, with the gate's steps, as `with_gate_steps` describes."""
    overrides = {**session.overrides(build), **(own.row if own else {})}
    return with_gate_steps(Path(own.file) if own else None, overrides, app, steps, gates.LIMITS | LIMITS, sweep_keys)


@dataclass(frozen=True)
class Release:
    """One release of the app, with the steps that the upgrade gates can perform on it."""

    build: Build
    app: AppUnderTest
    scenario: Scenario
    """The user's scenario, or an empty one, loaded for this release. It holds all the steps below."""
    user_steps: Steps
    start: Steps
    settle: Steps
    steady: Steps
    quit: Steps
    kill: Steps
    not_data: Sequence[str]

    @classmethod
    def load(cls, session: GateSession, build: Build, app: AppUnderTest, own: Scenario | None) -> "Release":
        parts: dict[str, Sequence[StepKeys]] = {
            "start": app.start_steps,
            "settle": [] if app.is_tool else [{"watch": app.still_up, "for": "$settle_for"}],
            "steady": [] if app.is_tool else [{"watch": app.still_up, "for": "$steady_for"}],
            "quit": [gates.QUIT],
            "kill": ["crash"],
        }
        added = [step for steps in parts.values() for step in steps]
        scenario = load_scenario(session, build, app, own, added)
        user_steps, loaded = scenario.steps[: -len(added)], iter(scenario.steps[-len(added) :])
        steps = {name: list(islice(loaded, len(each))) for name, each in parts.items()}
        return cls(build, app, scenario, user_steps, not_data=session.request.not_data, **steps)

    def second_half(self) -> int | None:
        """Return the index of the user's step that begins to look for the data that the earlier steps made.

        That is the last of several launches or, in a scenario with no launch, a final `expect`.
        """
        own, setup = self.user_steps, self.scenario.setup
        launches = [at for at, spec in enumerate([*setup, *own], -len(setup)) if spec.form is Launch]
        if launches:
            return launches[-1] if launches[1:] and launches[-1] >= 0 else None
        return len(own) - 1 if own[1:] and own[-1].form is Expect else None

    def first_stop(self) -> int | None:
        """Return the index of the user's step that stops the app after the data was made, if there is such a step."""
        making = self.user_steps[: self.second_half()]
        return max((at for at, spec in enumerate(making) if spec.form in (Quit, Crash)), default=None)


def shared_scenario(name: str, old: Release, new: Scenario) -> Scenario:
    """Return the new release's scenario, changed so that its run also provides what the old release's steps need."""
    needs, foreseen = old.scenario.needs | new.needs, [*old.scenario.foreseen, *new.foreseen]
    return replace(new, name=name, setup=[], needs=needs, foreseen=foreseen)


class ReleaseTurn:
    """Starts, watches and stops one release in the shared sandbox. `turn_of` creates it."""

    def __init__(self, release: Release, context: RunContext) -> None:
        self._release, self.context = release, context

    def perform(self, steps: Steps) -> None:
        perform(steps, self.context, self.context.evidence.result.steps)

    @property
    def is_alive(self) -> bool:
        self.context.processes.refresh()
        return bool(self.context.processes.pids(Role.APP))

    def start(self, lag: float = 0, steps: Steps | None = None) -> AppObservation:
        """Start the app, give it time to write its data, and observe it. `lag` adds seconds to that time.

        If `steps` from the user's scenario are given, they replace the plain start. If those steps also stop the app,
        the observation is empty.
        """
        forget_reads(str(self.context.sandbox.root))
        began = time.monotonic()
        self.perform(steps or self._release.start)
        if steps and not self.is_alive:
            return AppObservation()
        seconds, up_at = time.monotonic() - began, time.time()
        sleep(self.context, lag)
        self.perform(self._release.settle)
        seen = replace(observe(self.context), seconds=seconds, up_at=up_at)
        read_content(self.context, seen)
        return seen

    def leave_data(self, until: int | None = None) -> None:
        """Make the app write data, by performing the user's steps before the index `until`.

        If the user gave no steps, only start the app. The app may still be running afterwards.
        """
        if own := self._release.user_steps:
            prepare(self.context, self._release.scenario.setup)
            self.perform(own[:until])
        else:
            self.perform([*self._release.start, *self._release.settle])

    def stop(self) -> None:
        """Ask the app to quit, and kill it if it does not. Only the gate `quit` treats not quitting as a failure."""
        if deaths := deaths_so_far(self.context):
            raise Ended(deaths)
        for steps in (self._release.quit, self._release.kill):
            with suppress(Ended):
                if self.is_alive:
                    perform(steps, self.context, [])
        # No step needs to follow this kill, because the caller checks the data itself.
        self.context.coverage.unjudged_crash = None

    def visit(self, lag: float = 0, steps: Steps | None = None) -> tuple[AppObservation, StoredData]:
        """Start and stop the app. Return what was seen of it, and the data that it leaves."""
        seen = self.start(lag, steps)
        self.stop()
        return seen, self.stored(seen)

    def stored(self, seen: AppObservation | None = None) -> StoredData:
        """Read the data in the sandbox. `seen` adds the storage that the app's pages reported."""
        root, release, pages = str(self.context.sandbox.root), self._release, seen.page_data if seen else None
        return StoredData(root, is_chromium=release.app.takes_switches, pages=pages, not_data=release.not_data)


@contextmanager
def turn_of(release: Release, context: RunContext, *, only_prepares: bool = False) -> Iterator[ReleaseTurn]:
    """Make the run use this release's command and variables during the block.

    Pass `only_prepares` when the previous build runs only to create the data. A failure in the block is then UNKNOWN.
    The outcome is also UNKNOWN whenever the app used this machine's copy of a file in place of the build's.
    """
    if release.app.has_stand_ins:
        context.processes.watches_closely = True
        # Forget the files that the other release loaded, so that they are not blamed on this release.
        context.observers.of(Loads).forget()
    variables = context.variables
    own = release.scenario.variables(context.sandbox.places(), lambda name: int(str(variables.port(name))))
    with variables.having({name: own.values[name] for name in release.scenario.definitions}):
        try:
            with checking_origins(release.build, context):
                yield ReleaseTurn(release, replace(context, app=release.scenario.app(variables)))
        except Ended:
            if only_prepares:
                why = f"{OLD} did not get that far: "
                context.evidence.doubts.append(Doubt(FailureCause.SETUP_FAILED, before=why))
            raise
        except Unknown as doubt:
            whose = f"{OLD} cannot be run here: " if only_prepares else ""
            raise Unknown(whose + doubt.message, cause=doubt.cause) from None
