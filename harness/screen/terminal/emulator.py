"""Emulates an xterm without a window.

It takes an app's output, and gives the screen's content, the terminal's replies, and the bytes that a key sends.
"""

import math
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from bittty import Board
from bittty.devices.mouse import MouseProtocol
from bittty.keyboard.keys import KeyEvent, KeyModifiers
from bittty.mode_profiles import XTERM_SYNC_OUTPUT
from bittty.model import XTERM
from bittty.options import KITTY_KEYBOARD

from harness.errors import Unknown
from harness.process import wire
from harness.screen.pages.keys import Key
from harness.screen.terminal.view import TerminalView

_MODEL = replace(
    XTERM,
    control_capabilities=XTERM.control_capabilities | {KITTY_KEYBOARD},
    mode_capabilities=XTERM.mode_capabilities | {XTERM_SYNC_OUTPUT},
    power_on_modes=XTERM.power_on_modes | {1036, 1039},
)
"""An xterm with three common additions: kitty's keyboard protocol, synchronized output, and Alt sent as Escape."""
_MODIFIERS = {1: KeyModifiers.ALT, 2: KeyModifiers.CTRL, 4: KeyModifiers.META, 8: KeyModifiers.SHIFT}
"""Maps each bit of `Key.modifiers` to the same modifier in the emulation library."""
_SETS_MODE = re.compile(rb"\x1b(?:\[[?<=>][\d;]*[hlmu]|[=>c])")
# The numbers below are our own choices. No standard or other program fixes them.
MOST_CELLS = 1_000_000
_LONGEST_SEQUENCE = 16 << 20
_MOST_ANSWERS = 1000
_WORTH_SKIPPING = 16 << 10
"""Lines that scroll away are not emulated if they are in a run of plain text longer than this many bytes."""
_PIECE = 4 << 10
"""The bytes that are emulated between two looks at the deadline. Random bytes, the slowest kind, take about 25 ms."""
_END_OF_FLOOD = 8 << 10
"""`skim` leaves this many bytes to be emulated in full. They are enough to paint a usual screen several times."""
_NOT_JUST_TEXT = re.compile(rb"\x1b(?!\[[\d;:]*[mK])|[\x0e\x0f]|\xc2[\x80-\x9f]")
_RENDITION = re.compile(rb"\x1b\[[\d;:]*m")
_RESETS = (b"\x1b[m", b"\x1b[0m")


class _Board(Board):  # type: ignore[misc]
    """A terminal that ignores the app's requests to change its size, as xterm does."""

    def resize(self, width: int, height: int) -> None: ...

    def set_page_columns(self, columns: int) -> None: ...


class _Answers(list[bytes]):
    """Collects the replies that the emulated terminal sends to the app."""

    def write(self, text: str) -> None:
        self.write_bytes(text.encode())

    def write_bytes(self, data: bytes) -> None:
        if len(self) < _MOST_ANSWERS:
            self.append(data)

    def flush(self) -> None: ...

    def configure_line(self, line: object) -> None: ...

    def resize(self, rows: int, columns: int) -> None: ...


def _require_fit(columns: int, rows: int) -> None:
    if columns * rows > MOST_CELLS:
        raise Unknown(f"a screen of {columns}x{rows} is too large to follow; the limit is {MOST_CELLS:,} cells")


class Emulator:
    def __init__(self, columns: int, rows: int) -> None:
        _require_fit(columns, rows)
        self._board = _Board(width=columns, height=rows, model=_MODEL)
        # Do not answer the query by which an app detects kitty's keyboard protocol, because scenarios send the bytes of
        # plain keys with `send`. An app that switches the protocol on without asking still gets it.
        del self._board.registry["KITTY_QUERY"]
        self._answers = _Answers()
        self._board.host.attach(self._answers)
        self._read: dict[int, tuple[list[Any], str]] = {}
        self._unfed: Iterator[bytes] = iter(())
        self._end_of_flood = b""

    def resize(self, columns: int, rows: int) -> None:
        _require_fit(columns, rows)
        Board.resize(self._board, columns, rows)

    def feed(self, data: bytes, deadline: float = math.inf) -> bool:
        """Emulate the output. Return False if the deadline came first, in which case `resume` must finish the work."""
        data, self._end_of_flood = self._end_of_flood + data, b""
        parts = self._parts_that_matter(data)
        self._unfed = (part[at : at + _PIECE] for part in parts for at in range(0, len(part), _PIECE))
        return self.resume(deadline)

    def resume(self, deadline: float) -> bool:
        """Emulate the output that `feed` had no time for, and return whether all of it was done before the deadline."""
        for piece in self._unfed:
            self._feed_all(piece)
            if time.monotonic() > deadline:
                return False
        return True

    def skim(self, data: bytes) -> None:
        """Emulate only the mode changes and the queries in a flood of output, and skip its text.

        Afterwards the screen's content cannot be trusted. The end of the flood is left for the next `feed`, because
        that part decides where the cursor is.
        """
        data = self._end_of_flood + data
        cut = max(len(data) - _END_OF_FLOOD, 0)
        if (sequence := data.rfind(b"\x1b", max(cut - wire.LONGEST_QUERY, 0), cut)) >= 0:
            cut = sequence
        flood, self._end_of_flood = data[:cut], data[cut:]
        latest_first = dict.fromkeys(reversed(_SETS_MODE.findall(flood)))
        queries = (found[0] for found in islice(re.finditer(wire.QUERY, flood), _MOST_ANSWERS))
        self._feed_all(b"".join([*reversed(latest_first), *queries]))

    def _parts_that_matter(self, data: bytes) -> Iterator[bytes]:
        """Yield the output in parts, without the lines that would scroll off the screen.

        Feed each part to the emulator before taking the next, because what can be skipped depends on the emulator's
        state.
        """
        fed = start = 0
        if len(data) > _WORTH_SKIPPING:
            for end in [*(found.start() for found in _NOT_JUST_TEXT.finditer(data)), len(data)]:
                if end - start > _WORTH_SKIPPING:
                    yield data[fed:start]
                    yield from self._lines_that_stay(data[start:end])
                    fed = end
                start = end
        yield data[fed:]

    def _feed_all(self, data: bytes) -> None:
        try:
            self._board.feed_host_data(data)
        except Exception as error:  # A bug in the library must not count as a failure of the app.
            raise Unknown(f"the terminal's emulator could not follow the output: {error!r}") from None
        if len(self._board.parser.buffer) > _LONGEST_SEQUENCE:
            raise Unknown(f"an escape sequence has not ended after {_LONGEST_SEQUENCE >> 20}MiB")

    def _lines_that_stay(self, data: bytes) -> Iterator[bytes]:
        """Yield a long run of plain text without the lines that would scroll off the screen.

        The first line is always emulated, because it may complete an earlier line or escape sequence.
        """
        first = data.find(b"\r\n") + 2
        last = len(data)
        for _ in range(2 * self._board.height + 1):  # This many lines scroll every earlier row away.
            last = data.rfind(b"\r\n", first, max(last, 0))
        yield data[:first]
        if last < 0 or not self._scrolls_plainly():
            yield data[first:]
            return
        reset = max(first, *(data.rfind(each, first, last) for each in _RESETS))
        yield b"".join(_RENDITION.findall(data, reset, last)) + data[last:]

    def _scrolls_plainly(self) -> bool:
        board = self._board
        return board.parser.mode is None and board.cursor.y <= board.blitter.scroll_bottom

    def take_answers(self) -> bytes:
        """Return the terminal's replies to the queries that the app has printed since the last call."""
        answers = b"".join(self._answers)
        self._answers.clear()
        return answers

    def encode(self, key: Key) -> bytes:
        """Return what the key sends when it is pressed and released, in the keyboard mode that the app has set."""
        modifiers = KeyModifiers(sum(theirs for ours, theirs in _MODIFIERS.items() if key.modifiers & ours))
        is_character = len(key.key) == 1
        if is_character and not key.key.isprintable():
            return key.key.encode(errors="surrogateescape")
        for kind in ("press", "release"):
            event = KeyEvent(
                key.unshifted if is_character else key.key.removeprefix("Arrow").lower(),
                modifiers,
                kind,
                text=key.text or None if is_character else None,
                shifted_key=key.key if is_character and modifiers & KeyModifiers.SHIFT else None,
            )
            self._board.input_key_event(event)
        return self.take_answers()

    @property
    def is_mid_paint(self) -> bool:
        """Whether the app has asked the terminal to show no changes until it has finished painting."""
        return bool(self._board.modes.synchronized_output)

    def cells(self) -> list[list[Any]]:
        """Return a copy of the screen's characters and their styles, which can be compared with a later copy."""
        return [list(row) for row in self._board.blitter.main_page.grid]

    def view(self) -> TerminalView:
        board = self._board
        return TerminalView(
            columns=board.width,
            rows=[self._text(number, row) for number, row in enumerate(board.blitter.main_page.grid)],
            is_alternate=board.blitter.in_alt_screen,
            hides_cursor=not board.modes.cursor_visible,
            reports_mouse=board.mouse.protocol is not MouseProtocol.OFF,
        )

    def _text(self, number: int, row: list[Any]) -> str:
        known = self._read.get(number)
        if not known or known[0] != row:
            text = "".join(" " if each.isalnum() and self._is_unseen(style) else each for style, each in row)
            known = self._read[number] = list(row), text.rstrip(" ")
        return known[1]

    def _is_unseen(self, style: Any) -> bool:
        """Return whether text in this style is invisible, because it is concealed or has its background's colour."""
        if style.conceal:
            return True
        colour = self._board.palette.resolve
        return bool(style.fg and style.bg and colour(style.fg) and colour(style.fg) == colour(style.bg))
