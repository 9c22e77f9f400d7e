"""Defines the contexts that checks and steps receive. A context only points to the parts of one run."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.process.child import Child, Command
from harness.record import secrets
from harness.record.known import NOTHING_KNOWN, Known
from harness.record.progress import Progress
from harness.record.run import ScenarioResult
from harness.runtime.app_settings import AppSettings
from harness.runtime.clock import Clock
from harness.runtime.coverage import Coverage
from harness.runtime.evidence import Evidence, EvidenceFolder
from harness.runtime.files_at_risk import at_risk
from harness.runtime.hooks import Observers
from harness.runtime.journal.capture import LIMIT, Captured, capture
from harness.runtime.mode import Mode
from harness.runtime.monitor import Monitor
from harness.runtime.output import RunOutput
from harness.runtime.processes import Processes
from harness.runtime.safe_ending import ask_to_quit
from harness.runtime.sandbox.folders import Sandbox
from harness.runtime.sandbox.listing import Scanner
from harness.runtime.snapshots import Snapshots
from harness.syntax.forms import Spec
from harness.syntax.needs import Needs
from harness.syntax.nodes import Place, show
from harness.syntax.variables import Variables


@dataclass(frozen=True, kw_only=True, eq=False)
class Context:
    """The parts of a run that a check may look at."""

    sandbox: Sandbox
    variables: Variables
    app: AppSettings | None
    mode: Mode
    clock: Clock
    processes: Processes
    output: RunOutput
    snapshots: Snapshots
    evidence: Evidence
    observers: Observers
    relayed_ports: dict[int, int] = field(default_factory=dict)
    """Maps the port of each TCP relay to the port of its server."""

    def path(self, path: str) -> Path:
        return self.sandbox.data / path

    def command(self, argv: Sequence[str], env: Mapping[str, str] | None = None, cwd: str = ".") -> Command:
        """Build a command with the sandbox's environment and confinement, and note the secrets that it contains."""
        orders = self.mode.recording.orders if self.mode.recording else None
        self.variables.secrets.update(secrets.of_arguments(argv), secrets.of_variables(env or {}))
        common = dict(self.sandbox.environment)
        for observer in self.observers:
            observer.before_command(common)
        common.update(env or {})
        for observer in self.observers:
            observer.complete_environment(common)
        return Command(
            argv,
            self.path(cwd),
            common,
            traced=self.mode.traced,
            recording=orders,
            confinement=self.sandbox.confinement,
        )

    def capture(self, argv: Sequence[str], deadline: float | None = None, limit: int = LIMIT) -> Captured:
        """Run a command in `$data` until it ends, and return its output. The default deadline is the step's."""
        sandbox, deadline = self.sandbox, deadline or self.clock.deadline
        return capture(
            self.command(argv), deadline, sandbox.scratch, sandbox.ledger, self.meanwhile, self._spare, limit
        )

    def _spare(self, child: Child) -> None:
        """Ask a check's command to quit, if killing it now could damage the user's real files."""
        if not child.gone and at_risk(child.halt(), self.sandbox):
            ask_to_quit({child: child.pid}, self.sandbox, f"the command {child.command}", self.evidence.result)

    def meanwhile(self) -> None:
        """Give any active `watch` step a chance to run its checks. Slow code should call this often."""


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """The inputs from which a run is assembled. A sweep makes a changed copy for each crash state."""

    sandbox: Sandbox
    scanner: Scanner
    variables: Variables
    app: AppSettings | None
    timeout: float
    needs: Needs
    foreseen: Sequence[Spec[Any]]
    """All the steps and checks in the scenario, including those that the run never reaches."""
    mode: Mode
    result: ScenarioResult
    folder: EvidenceFolder
    progress: Progress
    runs_in_project: bool = False
    """Whether the app works on the user's own files. At the end, such an app is asked to quit and is not killed."""
    known: Known = NOTHING_KNOWN
    repeats: Mapping[Place, int] = field(default_factory=dict)
    """Maps the place of a step or check to the number of earlier ones that have the same text."""

    def subject_of(self, spec: Spec[Any]) -> str:
        """Return the text from which the id of a failure in this step or check is made."""
        return show(spec.node) + "'" * self.repeats.get(spec.node.place, 0)

    def subject_at(self, place: Place | None) -> str:
        """Return `subject_of` the step at this place, or empty text if the scenario has no step there."""
        return next((self.subject_of(each) for each in self.foreseen if each.node.place == place), "")


@dataclass(frozen=True, kw_only=True, eq=False)
class RunContext(Context):
    """The context for steps and observers, which also need to wait and to note what was judged."""

    monitor: Monitor
    coverage: Coverage
    random: random.Random
    blueprint: Blueprint

    def meanwhile(self) -> None:
        self.monitor.judge_watches()
