"""Provides what you need to write a check of your own. Only the names in `__all__` are public; see docs/python.md."""

import functools
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from harness.checks import base
from harness.checks.usage import ChosenProcesses
from harness.errors import Failed, Inconclusive, NoAnswer, Problem, SawNothing, Unknown
from harness.runtime.context import Context
from harness.runtime.failures import Ended
from harness.runtime.journal.capture import Captured
from harness.runtime.observers.usage import SAMPLING, Sampler
from harness.runtime.observers.windows import DISPLAY
from harness.runtime.sandbox.listing import compare
from harness.runtime.snapshots import FILE_CONTENTS
from harness.syntax.forms import Field, option, required
from harness.syntax.kinds import argument
from harness.syntax.needs import Need
from harness.syntax.readers import (
    COMMAND,
    COUNT,
    COUNTS,
    DURATION,
    DURATIONS,
    FLAG,
    GLOB,
    PATH,
    PORT,
    REGEX,
    SIZE,
    SIZES,
    TEXT,
)
from harness.syntax.reading import choice, list_of, typed

__all__ = [
    "COMMAND",
    "COUNT",
    "COUNTS",
    "DISPLAY",
    "DURATION",
    "DURATIONS",
    "FILE_CONTENTS",
    "FLAG",
    "GLOB",
    "PATH",
    "PORT",
    "REGEX",
    "SAMPLING",
    "SIZE",
    "SIZES",
    "TEXT",
    "Check",
    "Context",
    "Failed",
    "Inconclusive",
    "NoAnswer",
    "SawNothing",
    "Unknown",
    "argument",
    "changed_files",
    "choice",
    "list_of",
    "option",
    "peak_memory",
    "printed_lines",
    "required",
    "run_command",
    "typed",
]


class Check(base.Check):
    """To write a check, subclass this class, and add a `judge` method and one `argument` field that names the check."""

    is_users = True

    @property
    def holds_of_an_idle_app(self) -> bool:
        return FILE_CONTENTS in self.needs

    def is_about(self, path: str, context: Context) -> bool:
        return FILE_CONTENTS in self.needs

    def __init_subclass__(cls) -> None:
        if sum(isinstance(field, Field) and field.is_argument for field in vars(cls).values()) > 1:
            raise TypeError("a check has one argument() field; declare the others with option()")
        if not isinstance(cls.needs, Collection) or not all(isinstance(need, Need) for need in cls.needs):
            raise TypeError("needs must be a list of DISPLAY, SAMPLING or FILE_CONTENTS, as in needs = [SAMPLING]")
        cls.covers_whole_run = SAMPLING in cls.needs
        author = next(each for each in cls.__mro__ if "judge" in vars(each))
        # A `judge` that is inherited from another check is already wrapped, but one from a plain mixin is not.
        if author is cls or not issubclass(author, base.Check):
            cls.judge = _guarded(cls.judge)  # type: ignore[method-assign, assignment]
        super().__init_subclass__()


def run_command(context: Context, argv: list[str]) -> Captured:
    """Run a command in `$data` until it ends, within the step's timeout.

    The result has the attributes `status`, `stdout` and `stderr`.
    """
    return context.capture(argv)


def printed_lines(context: Context) -> list[str]:
    """Return every complete line that the app, commands and companions have printed since the end of `setup`."""
    return [line for printed in context.output.printed() for line in printed.lines]


def changed_files(context: Context, since: str = "crash") -> list[Path]:
    """Return the sandbox's files that were removed, added or changed since a snapshot.

    The check must list `FILE_CONTENTS` in its `needs`.
    """
    snapshots = context.snapshots
    if not snapshots.reads_content or since not in snapshots.listings:
        raise Unknown(
            f"there is no snapshot {since!r} of the files' contents; does the check's `needs` have FILE_CONTENTS?"
        )
    return sorted(Path(path) for paths in compare(snapshots.listings[since], snapshots.scan()) for path in paths)


def peak_memory(context: Context) -> int:
    """Return the most memory, in bytes, that the app's processes have used together.

    The check must list `SAMPLING` in its `needs`.
    """
    sampler = context.observers.of(Sampler)
    if not sampler.is_judged:
        raise Unknown("the app was not sampled often enough; add SAMPLING to the check's `needs`")
    sampler.sample()
    app = ChosenProcesses(sampler, None)
    app.require("memory")
    return app.peak("memory")


def _guarded(judge: Callable[[Any, Context], object]) -> Callable[[Any, Context], str]:
    """Wrap a user's `judge` method so that a bug in it gives UNKNOWN, and not a pass, a failure or a traceback."""

    @functools.wraps(judge)
    def guarded(check: Check, context: Context) -> str:
        lead = f"the check {check.kind!r} of {type(check).__module__}"
        try:
            seen = judge(check, context)
        except (Problem, Ended):
            raise
        except AssertionError as error:
            raise Failed(str(error) or f"an assertion of {lead} failed") from None
        except (Exception, SystemExit) as error:
            raise Unknown(f"{lead} broke: {type(error).__name__}: {error}") from None
        if not isinstance(seen, str):
            raise Unknown(f"{lead} returned {seen!r}; it must return text to pass, or raise Failed to fail")
        return seen

    return guarded
