"""Searches for the words of a value, wherever a change of format may have put them."""

import re
from collections import defaultdict
from collections.abc import Iterable

_TIME = re.compile(r"(?i)\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?|\b\d{9,}(\.\d+)?\b")
_FLAG = re.compile(r"(?i)\b(true|false|null)\b")
_WORD = re.compile(r"[^\W_]+")
NOWHERE, SCATTERED, IN_ONE_RECORD, IN_A_ROW = range(4)
"""How closely a text was found in one place, from worst to best.

`NOWHERE` means that some word is missing, and `SCATTERED` that every word occurs somewhere in the place.
`IN_ONE_RECORD` means that all occur in one record, and `IN_A_ROW` that they follow each other in one value.
"""


def words(text: str) -> list[str]:
    """Split a text into lower-case words. Times and booleans are left out, as each format writes them differently."""
    return _WORD.findall(_FLAG.sub(" ", _TIME.sub(" ", text)).casefold())


class Text:
    """A searchable index of values. Values are grouped into records, such as rows or lines, and records into places."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._records: list[tuple[str, str]] = []
        self._records_with: dict[str, set[int]] = defaultdict(set)
        self._places_with: dict[str, set[str]] = defaultdict(set)
        for line in lines:
            self.add([line])

    def add(self, record: Iterable[str], place: str = "") -> None:
        values = list(map(words, record))
        for word in {word for value in values for word in value}:
            self._records_with[word].add(len(self._records))
            self._places_with[word].add(place)
        self._records.append((place, "\n".join(f" {' '.join(value)} " for value in values)))

    def closeness(self, text: str) -> int:
        """Return how closely the text is found in the best place, from `NOWHERE` to `IN_A_ROW`."""
        return max(self.find(text).values(), default=NOWHERE)

    def find(self, text: str) -> dict[str, int]:
        """Return how closely the text is found in each place that has all its words.

        A text of several lines may have been split up, so it scores at least as well as its worst line does alone.
        """
        whole, lines = self._find(words(text)), list(filter(None, map(words, text.splitlines())))
        if not lines[1:]:
            return whole
        parts = list(map(self._find, lines))
        return {place: max(level, min(part.get(place, NOWHERE) for part in parts)) for place, level in whole.items()}

    def _find(self, wanted: list[str]) -> dict[str, int]:
        if not wanted:
            return {}
        found = dict.fromkeys(set.intersection(*(self._places_with[word] for word in wanted)), SCATTERED)
        phrase = f" {' '.join(wanted)} "
        for number in set.intersection(*sorted((self._records_with[word] for word in wanted), key=len)):
            place, values = self._records[number]
            found[place] = max(found[place], IN_A_ROW if phrase in values else IN_ONE_RECORD)
        return found
