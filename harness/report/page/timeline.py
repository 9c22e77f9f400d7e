"""Draws a scenario's events on a timeline, and the memory of each process on the same time axis."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from harness.record.run import Event, ScenarioResult
from harness.record.usage import ProcessUsage
from harness.record.verdict import Verdict
from harness.report.page.axes import COLOURS, LEFT, SERIES, TOP, WIDTH, TimeAxis, ValueAxis, label, swatch, ticks
from harness.report.page.markup import Content, folded, more, table, tag
from harness.units import show_duration, show_size
from harness.wording import clip, plural

_LANES = {
    "launch": SERIES[0],
    "marker": SERIES[3],
    "crash": COLOURS[Verdict.FAIL],
    "recovery": SERIES[2],
    "growth": SERIES[1],
    "error": COLOURS[Verdict.UNKNOWN],
    "death": COLOURS[Verdict.FAIL],
    "failure": COLOURS[Verdict.FAIL],
}
_OTHER_LANE = SERIES[6]
_LANE_HEIGHT = 24
_LETTER_WIDTH = 6.8
_MOST_POINTS = 300
_FOLDERS = re.compile(r"(?<!\S)/\S*/")
"""Matches the folders in a command's paths. Labels leave them out to save room, and tooltips keep them."""


def time_axis(result: ScenarioResult) -> TimeAxis:
    """Return a time axis that ends at the last thing drawn. For a sweep, that is the end of the recorded work."""
    moments = [
        *(event.at for event in _events(result)),
        *(process.samples[-1].at for process in result.usage if process.samples),
        *(each.series[-1].at for each in result.measurements if each.series),
        *(step.at + step.seconds for step in result.steps if not result.sweep),
    ]
    return TimeAxis(max([0.001, *moments]), [event for event in result.events if event.kind in ("crash", "death")])


def _events(result: ScenarioResult) -> list[Event]:
    """Return the events to draw, in order.

    A launch after a crash is shown as a recovery, and each failed step becomes an event.
    """
    setup_end = max((step.at + step.seconds for step in result.steps if step.setup), default=0)
    crashed = next((event.at for event in result.events if event.kind == "crash" and event.at > setup_end), None)
    events = [
        Event(each.at, "recovery", each.text)
        if each.kind == "launch" and crashed is not None and each.at > crashed
        else each
        for each in result.events
    ]
    for step in result.steps if events and not result.sweep else []:
        if step.verdict is Verdict.FAIL:
            while inner := next((each for each in step.steps if each.verdict is Verdict.FAIL), None):
                step = inner
            events.append(Event(step.at + step.seconds, "failure", step.title))
    return sorted(events, key=lambda event: event.at)


def timeline(result: ScenarioResult, axis: TimeAxis) -> Content:
    if not (events := _events(result)):
        return None
    kinds = list(dict.fromkeys(event.kind for event in events))
    lanes = [
        _lane(kind, [each for each in events if each.kind == kind], TOP + _LANE_HEIGHT * (row + 0.5), axis)
        for row, kind in enumerate(kinds)
    ]
    rows: list[list[Content]] = [[f"{event.at:.3f}s", event.kind, tag("code", event.text)] for event in events]
    return [
        axis.chart("Timeline", TOP + _LANE_HEIGHT * len(kinds), lanes),
        folded(plural(len(events), "event"), table(["At", "Event", ""], rows, numbers=[0])),
    ]


def _lane(kind: str, events: Sequence[Event], y: float, axis: TimeAxis) -> Iterator[Element]:
    """Draw the events of one kind as dots with tooltips, and label each dot that has room beside it."""
    yield label(kind, LEFT - 12, y, "end")
    spots = {round(axis.x(event.at) / 3) * 3.0: event for event in events}
    taken = LEFT
    for (x, event), limit in zip(spots.items(), [*list(spots)[1:], WIDTH], strict=True):
        hint = tag("title", f"{kind} at {show_duration(event.at)}: {event.text}")
        yield tag("circle", hint, cx=axis.x(event.at), cy=y, r=5, fill=_LANES.get(kind, _OTHER_LANE))
        after, before = (int((room - 18) / _LETTER_WIDTH) for room in (limit - x, x - taken))
        words = clip(_FOLDERS.sub("", event.text) if kind in ("launch", "recovery") else event.text, 70)
        taken = x
        if after >= 6 and after >= min(len(words), before):
            words = clip(words, after)
            taken += 9 + _LETTER_WIDTH * len(words)
            yield tag("g.said", label(words, x + 9, y))
        elif before >= 6:
            yield tag("g.said", label(clip(words, before), x - 9, y, "end"))


def _peak(process: ProcessUsage) -> int:
    return max(sample.memory for sample in process.samples)


def memory(result: ScenarioResult, axis: TimeAxis) -> Content:
    processes = sorted((each for each in result.usage if each.samples), key=_peak, reverse=True)
    if not processes:
        return None
    shown = sorted(processes[: 2 * len(SERIES)], key=lambda process: process.samples[0].at)
    roles = list(dict.fromkeys(process.role for process in shown))
    # A role keeps its colour across launches, when there are too many processes for a colour each.
    colours = [
        SERIES[(number if len(shown) <= len(SERIES) else roles.index(process.role)) % len(SERIES)]
        for number, process in enumerate(shown)
    ]
    highest = _peak(processes[0])
    values = ValueAxis(ticks(0, highest, 4, 1024 ** (max(highest.bit_length() - 3, 0) // 10)), 170)
    lines = [_curve(process, colour, axis, values) for process, colour in zip(shown, colours, strict=True)]
    rows: list[list[Content]] = [
        [
            [swatch(colour), process.role],
            str(process.pid),
            show_duration(process.samples[0].at),
            show_size(_peak(process)),
            f"{max(sample.cpu for sample in process.samples):.0f}%",
            f"{max(sample.open_files for sample in process.samples):,}",
        ]
        for process, colour in zip(shown, colours, strict=True)
    ]
    return [
        axis.chart("Memory", values.bottom, values.frame(lambda size: show_size(size).replace(".0", "")), lines),
        tag("p.aside", "Resident memory, as sampled.", " A dashed line is a crash." if axis.crashes else None),
        table(
            ["Process", "Pid", "First seen", "Peak memory", "Peak CPU", "Most open files"], rows, numbers=range(1, 6)
        ),
        more(len(processes) - len(shown), "smaller one"),
    ]


def _curve(process: ProcessUsage, colour: str, axis: TimeAxis, values: ValueAxis) -> Element:
    samples = process.samples
    stride = len(samples) // _MOST_POINTS + 1
    kept = [max(samples[at : at + stride], key=lambda each: each.memory) for at in range(0, len(samples), stride)]
    points = " ".join(f"{axis.x(each.at):.1f},{values.y(each.memory):.1f}" for each in kept)
    return tag(
        "g",
        tag("title", f"{process.role} (pid {process.pid}): peak {show_size(_peak(process))}"),
        tag("polyline", points=points, fill="none", stroke=colour, stroke_width=2, stroke_linejoin="round"),
        tag("circle", cx=axis.x(kept[-1].at), cy=values.y(kept[-1].memory), r=3, fill=colour),
    )
