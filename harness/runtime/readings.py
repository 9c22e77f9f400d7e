"""What a run has read of its sandbox. A sweep need not run a state that differs from this one only elsewhere."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.syntax.globs import Glob


@dataclass
class Readings:
    lookup_list: Path
    """Where the tracers of its commands list the names that they look up."""
    globs: set[Glob] = field(default_factory=set)
    """What steps and checks have read within the harness."""
    is_complete: bool = True

    def note(self, globs: Iterable[Glob] | None) -> None:
        """None is from a step or check that does not say."""
        self.is_complete &= globs is not None
        self.globs.update(globs or ())
