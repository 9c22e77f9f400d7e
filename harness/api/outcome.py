"""Stores a run that was started from Python, and turns its verdict into an exception."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from click import unstyle

from harness.errors import Misuse
from harness.record.masking import Masker
from harness.record.run import Run
from harness.record.store import RunStore, copy_to_latest
from harness.record.verdict import Verdict
from harness.report import text
from harness.report.inert import inert
from harness.report.page import document, frame
from harness.suite.execution import storing


class NotPassed(Exception):
    """Raised when a run does not pass. The exception's text is the report.

    `folder` is the stored run's folder, or None if the run could not start.
    """

    def __init__(self, report: str, folder: Path | None = None) -> None:
        super().__init__(report)
        self.folder = folder


class ScenarioFailed(NotPassed, AssertionError):
    """FAIL: the app is at fault."""


class ScenarioUnknown(NotPassed):
    """UNKNOWN or bad usage: no judgement was possible.

    This is not an AssertionError, so it cannot be taken for FAIL.
    """


def refusal(misuse: Misuse) -> ScenarioUnknown:
    """Convert bad usage into the exception that the API raises, with secrets masked."""
    return ScenarioUnknown("\n".join(map(inert, f"UNKNOWN: {Masker().text(misuse.message)}".split("\n"))))


@contextmanager
def publishing(store: RunStore) -> Iterator[None]:
    """When the block ends, store the run and write its report. After Ctrl-C, do that and then raise the interrupt."""
    with storing(store):
        yield
    with suppress(OSError):  # A full disk must not hide the verdict.
        document.write(store.run, store.folder)
    copy_to_latest(store.folder)
    if store.run.interrupted:
        raise KeyboardInterrupt


def objection(store: RunStore) -> NotPassed | None:
    """Return the exception to raise for this run, or None if the run passed."""
    run = store.run
    if run.exit_code == 0:
        return None
    kind, verdict = (ScenarioFailed, Verdict.FAIL) if run.exit_code == 1 else (ScenarioUnknown, Verdict.UNKNOWN)
    failures = [*(each for result in run.scenarios for each in result.failures), *run.failures]
    first = next((each.message for each in failures if each.verdict is verdict), "it did not finish")
    headline = f"{verdict.name}: " + inert(first.partition("\n")[0])
    lines = [headline, "", *_report_lines(run), inert(f"report: {store.folder / frame.NAME}")]
    return kind(unstyle("\n".join(lines)), store.folder)


def _report_lines(run: Run) -> Iterator[str]:
    for result in run.scenarios:
        if result.verdict is not Verdict.PASS:
            yield text.heading(result)
            for step in result.steps:
                yield from text.step_lines(step, verbose=False)
            yield from (*text.outcome_lines(result), "")
    if run.failures or len(run.scenarios) > 1:
        yield from text.summary_lines(run)
