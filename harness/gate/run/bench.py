"""Runs the gate's scenarios into the stored run, and turns their results into rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.gate.build import Build, GateRequest
from harness.record.gate import GateRow
from harness.record.masking import Masker
from harness.record.progress import Progress
from harness.record.run import ScenarioResult
from harness.record.store import RunStore
from harness.record.verdict import Verdict
from harness.runner.loading.document import parse_document
from harness.runner.loading.load import from_document
from harness.runner.loading.scenario import Scenario
from harness.runner.running import Test
from harness.suite.execution import Plan, run_one
from harness.syntax.nodes import Collector
from harness.wording import clip


class _LiveOnly(Progress):
    """For a scenario that may not count."""

    def __init__(self, shown: Progress) -> None:
        self._shown = shown

    def step_started(self, title: str) -> None:
        self._shown.step_started(title)

    def advanced(self, what: str, done: int, total: int) -> None:
        self._shown.advanced(what, done, total)


class Bench:
    def __init__(self, request: GateRequest, store: RunStore, progress: Progress, builds: Sequence[Build]) -> None:
        self.request, self.store, self.progress = request, store, progress
        # The unpacked builds are the gate's own copies, so an app that keeps files beside itself can do no harm.
        writable = [*request.allow_write, *(str(each.unpacked.root) for each in builds)]
        self._plan = Plan(scenarios=[], keep=request.keep, allow_write=writable, invocation=request.invocation)

    def overrides(self, build: Build) -> Mapping[str, str]:
        return {**self.request.overrides, "build": str(build.layout.folder)}

    def load(self, text: str, path: Path, build: Build) -> Scenario:
        collector = Collector()
        return from_document(parse_document(text, str(path), collector), path, self.overrides(build), collector)[0]

    def keep_and_load(self, text: str, name: str, build: Build) -> Scenario:
        path = self.store.folder / f"gate-{name}.yaml"
        scenario = self.load(text, path, build)
        path.write_text(Masker(scenario.secrets).text(text), encoding="utf-8")
        return scenario

    def run(self, scenario: Scenario, test: Test | None = None) -> ScenarioResult:
        return run_one(scenario, 1, replace(self._plan, test=test), self.store, self.progress)

    def try_out(self, scenario: Scenario, test: Test | None = None) -> ScenarioResult:
        """It counts, and is shown, only if it is then adopted."""
        results = self.store.run.scenarios
        before = len(results)
        try:
            return run_one(scenario, 1, replace(self._plan, test=test), self.store, _LiveOnly(self.progress))
        finally:
            del results[before:]

    def adopt(self, result: ScenarioResult) -> None:
        self.store.run.scenarios.append(result)
        self.progress.retell(result)

    def keep_picture(self, name: str, content: bytes) -> str:
        (self.store.folder / name).write_bytes(content)
        return name


def failure_row(name: str, result: ScenarioResult, *, advisory: bool = False, occasion: str = "") -> GateRow:
    """`occasion` goes before the message of a FAIL."""
    worst = next(each for each in result.failures if each.verdict is result.verdict)
    message = worst.message.partition("\n")[0]
    seen = (worst.actual or "").partition("\n")[0]
    evidence = f"{message}: {clip(seen, 200)}" if seen not in message and seen != "none" else message
    evidence = f"{occasion}: {evidence}" if occasion and result.verdict is Verdict.FAIL else evidence
    files = [each.path for each in result.attachments if not each.private]
    return GateRow(name=name, verdict=result.verdict, evidence=evidence, advisory=advisory, files=files)
