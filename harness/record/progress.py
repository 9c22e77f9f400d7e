"""Defines the callbacks through which a run reports its progress to a display."""

from harness.record.run import ScenarioResult, StepResult


class Progress:
    """A display that shows nothing. A real display overrides the methods for the events that it shows."""

    def scenario_started(self, result: ScenarioResult) -> None: ...

    def step_started(self, title: str) -> None: ...

    def step_finished(self, step: StepResult) -> None:
        """Called when a top-level step ends. The results of nested steps are inside `step`."""

    def advanced(self, what: str, done: int, total: int, detail: str = "") -> None: ...

    def warned(self, news: str) -> None:
        """Called with an early warning about something that the final result will explain in full."""

    def scenario_finished(self, result: ScenarioResult) -> None: ...

    def retell(self, result: ScenarioResult) -> None:
        """Show a whole result at once, for a scenario that ran in a worker or in an earlier run."""
        self.scenario_started(result)
        for step in result.steps:
            self.step_finished(step)
        self.scenario_finished(result)
