"""Builds the gate's scenarios, runs them into the stored run, and turns their failures into rows of the report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.gate.build import Build, GateRequest
from harness.gate.inspect.libraries import StartedPrograms
from harness.gate.run.app import AppUnderTest, StepKeys
from harness.gate.run.gates import LIMITS
from harness.record.gate import GateRow
from harness.record.progress import Progress
from harness.record.run import ScenarioResult
from harness.record.store import RunStore
from harness.record.verdict import Verdict
from harness.runner.loading import builder
from harness.runner.loading.scenario import Scenario
from harness.runner.running import Test
from harness.runtime.context import RunContext
from harness.runtime.observers.loaded_files import Loads
from harness.suite.execution import Plan, run_one
from harness.syntax.variables import literal
from harness.wording import clip


class LiveProgress(Progress):
    """Shows which step is running, but prints no results. It is for a scenario whose result may be dropped."""

    def __init__(self, shown: Progress) -> None:
        self._shown = shown

    def step_started(self, title: str) -> None:
        self._shown.step_started(title)

    def advanced(self, what: str, done: int, total: int, detail: str = "") -> None:
        self._shown.advanced(what, done, total, detail)


class GateSession:
    """What all the gates of one `crash-harness gate` command share: the request, the builds and the stored run."""

    def __init__(
        self, request: GateRequest, store: RunStore, progress: Progress, build: Build, previous: Build | None
    ) -> None:
        self.request, self.store, self.progress = request, store, progress
        self.build, self.previous = build, previous
        self.copies = [str(each.unpacked.root) for each in (build, previous) if each]
        """The folders into which the builds were unpacked. These are private copies, so the app may write to them."""
        self.started = StartedPrograms()
        """The programs that the new build has started so far, and their LD_LIBRARY_PATH."""
        writable = [*request.allow_write, *self.copies]
        self._plan = Plan(scenarios=[], keep=request.keep, allow_write=writable, invocation=request.invocation)

    def overrides(self, build: Build) -> Mapping[str, str]:
        """Return the variables that `--var` sets, and `$build` for this build."""
        return {**self.request.overrides, "build": str(build.layout.folder)}

    def build_scenario(
        self,
        name: str,
        app: AppUnderTest,
        steps: Sequence[StepKeys],
        setup: Sequence[StepKeys] = (),
        build: Build | None = None,
    ) -> Scenario:
        """Make a scenario that performs the steps on the new build or on `build`, with the gate's time limits."""
        limits = {name: self.request.overrides.get(name, default) for name, default in LIMITS.items()}
        folder = (build or self.build).layout.folder
        variables = {name: literal(text) for name, text in {**limits, "build": str(folder)}.items()}
        keys = {"name": name, "vars": variables, "app": app.app_keys, "timeout": "$start_within"}
        scenario = builder.build({**keys, "setup": setup, "steps": steps}, Path("gate"), "the gate")
        return replace(scenario, file="")  # The scenario is built in code, so reports must not name a file for it.

    def run(self, scenario: Scenario, test: Test | None = None) -> ScenarioResult:
        """Run the scenario, show its steps, and add its result to the stored run."""
        return run_one(scenario, 1, replace(self._plan, test=test), self.store, self.progress)

    def try_out(self, scenario: Scenario, test: Test | None = None) -> ScenarioResult:
        """Run the scenario without showing or storing its result. Pass the result to `adopt` to show and store it."""
        results = self.store.run.scenarios
        before = len(results)
        try:
            return run_one(scenario, 1, replace(self._plan, test=test), self.store, LiveProgress(self.progress))
        finally:
            del results[before:]

    def adopt(self, result: ScenarioResult) -> None:
        """Show the result, and add it to the stored run."""
        self.store.run.scenarios.append(result)
        self.progress.retell(result)

    def note_started(self, context: RunContext) -> None:
        """Add the programs of the run's latest launch to `started`."""
        loads = context.observers.of(Loads)
        loads.gather()
        self.started.programs += [path for process in loads.traced.by_pid.values() for path in process.programs]
        self.started.library_folders += loads.library_folders

    def keep_picture(self, name: str, content: bytes) -> str:
        """Save a screenshot in the run's folder, and return its path relative to that folder."""
        (self.store.folder / name).write_bytes(content)
        return name


def failure_row(name: str, result: ScenarioResult, *, advisory: bool = False, occasion: str = "") -> GateRow:
    """Make the row of a gate from the worst failure in `result`. For a FAIL, `occasion` is put before the message."""
    worst = next(each for each in result.failures if each.verdict is result.verdict)
    message = worst.message.partition("\n")[0]
    seen = (worst.actual or "").partition("\n")[0]
    evidence = f"{message}: {clip(seen, 200)}" if seen not in message and seen != "none" else message
    evidence = f"{occasion}: {evidence}" if occasion and result.verdict is Verdict.FAIL else evidence
    files = [each.path for each in result.attachments if not each.private]
    return GateRow(
        name=name, verdict=result.verdict, evidence=evidence, advisory=advisory, files=files, is_from_run=True
    )


def not_run_row(name: str, obstacle: str, *, advisory: bool = False) -> GateRow:
    return GateRow(name=name, verdict=Verdict.UNKNOWN, evidence=f"not run: {obstacle}", advisory=advisory)


def skipped_row(name: str) -> GateRow:
    return GateRow(name=name, verdict=Verdict.UNKNOWN, evidence="skipped", advisory=True)
