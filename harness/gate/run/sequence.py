"""Runs several gates in one scenario, and gives each its own row in the report."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from harness.errors import FailureCause
from harness.gate.run.app import SETTINGS_FILES, AppUnderTest, StepKeys
from harness.gate.run.children import checking_children
from harness.gate.run.gates import RunningGate, with_lead_ins
from harness.gate.run.origins import checking_origins
from harness.gate.run.session import GateSession, failure_row
from harness.record.gate import GateRow
from harness.record.run import ScenarioResult, StepResult
from harness.record.verdict import Verdict
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt, Ended
from harness.steps.sequence import perform


class GateSequence:
    """Gates that share one scenario. The first failure ends the scenario, and belongs to the gate that was running.

    With `starts_in_setup`, the app is started once before the first gate, and a failure of that start is UNKNOWN.
    """

    def __init__(
        self, session: GateSession, name: str, gates: Sequence[RunningGate], app: AppUnderTest, *, starts_in_setup: bool
    ) -> None:
        self._session, self._app = session, app
        self._waiting = list(with_lead_ins(gates, app, is_up=starts_in_setup))
        self._begun: list[tuple[RunningGate, list[StepResult]]] = []
        self._is_leading_in = False
        self.found_no_settings = False
        """The app wrote no settings file, so the gate `empty-settings` does not apply, and its failure is ignored."""
        steps = [step for gate, lead_in in self._waiting for step in [*lead_in, *gate.preparation, *gate.steps]]
        self.scenario = session.build_scenario(name, app, steps, app.start_steps if starts_in_setup else [])

    def test(self, _scenario: Scenario, context: RunContext) -> None:
        """Perform all the gates that have not run yet. The runner calls this method as the scenario's test."""
        self.perform_while(context, lambda gate: True)

    def perform_while(self, context: RunContext, is_wanted: Callable[[RunningGate], bool]) -> None:
        """Perform the next gates, and stop before the first one for which `is_wanted` is false."""
        while self._waiting and is_wanted(self._waiting[0][0]):
            gate, lead_in = self._waiting.pop(0)
            records: list[StepResult] = []
            self._begun.append((gate, records))
            with checking_origins(self._session.build, context, is_start=gate.vital):
                self._prepare(gate, lead_in, records, context)
                with (
                    checking_children(self._app, self._session.build, context)
                    if gate.name == "steady"
                    else nullcontext()
                ):
                    records += self._perform(gate.steps, context)

    def _prepare(
        self, gate: RunningGate, lead_in: Sequence[StepKeys], records: list[StepResult], context: RunContext
    ) -> None:
        self._is_leading_in = True
        try:
            self._perform(lead_in, context)
            records += self._perform(gate.preparation, context)
        except Ended as ended:
            self._note_failed_lead_in(gate, ended, context)
            raise
        self._is_leading_in = False

    def _perform(self, steps: Sequence[StepKeys], context: RunContext) -> list[StepResult]:
        records = context.evidence.result.steps
        earlier = len(records)
        if steps:
            perform(self._session.build_scenario(self.scenario.name, self._app, steps).steps, context, records)
        return records[earlier:]

    def _note_failed_lead_in(self, gate: RunningGate, ended: Ended, context: RunContext) -> None:
        causes = [each.cause for each in ended.failures]
        if causes == [FailureCause.NOTHING_TO_DAMAGE]:
            # Finding no file is a failure only for the globs of `--settings`, and only the first time, because the app
            # may delete its settings after they have been damaged.
            self.found_no_settings = gate.is_repeat or self._app.settings == SETTINGS_FILES
        elif gate.advisory:
            context.evidence.doubts.append(Doubt(FailureCause.SETUP_FAILED, before="not reached: "))

    def outcome(self, result: ScenarioResult) -> tuple[list[GateRow], list[RunningGate]]:
        """Return a row for each gate that ran, and the gates that still have to run in another scenario."""
        waiting = [gate for gate, _ in self._waiting]
        begun = self._begun or [(waiting.pop(0), [])]  # A failure in `setup` belongs to the first gate.
        rows = [
            GateRow(
                name=gate.name,
                verdict=Verdict.PASS,
                evidence=gate.describe_pass(records, self._app),
                advisory=gate.advisory and not self._session.request.strict,
            )
            for gate, records in (begun[:-1] if result.failures else begun)
        ]
        if result.failures and not (self.found_no_settings and len(result.failures) == 1):
            failed = begun[-1][0]
            occasion = "started a second time" if self._is_leading_in else failed.occasion
            advisory = failed.advisory and not self._session.request.strict
            rows.append(failure_row(failed.name, result, advisory=advisory, occasion=occasion))
        return rows, [gate for gate in waiting if not gate.is_repeat]
