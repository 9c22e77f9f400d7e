"""Emulates the screens of the run's terminals.

Emulation of a terminal starts only when a check looks at its screen, or when its app sends it a query.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from harness.errors import Unknown
from harness.process import wire
from harness.runtime.context import Context, RunContext
from harness.runtime.journal.file import Frame
from harness.runtime.observers.base import RunObserver
from harness.runtime.processes import Role, Started
from harness.screen.terminal.view import TerminalView
from harness.syntax.needs import Need

if TYPE_CHECKING:
    from harness.screen.terminal.emulator import Emulator

TERMINAL_SCREEN = Need("a terminal that echoes, as a user's does")
_BATCH = 1 << 20
"""The number of bytes fed to the emulator between two looks at the deadline."""
_SLICE = 0.1
"""The most seconds that answering a terminal query may take from the current step at one time."""
_STILL_FRESH = 0.5
"""If a check looked at a screen within this many seconds, a failure shows the screen as that check saw it."""
_TOO_FAST = "painted faster than its screen could be followed; raise the step's timeout"


def require_terminal(started: Started) -> tuple[int, int]:
    """Return the initial size of the process's terminal, or raise UNKNOWN if there is no terminal to look at."""
    if not started.child.pid:
        raise Unknown(f"a sweep does not keep the screen that {started.label} had before the crash; launch it again")
    if not started.child.command.terminal:
        raise Unknown(f"{started.label} has no terminal")
    return started.child.command.terminal


def new_emulator(started: Started) -> "Emulator":
    size = require_terminal(started)
    from harness.screen.terminal.emulator import Emulator

    return Emulator(*size)


def terminal_frames(context: Context, started: Started, start: int, end: int) -> Iterator[Frame]:
    """Yield the process's terminal output, keys and resizes between two positions, without its logs and consoles."""
    for frame in context.output.journal.frames(start, end, with_events=True):
        if frame.source == started.source and (frame.stream == wire.STDOUT or frame.stream >= wire.FIRST_EVENT):
            yield frame


class TerminalScreen:
    def __init__(self, context: Context, started: Started) -> None:
        self._context, self._started = context, started
        self._emulator = new_emulator(started)
        self._position = started.start
        self._broken: Unknown | None = None
        self.painted_at = self.looked_at = 0.0

    def follow(self, deadline: float, *, one_write: bool = False) -> bool:
        """Feed new output to the emulator until the deadline, and return whether all of it has been fed.

        The emulator's answers to the app's queries are sent to the app.
        """
        if self._broken:
            raise self._broken
        try:
            end = self._context.output.journal.now()
            while self._position < end:
                self._read_batch(end, 1 if one_write else _BATCH)
                if one_write or time.monotonic() > deadline:
                    break
        except Unknown as problem:
            self._broken = problem
            raise
        if answers := self._emulator.take_answers():
            self._started.child.send(answers, typed=False)
        return self._position >= end

    def _read_batch(self, end: int, enough: int) -> None:
        batch = bytearray()
        for frame in terminal_frames(self._context, self._started, self._position, end):
            if frame.stream == wire.RESIZED:
                self._emulator.feed(bytes(batch))
                self._emulator.resize(*wire.SIZE.unpack(frame.data))
                batch.clear()
            elif frame.stream != wire.KEYS:
                batch += frame.data
                self.painted_at = frame.time
            if len(batch) >= enough:
                end = frame.end
                break
        self._emulator.feed(bytes(batch))
        self._position = end

    def view(self) -> TerminalView:
        return self._emulator.view()


class Terminals(RunObserver):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self.positions: dict[str, int] = {}
        """The journal's position at each snapshot."""
        self._screens: dict[Started, TerminalScreen] = {}
        self._answered: dict[Started, int] = {}
        chosen = context.app.echo if context.app else None
        self.echoes = TERMINAL_SCREEN in context.blueprint.needs if chosen is None else chosen
        # Load the emulator now. Later, the 0.1 s that this needs would count against the app in `takes`.
        if TERMINAL_SCREEN in context.blueprint.needs:
            import_module("harness.screen.terminal.emulator")

    def screen(self, started: Started) -> TerminalScreen:
        if started not in self._screens:
            latest = self.context.processes.latest_launch
            self._screens = {
                each: screen for each, screen in self._screens.items() if not each.child.gone or each is latest
            }
            self._screens[started] = TerminalScreen(self.context, started)
        return self._screens[started]

    def look(self, started: Started) -> TerminalScreen:
        """Return the process's screen, showing everything that was written before this call."""
        screen = self.screen(started)
        started.child.refresh()
        self.context.output.end([started])
        if not screen.follow(self.context.clock.patience()):
            raise Unknown(f"{started.label} {_TOO_FAST}")
        screen.looked_at = time.monotonic()
        return screen

    def tick(self) -> None:
        for each in self.context.processes.live:
            if (asked := each.child.queries) > self._answered.get(each, 0) and not each.child.gone:
                try:
                    is_answered = self.screen(each).follow(time.monotonic() + _SLICE)
                except Unknown:  # The app gets no answer, as on a terminal that does not know the query.
                    is_answered = True
                if is_answered:
                    self._answered[each] = asked

    def snapshot(self, name: str) -> None:
        self.positions[name] = self.context.output.journal.now()

    def explain_failure(self) -> None:
        context, latest = self.context, self.context.processes.latest_launch
        if context.evidence.result.sweep:  # In a sweep, each failed state has already shown its own screen.
            return
        shown = [each for each, screen in self._screens.items() if screen.looked_at and each.role is not Role.APP]
        if latest and (latest in self._screens or TERMINAL_SCREEN in context.blueprint.needs):
            shown.insert(0, latest)
        for started in shown:
            with suppress(Unknown):
                screen = self.screen(started)
                # The screen on which a check has just failed is better evidence than a later one.
                if time.monotonic() - screen.looked_at < _STILL_FRESH or screen.follow(time.monotonic() + 10 * _SLICE):
                    self._keep(started, screen.view())

    def _keep(self, started: Started, view: TerminalView) -> None:
        evidence = self.context.evidence
        title = f"The terminal of {started.label} ({view.columns}x{len(view.rows)}):"
        evidence.result.notes.append("\n".join([title, *view.framed(evidence.masker().secrets)]))
