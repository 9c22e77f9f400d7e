"""Defines the stored figures of the `latency`, `metric` and `rate` checks."""

from msgspec import Struct

PERCENTILES = {"p50": 50, "p95": 95, "p99": 99}
ENOUGH = {"p50": 2, "p95": 20, "p99": 100}
"""The samples that each percentile needs. With fewer, the percentile is simply the largest sample."""


class Point(Struct, array_like=True):
    at: float
    """Seconds since the scenario began."""
    value: float
    """The measured value. In a long run, this is the largest value since the previous point."""


class Measurement(Struct, kw_only=True):
    """One check's figures, as of the last time that it was judged."""

    kind: str
    """The kind of check: `latency`, `metric` or `rate`."""
    title: str
    unit: str = ""
    """The unit of the figures: `ms` for a latency and `/s` for a rate."""
    file: str | None = None
    """The file that holds the check, if the scenario extends that file."""
    line: int = 0
    column: int = 0
    """The check's column in the file. Together with `line`, it identifies the check in every row of a matrix."""
    count: int
    min: float = 0
    p50: float
    p95: float
    p99: float
    max: float
    unclosed: int = 0
    """The number of opening markers that no closing marker followed. They are not counted as samples."""
    p95_bounds: tuple[float | None, float | None] | None = None
    """The least and the most that p95 can be if the unclosed markers are counted too. An infinite bound is None."""
    series: list[Point] = []
    scales: float | None = None
    """The most that the highest p95 in the matrix may be, as a multiple of the lowest."""
    floor: float = 0
    """When `scales` compares rows, a p95 below this value is rounded up to it."""

    @property
    def key(self) -> tuple[int, int, str | None]:
        """Identifies the check across the rows of a matrix: by its place in the file, or else by its kind and title."""
        return self.line, self.column, self.file if self.line else f"{self.kind} {self.title}"

    @property
    def too_few_for(self) -> list[str]:
        return [name for name, enough in ENOUGH.items() if self.count < enough]


def show_figure(value: float, unit: str) -> str:
    if unit != "ms":
        return f"{value:,.10g}{unit}"
    if value >= 10_000:
        return f"{value / 1000:,.1f}s"
    return f"{value:.0f}ms" if value >= 100 else f"{value:.1f}ms"
