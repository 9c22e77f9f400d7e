"""Turns a raised problem into a recorded failure, and defines the doubts that can excuse a failure."""

from dataclasses import dataclass

from msgspec.structs import replace

from harness.errors import Aspect, FailureCause, Misuse, Problem, Stalled, Unknown
from harness.record.identity import Part, digest, stable_names, without_numbers
from harness.record.run import Failure
from harness.record.verdict import Verdict
from harness.syntax.nodes import Place


class Ended(Exception):
    """Raised to end the scenario. The exception carries the failures that ended it."""

    def __init__(self, failures: list[Failure]) -> None:
        super().__init__(failures[0].message)
        self.failures = failures


@dataclass(frozen=True)
class Doubt:
    """A reason, such as a full disk, why a run's failures may not be the app's fault. It makes them UNKNOWN.

    Add one to `context.evidence.doubts`. It takes effect when the run's verdict is decided.
    """

    cause: FailureCause
    before: str = ""
    """Text to put in front of each failure's message."""
    after: str = ""
    """Text to put behind each failure's message."""
    instead: str = ""
    """Text to show in place of each failure's message. The old message moves to the failure's `actual` field."""

    def applied_to(self, found: Failure) -> Failure:
        found = replace(found, verdict=Verdict.UNKNOWN, cause=self.cause)
        if self.instead:
            return replace(found, message=self.instead, expected=None, actual=found.message)
        return replace(found, message=f"{self.before}{found.message}{self.after}")


def failure(problem: Problem, place: Place | None, subject: str = "") -> Failure:
    """Convert a problem into a failure that points to this place in the scenario.

    `subject` is the step or check as it was typed. It decides the failure's id, which thus survives edits elsewhere in
    the file. With no subject, the message decides.
    """
    subject = subject or without_numbers(problem.message)
    parts = problem.parts or [Aspect("", problem.message)]
    names = stable_names(each.key for each in parts)
    return Failure(
        message=problem.message,
        verdict=Verdict.UNKNOWN if isinstance(problem, Unknown) else Verdict.FAIL,
        cause=problem.cause,
        file=place.extended_file if place else None,
        line=(place.line or None) if place else None,
        source=place.text if place else None,
        expected=problem.expected,
        actual=problem.actual,
        misuse=isinstance(problem, Misuse),
        stalled=isinstance(problem, Stalled),
    ).made_of(
        Part(digest(subject, names[key]), message, step=digest(subject), file=file, way=without_numbers(way))
        for key, message, file, way in parts
    )
