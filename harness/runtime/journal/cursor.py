"""Where `wait` has got to in one process's output."""

import re
import sys
import time
from collections import deque

from harness.runtime.journal.file import LineReader, Printed

PROMPT_SETTLES = 0.05
"""How long an unfinished line must rest before a match up to its very end is believed."""


def _search_on(pattern: re.Pattern[str], line: str, used: int) -> re.Match[str] | None:
    """Not in a slice, where ^ would match mid-line."""
    return None if used and used >= len(line) else pattern.search(line, used)


def _used_by(found: re.Match[str], whole_line: bool) -> int:
    return sys.maxsize if whole_line else max(found.end(), found.start() + 1)


class Cursor:
    """Goes on from the end of the last match, whether or not its line was whole by then.

    An unfinished line that was matched to its end is a prompt. Input is not echoed, so what follows starts a line.
    """

    def __init__(self, reader: LineReader) -> None:
        self._reader = reader
        self._unsearched: deque[tuple[Printed, int]] = deque()
        """Each with how much of its first line an earlier match has used."""
        self._spent: dict[int, tuple[int, int]] = {}
        """By stream, of its unfinished line: the length of its prompt, and how much of the rest is used."""
        self.matched_at = 0.0
        self.settles_at = 0.0
        """When the last match that was passed over, as its line might still grow, can be believed."""

    @property
    def position(self) -> int:
        return self._reader.position

    def find(
        self, pattern: re.Pattern[str], end: int, deadline: float, *, ended: bool, whole_line: bool
    ) -> re.Match[str] | None:
        """With `whole_line`, a match uses up its line, so that lines are what is counted."""
        while self._unsearched:
            if found := self._search(pattern, *self._unsearched.popleft(), whole_line):
                return found
        for printed in self._reader.read(end, deadline):
            prompt, used = self._spent.pop(printed.stream, (0, 0))
            if prompt:
                printed.lines[:1] = filter(None, [printed.lines[0][prompt:]])
            if found := self._search(pattern, printed, used, whole_line):
                return found
        if self.position < end:
            return None
        for moment, _, stream, (text,) in self._reader.unfinished():
            prompt, used = self._spent.get(stream, (0, 0))
            found = _search_on(pattern, text[prompt:], used) if prompt < len(text) else None
            to_the_end = found and found.end() == len(found.string)
            may_grow = not ended and time.monotonic() - moment < PROMPT_SETTLES
            if found and not (may_grow and to_the_end):
                is_prompt = to_the_end and not whole_line
                self._spent[stream] = (len(text), 0) if is_prompt else (prompt, _used_by(found, whole_line))
                self.matched_at = moment
                return found
            if found:
                self.settles_at = moment + PROMPT_SETTLES
        return None

    def _search(self, pattern: re.Pattern[str], printed: Printed, used: int, whole_line: bool) -> re.Match[str] | None:
        lines = printed.lines
        if len(lines) > 64 and not any(map(pattern.search, set(lines))):  # floods repeat themselves
            return None
        for index, line in enumerate(lines):
            if found := _search_on(pattern, line, 0 if index else used):
                self._unsearched.appendleft((printed._replace(lines=lines[index:]), _used_by(found, whole_line)))
                self.matched_at = printed.time
                return found
        return None
