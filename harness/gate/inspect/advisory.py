"""Defines the exception with which a gate reports a finding that does not affect the overall verdict."""

from harness.errors import Problem
from harness.record.verdict import Verdict


class Advisory(Problem):
    """A gate found something that is reported but not counted. With --strict, an advisory FAIL does count."""

    def __init__(self, verdict: Verdict, message: str) -> None:
        super().__init__(message)
        self.verdict = verdict
