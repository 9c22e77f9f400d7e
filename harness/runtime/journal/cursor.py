"""Tracks how far `wait` steps have searched in one process's output."""

import re
import sys
import time
from collections import deque

from harness.runtime.journal.file import LineReader, Printed

PROMPT_SETTLES = 0.05
"""The seconds for which an unfinished line must stay unchanged before a match that reaches its end is accepted."""


def _search_on(pattern: re.Pattern[str], line: str, used: int) -> re.Match[str] | None:
    """Search the line from the offset `used`. The line is not sliced, because `^` would then match in its middle."""
    return None if used and used >= len(line) else pattern.search(line, used)


def _used_by(found: re.Match[str], whole_line: bool) -> int:
    """Return the offset in the line at which the next search starts after this match."""
    return sys.maxsize if whole_line else max(found.end(), found.start() + 1)


class Cursor:
    """Finds matches one after another in a process's output. Each search starts where the last match ended.

    An unfinished line that was matched to its end is taken for a prompt. Input is not echoed, so whatever is printed
    after a prompt counts as a new line.
    """

    def __init__(self, reader: LineReader) -> None:
        self._reader = reader
        self._unsearched: deque[tuple[Printed, int]] = deque()
        """Lines that were read but not yet searched, each group with the offset at which to resume in its first line.
        """
        self._spent: dict[int, tuple[int, int]] = {}
        """Maps a stream to two lengths that say where the next search starts in the stream's unfinished line.

        The first is the length of the prompt that was matched. The second is how much of the text after the prompt was
        used up by later matches.
        """
        self.is_behind = False
        """Whether the latest search ran out of time before it had read all of the output."""
        self.matched_at = 0.0
        self.settles_at = 0.0
        """The time at which to search again, because a match on a line that might still grow can be accepted by then.
        """

    @property
    def position(self) -> int:
        return self._reader.position

    def find(
        self, pattern: re.Pattern[str], end: int, deadline: float, *, ended: bool, whole_line: bool
    ) -> re.Match[str] | None:
        """Return the next match before the position `end`, or None.

        `ended` says that the process has exited, so its last line cannot grow. With `whole_line`, a match uses up the
        rest of its line, so that each line matches at most once.
        """
        self.is_behind = False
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
            self.is_behind = True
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
        if not any(map(pattern.search, set(lines))):  # This is quicker than the loop, above all if lines repeat.
            return None
        for index, line in enumerate(lines):
            if found := _search_on(pattern, line, 0 if index else used):
                self._unsearched.appendleft((printed._replace(lines=lines[index:]), _used_by(found, whole_line)))
                self.matched_at = printed.time
                return found
        return None
