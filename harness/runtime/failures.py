"""How a problem becomes a failure in the record, and ends the scenario."""

from harness.errors import Misuse, Problem, Stalled, Unknown
from harness.record.run import Failure
from harness.record.verdict import Verdict
from harness.syntax.nodes import Place


class Ended(Exception):
    """The scenario is over, for these reasons."""

    def __init__(self, failures: list[Failure]) -> None:
        super().__init__(failures[0].message)
        self.failures = failures


def failure(problem: Problem, place: Place | None) -> Failure:
    return Failure(
        message=problem.message,
        verdict=Verdict.UNKNOWN if isinstance(problem, Unknown) else Verdict.FAIL,
        cause=problem.cause,
        line=(place.line or None) if place else None,
        source=place.text if place else None,
        expected=problem.expected,
        actual=problem.actual,
        misuse=isinstance(problem, Misuse),
        stalled=isinstance(problem, Stalled),
    )
