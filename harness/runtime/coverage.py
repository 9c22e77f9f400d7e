"""What the steps so far have judged, so that a run which looked at nothing cannot pass."""

from dataclasses import dataclass, field

from harness.runtime.sandbox.listing import Listing
from harness.syntax.nodes import Place

_NOT_AWAITED = (
    "this launch was judged before it had done anything; first wait for a line that it prints, its exit, "
    "its port or its window, or use watch"
)


@dataclass
class Coverage:
    in_setup: bool = False
    unjudged_crash: Place | None = None
    """The latest crash, until a check is judged after it."""
    idle: dict[Place, str] = field(default_factory=dict)
    """Steps and checks that had nothing to do, and why."""
    exercised: set[Place] = field(default_factory=set)
    unseen: dict[tuple[Place, str], bool] = field(default_factory=dict)
    """What must be seen at least once, with the complaint for when it never was; true until then."""
    relaunch: Place | None = None
    """The latest launch, until a step has given it time or has seen it work."""
    files_at_relaunch: Listing | None = None
    """None for the first launch."""

    def begin_anew(self, crash: Place) -> None:
        """For the next state of a sweep. Copies keep what they have."""
        self.unjudged_crash, self.idle, self.exercised, self.unseen = crash, {}, set(), {}

    def need(self, place: Place, complaint: str, *, seen: bool) -> None:
        self.unseen[place, complaint] = not seen and self.unseen.get((place, complaint), True)

    def note_relaunch(self, *, awaited: bool) -> None:
        if self.relaunch:
            self.need(self.relaunch, _NOT_AWAITED, seen=awaited)
        if awaited:
            self.relaunch = None

    def add(self, other: "Coverage") -> None:
        """Over the states of a sweep, what any one of them judged counts as judged."""
        self.idle |= other.idle
        self.exercised |= other.exercised
        for (place, complaint), unseen in other.unseen.items():
            self.need(place, complaint, seen=not unseen)
        self.unjudged_crash = self.unjudged_crash and other.unjudged_crash
