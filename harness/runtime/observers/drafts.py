"""Keeps what a `draft` step has learnt, for the `restored` check that follows the crash."""

from typing import NamedTuple

from harness.runtime.context import RunContext
from harness.runtime.observers.base import RunObserver


class TypedDraft(NamedTuple):
    buttons: set[str]
    """The captions of the buttons that the app showed before the crash."""
    time_given: float
    saved_after: float | None
    """The seconds from the last key until the text was in a file, or None if it was not found in any."""


class Drafts(RunObserver):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self.typed: dict[str, TypedDraft] = {}
        """The drafts that have been typed, by their text."""
