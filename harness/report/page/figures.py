"""Charts latencies, metrics and rates: over time for one scenario, and side by side for the rows of a matrix."""

import math
import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from harness.record.run import ScenarioResult, Table
from harness.record.timeline import Cell, matrices, row_name, timeline
from harness.record.timing import Measurement, show_figure
from harness.report.page.axes import LEFT, RIGHT, SERIES, TOP, TimeAxis, ValueAxis, chart, label, swatch, ticks
from harness.report.page.markup import Content, section, table, tag
from harness.wording import clip

_MOST_PLOTS = 12
_MOST_DOTS = 1000
_MOST_BARS = 40
_FIGURE = re.compile(r"-?\d")


def _tabulate(recorded: Table) -> Content:
    """Render a table with its numbers aligned right, and without repeating a first cell that equals the one above."""
    rows = recorded.rows
    numbers = [at for at in range(1, len(recorded.columns)) if all(_FIGURE.match(row[at]) for row in rows)]
    grouped = [["", *row[1:]] if at and row[:1] == rows[at - 1][:1] else row for at, row in enumerate(rows)]
    return [
        tag("p", tag("b", recorded.finding)) if recorded.finding else None,
        table(recorded.columns, grouped, numbers=numbers),
        (tag("p.aside", note) for note in recorded.notes),
    ]


def recorded_table(recorded: Table) -> Element | None:
    return section(recorded.title, _tabulate(recorded))


def of_scenario(result: ScenarioResult, axis: TimeAxis) -> Content:
    """Render a scenario's measurements as a table with plots, followed by its other tables."""
    summary = timeline(result.measurements)
    plots = (_over_time(each, axis) for each in result.measurements[:_MOST_PLOTS] if each.series)
    return [
        section("Measurements", _tabulate(summary), plots) if result.measurements else None,
        (recorded_table(each) for each in result.tables if each != summary),
    ]


def _over_time(measured: Measurement, axis: TimeAxis) -> Content:
    stride = len(measured.series) // _MOST_DOTS + 1
    groups = (measured.series[at : at + stride] for at in range(0, len(measured.series), stride))
    points = [max(group, key=lambda point: point.value) for group in groups]
    heights = [measured.p95, *(point.value for point in points)]
    # Use a logarithmic scale if one very large value would flatten all the others.
    if logarithmic := min(heights) >= 0 and max(heights) > 20 * measured.p50 > 0:
        lowest = max(min(heights), measured.p50 / 10)
        powers = range(math.floor(math.log10(lowest)), math.ceil(math.log10(max(heights))) + 1)
        values = ValueAxis([float(f"1e{power}") for power in powers], 150, logarithmic=True)
    else:
        values = ValueAxis(ticks(min(0, *heights), max(0, *heights), 4), 150)
    dots = "".join(f"M{axis.x(point.at):.1f} {values.y(point.value):.1f}h0" for point in points)
    level = values.y(measured.p95)
    plot = axis.chart(
        measured.title,
        values.bottom,
        values.frame(lambda value: f"{value:,.6g}{measured.unit}"),
        tag("line", x1=LEFT, y1=level, x2=RIGHT, y2=level, stroke=SERIES[1], stroke_width=1.5),
        tag("path", d=dots, stroke=SERIES[0], stroke_width=5, stroke_linecap="round", stroke_opacity=0.7),
        label("p95", RIGHT + 2, level),
    )
    return [tag("span.label", tag("code", measured.title), " (logarithmic)" if logarithmic else None), plot]


def across_matrices(results: Sequence[ScenarioResult]) -> Iterator[Element | None]:
    """Yield a section for each matrix, with a bar chart for each check that several of its rows measured.

    All latencies share one scale, so that the slowest stage stands out.
    """
    for matrix in matrices([each for each in results if each.attempt == 1]):
        stages = [cells[:_MOST_BARS] for cells in matrix.stages if len(cells) > 1]
        slowest = max(
            (cell.measured.p95 for cells in stages for cell in cells if cell.measured.unit == "ms"), default=0
        )
        charts = [[tag("span.label", tag("code", cells[0].measured.title)), _bars(cells, slowest)] for cells in stages]
        if charts:
            key = (tag("span.key", swatch(SERIES[at]), name, " ") for at, name in enumerate(("p50", "p95")))
            legend = tag("p.aside", key, "Latencies share one scale." if slowest else None)
            yield section(f"Figures across the matrix of {matrix.rows[0].file}", legend, charts)


def _bars(rows: Sequence[Cell], slowest: float) -> Element:
    names = [clip(row_name(cell.result), 36) for cell in rows]
    left = max(LEFT, 12.0 + 7 * max(map(len, names)))
    longest = slowest if rows[0].measured.unit == "ms" else max(cell.measured.p95 for cell in rows)
    scale = (RIGHT - left - 140) / longest if longest > 0 else 0
    parts = []
    for number, (name, (_, measured)) in enumerate(zip(names, rows, strict=True)):
        y = TOP + 24 * number
        p50, p95 = (max(value * scale, 1.0) for value in (measured.p50, measured.p95))
        parts += [
            label(name, left - 10, y, "end"),
            tag("rect", x=left, y=y - 8, width=p95, height=16, rx=2, fill=SERIES[1]),
            tag("rect", x=left, y=y - 8, width=p50, height=16, rx=2, fill=SERIES[0]),
            label(
                f"{show_figure(measured.p50, measured.unit)} / {show_figure(measured.p95, measured.unit)}",
                left + p95 + 8,
                y,
            ),
        ]
    return chart("p50 and p95 of each row", 24 * len(rows), parts)
