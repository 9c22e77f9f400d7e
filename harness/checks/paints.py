"""Defines the checks that measure how soon and how often a terminal app paints its screen."""

import math
import re
import time
from typing import NamedTuple

from harness.checks.base import require_snapshot
from harness.checks.distribution import Distribution
from harness.checks.measuring import Measuring, TimeLimits
from harness.checks.rate import SlidingSecond, judge_busiest_second
from harness.checks.sightings import Replays
from harness.errors import SawNothing, Stalled, Unknown
from harness.process import wire
from harness.runtime.context import Context
from harness.runtime.journal.file import Frame
from harness.runtime.observers.tallies import Tallies, Tally
from harness.runtime.observers.terminals import TERMINAL_SCREEN, Terminals, terminal_frames
from harness.runtime.processes import Role, Started
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import FLAG, NAME, REGEX
from harness.syntax.reading import limit
from harness.syntax.variables import Variables
from harness.units import parse_number, show_duration
from harness.wording import clip, plural, some

ONE_PAINT = 0.002
"""Writes within this many seconds count as one paint, because an app or the system may split a paint into parts."""
FASTEST_RATE = 250
"""The highest limit for `paint_rate`, in paints a second. At twice this rate, `ONE_PAINT` would merge the paints."""
_MOST_WAITING = 10_000
_MAX_SOUGHT_CHARACTERS = 8
_ANY_ROW = re.compile("")


class _TerminalTally(Tally):
    """Reads the recorded terminal traffic of each launch. Subclasses count only what follows the position `since`."""

    reads_lines = False

    def __init__(self, context: Context, since: int) -> None:
        super().__init__(context)
        self.since = since
        self._positions: dict[Started, int] = {}

    def add_frame(self, launch: Started, frame: Frame) -> None:
        raise NotImplementedError

    def read_to(self, end: int, deadline: float) -> int:
        launches = [each for each in self.context.processes.all if each.role is Role.APP and each.child.pid]
        if launches and not any(each.child.command.terminal for each in launches):
            raise Unknown("the app has no terminal")
        for launch in launches:
            for frame in terminal_frames(self.context, launch, self._positions.get(launch, launch.start), end):
                self.add_frame(launch, frame)
                self._positions[launch] = frame.end
                if time.monotonic() > deadline:
                    return min(frame.end, end - 1)
            self._positions[launch] = end
        return end


class PaintCheck(Measuring):
    since = option(NAME, "Counts from this snapshot. Default: the end of `setup`.", "start")

    def rehearse(self, variables: Variables) -> None:
        require_snapshot(self.since, variables)

    def position(self, context: Context) -> int:
        """Return the position in the output journal at which the `since` snapshot was taken."""
        positions = context.observers.of(Terminals).positions
        if self.since not in positions:
            raise Unknown(f"there is no snapshot called {self.since!r} to count from")
        return positions[self.since]


class _SentKeys(NamedTuple):
    """Holds keys that were sent to the app, and the time at which they were sent."""

    at: float
    keys: str
    sought: str
    """This text must appear on the screen. It is empty if any change of the screen counts."""


class _KeyTimes(_TerminalTally):
    """Measures the time from each `send` until the screen shows its effect."""

    def __init__(self, context: Context, since: int, rows: re.Pattern[str], any_change: bool) -> None:
        super().__init__(context, since)
        self._rows, self._any_change = rows, any_change
        self.samples = Distribution()
        self._screens = Replays(context)
        self.waiting: dict[Started, list[_SentKeys]] = {}
        self.untimed = self.echoed = 0

    def read_to(self, end: int, deadline: float) -> int:
        self._screens.allow_time()
        return super().read_to(end, deadline)

    def add_frame(self, launch: Started, frame: Frame) -> None:
        if frame.stream == wire.KEYS and frame.end > self.since:
            self._press(launch, frame)
        elif frame.stream == wire.ECHOED and self.waiting.get(launch):
            self._echo(launch, frame)
        elif frame.stream == wire.STDOUT and self.waiting.get(launch):
            self._paint(launch, frame)

    def _press(self, launch: Started, frame: Frame) -> None:
        keys, waiting = frame.data.decode(errors="replace"), self.waiting.setdefault(launch, [])
        if len(waiting) >= _MOST_WAITING:
            raise Unknown(f"more than {_MOST_WAITING:,} key presses are still waiting for the screen to change")
        if self._any_change:
            waiting.append(_SentKeys(frame.time, keys, ""))
        elif keys.isprintable() and keys.strip():
            waiting.append(_SentKeys(frame.time, keys, keys.split()[-1][-_MAX_SOUGHT_CHARACTERS:]))
        else:
            self.untimed += 1

    def _echo(self, launch: Started, frame: Frame) -> None:
        """Stop timing a key that the terminal driver echoed, because the driver echoes even when the app hangs.

        Enter is echoed as different bytes, so Enter is still timed until the app paints.
        """
        waiting = self.waiting[launch]
        if key := next((each for each in waiting if each.keys.encode() == frame.data), None):
            waiting.remove(key)
            self.echoed += 1

    def _paint(self, launch: Started, frame: Frame) -> None:
        emulator = self._screens.at(launch, frame.start).emulator
        before, cells = emulator.view().rows, emulator.cells() if self._any_change else []
        after = self._screens.at(launch, frame.end).view().rows
        counted = [number for number, row in enumerate(after) if self._rows.search(row)]
        if self._any_change:
            new_cells = emulator.cells()
            gained = {"": math.inf if any(cells[number] != new_cells[number] for number in counted) else 0}
        else:
            # A row that has only scrolled shows nothing new.
            moved = {row for row in after if row and after.count(row) <= before.count(row)}
            changes = [(before[number], after[number]) for number in counted if after[number] not in moved]
            gained = {key.sought: _appearances(key.sought, changes) for key in self.waiting[launch]}
        still_waiting = []
        for key in self.waiting[launch]:
            if gained[key.sought] > 0:
                gained[key.sought] -= 1
                self.samples.add(frame.time, round((frame.time - key.at) * 1000, 3))
            else:
                still_waiting.append(key)
        self.waiting[launch] = still_waiting


def _appearances(text: str, changes: list[tuple[str, str]]) -> float:
    """Count the places in the changed rows where the text now stands and did not stand before."""
    places = re.compile(f"(?={re.escape(text)})")
    return sum(not old.startswith(text, found.start()) for old, new in changes for found in places.finditer(new))


class KeyToPaint(PaintCheck, TimeLimits):
    """Passes if the time from each key that is sent until the terminal shows the typed text is within the limits.

    With a regex, only the rows that match it count. A key that is not shown yet counts once it has waited longer than a
    limit.

    Send one key at a time. If the app prints other text meanwhile, let the regex match only the input row. A spinner, a
    row that has only scrolled, and the system's own echo are no paint. Send keys that show nothing, such as Vim's `i`,
    before the snapshot in `since`.
    """

    needs = (TERMINAL_SCREEN,)

    key_to_paint = argument(REGEX, _ANY_ROW)
    any_change = option(
        FLAG, "Counts any change in the rows as the paint. Use it for keys that type nothing, such as arrows.", False
    )

    def measure(self, context: Context, *, so_far: bool) -> str:
        tallies, title = context.observers.of(Tallies), self.name or "key to paint"
        times = tallies.current(_KeyTimes, self.position(context), self.key_to_paint, self.any_change)
        waits = [(key, _waited(launch, key, tallies.as_of)) for launch, keys in times.waiting.items() for key in keys]
        waited = [each for _, each in waits]
        measured = times.samples.count and self.store_times(context, times.samples, title, waited, so_far=so_far)
        if overdue := self.overdue_limit(times.samples, waited, so_far=so_far):
            name, allowed = overdue
            late = [key for key, each in waits if each > allowed.high]
            keys = some([f"{clip(key.keys, 20)!r} ({show_duration(tallies.as_of - key.at)} ago)" for key in late])
            raise Stalled(
                f"{title}: {name} is past its limit, with no paint for {keys}",
                expected=f"{name} {allowed}",
                actual=f"{len(waits):,} of {times.samples.count + len(waits):,} not painted",
            )
        if not measured:
            why = "no key was painted" if waits else "no key was sent"
            if times.untimed and not waits:
                why = "no send was plain text; for other keys, say any_change"
            if times.echoed and not waits:
                why = "the terminal is in line mode, so the system echoed the keys, and not the app"
            raise SawNothing(f"nothing to measure: {why}")
        remarks = [f"{len(waits):,} not yet painted"] * bool(waits)
        remarks += [f"{plural(times.untimed, 'send')} not plain text, and not timed"] * bool(times.untimed)
        remarks += [f"{plural(times.echoed, 'send')} echoed by the system, and not timed"] * bool(times.echoed)
        return "; ".join([self.compare(measured, so_far=so_far), *remarks])


def _waited(launch: Started, key: _SentKeys, now: float) -> float:
    """Return how many milliseconds an unpainted key has waited. The wait is infinite if the app ended by itself."""
    if launch.child.gone_at is None:
        return (now - key.at) * 1000
    return (launch.child.gone_at - key.at) * 1000 if launch.asked else math.inf


class _PaintRates(_TerminalTally):
    """Counts the paints of the app's terminal, second by second."""

    def __init__(self, context: Context, since: int) -> None:
        super().__init__(context, since)
        self.window = SlidingSecond()
        self._painted_at: dict[Started, float] = {}
        self.has_painted = False
        """Whether the app has ever painted. A rate of zero means something only if it has."""

    def add_frame(self, launch: Started, frame: Frame) -> None:
        if frame.stream != wire.STDOUT:
            return
        self.has_painted = True
        if frame.end > self.since and frame.time - self._painted_at.get(launch, -math.inf) >= ONE_PAINT:
            self._painted_at[launch] = frame.time
            self.window.count(frame.time, 1, frame.time, source=launch)


class PaintRate(PaintCheck):
    """Passes if the number of times that the app painted its terminal in its busiest second is within the limit.

    Writes within 2 ms count as one paint.

    So a limit can be at most 250, and on a crowded machine two paints can be read as one. A write counts even if it
    changes nothing.
    """

    unit = "/s"

    paint_rate = argument(limit("a number", parse_number))

    def validate(self) -> None:
        if any(FASTEST_RATE < end < math.inf for end in (self.paint_rate.low, self.paint_rate.high)):
            raise ValueError(f"the limit is too high: at most {FASTEST_RATE} paints a second can be counted")

    def measure(self, context: Context, *, so_far: bool) -> str:
        rates = context.observers.of(Tallies).current(_PaintRates, self.position(context))
        if not rates.has_painted:
            raise SawNothing("nothing to count: the app has written nothing to its terminal")
        measured = self.store(context, rates.window.samples, "paints", [rates.window.fullest], so_far=so_far)
        return judge_busiest_second(measured, self.paint_rate, "paint", so_far=so_far)
