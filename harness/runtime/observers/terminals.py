"""Emulates the screens of the run's terminals.

Emulation is slow, so it is done only on demand, from the journal, and in small pieces to keep deadlines. It serves
two purposes, and each has an emulator of its own:

- A check looks at the screen. That emulator reads all of the output, so that the screen is exact.
- The app sends a query, or a step presses a key. Both need only the terminal's modes and its cursor, so that emulator
  skims a flood (a large burst of output): it skips most of the text. Any binary data holds queries by chance, and an
  app that goes on flooding is not waiting for answers. So the answers wait for a pause in the flood, but only for a
  short time.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module

from harness.errors import Unknown
from harness.process import wire
from harness.record import secrets
from harness.runtime.context import Context, RunContext
from harness.runtime.journal.file import Frame, plain_lines
from harness.runtime.observers.base import RunObserver
from harness.runtime.processes import Role, Started
from harness.screen.pages.keys import Key
from harness.screen.terminal.view import TerminalView
from harness.syntax.needs import Need

TERMINAL_SCREEN = Need("a terminal that echoes, as a user's does")
# The numbers below are our own choices. No standard or other program fixes them.
AT_REST = 0.15
"""A screen that has not changed for this many seconds is taken to be fully drawn."""
_BATCH = 1 << 20
"""The most bytes that are read from the journal at one time."""
_FLOOD = 128 << 10
"""If more bytes than this come before a query or a key, they are skimmed."""
_SLICE = 0.05
"""The most seconds that answering a terminal query may take from the current step at one time."""
_STILL_FLOODING = 16 << 10
"""A flood is still going on if at least this many bytes of it came in the last `AT_REST` seconds."""
_LONGEST_PUT_OFF = 0.5
"""A query is answered after this many seconds even if its flood goes on, since another thread may be waiting.

This is ten times `_SLICE`, so emulation takes at most a tenth of a flood's time.
"""
_LEAST_PATIENCE = 2.0
"""Following a screen always gets this many seconds, however little time the step has left."""
_STILL_FRESH = 0.5
"""If a check looked at a screen within this many seconds, a failure shows the screen as that check saw it."""
_LONGEST_PROMPT = 1 << 10
"""This many bytes at the end of the output are searched for a prompt that asks for a password."""


def require_terminal(started: Started) -> tuple[int, int]:
    """Return the initial size of the process's terminal, or raise UNKNOWN if there is no terminal to look at."""
    if not started.child.pid:
        raise Unknown(f"a sweep does not keep the screen that {started.label} had before the crash; launch it again")
    if not started.child.command.terminal:
        raise Unknown(f"{started.label} has no terminal")
    return started.child.command.terminal


def terminal_frames(context: Context, started: Started, start: int, end: int) -> Iterator[Frame]:
    """Yield the process's terminal output, keys and resizes between two positions, without its logs and consoles."""
    for frame in context.output.journal.frames(start, end, with_events=True):
        if frame.source == started.source and (frame.stream == wire.STDOUT or frame.stream >= wire.FIRST_EVENT):
            yield frame


def emulation_deadline(context: Context) -> float:
    return max(context.clock.deadline, time.monotonic() + _LEAST_PATIENCE)


class TerminalScreen:
    """Feeds the recorded output of one process to an emulator. With `skims`, a flood leaves its content inexact."""

    def __init__(self, context: Context, started: Started, *, skims: bool = False) -> None:
        size = require_terminal(started)
        from harness.screen.terminal.emulator import Emulator

        self._context, self._started, self._skims = context, started, skims
        self.emulator = Emulator(*size)
        self.position = started.start
        self._broken: Unknown | None = None
        self.painted_at = self.looked_at = 0.0

    def follow(self, deadline: float, end: int | None = None, *, one_write: bool = False) -> bool:
        """Emulate the output up to the position `end`, or all of it. Return False if the deadline came first."""
        if self._broken:
            raise self._broken
        try:
            end = self._context.output.journal.now() if end is None else end
            is_flood = self._skims and end - self.position > _FLOOD
            in_time = self.emulator.resume(deadline)
            while in_time and self.position < end:
                batch = self._next_batch(end, 1 if one_write else _BATCH)
                if is_flood:
                    self.emulator.skim(batch)
                else:
                    in_time = self.emulator.feed(batch, deadline)
                if one_write:
                    break
            # The last call emulates the end of a flood.
            return in_time and self.position >= end and self.emulator.feed(b"", deadline)
        except Unknown as problem:
            self._broken = problem
            raise

    def reach(self, deadline: float, end: int | None = None) -> None:
        """Emulate the output as `follow` does, but raise UNKNOWN if the deadline comes first."""
        if not self.follow(deadline, end):
            raise Unknown(
                f"{self._started.label} painted faster than its screen could be followed; raise the step's timeout"
            )

    def _next_batch(self, end: int, enough: int) -> bytes:
        """Return the next output, as far as the next change of size. If that change comes first, apply it."""
        batch = bytearray()
        for frame in terminal_frames(self._context, self._started, self.position, end):
            if len(batch) >= enough or (batch and frame.stream == wire.RESIZED):
                return bytes(batch)
            if frame.stream == wire.RESIZED:
                self.emulator.resize(*wire.SIZE.unpack(frame.data))
            elif frame.stream != wire.KEYS:
                batch += frame.data
                self.painted_at = frame.time
            self.position = frame.end
        self.position = end
        return bytes(batch)

    def view(self) -> TerminalView:
        return self.emulator.view()


class Terminals(RunObserver):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self.positions: dict[str, int] = {}
        """The journal's position at each snapshot."""
        self._screens: dict[Started, TerminalScreen] = {}
        self._responders: dict[Started, TerminalScreen] = {}
        self._answered: dict[Started, int] = {}
        self._put_off: dict[Started, tuple[float, float]] = {}
        """Holds, for each process whose queries came in a flood, when it was first and last seen flooding."""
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
        self.tick()
        screen.reach(emulation_deadline(self.context))
        screen.looked_at = time.monotonic()
        return screen

    def is_looked_at(self, started: Started) -> bool:
        """Return whether the scenario has a check of a terminal's screen, or a Python test has looked at this one."""
        return TERMINAL_SCREEN in self.context.blueprint.needs or started in self._screens

    def tick(self) -> None:
        for each in self.context.processes.live:
            if self._has_asked(each) and not self._is_flooding(each):
                self._answer(each)

    def catch_up(self) -> None:
        """Do nothing. An answer to a query is no output, so a search of the output need not wait for it."""

    def _has_asked(self, started: Started) -> bool:
        return started.child.queries > self._answered.get(started, 0) and not started.child.gone

    def _is_flooding(self, started: Started) -> bool:
        """Return whether the process is in the middle of a flood, or a `wait` is still searching its flood."""
        now, journal = time.monotonic(), self.context.output.journal
        first, last = self._put_off.get(started, (now, 0))
        if now - last < _SLICE:
            return True
        end, start = journal.now(), self._responders[started].position if started in self._responders else started.start
        if end - start <= _FLOOD or now - first > _LONGEST_PUT_OFF:
            return False
        latest = terminal_frames(self.context, started, journal.rewind(end, 2 * _STILL_FLOODING), end)
        recent = sum(len(frame.data) for frame in latest if now - frame.time < AT_REST)
        if recent < _STILL_FLOODING and not started.cursor.is_behind:
            return False
        self._put_off[started] = first, now
        return True

    def _answer(self, started: Started) -> None:
        self._put_off.pop(started, None)
        asked, is_answered = started.child.queries, True
        with suppress(Unknown):  # The app then gets no answer, as on a terminal that does not know the query.
            is_answered = self._responder(started).follow(time.monotonic() + _SLICE)
            self._pass_on_answers(started)
        if is_answered:
            self._answered[started] = asked

    def _responder(self, started: Started) -> TerminalScreen:
        if started not in self._responders:
            self._responders = {each: kept for each, kept in self._responders.items() if not each.child.gone}
            self._responders[started] = TerminalScreen(self.context, started, skims=True)
        return self._responders[started]

    def _pass_on_answers(self, started: Started) -> None:
        if answers := self._responders[started].emulator.take_answers():
            started.child.send(answers, typed=False)

    def send(self, started: Started, keys: bytes) -> None:
        """Write to the process's input, after the answers to the queries that it has sent so far."""
        started.child.refresh()
        if started.child.gone:
            raise Unknown("the app has ended, so there is nothing to send keys to")
        if self._has_asked(started):
            self._answer(started)
        self._mask_if_password(started, keys.decode(errors="surrogateescape"))
        started.child.send(keys)

    def _mask_if_password(self, started: Started, text: str) -> None:
        """Keep the text out of the reports if the process is asking for a password.

        A process shows that by switching echo off in line mode. In most scenarios echo is off from the start, and then
        only the words of the prompt tell.
        """
        if len(text) < secrets.SHORTEST_SECRET:
            return
        started.child.refresh()
        journal = self.context.output.journal
        end = journal.now()
        frames = journal.frames(max(journal.rewind(end, _LONGEST_PROMPT), started.start), end)
        printed = b"".join(frame.data for frame in frames if frame.source == started.source)
        hides_input = self.echoes and started.child.changed_modes & (wire.ECHO | wire.LINE_MODE) == wire.ECHO
        if hides_input or secrets.asks_for_a_secret(plain_lines(printed[-_LONGEST_PROMPT:])[-1]):
            self.context.variables.secrets.add(text)

    def press(self, started: Started, keys: Sequence[Key]) -> None:
        """Press the keys one after another, each in the keyboard mode that the process has set by then."""
        self._mask_if_password(started, "".join(key.text for key in keys))
        for key in keys:
            responder = self._responder(started)
            started.child.refresh()
            responder.reach(emulation_deadline(self.context))
            self._pass_on_answers(started)
            self.send(started, responder.emulator.encode(key))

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
                if time.monotonic() - screen.looked_at < _STILL_FRESH or screen.follow(
                    time.monotonic() + _LEAST_PATIENCE / 2
                ):
                    self._keep(started, screen.view())

    def _keep(self, started: Started, view: TerminalView) -> None:
        evidence = self.context.evidence
        title = f"The terminal of {started.label} ({view.columns}x{len(view.rows)}):"
        evidence.result.notes.append("\n".join([title, *view.framed(evidence.masker().secrets)]))
