"""The interface that each kind of window implements."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from harness.screen.diagnose.diagnosis import Diagnosis


class Assessment(NamedTuple):
    """The diagnosis of the facts that an engine has gathered so far."""

    diagnosis: Diagnosis
    is_settled: bool
    """Whether the diagnosis is final, so that there is no reason to wait for the deadline."""


class Engine(ABC):
    """Gathers facts about one kind of window. A new instance is made for each examination."""

    @abstractmethod
    def applies(self) -> bool:
        """Return whether the app currently has this kind of window. The first engine that applies is used."""

    @abstractmethod
    def step(self) -> Assessment | None:
        """Gather more facts without waiting for the app. Return None if they show that another engine applies."""

    @abstractmethod
    def annotate(self, diagnosis: Diagnosis) -> Diagnosis:
        """Return the final diagnosis with this engine's evidence or advice added.

        This is called on every engine, even one that did not make the diagnosis.
        """

    def close(self) -> None:  # noqa: B027
        """Release the engine's threads and connections, if it has any."""
