"""Takes one build through every gate."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.gate.build import Build, GateRequest
from harness.gate.inspect.inspection import GATES
from harness.gate.run import stages, withholding
from harness.gate.run.bench import Bench, failure_row
from harness.gate.run.running import NAME, Running
from harness.gate.run.subject import Subject, subject_of
from harness.gate.run.user_scenarios import load_for_build
from harness.gate.unpack import binaries
from harness.gate.upgrade import comparison
from harness.gate.upgrade import gates as upgrade
from harness.gate.upgrade import sweeping as upgrade_sweep
from harness.record.gate import GateResult, GateRow
from harness.record.masking import Masker
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.suite import selection
from harness.wording import plural

NAMES = (*GATES, *stages.NAMES, *upgrade.NAMES)
Warn = Callable[[str], object]


def scenario_text(request: GateRequest, build: Build) -> str:
    subject = subject_of(request, build)
    wanted = [stage for stage in stages.stages_for(subject) if stage.name not in request.skipped]
    return stages.write_script(NAME, [each for each in wanted if request.strict or not each.advisory], subject).text


def judge(bench: Bench, build: Build, previous: Build | None, warn: Warn) -> None:
    request = bench.request
    subject = subject_of(request, build)
    _load_own(bench, build, subject, warn)  # so that a mistake in a file or a --var shows before anything starts
    upgrade_sweep.states_asked(request.overrides)
    result = _inspect(bench, build)
    rows = result.gates
    if previous:
        result.previous = Masker().record(comparison.of_files(previous, build))
    if request.inspect_only:
        return
    running = Running(bench, build, subject, rows)
    running.obstacle = cannot_start = _obstacle(build, rows[0])
    running.judge()
    covered = next((row for row in rows if (row.name, row.verdict) == ("depends", Verdict.PASS)), None)
    if covered and not running.obstacle and (linkage := build.inspection.linkage) and linkage.left_to_chance:
        withholding.amend(covered, bench, build, running.subject, linkage.left_to_chance)
    rows.sort(key=lambda row: NAMES.index(row.name))
    own = _load_own(bench, build, running.subject, lambda warning: None)
    for scenario in own:
        rows.append(_not_run(scenario.name, cannot_start) if cannot_start else _run_own(bench, scenario))
    if not previous:
        return
    if obstacle := running.obstacle or _obstacle(previous, None):
        rows.append(_not_run("upgrade", obstacle))
    else:
        can_quit = not any(row.name == "quit" and row.verdict is Verdict.FAIL for row in rows)
        upgrade.Upgrade(bench, previous, build, running.subject, result, can_quit=can_quit).judge(own)


def _not_run(name: str, obstacle: str) -> GateRow:
    return GateRow(name=name, verdict=Verdict.UNKNOWN, evidence=f"not run: {obstacle}")


def _obstacle(build: Build, executable: GateRow | None) -> str | None:
    target, machine = build.inspection.target, binaries.this_machine()
    if not target.runs_on(machine):
        return f"the {'' if executable else 'previous '}build is for {target}, and this machine is {machine}"
    return "its executable cannot start" if executable and executable.verdict is not Verdict.PASS else None


def _load_own(bench: Bench, build: Build, subject: Subject, warn: Warn) -> list[Scenario]:
    request, loader = bench.request, partial(load_for_build, subject=subject, warn=warn)
    own = selection.select(request.scenarios, bench.overrides(build), None, loader) if request.scenarios else []
    every_stage = bench.load(stages.write_script(NAME, stages.stages_for(subject), subject).text, Path(NAME), build)
    overrides = {name: text for name, text in request.overrides.items() if name not in upgrade.LIMITS}
    for warning in selection.unused_overrides([every_stage, *own], overrides):
        warn(warning)
    selection.require_programs(own)
    return own


def _inspect(bench: Bench, build: Build) -> GateResult:
    request, layout = bench.request, build.layout
    bench.progress.step_started("inspecting the build")
    result = GateResult(
        build=str(request.build),
        sha256=build.unpacked.sha256,
        executable=layout.show(layout.executable),
        fuses=build.inspection.fuses,
        gates=build.inspection.rows(request.skipped, strict=request.strict),
        kept=str(layout.folder) if request.keep else None,
    )
    bench.store.run.gate = Masker().record(result)  # a file's name need not be text that JSON can hold
    bench.store.save()
    return bench.store.run.gate


def _run_own(bench: Bench, scenario: Scenario) -> GateRow:
    result = bench.run(scenario)
    bench.store.save_now_and_then()
    if result.failures:
        return failure_row(result.name, result)
    passed = "failed as expected" if result.expected_failures else plural(len(result.steps), "step")
    return GateRow(name=result.name, verdict=result.verdict, evidence=f"{result.file}: {passed}")
