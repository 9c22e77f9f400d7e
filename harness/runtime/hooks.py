"""The hooks by which something follows a run from beside it."""

from typing import TypeVar

from harness.process.messages import TraceOrders
from harness.runtime.processes import Started


class Observer:
    """One for each run. Every hook is called on the main thread, and must be cheap when it has no work."""

    def before_launch(self, argv: list[str], env: dict[str, str]) -> None:
        """May add to `env`."""

    def before_command(self, env: dict[str, str]) -> None:
        """Before a command or a companion. May add to `env`."""

    def launched(self, launch: Started) -> None: ...

    def record(self, orders: TraceOrders | None) -> None:
        """A sweep begins to record the changes to the sandbox; or, with None, is about to stop."""

    def tick(self) -> None:
        """While a step waits, at least every `monitor.TICK`."""

    def catch_up(self) -> None:
        """Before output is judged: append to the journal whatever is due."""
        self.tick()

    def snapshot(self, name: str) -> None:
        """For `crash`, this comes just after the kill."""

    def explain_failure(self) -> None:
        """A step has failed and the app is as it was: add notes and attachments to the result."""

    def finish(self) -> None:
        """The steps are over and the app is not yet killed: add figures to the result."""

    def close(self) -> None:
        """Everything is killed. Always called."""


SomeObserver = TypeVar("SomeObserver", bound=Observer)


class Observers(list[Observer]):
    def of(self, kind: type[SomeObserver]) -> SomeObserver:
        return next(each for each in self if isinstance(each, kind))
