"""Formats the release gate's table as lines of text."""

from collections.abc import Iterator

from click import style

from harness.record.gate import Comparison, GateResult
from harness.record.verdict import Verdict
from harness.report.inert import inert
from harness.report.styles import badge, dim

_VERDICT_WIDTH = max(len(verdict.name) for verdict in Verdict)


def gate_lines(gate: GateResult) -> Iterator[str]:
    yield from ("", f"{style('release gate', bold=True)}  {inert(gate.build)}", dim(f"SHA-256 {inert(gate.sha256)}"))
    if gate.kept:
        yield f"{dim('unpacked copy kept in')} {inert(gate.kept)}"
    yield ""
    names = [inert(row.name) for row in gate.gates]
    width = min(max(map(len, names), default=0), 32)
    for name, row in zip(names, gate.gates, strict=True):
        verdict = dim(row.verdict.name) if row.is_excused else badge(row.verdict)
        first, *rest = map(inert, row.evidence.split("\n"))
        aside = dim("  (not counted)") if row.advisory else dim("  (known)") if row.known else ""
        yield f"  {verdict}{' ' * (_VERDICT_WIDTH - len(row.verdict.name))}  {name:{width}}  {first}{aside}"
        yield from (" " * (_VERDICT_WIDTH + width + 6) + line for line in rest)
    yield ""
    if gate.previous:
        yield from _side_by_side(gate.previous)


def _side_by_side(previous: Comparison) -> Iterator[str]:
    yield f"{style('previous build', bold=True)}  {inert(previous.build)}"
    rows = [[inert(cell) for cell in row] for row in [("", "previous", "this"), *previous.rows]]
    first, second = (min(max(len(row[column]) for row in rows), 40) for column in (0, 1))
    heading, *lines = (f"  {name:{first}}  {old:{second}}  {new}" for name, old, new in rows)
    yield from (dim(heading), *lines, "")
