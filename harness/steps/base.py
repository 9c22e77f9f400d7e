"""Defines the base class of all steps, and the catalogue that finds a step by its name."""

from enum import Enum, auto
from typing import Any, ClassVar

from harness.checks.base import CHECKS
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.syntax.forms import Spec, option
from harness.syntax.ignored import Ignored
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
    """Says whether a step can run while the app is paused after printing, as it is for a `wait` step with `exact`."""

    NEEDS_FREE_APP = auto()
    WORKS_ON_HELD_APP = auto()
    ONLY_LOOKS = auto()
    """The step only observes, so an app that is paused stays paused."""
    EXACT_MARKER = auto()


class Step(Kind):
    """This is the base class of all steps. The docstring of a subclass is its entry in the reference."""

    urgent: ClassVar[bool] = False
    """Whether the step must follow the previous one at once, without even a line of progress in between."""
    changes_files: ClassVar[bool] = False
    """Whether the step itself writes to the sandbox. A sweep must record such changes too."""
    gives_time: ClassVar[bool] = True
    """Whether a relaunched app has time to work during this step, so that the checks after it do not come too early."""
    only_judges: ClassVar[bool] = False
    """Whether later steps do not depend on this one, so that they can still run after it has failed."""
    types_text: ClassVar[bool] = False
    """Whether the step's argument is text for the app, which may be a password."""
    pace: ClassVar[Pace] = Pace.NEEDS_FREE_APP

    typed_no_password = False
    """`perform` sets this if it saw that none of its text went into a password field."""

    name = option(
        NAME,
        "The step's title in reports. The failures of a `wait`, `expect` or `watch` begin with it, and `from` "
        "refers to a command or companion by it.",
    )
    timeout = option(
        DURATION,
        "How long the step may wait for the app. For a step that contains steps, the limit covers all of them.",
    )
    if_seen = option(
        REGEX, "Skips the step unless matching text was printed between the end of `setup` and the latest crash."
    )

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        STEPS.add(cls)

    @classmethod
    def pace_of(cls, spec: Spec[Any]) -> Pace:
        """Return whether this step can run while the app is paused. Override this if the step's fields decide that."""
        return cls.pace

    def perform(self, context: RunContext, record: StepResult) -> None:
        """Perform the step, or raise one of the `harness.errors`. Put a few words on the outcome in `record.detail`."""
        raise NotImplementedError


STEP_LIST = non_empty(list_of(STEPS.reader), "a step")
NEVER_WAITS = Ignored("timeout", why="this step never waits; remove `timeout`, or move it to a `wait` step after it")
"""A step that never looks at its deadline lists this in its `ignores`."""
