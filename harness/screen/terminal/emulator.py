"""Emulates an xterm without a window.

It takes an app's output, and gives the screen's content and the terminal's replies.
"""

import re
from typing import Any

from bittty import Board
from bittty.devices.mouse import MouseProtocol
from bittty.model import XTERM

from harness.errors import Unknown
from harness.screen.terminal.view import TerminalView

# The numbers below are our own choices. No standard or other program fixes them.
MOST_CELLS = 1_000_000
_LONGEST_SEQUENCE = 16 << 20
_MOST_ANSWERS = 1000
_WORTH_SKIPPING = 16 << 10
"""Lines that scroll away are not emulated if they are in a run of plain text longer than this many bytes."""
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
        self._board = _Board(width=columns, height=rows, model=XTERM)
        self._answers = _Answers()
        self._board.host.attach(self._answers)
        self._read: dict[int, tuple[list[Any], str]] = {}

    def resize(self, columns: int, rows: int) -> None:
        _require_fit(columns, rows)
        Board.resize(self._board, columns, rows)

    def feed(self, data: bytes) -> None:
        fed = start = 0
        if len(data) > _WORTH_SKIPPING:
            for end in [*(found.start() for found in _NOT_JUST_TEXT.finditer(data)), len(data)]:
                if end - start > _WORTH_SKIPPING:
                    self._feed_all(data[fed:start])
                    self._feed_text(data[start:end])
                    fed = end
                start = end
        self._feed_all(data[fed:])

    def _feed_all(self, data: bytes) -> None:
        try:
            self._board.feed_host_data(data)
        except Exception as error:  # A bug in the library must not count as a failure of the app.
            raise Unknown(f"the terminal's emulator could not follow the output: {error!r}") from None
        if len(self._board.parser.buffer) > _LONGEST_SEQUENCE:
            raise Unknown(f"an escape sequence has not ended after {_LONGEST_SEQUENCE >> 20}MiB")

    def _feed_text(self, data: bytes) -> None:
        """Emulate a long run of plain text, skipping the lines that would scroll off the screen.

        The first line is always emulated, because it may complete an earlier line or escape sequence.
        """
        first = data.find(b"\r\n") + 2
        last = len(data)
        for _ in range(2 * self._board.height + 1):  # This many lines scroll every earlier row away.
            last = data.rfind(b"\r\n", first, max(last, 0))
        self._feed_all(data[:first])
        if last < 0 or not self._scrolls_plainly():
            self._feed_all(data[first:])
            return
        reset = max(first, *(data.rfind(each, first, last) for each in _RESETS))
        self._feed_all(b"".join(_RENDITION.findall(data, reset, last)) + data[last:])

    def _scrolls_plainly(self) -> bool:
        board = self._board
        return board.parser.mode is None and board.cursor.y <= board.blitter.scroll_bottom

    def take_answers(self) -> bytes:
        """Return the terminal's replies to the queries that the app has printed since the last call."""
        answers = b"".join(self._answers)
        self._answers.clear()
        return answers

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
