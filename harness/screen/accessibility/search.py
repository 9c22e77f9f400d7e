"""Decides whether an app's native windows show a text."""

import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import accumulate
from typing import TypeVar

from harness.errors import Unknown
from harness.screen.accessibility.bus import connected
from harness.screen.accessibility.tree import Reading, Widget, WindowContent, read_windows
from harness.screen.diagnose.desktop import Box, DesktopSeen
from harness.wording import clip

T = TypeVar("T")
_WHOLLY = 0.9
"""If this share of a widget is in view, only its padding can be cut off. The value is our own choice."""
_TIME_TO_CONNECT = 1.5
"""A toolkit joins the bus as it starts. We chose to allow this many seconds more after its window has painted."""
_MOST_MATCHES = 200
"""A search looks at no more than this many matches, so that it ends soon. The value is our own choice."""


class NativeText:
    """Searches the windows of the processes `pids`, whose environment is `env`."""

    def __init__(self, env: Mapping[str, str], pids: Callable[[], Collection[int]]) -> None:
        self._env, self._pids = env, pids
        self._first_read: float | None = None

    def read(self, desktop: DesktopSeen, picked: str | None, use: Callable[[Reading], T]) -> T:
        """Read the windows, and return the result of `use(reading)`. Raise `Unknown` if the app describes none."""
        began = time.monotonic()
        self._first_read = self._first_read or began
        with connected(self._env) as bus:
            reading = read_windows(bus, self._pids(), desktop, picked)
            if not any(each.root.children for each in reading.contents):
                raise Unknown(
                    "its toolkit exposes no text through accessibility (GTK and Qt do; Tk and SDL do not)",
                    final=began > self._first_read + _TIME_TO_CONNECT,
                )
            return use(reading)

    def why_missing(self, text: str, desktop: DesktopSeen, picked: str | None) -> str | None:
        """Return why the text is certainly not shown, or None if it is shown. Raise `Unknown` if neither is certain."""
        return self.read(desktop, picked, lambda reading: _why_missing(text, reading))


def _why_missing(text: str, reading: Reading) -> str | None:
    why = "is not in the window"
    doubts = [f"the app does not describe its window {clip(each.title, 80)!r}" for each in reading.undescribed]
    for content in reading.contents:
        for count, parts in enumerate(_occurrences(text, content.root)):
            if count == _MOST_MATCHES:
                doubts.append("it occurs too often out of view")
                break
            try:
                if not (hidden := next(filter(None, (_why_hidden(content, *each) for each in parts)), None)):
                    return None
                why = hidden
            except Unknown as doubt:
                doubts.append(doubt.message)
    if doubt_left := next(filter(None, [*doubts, *(each.gap for each in reading.contents)]), None):
        raise Unknown(doubt_left, final=False)
    return why


def _occurrences(text: str, root: Widget) -> Iterator[list[tuple[Widget, int, int]]]:
    """Yield each occurrence of the text, as the widgets that it spans, each with the start and end of its part."""
    runs = [each for each in root.runs() if each[2]]
    starts = list(accumulate((len(words) + 1 for _, _, words in runs), initial=0))
    # U+0001 marks the boundary between two widgets, which may or may not look like a space.
    pattern = r"[\s\x01]+".join(r"\x01?".join(map(re.escape, word)) for word in text.split())
    for found in re.finditer(pattern, "\x01".join(words for _, _, words in runs)):
        yield [
            (widget, offset + max(found.start() - start, 0), offset + min(found.end() - start, len(words)))
            for (widget, offset, words), start in zip(runs, starts, strict=False)
            if start < found.end() and found.start() < start + len(words) and words.strip()
        ]


def _why_hidden(content: WindowContent, widget: Widget, start: int, end: int) -> str | None:
    """Return why this part of the widget's text cannot be seen, or None if it can. Raise `Unknown` if unsure."""
    view = widget.in_view
    if not view.area:
        return "is in a widget that is out of view"
    box = content.box_of_text(widget, start, end) if widget.has_text_interface else widget.box
    if widget.may_be_scrolled and widget.is_multi_line:
        is_placed = content.places_its_lines(widget)
    else:
        is_placed = bool(box) or view.area >= _WHOLLY * widget.box.area
        # Qt may place the text on the wrong line. All lines are in view here, so the widget's whole height is used.
        if box and widget.is_multi_line and view == widget.box:
            box = Box(box.left, view.top, box.right, view.bottom)
    if not is_placed:
        raise Unknown("it is in a widget that scrolls, and the toolkit does not say which part is in view")
    box = box or view
    if box.within(view).area < box.area / 2:
        return "is cut off, or scrolled out of view"
    if content.is_covered(box := box.within(view)):
        return "is covered by another of the app's windows"
    if not content.is_painted(box):
        raise Unknown("a widget has it, but the screen is blank at that place")
    return None
