"""Formats the small pieces that all text reports share: verdicts, indented blocks and failures."""

from collections.abc import Iterator

from click import style

from harness.record.run import Failure
from harness.record.verdict import Verdict
from harness.report.inert import inert

COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.UNKNOWN: "yellow"}
MARKS = {Verdict.PASS: "✓", Verdict.FAIL: "✗", Verdict.UNKNOWN: "?"}


def dim(text: str) -> str:
    return style(text, dim=True)


def badge(verdict: Verdict) -> str:
    return style(verdict.name, fg=COLOURS[verdict], bold=True)


def block(text: str, lead: str) -> Iterator[str]:
    """Yield the lines of a text, with `lead` before the first and the others indented to match."""
    for number, line in enumerate(text.rstrip("\n").split("\n")):
        yield (" " * len(lead) if number else lead) + inert(line)


def failure_lines(failure: Failure, file: str) -> Iterator[str]:
    first, *rest = block(failure.message, "    ")
    yield f"  {badge(failure.verdict)} {first.lstrip()}"
    yield from rest
    if failure.line:
        yield dim(f"    {inert(failure.file or file)}:{failure.line}")
        if failure.source:
            yield f"    {dim(f'{failure.line} |')} {inert(failure.source.strip())}"
    for label, value in (("expected: ", failure.expected), ("actual:   ", failure.actual)):
        if value is not None:
            yield from block(value, f"    {label}")
    if failure.id and failure.verdict is Verdict.FAIL:
        yield dim(f"    id: {inert(failure.id)}")
