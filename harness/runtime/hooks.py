"""Defines the hooks through which an observer follows a run."""

from typing import TypeVar

from harness.process.messages import TraceOrders
from harness.runtime.processes import Started


class Observer:
    """Follows one run. Every hook is called on the main thread, and must be cheap when it has nothing to do."""

    def before_launch(self, argv: list[str], env: dict[str, str]) -> None:
        """Called before each launch of the app. The hook may add variables to `env`."""

    def before_command(self, env: dict[str, str]) -> None:
        """Called before a command or a companion starts. The hook may add variables to `env`."""

    def complete_environment(self, env: dict[str, str]) -> None:
        """Called before any program starts, once `env` has the scenario's own variables. The hook may extend them."""

    def launched(self, launch: Started) -> None: ...

    def record(self, orders: TraceOrders | None) -> None:
        """Called when a sweep starts to record changes to the sandbox, and with None just before it stops."""

    def tick(self) -> None:
        """Called repeatedly while a step waits, at least once in every `monitor.TICK` seconds."""

    def catch_up(self) -> None:
        """Called before output is judged. The hook must append any output that it holds to the journal."""
        self.tick()

    def snapshot(self, name: str) -> None:
        """Called when a snapshot is taken. The snapshot named `crash` is taken just after the kill."""

    def explain_failure(self) -> None:
        """Called after a failure, before the app is killed. The hook may add notes and attachments to the result."""

    def finish(self) -> None:
        """Called after the last step, before the app is killed. The hook may add figures to the result."""

    def close(self) -> None:
        """Called at the end of every run, after all its processes have been killed."""


SomeObserver = TypeVar("SomeObserver", bound=Observer)


class Observers(list[Observer]):
    def of(self, kind: type[SomeObserver]) -> SomeObserver:
        return next(each for each in self if isinstance(each, kind))
