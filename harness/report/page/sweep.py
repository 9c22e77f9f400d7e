"""Draws a sweep as one strip of coloured crash points for each fault."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from harness.record.sweep import CrashPoint, SweepResult
from harness.record.verdict import Verdict, worst
from harness.report.page import failures
from harness.report.page.axes import COLOURS, RIGHT, chart, label, swatch
from harness.report.page.markup import Content, section, tag
from harness.wording import clip, some

_MOST_CELLS = 220
"""The most cells in a strip, which leaves each cell four units of the chart's width."""
_LEFT = 96.0
_ROW = 46
_MEANINGS = {Verdict.PASS: "recovered", Verdict.FAIL: "failed", Verdict.UNKNOWN: "not judged"}


def crash_points(sweep: SweepResult, anchor: str) -> Element | None:
    counts = {"crash points": sweep.points, "states tried": sweep.states, "failed": sweep.failed}
    counts |= {"left out": sweep.left_out} if sweep.left_out else {}
    return section(
        "Crash points",
        tag("p.counts", (tag("span", tag("b", f"{count:,}"), f" {name} ") for name, count in counts.items())),
        tag("p", sweep.scope) if sweep.judged else None,
        _strips(sweep.tried, anchor) if sweep.tried else None,
        tag("p.aside", f"The work also wrote outside the sandbox: {some(sweep.outside, 20)}")
        if sweep.outside
        else None,
    )


def _strips(tried: Sequence[CrashPoint], anchor: str) -> Content:
    """Draw the strips on one shared axis. If several crash points share a cell, the worst verdict sets its colour."""
    places = {point: place for place, point in enumerate(sorted({each.point for each in tried}))}
    columns = min(len(places), _MOST_CELLS)
    rows: dict[str, dict[int, list[CrashPoint]]] = {}
    for each in tried:
        rows.setdefault(each.fault, {}).setdefault(places[each.point] * columns // len(places), []).append(each)
    width = min((RIGHT - _LEFT) / columns, 48.0)
    parts: list[Content] = []
    for number, (fault, cells) in enumerate(rows.items()):
        top = 18.0 + _ROW * number
        parts += [label(fault, _LEFT - 10, top + 13, "end"), _cells(cells, top, width, anchor)]
    bottom, end = _ROW * len(rows) + 10.0, _LEFT + width * columns
    parts += [label(f"point {min(places):,}", _LEFT, bottom), label(f"{max(places):,}", end, bottom, "end")][:columns]
    verdicts = {each.verdict for each in tried}
    key = (tag("span.key", swatch(COLOURS[each]), words, " ") for each, words in _MEANINGS.items() if each in verdicts)
    shared = ", several to a cell" if len(places) > columns else ""
    return [
        chart("Crash points", bottom + 10, parts),
        tag(
            "p.aside",
            key,
            f"In the order of the work{shared}. In a gap, the state was the same as another, or was not tried.",
        ),
    ]


def _cells(cells: dict[int, list[CrashPoint]], top: float, width: float, anchor: str) -> Iterator[Element]:
    """Draw the cells of one strip. A cell that did not pass is also taller, so that colour is not the only sign."""
    labelled: set[int] = set()
    free_from = 0.0
    for column, states in sorted(cells.items()):
        verdict = worst(each.verdict for each in states)
        telling = next(each for each in states if each.verdict is verdict)
        words = f"{_MEANINGS[verdict]} at point {telling.point:,}, after {clip(telling.after, 160)}"
        if len(states) > 1:
            words += f"\n{sum(each.verdict is verdict for each in states):,} of {len(states):,} states here"
        x, inset = _LEFT + width * column, 6 if verdict is Verdict.PASS else 0
        shape = {"x": x, "y": top + inset, "width": width - min(2, width / 4), "height": 26 - 2 * inset}
        cell = tag(f"rect.{verdict}", tag("title", words), fill=COLOURS[verdict], rx=1, **shape)
        finding = telling.finding
        if finding is None or finding >= failures.MOST:
            yield cell
            continue
        yield tag("a", cell, href=f"#{anchor}-finding-{finding + 1}")
        if finding not in labelled and x >= free_from:
            labelled.add(finding)
            free_from = x + 24
            yield label(f"#{finding + 1}", x, top - 9)
