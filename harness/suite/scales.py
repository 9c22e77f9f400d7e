"""Judges `scales`, which compares the rows of a matrix after all have run. A failure is added to one row's result."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from harness.record.identity import Part, digest
from harness.record.known import Known, missing_failure
from harness.record.masking import MASK
from harness.record.run import Failure, Run, ScenarioResult, StepResult
from harness.record.timeline import Cell, Spread, across_rows, growth, matrices, row_name
from harness.record.timing import show_figure
from harness.record.verdict import Verdict
from harness.wording import some


class _RowFailure(NamedTuple):
    row: ScenarioResult
    failure: Failure


def judge_matrices(run: Run) -> None:
    for matrix in matrices(run.scenarios):
        known = _left_for_scales(matrix.rows)
        judged = filter(None, (_judge(matrix.rows, cells) for cells in matrix.stages))
        found = [_RowFailure(row, known.marked(failure)) for row, failure in judged]
        expected = [each.failure for each in found if each.failure.is_accepted]
        if len(expected) == len(found):
            missing = [missing_failure(entry, has_others=bool(found)) for entry in known.unmet(expected)]
            found += [_RowFailure(matrix.rows[-1], each) for each in missing]
        for row, failure in found:
            _add(row, replace(failure, across_rows=True))
        if matrix.stages and len(matrix.rows) > 1:
            run.tables.append(across_rows(matrix))
            run.tables[-1].notes += [f"Failed as expected: {each.message}" for each in expected]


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
            file=measured.file,
            line=line,
            expected=f"at most {min(limits):g}x",
            actual=f"{factor:,.2f}x" + floor * (spread.low.most < measured.floor) if factor < math.inf else "no bound",
        )
        return _RowFailure(
            spread.high.result, failure.made_of([Part(digest("scales", measured.title), failure.message)])
        )
    if missing := [each for each in rows if not any(cell.result is each for cell in cells)]:
        why = f"there are no figures for {some([row_name(each) for each in missing])}"
    elif len(cells) < 2:
        why = f"only the row {row_name(rows[0])} ran" if rows[0].row else "the scenario has no matrix"
    elif doubtful := [cell for cell in cells if _may_exceed(cell, cells, min(limits))]:
        missing = [doubtful[0].result]
        why = f"p95 is {doubtful[0]}; wait for what was begun to end before this check"
    else:
        return None
    message = f"{measured.title}: `scales` was not judged: it compares the rows of a matrix, and {why}"
    unjudged = Failure(message=message, verdict=Verdict.UNKNOWN, file=measured.file, line=line)
    return _RowFailure((missing or rows)[0], unjudged)


def _may_exceed(cell: Cell, cells: Sequence[Cell], limit: float) -> bool:
    """Return whether this row would exceed the `scales` limit if its unfinished samples never finished."""
    lowest = min(other.least for other in cells if other is not cell)
    return cell.most == math.inf or growth(lowest, cell.most, cell.measured.floor) > limit


def _left_for_scales(rows: Sequence[ScenarioResult]) -> Known:
    """Return the entries of `xfail` that no row's own failure matched, which a `scales` failure may still match."""
    patterns = []
    for entry in dict.fromkeys(entry for row in rows for entry in row.xfail_across_rows or []):
        # The rows are masked by now, so a secret appears as `***` in both the entry and the message.
        with suppress(re.error):  # Masking a secret inside a pattern can make the pattern invalid.
            patterns.append(re.compile(entry.replace(MASK, re.escape(MASK))))
    return Known(patterns)


def _add(row: ScenarioResult, failure: Failure) -> None:
    if not failure.is_accepted:
        row.reproduce = row.reproduce if row.failures else row.reproduce_all_rows
        row.steps.append(StepResult(title="scales", line=failure.line, verdict=failure.verdict, at=row.seconds))
    row.conclude_with([*row.expected_failures, *row.failures, failure])
