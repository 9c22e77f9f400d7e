"""Judges `scales`, which compares the rows of a matrix after all have run. A failure is added to one row's result."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from harness.record.masking import MASK
from harness.record.run import Failure, Run, ScenarioResult, StepResult
from harness.record.timeline import Cell, Spread, across_rows, matrices, row_name
from harness.record.timing import show_figure
from harness.record.verdict import Verdict
from harness.runner.verdict import settle
from harness.wording import some


class _RowFailure(NamedTuple):
    row: ScenarioResult
    failure: Failure


def judge_matrices(run: Run) -> None:
    for matrix in matrices(run.scenarios):
        found = [each for cells in matrix.stages if (each := _judge(matrix.rows, cells))]
        found, expected = _apply_xfail(matrix.rows, found)
        for each in found:
            _blame(each, matrix.rows)
        for row, failure in expected:
            row.expected_failures.append(failure)
        if matrix.stages and len(matrix.rows) > 1:
            run.tables.append(across_rows(matrix))
            run.tables[-1].notes += [f"Failed as expected: {each.failure.message}" for each in expected]


def _judge(rows: Sequence[ScenarioResult], cells: Sequence[Cell]) -> _RowFailure | None:
    limits = [cell.measured.scales for cell in cells if cell.measured.scales]
    if not limits:
        return None
    spread, measured = Spread.of(cells), cells[0].measured
    line = measured.line or None
    if (factor := spread.factor(measured.floor)) > min(limits):
        floor = f" the floor of {show_figure(measured.floor, measured.unit)}"
        failure = Failure(
            message=f"{measured.title} does not scale: {spread}",
            line=line,
            expected=f"at most {min(limits):g}x",
            actual=f"{factor:,.2f}x" + floor * (spread.low.measured.p95 < measured.floor),
        )
        return _RowFailure(spread.high.result, failure)
    if missing := [each for each in rows if not any(cell.result is each for cell in cells)]:
        why = f"there are no figures for {some([row_name(each) for each in missing])}"
    elif len(cells) < 2:
        why = f"only the row {row_name(rows[0])} ran" if rows[0].row else "the scenario has no matrix"
    else:
        return None
    message = f"{measured.title}: `scales` was not judged: it compares the rows of a matrix, and {why}"
    return _RowFailure((missing or rows)[0], Failure(message=message, verdict=Verdict.UNKNOWN, line=line))


def _apply_xfail(
    rows: Sequence[ScenarioResult], found: list[_RowFailure]
) -> tuple[list[_RowFailure], list[_RowFailure]]:
    """Split the failures into those that count and those that `xfail` expected."""
    patterns = {each.xfail_across_rows for each in rows if each.xfail_across_rows}
    if not patterns:
        # If every row has already failed as expected, their figures are not compared.
        return ([] if all(each.expected_failures for each in rows) else found), []
    if not found:
        return [
            _RowFailure(rows[-1], Failure(message=f"it passed, but xfail expects a failure: /{min(patterns)}/"))
        ], []
    faults = [each for each in found if each.failure.verdict is Verdict.FAIL]
    # The rows are masked by now, so a secret appears as `***` in both the pattern and the message.
    patterns = {pattern.replace(MASK, re.escape(MASK)) for pattern in patterns}
    with suppress(re.error):  # Masking a secret inside a pattern can make the pattern invalid.
        if all(re.search(pattern, each.failure.message) for pattern in patterns for each in faults):
            return [each for each in found if each.failure.verdict is not Verdict.FAIL], faults
    return found, []


def _blame(found: _RowFailure, rows: Sequence[ScenarioResult]) -> None:
    row, failure = found
    if not row.failures:
        row.reproduce = _for_all_rows(row, rows)
    row.failures.append(replace(failure, across_rows=True))
    row.steps.append(StepResult(title="scales", line=failure.line, verdict=failure.verdict, at=row.seconds))
    settle(row)


def _for_all_rows(row: ScenarioResult, rows: Sequence[ScenarioResult]) -> str:
    """Return the row's command line without the `--var` options that select the row, so that it runs all rows."""
    command = row.reproduce
    for name, value in row.row.items():
        if any(other.row.get(name) != value for other in rows):
            command = command.replace(f" --var {shlex.quote(f'{name}={value}')} ", " ")
    return command
