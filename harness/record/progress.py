"""How a run tells a display what is happening."""

from harness.record.run import ScenarioResult, StepResult


class Progress:
    """Shows nothing; a display overrides what it wants to hear of."""

    def scenario_started(self, result: ScenarioResult) -> None: ...

    def step_started(self, title: str) -> None: ...

    def step_finished(self, step: StepResult) -> None:
        """Called for top-level steps; nested ones come inside them."""

    def advanced(self, what: str, done: int, total: int) -> None: ...

    def warned(self, news: str) -> None:
        """Of something that the result will tell in full, but not soon."""

    def scenario_finished(self, result: ScenarioResult) -> None: ...

    def retell(self, result: ScenarioResult) -> None:
        """All at once, for a scenario that ran elsewhere or earlier."""
        self.scenario_started(result)
        for step in result.steps:
            self.step_finished(step)
        self.scenario_finished(result)
