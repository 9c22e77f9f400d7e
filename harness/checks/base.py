"""Defines the base class of all checks, the catalogue that finds a check by its name, and helpers for checks."""

from collections.abc import Callable
from typing import ClassVar

from harness.errors import Aspect, Failed, Inconclusive, Unknown
from harness.process.host import host
from harness.runtime.context import Context
from harness.syntax.kinds import Catalogue, Kind
from harness.syntax.reading import list_of, non_empty
from harness.syntax.variables import Variables


def _stray_hint(word: str) -> str | None:
    return "to look for text, write {output: TEXT}" if not word.isidentifier() else None


_SHARED_MODULES = {
    "files": ["file"],
    "logic": ["not"],
    "paints": ["key_to_paint", "paint_rate"],
    "processes": ["exit"],
    "terminal": ["on_terminal", "terminal_restored"],
    "window": ["element", "heap_growth", "js", "page_errors", "reloads", "screen"],
}
"""Lists, by module, the checks whose name is not the name of their module."""

CHECKS: Catalogue["Check"] = Catalogue(
    "check", __package__, _SHARED_MODULES, [_stray_hint], entry_points="crash_harness.checks"
)


class Check(Kind):
    """This is the base class of all checks. The docstring of a subclass is its entry in the reference."""

    reads_output: ClassVar[bool] = False
    """Whether the check looks for printed text.

    If so, `wait` judges the check whenever new output arrives, and can pause the app at the matching line.
    """

    needs_final_judgement: ClassVar[bool] = False
    """Whether `watch` must also call `judge` when it ends, because `keep` tests only a part of the check."""

    only_reads_files: ClassVar[bool] = False

    keeps_nothing: ClassVar[bool] = False
    """Whether judging leaves no state in the run, so that a sweep may reuse one run for several crash states."""

    covers_whole_run: ClassVar[bool] = False
    """Whether earlier launches can make the check pass, so that a pass says nothing about the latest launch."""

    @property
    def holds_of_an_idle_app(self) -> bool:
        """Return whether the check can pass before a launched app has done anything."""
        return self.only_reads_files

    def only_reads_traces(self, context: Context) -> bool:
        """Return whether the check reads only what the app has written or printed, and not the app's live state."""
        return self.only_reads_files or self.reads_output

    def is_about(self, path: str, context: Context) -> bool:
        """Return whether the check depends on this file. If that file changes, `wait` knows that the app was active."""
        return False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        CHECKS.add(cls)

    def judge(self, context: Context) -> str:
        """Return a few words on what was seen if the check passes. Otherwise raise one of the `harness.errors`."""
        raise NotImplementedError

    def refute(self, context: Context, title: str) -> str:
        """Judge the opposite of this check, for the `not` check.

        A check that has options about content, such as the text in a file, overrides this to negate only those options.
        Its other conditions, such as that the file exists, must still pass.
        """
        return turn_round(lambda: self.judge(context), f"{title} holds")

    def follow(self, context: Context) -> Callable[[], str]:
        """Return the function that `wait` calls again and again, until it returns without raising."""
        return lambda: judge_without_locking_files(self, context)

    def keep(self, context: Context) -> Callable[[], str]:
        """Return the function that `watch` calls again and again. That function raises if the check fails."""
        return lambda: judge_without_locking_files(self, context)


CHECK = CHECKS.reader
CHECK_LIST = non_empty(list_of(CHECK), "a check")


def judge_without_locking_files(check: Check, context: Context) -> str:
    """Judge a check, and pause the app meanwhile if reading the app's files could block the app on this system.

    On Windows, the app cannot replace a file while we have the file open, or even while we ask for its size.
    """
    if host.open_files_are_in_the_way and not check.reads_output and check.only_reads_traces(context):
        try:
            with context.processes.stilled():
                return check.judge(context)
        # The app may have been paused while it had the file open. `wait` will try again.
        except PermissionError as error:
            raise Unknown(f"{error.filename} is in use, or may not be read", final=False) from None
    return check.judge(context)


def turn_round(question: Callable[[], object], claim: str) -> str:
    """Call `question` and invert its outcome: return its message if it fails, and raise Failed if it passes.

    If the outcome is inconclusive, raise Unknown. `claim` says what is true if `question` passes, such as "file: a.json
    holds". The message of the Failed begins with that text.
    """
    try:
        seen = question()
    except Inconclusive as problem:
        message = f"cannot tell whether it fails: {problem.message}"
        raise Unknown(message, actual=problem.actual, final=problem.final) from None
    except Failed as no:
        return no.message
    raise Failed(f"{claim}, and should not", expected="that it fails", actual=str(seen or "it holds"))


def fail_for(faults: list[Failed]) -> None:
    """Raise one failure that combines all the given failures. Do nothing if the list is empty."""
    if faults:
        raise Failed(
            "; ".join(fault.message for fault in faults),
            expected=", ".join(fault.expected for fault in faults if fault.expected) or None,
            actual=", ".join(fault.actual for fault in faults if fault.actual) or None,
            parts=[part for fault in faults for part in fault.parts or [Aspect(fault.expected or "", fault.message)]],
        )


def require_snapshot(name: str, variables: Variables) -> None:
    """Raise ValueError unless an earlier step takes this snapshot. The `crash` snapshot is checked only at run time."""
    if name != "crash" and name not in variables.snapshots and not variables.has_unforeseen_names:
        raise ValueError(f"no earlier step takes a snapshot called {name!r}")
