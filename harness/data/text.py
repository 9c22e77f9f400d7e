"""Searches for the words of a value, wherever a change of format may have put them."""

import re
from collections import defaultdict
from collections.abc import Iterable

_STAMP = re.compile(r"(?i)\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?|\b\d{9,}(\.\d+)?\b|\b[\da-f][\da-f-]{15,}\b")
_FLAG = re.compile(r"(?i)\b(true|false|null)\b")
_WORD = re.compile(r"[^\W_]+")
NOWHERE, SCATTERED, IN_ONE_RECORD, IN_A_ROW = range(4)
"""How closely a text was found, from worst to best.

Some word is missing; all words occur somewhere; all occur in one record; all occur in order in one value.
"""


def words(text: str) -> list[str]:
    """Split a text into lower-case words. Times, ids and booleans are left out, as a migration may rewrite them."""
    return _WORD.findall(_FLAG.sub(" ", _STAMP.sub(" ", text)).casefold())


class Text:
    """A searchable index of values, which are grouped into records such as rows or lines."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._values: set[str] = set()
        self._records: dict[str, set[int]] = defaultdict(set)
        self._places: list[str] = []
        self._joined = ""
        for line in lines:
            self.add([line])

    def add(self, record: Iterable[str], place: str = "") -> None:
        for value in map(words, record):
            self._values.add(" ".join(value))
            for word in value:
                self._records[word].add(len(self._places))
        self._places.append(place)
        self._joined = ""

    def has_value(self, text: str) -> bool:
        return " ".join(words(text)) in self._values

    def _holding(self, wanted: list[str]) -> set[int]:
        """Return the numbers of the records that contain all these words."""
        return set.intersection(*sorted((self._records.get(word, set()) for word in wanted), key=len) or [set()])

    def places_of(self, text: str) -> set[str]:
        """Return the names of the places in which one record contains all the words of the text."""
        return {self._places[record] for record in self._holding(words(text))}

    def closeness(self, text: str) -> int:
        """Return how closely the text is found, from `NOWHERE` to `IN_A_ROW`.

        A text of several lines may have been split up, so it scores at least as well as its worst line does alone.
        """
        whole, lines = self._closeness(words(text)), list(filter(None, map(words, text.splitlines())))
        return max(whole, min(map(self._closeness, lines))) if lines[1:] and whole < IN_A_ROW else whole

    def _closeness(self, wanted: list[str]) -> int:
        if (phrase := " ".join(wanted)) in self._values:
            return IN_A_ROW
        if not all(word in self._records for word in wanted):
            return NOWHERE
        if not self._holding(wanted):
            return SCATTERED
        self._joined = self._joined or "\n".join(f" {value} " for value in self._values)
        return IN_A_ROW if f" {phrase} " in self._joined else IN_ONE_RECORD
