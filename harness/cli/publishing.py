"""Writes all the requested reports of one run."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.cli.options import OutputOptions
from harness.errors import Misuse, Problem
from harness.record import store
from harness.record.masking import Masker
from harness.record.run import Failure, Run
from harness.record.verdict import Verdict
from harness.report import github, junit, styles, text
from harness.report.inert import inert
from harness.report.page import document, frame
from harness.report.terminal import TerminalProgress


def write_junit(run: Run, folder: Path, output: OutputOptions, *, is_draft: bool = False) -> None:
    """Write the JUnit XML, if it was asked for.

    A draft is written before the work, so that a killed run leaves a file which says that it did not finish. A pipe
    or standard output gets no draft, because the final XML could not replace it there.
    """
    if output.junit and not (is_draft and junit.is_stream(output.junit)):
        junit.write(run, folder, output.junit)


def publish(run: Run, folder: Path, output: OutputOptions, terminal: TerminalProgress) -> None:
    where = f"stored in {folder}"
    with _warning_if_unwritable(folder / frame.NAME, terminal):
        document.write(run, folder)
        where = f"report: {folder / frame.NAME}"
    store.copy_to_latest(folder)
    *summary, verdict = text.summary_lines(run)
    terminal.write([*summary, styles.dim(inert(where)), verdict])
    # Write the JUnit file before printing the run's JSON. If that file cannot be written, the error is printed as JSON
    # too, and standard output must not hold two JSON documents.
    write_junit(run, folder, output)
    if output.as_json:
        with suppress(BrokenPipeError):
            sys.stdout.buffer.write(_as_json(run))
    _tell_github(run, terminal)


def _as_json(run: Run) -> bytes:
    """Return the content of `run.json`, for `--json`.

    If mistakes in a scenario showed only while it ran, add them under `mistakes`, in the same form as the mistakes that
    are found before a run.
    """
    mistakes = [
        {"file": failure.file or result.file, "line": failure.line, "message": failure.message, "hint": None}
        for result in run.scenarios
        for failure in result.failures
        if failure.misuse
    ]
    if not mistakes:
        return store.encode(run)
    return json.dumps({**json.loads(store.encode(run)), "mistakes": mistakes}).encode() + b"\n"


def record_refusal(stored: store.RunStore, problem: Problem, output: OutputOptions) -> None:
    """Store and report a run that a problem stopped early, such as a build that cannot be unpacked."""
    stored.run.failures.append(Masker().record(Failure(message=problem.message, verdict=Verdict.UNKNOWN)))
    with suppress(OSError, Misuse):  # The original problem matters more than a failure to write its report.
        stored.save()
        document.write(stored.run, stored.folder)
        write_junit(stored.run, stored.folder, output)


def _tell_github(run: Run, terminal: TerminalProgress) -> None:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        terminal.write(github.annotations(run))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with _warning_if_unwritable(summary, terminal):
            github.append_summary(run, Path(summary))


@contextmanager
def _warning_if_unwritable(path: Path | str, terminal: TerminalProgress) -> Iterator[None]:
    """Turn a failure to write an optional report into a warning, so that the verdict is still delivered."""
    try:
        yield
    except OSError as error:
        terminal.write([inert(f"warning: cannot write {path}: {error.strerror}")])
