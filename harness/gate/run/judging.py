"""Takes a build through all the gates that run the app.

The gates that decide the verdict share one scenario, and the advisory gates share another. A failure ends a scenario,
so the gates after a failed one continue in a new scenario, on a new profile.
"""

import os

from harness.gate.run.app import AppUnderTest
from harness.gate.run.children import last_errors
from harness.gate.run.excuses import excuse_failed_start
from harness.gate.run.follow_on import run_follow_on
from harness.gate.run.gates import RunningGate, gates_for
from harness.gate.run.observation import AppObservation, corrected_by_first_start, look_again_at_errors, observe
from harness.gate.run.sequence import GateSequence
from harness.gate.run.session import GateSession, not_run_row, skipped_row
from harness.record.gate import GateRow
from harness.record.masking import Masker
from harness.record.run import ScenarioResult
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.wording import plural, some

NAME = "release gate"
_MOST_ERRORS_SHOWN = 5
"""How many page errors the table lists, so that one row stays short. The row also says how many there were."""
_MOST_PROGRAMS_SHOWN = 6
"""How many programs the table names, so that they fit on one line. `run.json` has them all."""


class RunningGates:
    """Runs the gates that need a running app on one build, and adds the result of each gate to `rows`.

    `obstacle` is a reason why the app cannot run here. If one is given, the app is never started.
    """

    def __init__(self, session: GateSession, app: AppUnderTest, rows: list[GateRow], obstacle: str | None) -> None:
        self._session, self._request, self._rows = session, session.request, rows
        self.app = app
        """How to start the app. `judge` corrects this if the first start shows another kind of app."""
        self.obstacle = obstacle
        """The reason why the app cannot be run any further, if there is one."""
        self._seen = AppObservation()
        self._errors: list[str] = []
        self._follow_on: tuple[GateSequence, ScenarioResult] | None = None

    def judge(self) -> None:
        self._run_until_done(NAME, self._gates(advisory=False) if self.obstacle else self._run_first_scenario())
        advisory = self._take_result(*self._follow_on) if self._follow_on else self._gates(advisory=True)
        self._run_until_done(f"{NAME}, advisory", advisory)
        applicable = dict.fromkeys(gate.name for gate in gates_for(self.app))
        self._rows += [skipped_row(name) for name in applicable if name in self._request.skipped]
        self._report_observation()

    @property
    def programs(self) -> list[str]:
        """Return the programs that ran: first the build's by their relative paths, then the machine's."""
        names = dict.fromkeys(map(self._session.build.inspection.show, self._session.started.programs))
        return Masker().record(sorted(names, key=os.path.isabs))

    def _gates(self, *, advisory: bool) -> list[RunningGate]:
        wanted = [gate for gate in gates_for(self.app) if gate.name not in self._request.skipped]
        return [gate for gate in wanted if gate.advisory == advisory]

    def _run_first_scenario(self) -> list[RunningGate]:
        """Run the gates that decide the verdict in one scenario, and return those that the scenario did not reach.

        The first start may show that the app is of another kind than its files suggested, such as a command-line tool.
        The gates for that kind of app are then run from the beginning.
        """
        assumed = self.app
        sequence = GateSequence(self._session, NAME, self._gates(advisory=False), assumed, starts_in_setup=False)
        # `corrected_by_first_start` never changes the description of a Chromium app that has a window.
        is_chromium_window = assumed.takes_switches and assumed.has_window

        def test(scenario: Scenario, context: RunContext) -> None:
            self._start_and_observe(sequence, context)
            if self.app == assumed:
                sequence.test(scenario, context)
                if is_chromium_window:
                    self._run_advisory_in_same_sandbox(context)

        if is_chromium_window:
            return self._add_rows(sequence, self._session.run(sequence.scenario, test))
        result = self._session.try_out(sequence.scenario, test)
        if self.app != assumed:
            return self._run_first_scenario()
        self._session.adopt(result)
        return self._add_rows(sequence, result)

    def _start_and_observe(self, sequence: GateSequence, context: RunContext) -> None:
        """Perform the gates `starts` and `steady`. Even if they fail, observe the app and correct `self.app`."""
        # If the user skips every gate that needs the tracer, the app is not traced. That lets the user test an app that
        # does not work under a tracer.
        need_tracer = {"self-contained", "steady"} if self.app.only_says_ready else {"self-contained"}
        context.processes.watches_closely = self.app.has_stand_ins or not need_tracer.issubset(self._request.skipped)
        try:
            try:
                sequence.perform_while(context, lambda gate: gate.name == "starts")
            except Ended:
                if context.processes.latest_launch and not context.evidence.doubts:
                    excuse_failed_start(self.app, context)
                raise
            sequence.perform_while(context, lambda gate: gate.name == "steady")
            if "steady" in self._request.skipped:
                look_again_at_errors(context)
        finally:
            self._seen = observe(context)
            self._errors = context.evidence.masker().record(last_errors(context))
            self._session.note_started(context)
            self.app = corrected_by_first_start(self.app, self._session.build, context)
            context.processes.watches_closely = self.app.has_stand_ins

    def _run_advisory_in_same_sandbox(self, context: RunContext) -> None:
        """Run the advisory gates in the sandbox that the other gates have just used, if the app has stopped.

        The gate `empty-settings` can then use the settings that the app has already written, which saves one slow
        start.
        """
        advisory = self._gates(advisory=True)
        if advisory and advisory[0].needs_stopped_app and self._gates(advisory=False)[-1].ends_app:
            sequence = GateSequence(self._session, f"{NAME}, advisory", advisory, self.app, starts_in_setup=False)
            self._follow_on = sequence, run_follow_on(context, sequence.scenario, sequence.test)

    def _run_until_done(self, title: str, gates: list[RunningGate]) -> None:
        while gates and not self.obstacle:
            name = f"{title}, from {gates[0].name}"
            sequence = GateSequence(self._session, name, gates, self.app, starts_in_setup=True)
            gates = self._take_result(sequence, self._session.try_out(sequence.scenario, sequence.test))
        for gate in gates:
            if self.obstacle and not gate.is_repeat:
                advisory = gate.advisory and not self._request.strict
                self._rows.append(not_run_row(gate.name, self.obstacle, advisory=advisory))

    def _take_result(self, sequence: GateSequence, result: ScenarioResult) -> list[RunningGate]:
        """Add a row for each gate that ran, and return the gates that were not reached.

        The scenario's result is stored too, unless all its rows are advisory or the app wrote no settings file.
        """
        if any(not row.advisory for row in sequence.outcome(result)[0]) and not sequence.found_no_settings:
            self._session.adopt(result)
        return self._add_rows(sequence, result)

    def _add_rows(self, sequence: GateSequence, result: ScenarioResult) -> list[RunningGate]:
        """Add the rows of the gates that ran, and return the gates that were not reached."""
        rows, not_reached = sequence.outcome(result)
        vital = {gate.name for gate in gates_for(self.app) if gate.vital}
        for row in rows:
            # The row of a repeated gate replaces the earlier one, because it covers more of the run.
            self._rows[:] = [*(each for each in self._rows if each.name != row.name), row]
            if row.name in vital and row.verdict is not Verdict.PASS:
                self.obstacle = f"the gate {row.name} did not pass"
        return not_reached

    def _report_observation(self) -> None:
        """Add the first start's errors, programs and screenshot to the rows of `starts` and `steady`.

        Also add the row of the gate `page-errors`, if the app has web pages.
        """
        seen = self._seen
        starts = next(row for row in self._rows if row.name == "starts")
        if stopped := [
            row for row in self._rows if row.name in ("starts", "steady") and row.verdict is not Verdict.PASS
        ]:
            stopped[0].evidence = "\n".join([stopped[0].evidence, *self._errors])
        if programs := self.programs:
            starts.evidence += f"\nran {some(programs, _MOST_PROGRAMS_SHOWN)}"
        if seen.screenshot:
            starts.files.append(self._session.keep_picture("started.png", seen.screenshot))
            starts.evidence += f"\nscreenshot: {self._session.store.folder / starts.files[-1]}"
        if seen.page_errors is None:
            return
        if "page-errors" in self._request.skipped:
            self._rows.append(skipped_row("page-errors"))
            return
        verdict, evidence = Verdict.PASS, "no uncaught exception, console.error or failed load"
        if errors := seen.page_errors:
            verdict, evidence = Verdict.FAIL, "\n".join([plural(len(errors), "error"), *errors[:_MOST_ERRORS_SHOWN]])
        # A page can look healthy although the build lacks one of its scripts or style sheets. In that case the page's
        # errors count towards the verdict even without `--strict`.
        counts = self._request.strict or (starts.verdict is not Verdict.FAIL and seen.lacks_own_file)
        self._rows.append(GateRow(name="page-errors", verdict=verdict, evidence=evidence, advisory=not counts))
