"""What a cause is."""

from collections.abc import Callable
from dataclasses import dataclass, field

from harness.sweep import patterns
from harness.sweep.model.history import State
from harness.sweep.patterns import Pattern
from harness.sweep.recover.trials import Trial, shape

Fails = Callable[[Trial, State], bool]
"""Runs the recovery on another state of the same recording."""


@dataclass(eq=False)
class Cause:
    pattern: Pattern
    trials: list[Trial]
    witness: Trial
    """The state to show, which may have lost less than any that was tried."""
    paths: list[str] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)
    lost_in_words: list[str] = field(default_factory=list)

    @property
    def kind(self) -> object:
        lacks_fsync = self.lost and self.pattern in (patterns.EARLY_ACK, patterns.UNSYNCED)
        return patterns.UNSYNCED if lacks_fsync else self.pattern, self.witness.state.fault, bool(self.witness.after)

    def is_like(self, other: "Cause") -> bool:
        ours, theirs = self.witness, other.witness
        if self.kind != other.kind:
            return False
        same_file = not set(map(shape, self.paths)).isdisjoint(map(shape, other.paths))
        return same_file or (ours.line == theirs.line and self.pattern is not patterns.STALE_LOCK)
