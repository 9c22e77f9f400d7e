"""What a check is."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from harness.errors import Failed, Inconclusive, Unknown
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
    """Its docstring says when it holds, and is its entry in the reference."""

    reads_output: ClassVar[bool] = False
    """It is a marker: `wait` judges it as soon as there is new output, and can hold the app at it."""

    keeps_loosely: ClassVar[bool] = False
    """Its `keep` leaves something out, so `watch` ends with `judge`."""

    only_reads_files: ClassVar[bool] = False

    keeps_nothing: ClassVar[bool] = False
    """Judging it leaves the run as it was, so a sweep may judge one state after another in the same run."""

    covers_whole_run: ClassVar[bool] = False
    """Earlier launches are enough for it to hold, so it says nothing of the latest."""

    @property
    def holds_of_an_idle_app(self) -> bool:
        """It can hold of a launch that has not done anything yet, so it is no sign of life."""
        return self.only_reads_files

    def only_reads_traces(self, context: Context) -> bool:
        """It is about what the app has written or printed, and not about how it is now."""
        return self.only_reads_files or self.reads_output

    def is_about(self, path: str, context: Context) -> bool:
        """If the app has changed this file, a `wait` for the check has seen it work."""
        return False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        CHECKS.add(cls)

    def judge(self, context: Context) -> str:
        """Return a few words on what was seen, or raise one of the `harness.errors`."""
        raise NotImplementedError

    def refute(self, context: Context, title: str) -> str:
        """What `not` calls. A check with options about content requires the rest, and turns round only those."""
        return turn_round(lambda: self.judge(context), f"{title} holds")

    def follow(self, context: Context) -> Callable[[], str]:
        """What `wait` calls until it returns."""
        return lambda: judge_out_of_the_way(self, context)

    def keep(self, context: Context) -> Callable[[], str]:
        """What `watch` calls again and again."""
        return lambda: judge_out_of_the_way(self, context)


CHECK = CHECKS.reader
CHECK_LIST = non_empty(list_of(CHECK), "a check")


def judge_out_of_the_way(check: Check, context: Context) -> str:
    """Where a file cannot be replaced while we have it open, or only ask its size, the app must not try meanwhile."""
    if host.open_files_are_in_the_way and not check.reads_output and check.only_reads_traces(context):
        try:
            with context.processes.stilled():
                return check.judge(context)
        except PermissionError as error:  # it may have been stopped with the file in its hands; `wait` looks again
            raise Unknown(f"{error.filename} is in use, or may not be read", final=False) from None
    return check.judge(context)


def turn_round(question: Callable[[], object], claim: str) -> str:
    """Holds on a real "no" from the question, and returns its words. `claim` says what a "yes" means."""
    try:
        seen = question()
    except Inconclusive as problem:
        message = f"cannot tell whether it fails: {problem.message}"
        raise Unknown(message, actual=problem.actual, final=problem.final) from None
    except Failed as no:
        return no.message
    raise Failed(f"{claim}, and should not", expected="that it fails", actual=str(seen or "it holds"))


def refuse_ignored(check: Check, keys: Iterable[str], why: str) -> None:
    """For `validate`: none of these options may have been given."""
    if given := [key for key in keys if check.fields[key][0] in vars(check)]:
        raise ValueError(f"{given[0]} would be ignored: {why}")


def fail_for(faults: list[Failed]) -> None:
    """One failure for all the ways in which one thing is wrong."""
    if faults:
        raise Failed(
            "; ".join(fault.message for fault in faults),
            expected=", ".join(fault.expected for fault in faults if fault.expected) or None,
            actual=", ".join(fault.actual for fault in faults if fault.actual) or None,
        )


def require_snapshot(name: str, variables: Variables) -> None:
    """For `rehearse`. A missing `crash` is left to the run, where it is UNKNOWN."""
    if name != "crash" and name not in variables.snapshots and not variables.has_unforeseen_names:
        raise ValueError(f"no earlier step takes a snapshot called {name!r}")
