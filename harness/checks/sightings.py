"""Finds the times at which text appeared on a terminal's screen, for the checks that take `seen_on: terminal`.

The screen is replayed from the journal one write at a time. Text appears at the time that the supervisor recorded for
the write that made the text readable. So the time that the replay takes does not affect any measurement.

A "sighting" is a match of the check's regex that is new or has changed. These are not sightings:

- A row that has only moved, as in scrolling.
- A match that is still there when the rest of its row changes, as beside a spinner.
- A match that is erased and drawn again within `AT_REST` seconds, as by an app that clears before it draws.
- The system's echo of keys, and whatever an app draws and removes again within one synchronized update.

A "return" is a match that comes back after it was hidden for longer than `AT_REST` seconds. Perhaps a dialog that
covered old text has closed, or perhaps the app has printed the same text again. The screen cannot tell which, so the
caller chooses whether returns count as sightings. Only the matches that come back within `AT_REST` seconds of the first
one are returns. Later matches count as new, because the app is then repeating its output on a cleared screen.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from harness.errors import Unknown
from harness.process import wire
from harness.runtime.context import Context
from harness.runtime.journal.file import Frame
from harness.runtime.observers.terminals import AT_REST, TerminalScreen, emulation_deadline, require_terminal
from harness.runtime.processes import Role, Started
from harness.syntax.reading import choice

SEEN_ON = choice("terminal")


def owners(context: Context, name: str | None) -> list[Started]:
    """Return the commands and companions that have this name. If `name` is None, return the launches of the app."""
    if name:
        context.processes.named(name)
    return [each for each in context.processes.all if (each.name == name if name else each.role is Role.APP)]


class Replays:
    """Rebuilds the screens of a run's terminals from the journal, each only up to the position that is asked for."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._screens: dict[Started, TerminalScreen] = {}
        self._deadline = 0.0

    def allow_time(self) -> None:
        """Let later calls of `at` work until the current step's deadline. Call this before each series of calls."""
        self._deadline = emulation_deadline(self._context)

    def at(self, started: Started, position: int) -> TerminalScreen:
        """Return the screen as it was at this position in the journal. The positions must not decrease."""
        if started not in self._screens:
            self._screens = {each: kept for each, kept in self._screens.items() if not each.child.gone}
            self._screens[started] = TerminalScreen(self._context, started)
        self._screens[started].reach(self._deadline, position)
        return self._screens[started]


def new_matches(
    pattern: re.Pattern[str], before: Sequence[str], after: Sequence[str]
) -> dict[tuple[int, int], re.Match[str]]:
    """Return the matches that are new in the rows `after` compared with the rows `before`, by row and column.

    The two screens are aligned as `diff` aligns two files. Where rows were replaced, a match is not new if one of the
    replaced rows had a match with the same text.
    """
    gained, lost, found = Counter(after) - Counter(before), Counter(before) - Counter(after), {}
    if not any(map(pattern.search, gained)):
        return {}
    for change, old_start, old_end, start, end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        old = Counter(match[0] for row in before[old_start:old_end] if lost[row] for match in pattern.finditer(row))
        for number in range(start, end) if change != "equal" else ():
            for match in pattern.finditer(after[number]) if gained[after[number]] else ():
                old[match[0]] -= 1
                if old[match[0]] < 0:
                    found[number, match.start()] = match
    return found


class _Shown(NamedTuple):
    """Holds the rows that one terminal shows now and has shown recently. Empty rows are left out."""

    rows: list[str]
    fullest: list[str]
    """The rows as they were before matches began to vanish. A match that is also in these rows was only redrawn."""
    fullest_until: float
    """The time from which `fullest` is remembered for `AT_REST` more seconds.

    If returns count as sightings, this is when the matches began to vanish. Otherwise it is when the first match came
    back, and is infinite until then.
    """


def _has_scrolled(before: list[str], after: list[str]) -> bool:
    """Return whether the screen has scrolled: a lower row is now at the top, and no fewer rows are filled."""
    return len(after) >= len(before) > 0 and after[0] != before[0] and after[0] in before


class Sightings:
    """Finds new matches of `pattern` on the screen of the app or, with `name`, of that command or companion.

    The search begins at the end of `setup`. The module's docstring explains the "returns" of `counts_returns`.
    """

    def __init__(
        self, context: Context, pattern: re.Pattern[str], name: str | None, counts_returns: bool = True
    ) -> None:
        self._context, self._pattern, self._name, self._counts_returns = context, pattern, name, counts_returns
        self._screens = Replays(context)
        self._position = context.output.setup_end
        self._shown: dict[Started, _Shown] = {}

    def read_to(self, end: int) -> Iterator[tuple[Frame, list[re.Match[str]]]]:
        """Read on to the journal position `end`, and yield each write that drew new matches, with those matches."""
        followed = {each.source: each for each in owners(self._context, self._name)}
        for each in followed.values():
            if not each.child.pid:
                raise Unknown("a sweep does not keep the screen from before the crash; judge this before the crash")
            require_terminal(each)
        self._screens.allow_time()
        for frame in self._context.output.journal.frames(self._position, end, with_events=True):
            is_shown = frame.source in followed and frame.stream in (wire.STDOUT, wire.ECHOED, wire.RESIZED)
            if is_shown and (matches := self._look(followed[frame.source], frame)) and frame.stream == wire.STDOUT:
                yield frame, matches
        self._position = end

    def _look(self, started: Started, frame: Frame) -> list[re.Match[str]]:
        """Return the matches that are new after this write. A match that was just erased and redrawn is not new."""
        if started not in self._shown:
            rows = list(filter(None, self._screens.at(started, frame.start).view().rows))
            self._shown[started] = _Shown(rows, rows, 0)
        screen, (before, fullest, fullest_until) = self._screens.at(started, frame.end), self._shown[started]
        if screen.emulator.is_mid_paint:
            return []
        rows = list(filter(None, screen.view().rows))
        if fullest is before or frame.time - fullest_until > AT_REST:
            fullest, fullest_until = before, frame.time if self._counts_returns else math.inf
        found = new_matches(self._pattern, before, rows)
        places = set(found)
        if found and fullest is not before:
            places &= new_matches(self._pattern, fullest, rows).keys()
            fullest_until = min(fullest_until, frame.time)
        has_moved_on = not self._counts_returns and (places or (fullest is before and _has_scrolled(before, rows)))
        if has_moved_on or self._count(rows) >= self._count(fullest):
            fullest = rows
        self._shown[started] = _Shown(rows, fullest, fullest_until)
        return [found[place] for place in sorted(places)]

    def _count(self, rows: list[str]) -> int:
        return sum(len(self._pattern.findall(row)) for row in rows)
