"""What a step is."""

from enum import Enum, auto
from typing import Any, ClassVar

from harness.checks.base import CHECKS
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.syntax.forms import Spec, option
from harness.syntax.kinds import Catalogue, Kind
from harness.syntax.readers import DURATION, NAME, REGEX
from harness.syntax.reading import list_of, non_empty


def _stray_hint(word: str) -> str | None:
    return f"{word} is a check; put it under expect or wait" if word in CHECKS.kinds else None


_SHARED_MODULES = {
    "app": ["launch", "quit", "send"],
    "commands": ["run", "shell", "start"],
    "crash": ["freeze", "thaw"],
    "files": ["copy", "damage", "snapshot", "write"],
    "flow": ["repeat", "sleep"],
    "manifests": ["each_manifest"],
    "relay": ["disrupt"],
    "terminal": ["resize"],
    "window": ["click", "dialog", "drag", "eval", "press", "type", "upload"],
}
"""Lists, by module, the steps whose name is not the name of their module."""

STEPS: Catalogue["Step"] = Catalogue("step", __package__, _SHARED_MODULES, [_stray_hint])
CHECKS.stray_hints.append(lambda word: f"{word} is a step; check the indentation" if word in STEPS.kinds else None)


class Pace(Enum):
    """How a step gets on with an app that is held at each write, on the way to an exact marker."""

    NEEDS_FREE_APP = auto()
    WORKS_ON_HELD_APP = auto()
    ONLY_LOOKS = auto()
    """An app that is held stays so."""
    EXACT_MARKER = auto()


class Step(Kind):
    """Its docstring says what it does, and is its entry in the reference."""

    urgent: ClassVar[bool] = False
    """Nothing may come between the step before and this one, not even a line of progress."""
    changes_files: ClassVar[bool] = False
    """It writes to the sandbox itself, so a sweep has to be told."""
    gives_time: ClassVar[bool] = True
    """A relaunch gets to work while it runs, so checks after it are not premature."""
    pace: ClassVar[Pace] = Pace.NEEDS_FREE_APP

    name = option(
        NAME,
        "Its title in reports. It leads the failures of a `wait`, `expect` or `watch`, "
        "and is what `from` calls a command or companion.",
    )
    timeout = option(DURATION, "How long it may wait on the app; for a step that holds steps, on all of them.")
    if_seen = option(REGEX, "Skip it unless this was printed between the end of `setup` and the latest crash.")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        STEPS.add(cls)

    @classmethod
    def pace_of(cls, spec: Spec[Any]) -> Pace:
        """For a step whose pace depends on its fields."""
        return cls.pace

    def perform(self, context: RunContext, record: StepResult) -> None:
        """Do it, or raise one of the `harness.errors`. A few words on the outcome go in `record.detail`."""
        raise NotImplementedError


STEP_LIST = non_empty(list_of(STEPS.reader), "a step")
