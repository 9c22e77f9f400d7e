"""Takes one build through every gate."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.gate import binaries
from harness.gate.inspection import GATES, Inspection
from harness.gate.layout import Layout, find_layout
from harness.gate.stages import SETTINGS_FILES, STAGES, STARTS, Script, Stage, Subject, write_script
from harness.gate.unpack import Unpacked, unpack
from harness.gate.user_scenarios import load_for_build
from harness.interrupts import shielded
from harness.process.ledger import Ledger, remove_folder
from harness.record.gate import GateResult, GateRow
from harness.record.masking import Masker
from harness.record.progress import Progress
from harness.record.run import ScenarioResult, StepResult
from harness.record.store import RunStore
from harness.record.verdict import Verdict
from harness.scenario.document import parse_document
from harness.scenario.load import from_document
from harness.scenario.model import Scenario
from harness.screen.chromium import launching
from harness.suite import selection
from harness.suite.execution import Plan, run_one
from harness.syntax.nodes import Collector
from harness.syntax.variables import literal
from harness.units import clip, plural, show_duration

NAME = "release gate"
_ORDER = [*GATES, *(stage.name for stage in STAGES)]


@dataclass(frozen=True, kw_only=True)
class GateRequest:
    build: Path
    arguments: Sequence[str]
    executable: Path | None
    scenarios: Sequence[Path]
    overrides: Mapping[str, str]
    allowed: Sequence[Path]
    settings: Sequence[str]
    skipped: Sequence[str]
    strict: bool
    inspect_only: bool
    most_bytes: int
    keep: bool
    out: Path
    invocation: str

    def counts(self, stage: Stage) -> bool:
        return self.strict or not stage.advisory

    def stages(self) -> list[Stage]:
        return [stage for stage in STAGES if stage.name not in self.skipped]


@dataclass(frozen=True)
class Build:
    unpacked: Unpacked
    layout: Layout
    subject: Subject


@contextmanager
def open_build(request: GateRequest, ledger: Ledger) -> Iterator[Build]:
    folder, keep = ledger.make_folder(), False
    try:
        unpacked = unpack(request.build, folder / "build", request.most_bytes, request.out)
        layout = find_layout(unpacked.root, _chosen_executable(request.executable, unpacked))
        keep = request.keep
        yield Build(unpacked, layout, _subject(request, unpacked, layout))
    finally:
        if not keep:
            with shielded():
                remove_folder(folder)


def _chosen_executable(given: Path | None, unpacked: Unpacked) -> Path | None:
    if given is None:
        return unpacked.executable
    if unpacked.original and given.is_file() and given.resolve().is_relative_to(unpacked.original):
        return unpacked.root / given.resolve().relative_to(unpacked.original)  # as the shell completed it
    return Path(str(given).lstrip("/"))


def _subject(request: GateRequest, unpacked: Unpacked, layout: Layout) -> Subject:
    program = f"$build/{literal(str(layout.executable.relative_to(layout.folder)))}"
    rest_of_package = [] if layout.root == layout.folder else [f"$build/{os.path.relpath(layout.root, layout.folder)}"]
    return Subject(
        command=[*launching.with_switches([program]), *launching.switches_for_root(), *map(literal, request.arguments)],
        folder=str(unpacked.original / layout.folder.relative_to(unpacked.root)) if unpacked.original else None,
        allowed=[*rest_of_package, *(literal(str(path)) for path in request.allowed)],
        settings=[f"$home/**/{literal(glob)}" for glob in request.settings] or SETTINGS_FILES,
    )


def scenario_text(request: GateRequest, build: Build) -> str:
    return write_script(NAME, list(filter(request.counts, request.stages())), build.subject).text


class _LiveOnly(Progress):
    """For gates that do not count: the table tells how they went."""

    def __init__(self, shown: Progress) -> None:
        self._shown = shown

    def step_started(self, title: str) -> None:
        self._shown.step_started(title)


class Gating:
    def __init__(self, request: GateRequest, build: Build, store: RunStore, progress: Progress) -> None:
        self._request, self._build, self._store, self._progress = request, build, store, progress
        self._overrides = {**request.overrides, "build": str(build.layout.folder)}
        self._plan = Plan(scenarios=[], keep=request.keep, invocation=request.invocation)
        self._rows: list[GateRow] = []
        self._obstacle: str | None = None
        """Why the app cannot be run any further."""

    def judge(self, warn: Callable[[str], object]) -> None:
        request = self._request
        own = self._load_own(warn)
        self._inspect()
        if request.inspect_only:
            return
        cannot_start = self._obstacle
        self._run_stages(NAME, [stage for stage in request.stages() if request.counts(stage)])
        self._run_stages(f"{NAME}, advisory", [stage for stage in request.stages() if not request.counts(stage)])
        for name in dict.fromkeys(stage.name for stage in STAGES if stage.name in request.skipped):
            self._add(name, Verdict.UNKNOWN, "skipped", advisory=True)
        self._rows.sort(key=lambda row: _ORDER.index(row.name))
        for scenario in own:
            if cannot_start:
                self._add(scenario.name, Verdict.UNKNOWN, f"not run: {cannot_start}")
            else:
                self._run_own(scenario)

    def _add(self, name: str, verdict: Verdict, evidence: str, *, advisory: bool = False) -> GateRow:
        self._rows.append(GateRow(name=name, verdict=verdict, evidence=evidence, advisory=advisory))
        return self._rows[-1]

    def _load_own(self, warn: Callable[[str], object]) -> list[Scenario]:
        """First, so that a mistake in a file or a --var shows before anything starts."""
        request, subject = self._request, self._build.subject
        loader = partial(load_for_build, command=subject.command, warn=warn)
        own = selection.select(request.scenarios, self._overrides, None, loader) if request.scenarios else []
        every_stage = self._load(write_script(NAME, STAGES, subject), Path(NAME))
        for warning in selection.unused_overrides([every_stage, *own], request.overrides):
            warn(warning)
        selection.require_programs(own)
        return own

    def _load(self, script: Script, path: Path) -> Scenario:
        collector = Collector()
        return from_document(parse_document(script.text, str(path), collector), path, self._overrides, collector)[0]

    def _inspect(self) -> None:
        request, layout = self._request, self._build.layout
        self._progress.step_started("inspecting the build")
        inspection = Inspection(layout, request.allowed)
        for row in inspection.rows():
            if row.name in request.skipped:
                self._add(row.name, Verdict.UNKNOWN, "skipped", advisory=True)
            else:
                self._rows.append(row)
        result = GateResult(
            build=str(request.build),
            sha256=self._build.unpacked.sha256,
            executable=layout.show(layout.executable),
            fuses=inspection.fuses,
            gates=self._rows,
            kept=str(layout.folder) if request.keep else None,
        )
        self._store.run.gate = Masker([]).record(result)  # a file's name need not be text that JSON can hold
        self._store.save()
        if not inspection.target.runs_on(machine := binaries.this_machine()):
            self._obstacle = f"the build is for {inspection.target}, and this machine is {machine}"
        elif self._rows[0].verdict is not Verdict.PASS:
            self._obstacle = "its executable cannot start"

    def _run_stages(self, name: str, stages: list[Stage]) -> None:
        """A failure ends a scenario, so the stages after it go on in a new one."""
        title = name
        while stages and not self._obstacle:
            script = write_script(title, stages, self._build.subject)
            stages = self._judge_stages(script, self._run_script(script, stages[0]))
            title = f"{name}, from {stages[0].name}" if stages else name
        for stage in (each for each in stages if not each.second_look):
            self._add(
                stage.name, Verdict.UNKNOWN, f"not run: {self._obstacle}", advisory=not self._request.counts(stage)
            )

    def _run_script(self, script: Script, first: Stage) -> ScenarioResult:
        store, counts = self._store, self._request.counts(first)
        path = store.folder / f"gate-{first.name}.yaml"
        path.write_text(script.text, encoding="utf-8")
        before = len(store.run.scenarios)
        try:
            progress = self._progress if counts else _LiveOnly(self._progress)
            return run_one(self._load(script, path), 1, self._plan, store, progress)
        finally:
            if not counts:
                del store.run.scenarios[before:]

    def _judge_stages(self, script: Script, result: ScenarioResult) -> list[Stage]:
        """Returns those that were not reached."""
        stages = list(script.spans)
        # The scenario ended in the last step that it has a record of.
        last = max(len(result.steps) - 1, 0)
        for index, (stage, span) in enumerate(script.spans.items()):
            advisory = not self._request.counts(stage)
            if stage.second_look:
                self._rows[:] = [row for row in self._rows if row.name != stage.name]
            if result.failures and last in span:
                row = self._add_failure(stage.name, result, advisory=advisory)
                _explain(row, stage, last - (span.stop - len(stage.steps)))
                if stage.vital:
                    self._obstacle = f"the gate {stage.name} did not pass"
                return [each for each in stages[index + 1 :] if not each.second_look]
            evidence = _evidence(stage, result.steps[span.start : span.stop])
            self._add(stage.name, Verdict.PASS, evidence, advisory=advisory)
        return []

    def _add_failure(self, name: str, result: ScenarioResult, *, advisory: bool = False) -> GateRow:
        worst = next(each for each in result.failures if each.verdict is result.verdict)
        message = worst.message.partition("\n")[0]
        seen = (worst.actual or "").partition("\n")[0]
        evidence = f"{message}: {clip(seen, 200)}" if seen not in message else message
        row = self._add(name, result.verdict, evidence, advisory=advisory)
        row.files = [each.path for each in result.attachments if not each.private]
        return row

    def _run_own(self, scenario: Scenario) -> None:
        result = run_one(scenario, 1, self._plan, self._store, self._progress)
        if result.failures:
            self._add_failure(result.name, result)
        else:
            passed = "failed as expected" if result.expected_failures else plural(len(result.steps), "step")
            self._add(result.name, result.verdict, f"{result.file}: {passed}")
        self._store.save_now_and_then()


def _explain(row: GateRow, stage: Stage, step: int) -> None:
    """`step` is the one that failed; those that start the app for the stage count as negative."""
    if row.verdict is not Verdict.FAIL or stage is STARTS:
        return
    if step >= stage.lead_in:
        row.evidence = ": ".join(filter(None, [stage.occasion, row.evidence]))
    elif stage.advisory:
        row.verdict, row.evidence = Verdict.UNKNOWN, f"not reached: {row.evidence}"
    else:
        row.evidence = f"started a second time: {row.evidence}"


def _evidence(stage: Stage, steps: list[StepResult]) -> str:
    own = steps[len(steps) - len(stage.steps) :]
    said = [step.detail or "".join(check.detail for check in step.steps) for step in own]
    took, all_took = steps[-1].seconds, sum(step.seconds for step in own)
    return stage.evidence.format(took=show_duration(took), all_took=show_duration(all_took), said=said)
