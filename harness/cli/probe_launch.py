"""`probe -- CMD`: a scenario of one launch, whose test is the probe."""

import os
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from harness.errors import Misuse, Unknown
from harness.live.context import RunContext
from harness.live.evidence import EvidenceFolder
from harness.live.failures import Ended
from harness.live.processes import Role
from harness.live.transcript import last_lines
from harness.observers.windows import Windows
from harness.process import table
from harness.process.host import host
from harness.process.ledger import unstored_run
from harness.runner.scenario import new_result, perform_steps, run_scenario
from harness.runner.session import Settings
from harness.scenario.builder import build
from harness.scenario.model import Scenario
from harness.screen.causes import PATIENCE
from harness.screen.chromium import launching
from harness.screen.chromium.browser import Browser
from harness.screen.chromium.wanted import Wanted
from harness.screen.diagnosis import diagnose
from harness.screen.probe.flight_recorder import FlightRecorder
from harness.screen.probe.native import NativeProbe
from harness.screen.probe.outcome import ProbeResult
from harness.steps.sequence import sleep
from harness.syntax.variables import literal

_SETTLING = 4.0
"""The first paint often comes before the app's own code has run, or has read what it saved."""
_FIRST_WRITES = 200


def _scenario(argv: list[str], *, switches: bool) -> Scenario:
    words = list(map(literal, argv))
    app = {
        "command": launching.with_switches(words) if switches else words,
        "cwd": literal(os.getcwd()),
        "env": launching.ENVIRONMENT,
        "native": True,
    }
    return build({"app": app, "steps": ["launch"]}, Path("probe"))


def launch_and_probe(
    argv: list[str], wanted: Wanted, timeout: float, watch: float | None, *, switches: bool = True
) -> ProbeResult:
    """Whether the command takes Chromium's switches is a guess, which its first launch may correct."""
    may_guess = switches and host.uses_x11  # elsewhere, only a page can be judged
    guess = launching.takes_switches(argv[0]) if may_guess else switches
    outcome, correction = _launch(argv, wanted, timeout, watch, switches=guess)
    if may_guess and correction:
        outcome, _ = _launch(argv, wanted, timeout, watch, switches=not guess)
        outcome.notes.append(correction)
    return outcome


def _launch(
    argv: list[str], wanted: Wanted, timeout: float, watch: float | None, *, switches: bool
) -> tuple[ProbeResult, str | None]:
    outcomes: list[tuple[ProbeResult, str | None]] = []

    def test(scenario: Scenario, context: RunContext) -> None:
        perform_steps(scenario, context)
        outcome = _probe(context, wanted, timeout, watch)
        if outcome.diagnosis.colour != "GREEN" and (said := last_lines(context)):
            outcome.notes += ["the app's last lines:", *(f"  │ {line}" for line in said)]
        outcomes.append((outcome, _correction(context, outcome, switches=switches)))

    scenario = _scenario(argv, switches=switches)
    with unstored_run() as (ledger, folder):
        settings = Settings(EvidenceFolder(folder, "probe"), ledger=ledger, runs_in_project=True)
        run_scenario(scenario, settings, result := new_result(scenario, settings), test)
    if not outcomes:
        problem = result.failures[-1]
        raise (Misuse if problem.misuse else Unknown)(problem.message)
    outcomes[0][0].notes += result.forced_kills
    return outcomes[0]


def _correction(context: RunContext, outcome: ProbeResult, *, switches: bool) -> str | None:
    if context.observers.of(Windows).has_had_devtools:
        return None
    if not switches:
        runs_chromium = any(map(table.is_chromium_helper, context.processes.pids(Role.APP)))
        return "it runs Chromium, so it was launched again with a debugging port" if runs_chromium else None
    launch, journal = context.processes.latest(), context.output.journal
    printed = b"".join(frame.data for frame in islice(journal.frames(launch.start, journal.now()), _FIRST_WRITES))
    if outcome.diagnosis.cause == "app-exited" and launching.names_a_switch(printed.decode(errors="replace")):
        return "it exited naming one of Chromium's switches, so it was launched again without them"
    return None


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
    if not (watch and outcome.diagnosis.colour == "GREEN"):
        return outcome
    if not windows.browser:
        outcome = NativeProbe(partial(context.processes.pids, Role.APP), wanted, launched=True).watch(watch, PATIENCE)
    else:
        with closing(Browser(windows.browser.connection.endpoint, resident=True)) as browser:
            browser.environment = windows.browser.environment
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
