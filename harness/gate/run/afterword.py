"""Steps that follow a scenario's own in its sandbox, and leave its verdict alone."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.record.run import Failure, ScenarioResult, StepResult
from harness.record.verdict import worst
from harness.runner.session import deaths_so_far
from harness.runtime.context import RunContext
from harness.runtime.failures import Ended
from harness.runtime.observers.loaded_files import Loads
from harness.runtime.observers.windows import Windows
from harness.runtime.processes import Role
from harness.steps.base import Step
from harness.steps.sequence import perform
from harness.syntax.forms import Spec


@dataclass
class Afterword:
    steps: list[StepResult] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    def perform(self, specs: Sequence[Spec[Step]], context: RunContext) -> None:
        context.observers.of(Loads).stop_watching()
        try:
            perform(specs, context, self.steps)
        except Ended as ended:
            self.failures = ended.failures
        self.failures = list(map(context.evidence.masker().record, [*deaths_so_far(context), *self.failures]))
        if self.failures:
            notes = list(context.evidence.result.notes)
            context.observers.of(Windows).explain_failure()  # for its files; its words would seem to be the scenario's
            context.evidence.result.notes = notes
        for launch in context.processes.living(Role.APP):
            launch.asked = True
        context.coverage.unjudged_crash = None
        context.snapshots.listings.pop("crash", None)

    def joined_to(self, result: ScenarioResult) -> ScenarioResult:
        """As if they had been its own."""
        if result.failures:
            return result
        whole = copy.copy(result)
        whole.steps, whole.failures = [*result.steps, *self.steps], self.failures
        whole.verdict = worst(each.verdict for each in self.failures)
        return whole
