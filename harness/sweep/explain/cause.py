"""Defines a cause: one known way of losing data, with the failed states that it explains."""

from collections.abc import Callable
from dataclasses import dataclass, field

from harness.sweep import patterns
from harness.sweep.model.history import State
from harness.sweep.model.operations import shape
from harness.sweep.patterns import Pattern
from harness.sweep.recover.trials import Trial

Fails = Callable[[Trial, State], bool]
"""Runs the recovery on a changed state of the trial's recording, and returns whether it fails."""


@dataclass(eq=False)
class Cause:
    pattern: Pattern
    trials: list[Trial]
    witness: Trial
    """The state that is shown to the user. It may be a shrunk one, which lost less than any that was tried."""
    paths: list[str] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)
    """The indexes of the operations that the witness lost."""
    lost_in_words: list[str] = field(default_factory=list)

    @property
    def marks(self) -> set[str]:
        """Return the keys by which causes are merged.

        Two causes share a key if they have the same pattern and fault, and also the same file or the same failing line.
        """
        lacks_fsync = self.lost and self.pattern in (patterns.EARLY_ACK, patterns.UNSYNCED)
        kind = (patterns.UNSYNCED if lacks_fsync else self.pattern).title, self.witness.state.fault
        lines = [] if self.pattern is patterns.STALE_LOCK else [self.witness.line]
        return {ascii((*kind, bool(self.witness.after), each)) for each in [*map(shape, self.paths), *lines]}

    def is_like(self, other: "Cause") -> bool:
        return not self.marks.isdisjoint(other.marks)
