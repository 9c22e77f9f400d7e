"""`probe -- CMD`: a scenario of one launch, whose test is the probe."""

import os
import signal
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from harness.errors import Misuse, Unknown
from harness.live.context import RunContext
from harness.live.evidence import EvidenceFolder
from harness.live.failures import Ended
from harness.live.transcript import last_lines
from harness.observers.windows import Windows
from harness.process import table
from harness.process.ledger import Ledger
from harness.runner.scenario import new_result, perform_steps, run_scenario
from harness.runner.session import Settings
from harness.scenario.builder import build
from harness.scenario.model import Scenario
from harness.screen.causes import PATIENCE
from harness.screen.chromium import launching
from harness.screen.chromium.browser import Browser
from harness.screen.chromium.look import Wanted
from harness.screen.diagnosis import diagnose
from harness.screen.probe.flight_recorder import FlightRecorder
from harness.screen.probe.outcome import ProbeResult
from harness.steps.sequence import sleep, wait_until
from harness.syntax.variables import literal

_SETTLING = 4.0
"""The first paint often comes before the app's own code has run, or has read what it saved."""
_GENTLE_LIMIT = 5.0


def _scenario(argv: list[str], *, switches: bool) -> Scenario:
    words = list(map(literal, argv))
    app = {
        "command": launching.with_switches(words) if switches else words,
        "cwd": literal(os.getcwd()),
        "env": launching.ENVIRONMENT,
    }
    return build({"app": app, "steps": ["launch"]}, Path("probe"))


def launch_and_probe(
    argv: list[str], wanted: Wanted, timeout: float, watch: float | None, *, switches: bool = True
) -> ProbeResult:
    outcomes: list[ProbeResult] = []

    def test(scenario: Scenario, context: RunContext) -> None:
        perform_steps(scenario, context)
        outcome = _probe(context, wanted, timeout, watch)
        if outcome.diagnosis.colour != "GREEN" and (said := last_lines(context)):
            outcome.notes += ["the app's last lines:", *(f"  │ {line}" for line in said)]
        outcomes.append(outcome)
        _close_real_profile(context)

    scenario = _scenario(argv, switches=switches)
    with Ledger().temporary_folder() as folder:
        settings = Settings(EvidenceFolder(folder, "probe"))
        run_scenario(scenario, settings, result := new_result(scenario, settings), test)
    if not outcomes:
        problem = result.failures[-1]
        raise (Misuse if problem.misuse else Unknown)(problem.message)
    return outcomes[0]


def _probe(context: RunContext, wanted: Wanted, timeout: float, watch: float | None) -> ProbeResult:
    windows = context.observers.of(Windows)
    try:
        deadline = time.monotonic() + timeout
        outcome = ProbeResult(windows.examine(wanted, timeout))
        if outcome.diagnosis.colour == "GREEN" and not watch:
            first_paint = time.monotonic()
            sleep(context, _SETTLING)
            patience = max(deadline - time.monotonic(), PATIENCE)
            outcome = ProbeResult(windows.examine(wanted, patience, crashes_since=first_paint))
    except Ended:  # the main process has died
        return ProbeResult.exited(windows.how_it_ended() or "the app has ended")
    if not (watch and windows.browser and outcome.diagnosis.colour == "GREEN"):
        return outcome
    with closing(Browser(windows.browser.connection.endpoint, resident=True)) as browser:
        windows.browser.close()  # one debugger at a time, or each would take the other's pause for a hang
        outcome = FlightRecorder(browser, wanted, launched=True).record(watch)
    context.processes.refresh()
    context.processes.follow_mains()
    if outcome.diagnosis.cause == "app-exited" and (ending := windows.how_it_ended()):
        outcome.diagnosis = diagnose(replace(outcome.diagnosis.seen, exited=ending))
        if outcome.journal:  # as its parent, we always learn the status
            status = context.processes.latest().main_status
            outcome.journal["exit"] = {"process": "main", "status": "exited", "code": status}
    return outcome


def _close_real_profile(context: RunContext) -> None:
    """An app may insist on a profile outside the sandbox. The clean-up's SIGKILL must not land on that."""
    launch = context.processes.latest()
    if not all(map(context.sandbox.holds, table.chromium_profiles(launch.child.members()))):
        launch.follow_main()
        launch.asked = True
        launch.child.signal(signal.SIGTERM, [launch.main_pid])
        context.clock.deadline = time.monotonic() + _GENTLE_LIMIT
        with suppress(Ended):
            wait_until(context, lambda: launch.child.gone)
