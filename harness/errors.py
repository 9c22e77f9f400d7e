"""The exceptions by which a step or a check says that it did not pass, and the causes that code can tell apart."""

from enum import StrEnum


class FailureCause(StrEnum):
    """The kind of a failure. Code decides by this, and never by the message, which is only for people.

    Add a member when some code needs to recognise a new kind of failure. The values are stored in `run.json`.
    """

    OTHER = "other"
    """No code needs to tell this failure from others."""
    REFUSED_WRITE = "refused-write"
    """Confinement refused a write outside the sandbox, which may explain the run's other failures."""
    DISRUPTION_MISSED = "disruption-missed"
    """A `disrupt` step did not strike as often as it was told to."""
    INTERRUPTED = "interrupted"
    """Ctrl-C or a test runner stopped the run."""
    SETUP_FAILED = "setup-failed"
    """Something went wrong while the test was being prepared, which says nothing about what it was to test."""
    MACHINE = "machine"
    """The machine was in the app's way: its disk was full, it forbade Chromium's sandbox, or another copy ran."""
    COULD_NOT_START = "could-not-start"
    """The app did not come up, but it may only need arguments or installation."""
    NOT_PROVED = "not-proved"
    """Under `--prove`, the scenario did not fail when its data was destroyed."""
    NOTHING_TO_DAMAGE = "nothing-to-damage"
    """A `damage` step found no file that matches."""
    NO_CRASH_POINT = "no-crash-point"
    """The work of a sweep changed no file, so there was no moment at which to crash it."""


class Problem(Exception):
    """Something to tell the user. `final` says that waiting longer cannot change it."""

    final = False

    def __init__(
        self,
        message: str,
        *,
        expected: str | None = None,
        actual: str | None = None,
        final: bool | None = None,
        cause: FailureCause = FailureCause.OTHER,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.cause = cause
        self.expected = expected
        self.actual = actual
        if final is not None:
            self.final = final


class Failed(Problem):
    """The app is at fault."""


class Stalled(Failed):
    """Something did not happen in time, so what the processes are doing is evidence."""


class Inconclusive(Failed):
    """The question got no answer, as when a script throws. That fails a check, but `not` cannot turn it round."""


class NoAnswer(Stalled, Inconclusive):
    """Time ran out."""


class Unknown(Problem):
    """No judgement was possible; the message says what is missing."""

    final = True


class SawNothing(Unknown):
    """There was nothing to judge. A sweep forgives this if some other state had something."""

    final = False


class Misuse(Unknown):
    """Bad usage, a bad scenario or a missing program: exit code 2."""
