"""Draws the axes that the charts share, so that the charts of one scenario line up in time.

Colours are set as SVG attributes, which the style sheet overrides, because Jenkins shows a page without its styles.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from harness.record.run import Event
from harness.record.verdict import Verdict
from harness.report.page.markup import Content, tag
from harness.units import show_duration

WIDTH = 1000
LEFT, RIGHT = 84.0, 976.0
TOP = 12.0
COLOURS = {Verdict.PASS: "#2e9e5b", Verdict.FAIL: "#e0443e", Verdict.UNKNOWN: "#d99a06"}
SERIES = ["#3b82f6", "#e8820c", "#14a89a", "#a663e8", "#d6569b", "#7d9a1c", "#8b93a1", "#b07a4f"]
_AXIS_ROOM = 24
_MOST_CRASH_LINES = 100


def chart(label: str, height: float, *content: Content) -> Element:
    box = f"0 0 {WIDTH} {height:g}"
    return tag("div.scroll", tag("svg", *content, viewBox=box, role="img", aria_label=label, font_size=12))


def label(words: str, x: float, y: float, anchor: str = "start") -> Element:
    return tag("text", words, x=x, y=y + 4, text_anchor=anchor)


def rule(x1: float, y1: float, x2: float, y2: float) -> Element:
    return tag("line.grid", x1=x1, y1=y1, x2=x2, y2=y2, stroke="#ddd")


def ticks(low: float, high: float, most: int, unit: float = 1) -> list[float]:
    """Return round values for an axis, in about `most` steps, from at or below `low` to at or above `high`.

    The step is 1, 2 or 5 times a power of ten, times `unit`.
    """
    rough = max((high / most - low / most) / unit, 1e-6) if high > low else 1
    power = 10 ** math.floor(math.log10(rough))
    step = unit * next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
    first = math.floor(low / step)
    return [step * each for each in range(first, max(math.ceil(high / step), first + 1) + 1)]


@dataclass(frozen=True)
class TimeAxis:
    seconds: float
    crashes: Sequence[Event]

    def x(self, at: float) -> float:
        return LEFT + (RIGHT - LEFT) * min(max(at / self.seconds, 0), 1)

    def chart(self, title: str, bottom: float, *content: Content) -> Element:
        return chart(title, bottom + _AXIS_ROOM, self._frame(bottom), *content)

    def _frame(self, bottom: float) -> Iterator[Element]:
        unit = 3600 if self.seconds > 18_000 else 60 if self.seconds > 600 else 1
        for at in ticks(0, self.seconds, 10, unit):
            if at <= self.seconds:
                yield rule(self.x(at), TOP, self.x(at), bottom)
                yield label(show_duration(at) if at else "0", self.x(at), bottom + 13, "middle")
        for crash in self.crashes[-_MOST_CRASH_LINES:]:
            x, hint = self.x(crash.at), tag("title", f"crash at {show_duration(crash.at)}: {crash.text}")
            yield tag("line", hint, x1=x, y1=TOP, x2=x, y2=bottom, stroke=COLOURS[Verdict.FAIL], stroke_dasharray="4 3")


@dataclass(frozen=True)
class ValueAxis:
    marks: Sequence[float]
    bottom: float
    logarithmic: bool = False

    def y(self, value: float) -> float:
        low, high = self.marks[0], self.marks[-1]
        if self.logarithmic:
            low, high, value = map(math.log10, (low, high, max(value, low)))
        return self.bottom - (self.bottom - TOP) * (value - low) / (high - low)

    def frame(self, show: Callable[[float], str]) -> Iterator[Element]:
        for value in self.marks:
            yield rule(LEFT, self.y(value), RIGHT, self.y(value))
            yield label(show(value) if value else "0", LEFT - 10, self.y(value), "end")


def swatch(colour: str) -> Content:
    """Return a small coloured square for a chart's legend."""
    return [tag("svg.swatch", tag("rect", width=10, height=10, rx=2, fill=colour), width=10, height=10), " "]
