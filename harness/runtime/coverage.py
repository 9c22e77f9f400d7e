"""Notes what the steps have really judged, so that a run which tested nothing cannot pass."""

from collections import Counter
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
    """The place of the latest `crash` step, or None once a check has been judged after it."""
    idle: dict[Place, str] = field(default_factory=dict)
    """The steps and checks that found nothing to act on, each with the reason."""
    exercised: set[Place] = field(default_factory=set)
    """The steps and checks that did find something to act on, at least once. A check that failed is one."""
    unseen: dict[tuple[Place, str], bool] = field(default_factory=dict)
    """Things that must be seen at least once, each true until it is seen.

    Each key is a place in the scenario and the message to show if the thing is never seen.
    """
    relaunch: Place | None = None
    """The place of the latest `launch` step, or None once a step has waited for the app or has seen it work."""
    files_at_relaunch: Listing | None = None
    """The sandbox's files at the latest launch, or None if that was the first launch."""
    rounds_passed: Counter[Place] = field(default_factory=Counter)
    """How many times each step or check has passed. Only one that is repeated can pass more than once."""
    slept_at_random: bool = False
    """Whether a `sleep` has drawn its duration, so that chance decides what the later steps find."""

    def begin_anew(self, crash: Place) -> None:
        """Forget which checks have run, before a sweep tries its next crash state. Earlier copies are not affected."""
        self.unjudged_crash, self.idle, self.exercised, self.unseen = crash, {}, set(), {}

    def need(self, place: Place, complaint: str, *, seen: bool) -> None:
        """Record whether something that must happen at least once in the run has happened now.

        If no call with this `place` and `complaint` has `seen` true, `complaint` is reported at the end of the run.
        """
        self.unseen[place, complaint] = not seen and self.unseen.get((place, complaint), True)

    def note_relaunch(self, *, awaited: bool) -> None:
        """Note whether a step really waited for the latest launch to do something."""
        if self.relaunch:
            self.need(self.relaunch, _NOT_AWAITED, seen=awaited)
        if awaited:
            self.relaunch = None

    def add(self, other: "Coverage") -> None:
        """Merge in what was checked in another crash state of a sweep. A check counts as run if it ran in any state."""
        self.idle |= other.idle
        self.exercised |= other.exercised
        for (place, complaint), unseen in other.unseen.items():
            self.need(place, complaint, seen=not unseen)
        self.unjudged_crash = self.unjudged_crash and other.unjudged_crash
