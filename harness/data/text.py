"""Looks for a value's words, wherever a change of format may have put them."""

import re
from collections import defaultdict
from collections.abc import Iterable

_STAMP = re.compile(r"(?i)\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?|\b\d{9,}(\.\d+)?\b|\b[\da-f][\da-f-]{15,}\b")
_FLAG = re.compile(r"(?i)\b(true|false|null)\b")
_WORD = re.compile(r"[^\W_]+")
NOWHERE, SCATTERED, IN_ONE_RECORD, IN_A_ROW = range(4)


def words(text: str) -> list[str]:
    """Without times, ids and flags, which a migration may write in another way."""
    return _WORD.findall(_FLAG.sub(" ", _STAMP.sub(" ", text)).casefold())


class Text:
    """Values, grouped in records such as a row or a line."""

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
        return set.intersection(*sorted((self._records.get(word, set()) for word in wanted), key=len) or [set()])

    def places_of(self, text: str) -> set[str]:
        """Those with a record that has all its words."""
        return {self._places[record] for record in self._holding(words(text))}

    def closeness(self, text: str) -> int:
        """Of a text with several lines, that of its worst line, if that is better."""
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
