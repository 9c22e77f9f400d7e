"""Builds tables from stored measurements, for one scenario and across the rows of a matrix."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.record.run import ScenarioResult, Table
from harness.record.timing import ENOUGH, Measurement, show_figure
from harness.wording import plural

_FIGURES = ("p50", "p95", "p99", "max")
_WORTH_NAMING = 2.0
"""A stage is reported as growing only if its p95 grows by this factor. We chose doubling, to stay above noise."""
_RESOLUTION = 1.0
"""A p95 below this many milliseconds is rounded up to it, so that a tiny time cannot give a huge factor."""
_TOO_FEW = "* too few samples: this is only the largest. " + ", ".join(
    f"{name} needs {enough}" for name, enough in ENOUGH.items()
)


def _cells(measured: Measurement) -> list[str]:
    figures = [
        show_figure(getattr(measured, name), measured.unit) + "*" * (name in measured.too_few_for) for name in _FIGURES
    ]
    return [f"{measured.count:,}" + (f" (+{measured.unclosed:,} not closed)" if measured.unclosed else ""), *figures]


def _notes(measurements: Sequence[Measurement]) -> list[str]:
    return [_TOO_FEW] if any(each.too_few_for for each in measurements) else []


def timeline(measurements: Sequence[Measurement]) -> Table:
    """Return the table of the measurements from one run of one scenario."""
    rows = [[each.title, *_cells(each)] for each in measurements]
    return Table(title="Timeline", columns=["stage", "samples", *_FIGURES], rows=rows, notes=_notes(measurements))


class Cell(NamedTuple):
    """What one check measured in one row of a matrix."""

    result: ScenarioResult
    measured: Measurement

    @property
    def least(self) -> float:
        """The p95 if each time that had not ended were to end at once."""
        return self._bound(0)

    @property
    def most(self) -> float:
        """The p95 if each time that had not ended were never to end."""
        return self._bound(1)

    def _bound(self, index: int) -> float:
        bound = self.measured.p95_bounds[index] if self.measured.p95_bounds else self.measured.p95
        return math.inf if bound is None else bound

    def __str__(self) -> str:
        measured = self.measured
        figure = "infinity" if self.least == math.inf else show_figure(self.least, measured.unit)
        if self.most == math.inf:
            figure = "at least " * (self.least < math.inf) + figure
            figure += f" ({measured.unclosed:,} of {measured.count + measured.unclosed:,} never ended)"
        elif "p95" in measured.too_few_for and not measured.unclosed:
            figure += f" (the largest of {plural(measured.count, 'sample')})"
        return f"{figure} at {row_name(self.result)}"


def growth(low: float, high: float, floor: float) -> float:
    """Return how many times `high` is higher than `low`, after both have been rounded up to the floor."""
    low, high = max(low, floor), max(high, floor)
    return 1 if high <= low else high / low if low > 0 else math.inf


class Spread(NamedTuple):
    """The two rows of a matrix in which one check's 95th percentile is known to differ most."""

    low: Cell
    high: Cell

    @classmethod
    def of(cls, cells: Sequence[Cell]) -> "Spread":
        return cls(min(cells, key=lambda cell: cell.most), max(reversed(cells), key=lambda cell: cell.least))

    @property
    def rise(self) -> float:
        return self.high.least - self.low.most

    def factor(self, floor: float) -> float:
        return growth(self.low.most, self.high.least, floor)

    def __str__(self) -> str:
        return f"p95 grows from {self.low} to {self.high}"


def row_name(result: ScenarioResult) -> str:
    return ", ".join(f"{name}={value}" for name, value in result.row.items())


class Matrix(NamedTuple):
    rows: list[ScenarioResult]
    stages: list[list[Cell]]
    """One list for each check, with what that check measured in each row."""


def matrices(results: Sequence[ScenarioResult]) -> Iterator[Matrix]:
    """Group results into matrices. Each repeat is a separate matrix, and so is a scenario that has no matrix."""
    grouped: dict[object, list[ScenarioResult]] = {}
    for number, result in enumerate(results):
        grouped.setdefault((result.file, result.attempt) if result.row else number, []).append(result)
    for rows in grouped.values():
        stages: dict[object, list[Cell]] = {}
        for result in rows:
            for measured in result.measurements:
                stages.setdefault(measured.key, []).append(Cell(result, measured))
        yield Matrix(rows, list(stages.values()))


def across_rows(matrix: Matrix) -> Table:
    rows, stages = matrix
    cells, first = [cell for stage in stages for cell in stage], rows[0]
    name = first.name.removesuffix(f" [{row_name(first)}]") + f" (run {first.attempt})" * (first.attempt > 1)
    return Table(
        title=f"Timeline: {name}",
        columns=["stage", "row", "samples", *_FIGURES],
        rows=[[cell.measured.title, row_name(cell.result), *_cells(cell.measured)] for cell in cells],
        notes=_notes([cell.measured for cell in cells]),
        finding=_name_growth(stages),
    )


def _name_growth(stages: Sequence[Sequence[Cell]]) -> str:
    """Return a sentence that names the check whose time grows most across the rows of a matrix.

    A check that spans several stages of the app rises as much as the slow stage inside it, but by a smaller factor. So
    among the large rises, the largest factor wins.
    """
    spreads = [Spread.of(stage) for stage in stages if len(stage) > 1 and stage[0].measured.unit == "ms"]
    if not spreads:
        return ""
    noise = max(spread.high.measured.floor for spread in spreads)
    grown = [each for each in spreads if each.factor(_RESOLUTION) >= _WORTH_NAMING and each.rise > noise]
    if not grown:
        if unended := [cell for stage in stages for cell in stage if cell.most == math.inf]:
            return f"It is not known how {unended[0].measured.title} grows: its p95 is {unended[0]}."
        return f"No stage's p95 both doubles and rises by more than {show_figure(noise, 'ms')} across the rows."
    largest = max(each.rise for each in grown)
    steepest = max((each for each in grown if each.rise >= largest / 2), key=lambda each: each.factor(_RESOLUTION))
    return f"The stage that grows most is {steepest.high.measured.title}: {steepest}."
