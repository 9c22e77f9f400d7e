"""Takes one build through every gate: those on its files, those that run it, the user's scenarios, and the upgrade."""

from collections.abc import Callable
from functools import partial

from harness.gate.build import Build
from harness.gate.inspect.inspection import GATES
from harness.gate.run import gates as running_gates
from harness.gate.run.app import AppUnderTest, describe_app
from harness.gate.run.judging import NAME, RunningGates
from harness.gate.run.origins import checking_origins
from harness.gate.run.session import GateSession, failure_row, not_run_row
from harness.gate.run.user_scenarios import load_for_build
from harness.gate.run.withholding import start_without
from harness.gate.unpack import binaries
from harness.gate.upgrade import comparison
from harness.gate.upgrade import gates as upgrade_gates
from harness.gate.upgrade.sweeping import requested_states
from harness.record.gate import GateResult, GateRow
from harness.record.masking import Masker
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runner.running import perform_steps
from harness.runtime.context import RunContext
from harness.suite import selection
from harness.wording import plural

NAMES = (*GATES, *running_gates.NAMES, *upgrade_gates.NAMES)
Warn = Callable[[str], object]


def judge(session: GateSession, warn: Warn) -> None:
    """Run every gate that applies to the session's build, and put their rows in the stored run."""
    request, build, previous = session.request, session.build, session.previous
    app = describe_app(request, build)
    _check_input(session, app, warn)
    result = _inspect(session)
    rows = result.gates
    if previous:
        result.previous = Masker().record(comparison.compare_files(previous, build))
    if request.inspect_only:
        return
    cannot_start = _wrong_machine(build, "the build")
    if not cannot_start and rows[0].verdict is not Verdict.PASS:
        cannot_start = "its executable cannot start"
    inspected = len(rows)
    running = RunningGates(session, app, rows, cannot_start)
    running.judge()
    result.programs, gates = running.programs, len(rows)
    own = _load_user_scenarios(session, running.app, lambda warning: None)
    for scenario in own:
        rows.append(not_run_row(scenario.name, cannot_start) if cannot_start else _run_user_scenario(session, scenario))
    built_in = rows[:gates]
    if not running.obstacle:
        if build.inspection.depends_on_start:
            build.inspection.learn(session.started)
            built_in[:inspected] = Masker().record(build.inspection.rows(request.skipped, strict=request.strict))
        built_in = [_confirm_depends(row, session, running.app) for row in built_in]
    rows[:gates] = sorted(built_in, key=lambda row: NAMES.index(row.name))
    if not previous:
        return
    if obstacle := running.obstacle or _wrong_machine(previous, "the previous build"):
        rows.append(not_run_row("upgrade", obstacle))
    else:
        can_quit = not any(row.name == "quit" and row.verdict is Verdict.FAIL for row in rows)
        upgrade_gates.UpgradeGates(session, previous, running.app, result, can_quit=can_quit).judge(own)


def _check_input(session: GateSession, app: AppUnderTest, warn: Warn) -> None:
    """Report any mistake in a `--scenario` file or a `--var` option before the app is started."""
    overrides = session.request.overrides
    own = _load_user_scenarios(session, app, warn)
    steps = [step for gate in running_gates.gates_for(app) for step in gate.steps]
    every_gate = session.build_scenario(NAME, app, steps)
    limits = {*running_gates.LIMITS, *upgrade_gates.LIMITS}
    others = {name: text for name, text in overrides.items() if name not in limits}
    for warning in selection.unused_overrides([every_gate, *own], others):
        warn(warning)
    selection.require_programs(own)
    requested_states(overrides)


def _wrong_machine(build: Build, title: str) -> str | None:
    """Return why this machine cannot run the build, or None if it can. `title` names the build in that reason."""
    target, machine = build.inspection.target, binaries.this_machine()
    return None if target.runs_on(machine) else f"{title} is for {target}, and this machine is {machine}"


def _load_user_scenarios(session: GateSession, app: AppUnderTest, warn: Warn) -> list[Scenario]:
    paths, loader = session.request.scenarios, partial(load_for_build, app=app, warn=warn)
    return selection.select(paths, session.overrides(session.build), None, loader) if paths else []


def _inspect(session: GateSession) -> GateResult:
    """Run the gates on the build's files, and save the stored run with their rows."""
    request, build = session.request, session.build
    session.progress.step_started("inspecting the build")
    result = GateResult(
        build=str(request.build),
        sha256=build.unpacked.sha256,
        executable=build.layout.show(build.layout.executable),
        fuses=build.inspection.electron.fuses,
        gates=build.inspection.rows(request.skipped, strict=request.strict),
        kept=str(build.layout.folder) if request.keep else None,
    )
    session.store.run.gate = Masker().record(result)  # Masking also escapes file names that JSON cannot hold.
    session.store.save()
    return session.store.run.gate


def _confirm_depends(row: GateRow, session: GateSession, app: AppUnderTest) -> GateRow:
    """Confirm a PASS of the gate `depends` by starting the app without the libraries that only its plugins need.

    Only libraries that the package's Depends field does not install are taken away. The row of any other gate is
    returned unchanged.
    """
    if row.name != "depends" or row.verdict is not Verdict.PASS:
        return row
    linkage = session.build.inspection.linkage
    return start_without(linkage.left_to_chance, row, session, app) if linkage and linkage.left_to_chance else row


def _run_user_scenario(session: GateSession, scenario: Scenario) -> GateRow:
    def test(scenario: Scenario, context: RunContext) -> None:
        context.processes.watches_closely = True
        with checking_origins(session.build, context):
            perform_steps(scenario, context)
        session.note_started(context)

    is_in_doubt = session.build.machine.stand_ins or session.build.inspection.depends_on_start
    result = session.run(scenario, test if is_in_doubt and not scenario.sweep else None)
    session.store.save_now_and_then()
    if result.failures:
        return failure_row(result.name, result)
    passed = "failed as expected" if result.expected_failures else plural(len(result.steps), "step")
    return GateRow(name=result.name, verdict=result.verdict, evidence=f"{result.file}: {passed}")
