"""The ways in which a step or a check ends other than by holding."""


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
    ) -> None:
        super().__init__(message)
        self.message = message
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
