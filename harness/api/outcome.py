"""A stored run for a caller in Python, and its verdict as an exception."""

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
from harness.report.page import document
from harness.suite.execution import storing


class NotPassed(Exception):
    """Its text is the report. `folder` holds the stored run; it is None if nothing could start."""

    def __init__(self, report: str, folder: Path | None = None) -> None:
        super().__init__(report)
        self.folder = folder


class ScenarioFailed(NotPassed, AssertionError):
    """FAIL: the app is at fault."""


class ScenarioUnknown(NotPassed):
    """UNKNOWN, or bad usage: no judgement was possible. It is no AssertionError, so it cannot be taken for FAIL."""


def refusal(misuse: Misuse) -> ScenarioUnknown:
    return ScenarioUnknown("\n".join(map(inert, f"UNKNOWN: {Masker().text(misuse.message)}".split("\n"))))


@contextmanager
def publishing(store: RunStore) -> Iterator[None]:
    """Store the run and write its report, even after Ctrl-C, which then goes on."""
    with storing(store):
        yield
    with suppress(OSError):  # a full disk must not cost the verdict
        document.write(store.run, store.folder)
    copy_to_latest(store.folder)
    if store.run.interrupted:
        raise KeyboardInterrupt


def objection(store: RunStore) -> NotPassed | None:
    """None for a run that passed."""
    run = store.run
    if run.exit_code == 0:
        return None
    kind, verdict = (ScenarioFailed, Verdict.FAIL) if run.exit_code == 1 else (ScenarioUnknown, Verdict.UNKNOWN)
    failures = [*(each for result in run.scenarios for each in result.failures), *run.failures]
    first = next((each.message for each in failures if each.verdict is verdict), "it did not finish")
    headline = f"{verdict.name}: " + inert(first.partition("\n")[0])
    lines = [headline, "", *_report_lines(run), inert(f"report: {store.folder / document.NAME}")]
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
