"""Defines the exceptions by which a step or a check reports that it did not pass, and their typed causes."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple


class FailureCause(StrEnum):
    """The kind of a failure. Code decides by this, and never by the message, which is only for people.

    Add a member when some code needs to recognise a new kind of failure. The values are stored in `run.json`.
    """

    OTHER = "other"
    """No code needs to tell this failure from others."""
    REFUSED_WRITE = "refused-write"
    """Confinement refused a write outside the sandbox, which may explain the run's other failures."""
    DISRUPTION_MISSED = "disruption-missed"
    """A `disrupt` step took effect fewer times than it asked for."""
    CLOCK_NOT_MOVED = "clock-not-moved"
    """A `suspend` step could not move the clock of some program."""
    INTERRUPTED = "interrupted"
    """Ctrl-C or a test runner stopped the run."""
    SETUP_FAILED = "setup-failed"
    """The run's `setup` failed, so the behaviour under test was never reached."""
    MACHINE = "machine"
    """The machine hindered the app: the disk was full, Chromium's sandbox was forbidden, or the app was already
    running.
    """
    COULD_NOT_START = "could-not-start"
    """The app did not come up, but it may only need arguments or installation."""
    NOT_PROVED = "not-proved"
    """Under `--prove`, the scenario did not fail when its data was destroyed."""
    NOTHING_TO_DAMAGE = "nothing-to-damage"
    """A `damage` step found no file that matches."""
    DRAFT_LOST = "draft-lost"
    """The app came up again with a text field, but the typed text is neither there nor in a file."""
    DRAFT_NOT_SHOWN = "draft-not-shown"
    """The app came up again with a text field, and the typed text is only in a file."""
    NO_CRASH_POINT = "no-crash-point"
    """The work of a sweep changed no file, so there was no moment at which to crash it."""


class Aspect(NamedTuple):
    """One of the things that a problem reports. Its `key` is the same in every run.

    In a sweep, `file` and `way` tell apart the aspects that share a key. They count only in those states where chance
    has no part in them.
    """

    key: str
    message: str
    file: str = ""
    """The path of the damaged file, from the sandbox's root."""
    way: str = ""
    """What is wrong. The numbers in it do not count."""


class Problem(Exception):
    """An error whose message is meant for the user. `final` means that waiting longer cannot change the outcome.

    A message that reports several things has `parts`. `xfail` and `--baseline` judge each part by itself.
    """

    final = False

    def __init__(
        self,
        message: str,
        *,
        expected: str | None = None,
        actual: str | None = None,
        final: bool | None = None,
        cause: FailureCause = FailureCause.OTHER,
        parts: Sequence[Aspect] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.cause = cause
        self.parts = parts
        self.expected = expected
        self.actual = actual
        if final is not None:
            self.final = final


class Failed(Problem):
    """The app is at fault."""


class Stalled(Failed):
    """Something did not happen in time. The report then shows what each process was doing."""


class Inconclusive(Failed):
    """A check got no answer, as when its script throws. The check fails, and `not` does not turn that into a pass."""


class NoAnswer(Stalled, Inconclusive):
    """Time ran out before a check got an answer."""


class Unknown(Problem):
    """No judgement was possible; the message says what is missing."""

    final = True


class SawNothing(Unknown):
    """A check found nothing to examine, such as no matching line.

    A sweep accepts this in one crash state if the check found something to examine in another.
    """

    final = False


class Misuse(Unknown):
    """The command line or the scenario is wrong, or a program is missing. The exit code is 2."""

    def listed(self) -> list[dict[str, object]]:
        """Return the mistakes as data for `--json`. The file and the line are None for a mistake that has no place."""
        return [{"file": None, "line": None, "message": self.message, "hint": None}]
