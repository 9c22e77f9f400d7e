"""Defines the base class of the observers that the runner creates for every run."""

from harness.runtime.context import RunContext
from harness.runtime.hooks import Observer


class RunObserver(Observer):
    def __init__(self, context: RunContext) -> None:
        self.context = context
