"""What the steps so far have judged, so that a run which looked at nothing cannot pass."""

from dataclasses import dataclass, field

from harness.syntax.nodes import Place


@dataclass
class Coverage:
    in_setup: bool = False
    unjudged_crash: Place | None = None
    """The latest crash, until a check is judged after it."""
    idle: dict[Place, str] = field(default_factory=dict)
    """Steps and checks that had nothing to do, and why."""
    exercised: set[Place] = field(default_factory=set)

    def add(self, other: "Coverage") -> None:
        """Over the states of a sweep, what any one of them judged counts as judged."""
        self.idle |= other.idle
        self.exercised |= other.exercised
        self.unjudged_crash = self.unjudged_crash and other.unjudged_crash
