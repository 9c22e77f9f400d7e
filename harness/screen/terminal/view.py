"""The content of a terminal's screen at one moment."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from harness.record.secrets import SHORTEST_SECRET

_BORDERS = re.compile(r"[\s─-╿|+=_~-]")
"""Matches white space and the characters that are used to draw borders and lines."""
_SMALLEST_DRAWING = 20
"""A screen without letters or digits needs this many other symbols to count as content. We chose the value."""


@dataclass(frozen=True)
class TerminalView:
    columns: int
    rows: list[str]
    """The readable text of each row, without trailing spaces."""
    is_alternate: bool
    hides_cursor: bool
    reports_mouse: bool

    @property
    def is_blank(self) -> bool:
        """Return whether the screen has no content. Borders, lines and a spinner do not count as content."""
        text = _BORDERS.sub("", "".join(self.rows))
        return not any(map(str.isalnum, text)) and len(text) < _SMALLEST_DRAWING

    def framed(self, secrets: Iterable[str]) -> list[str]:
        """Return the screen's rows inside a border, for a report.

        Secrets are masked, and runs of empty rows are shortened.
        """
        rows = self._without(secrets)
        lines = [f"┌{'─' * self.columns}┐"]
        for number, row in enumerate(rows):
            if number < 2 or any(map(str.strip, rows[number - 2 : number + 1])):
                lines.append(f"│{row}{' ' * (self.columns - _width(row))}│")
            elif not lines[-1].startswith("┆"):
                lines.append(f"┆{' ' * self.columns}┆")
        return [*lines, f"└{'─' * self.columns}┘"]

    def _without(self, secrets: Iterable[str]) -> list[str]:
        """Return the rows with the secrets masked. This also finds a secret that wraps onto the next row."""
        text = "\n".join(self.rows)
        for line in (line for secret in secrets for line in secret.splitlines() if len(line) >= SHORTEST_SECRET):
            text = re.sub("\n?".join(map(re.escape, line)), lambda found: re.sub(".", "*", found[0]), text)
        return text.split("\n")


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
