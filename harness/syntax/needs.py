"""Describes what steps and checks need from a run, such as a display.

The module that provides a thing defines its `Need`, and each step or check lists its needs on its class.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Need:
    what: str


@dataclass(frozen=True)
class Needs:
    """Lists what a scenario's steps and checks need the run to provide, such as a display or samples of memory."""

    declared: frozenset[Need]
    is_open_ended: bool = False
    """Whether the steps come from Python code one at a time, so that a later step may need anything."""

    def __contains__(self, need: Need) -> bool:
        return need in self.declared

    def may_have(self, need: Need) -> bool:
        """Return whether a step has asked for this feature of the run, or a step that is still to come might do so."""
        return self.is_open_ended or need in self.declared
