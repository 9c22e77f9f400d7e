"""Compares the values under each key or column exactly, which finds the changes that a search for words misses.

These are changed numbers, a dropped column of numbers, and texts that have another case or have changed places. Only
the app knows whether such a change is meant, so it is a doubt unless one of three experiments explains it:

1. The previous release overwrites the value at each start, as it does a time. Nobody can keep data there.
2. The key is gone, and what the new release writes changes with its value. The value was converted.
3. Each release arrives at its own value when it starts from nothing. The value is a version stamp or a default.
"""

import json
import re
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import Path

from harness.data.contents import StoredData, show_place
from harness.data.formats import NUMBER, Item, exact
from harness.data.migration import Migration, PlacedLoss
from harness.data.origins import Experiment, change_numbers, from_nothing
from harness.data.text import words
from harness.wording import some

_MOST_KEYS_TRIED = 10
"""How many keys get experiments, at up to three starts each. It is a chosen bound on the time."""
_LETTERS = re.compile(r"[^\W\d_]+")


def _values(data: StoredData | None, place: str, key: str) -> set[str]:
    return data.places[place].fields.get(key, set()) if data and place in data.places else set()


def _is_numeric(value: str) -> bool:
    """Return whether the value has digits, and no word by which it could be found. A time is such a value."""
    return any(map(str.isdigit, value)) and all(map(str.isdigit, words(value)))


def is_lower(value: str, other: str) -> bool:
    """Return whether the first value's numbers come before the other's, in the order that versions have."""
    first, second = ([int(digits[:99]) for digits in re.findall(r"\d+", each)] for each in (value, other))
    return first < second


class FieldJudge:
    """Finds the values that a finished upgrade changed or dropped. `ignored` are items that were judged already."""

    def __init__(
        self, migration: Migration, start_old: Experiment, start_new: Experiment, ignored: Collection[Item]
    ) -> None:
        self._migration, self._old, self._now = migration, migration.old, migration.now
        self._start_old, self._start_new = start_old, start_new
        self._old_from_nothing = cache(lambda: from_nothing(self._old, start_old))
        self._new_from_nothing = cache(lambda: from_nothing(self._old, start_new))
        self._texts = {(item.place, item.text.strip()) for item in migration.previous.items if item not in ignored}
        self._tried = 0
        self.own: list[str] = []
        """The keys whose values have changed, but which the releases set by themselves, worded for a message."""

    @cached_property
    def _gained(self) -> dict[tuple[str, str], set[str]]:
        """Return the values that the upgrade added, by place and key. A mere copy of an old place adds none."""
        places = (self._now.places[name] for name in self._migration.written if not self._migration.copies[name])
        return {
            (place.name, key): values - _values(self._old, place.name, key)
            for place in places
            for key, values in (place.fields or {"": {text for record in place.records for text in record}}).items()
        }

    @cached_property
    def _gained_numbers(self) -> list[set[str]]:
        """Return the values that each key gained, together with the numbers that stand inside them."""
        return [
            values | {exact(found[0]) for value in values for found in NUMBER.finditer(value)}
            for values in self._gained.values()
        ]

    @cached_property
    def _recased(self) -> set[str]:
        """Return the old words that the upgrade wrote only in another case."""
        records = (record for name in self._migration.written for record in self._now.places[name].records)
        written = {word for record in records for text in record for word in _LETTERS.findall(text)}
        folded = set(map(str.casefold, written))
        return {
            word for _, text in self._texts for word in _LETTERS.findall(text) if word.casefold() in folded
        } - written

    def doubts(self, skipped: Collection[str]) -> Iterator[PlacedLoss]:
        """Yield the first unexplained change in each old place that is not in `skipped`."""
        for name, place in self._old.places.items():
            is_moved_whole = name not in self._migration.written and self._migration.has_twin(place)
            if name in skipped or is_moved_whole or place.is_search_index or place.file in self._old.page_files:
                continue
            changed = {key: values for key in place.fields if (values := self._missing(name, key))}
            for key, values in changed.items():
                if not self._is_explained(name, key, changed):
                    yield PlacedLoss.doubt(name, [], self._describe(name, key, values))
                    break

    def _missing(self, place: str, key: str) -> set[str]:
        """Return the key's values that the previous release left alone at a start, and that the upgrade did not."""
        old, now = _values(self._old, place, key), _values(self._now, place, key)
        if key in self._old.places[place].row_numbers:
            return set()
        gone = (old & _values(self._migration.previous.first, place, key)) - now
        numbers, texts = set(filter(_is_numeric, gone)), {value for value in gone if (place, value) in self._texts}
        if key in self._old.places[place].attributes:
            own = {text for text in gone - numbers if words(text) and not self._migration.previous.names_a_build(text)}
            if lost := {text for text in own if not self._migration.has_words(text)}:
                return lost
            texts |= own
        if key and now and len(old) == 1:
            return numbers | {text for text in texts - numbers if not any(text in value for value in now)}
        if not (key and now):
            numbers -= {"0"}  # To have no value also says that a flag is not set.
            numbers = set() if any(numbers <= values for values in self._gained_numbers) else numbers
        return numbers | {text for text in texts if self._recased.intersection(_LETTERS.findall(text))}

    def _is_explained(self, place: str, key: str, changed: dict[str, set[str]]) -> bool:
        self._tried += 1
        if self._tried > _MOST_KEYS_TRIED:
            return False
        is_numeric, is_dropped = all(map(_is_numeric, changed[key])), not _values(self._now, place, key)
        if is_numeric and is_dropped and self._is_converted(place, key):
            return True
        if self._is_stamp_or_default(place, key, changed) or (is_numeric and self._is_overwritten(place, key)):
            self.own.append(f"{key} of {show_place(place)}" if key else show_place(place))
            return True
        return False

    def _with_other_numbers(self, start: Experiment, place: str, key: str) -> tuple[set[str], StoredData | None]:
        """Start a release with other numbers under the key. Return those numbers, and the data that it leaves."""
        planted = set[str]()

        def change(root: Path) -> None:
            planted.update(change_numbers(root, self._old.places[place], key))

        left = start(change)
        return planted, left if planted else None

    def _is_overwritten(self, place: str, key: str) -> bool:
        planted, left = self._with_other_numbers(self._start_old, place, key)
        return bool(values := _values(left, place, key)) and values.isdisjoint(planted)

    def _is_converted(self, place: str, key: str) -> bool:
        if not (left := self._with_other_numbers(self._start_new, place, key)[1]):
            return False
        differing = {where: values - _values(left, *where) for where, values in self._gained.items()}
        # A time or a random id differs in any case, so the usual values must come back in a later, unchanged start.
        usual = self._start_new(lambda root: None) if any(differing.values()) else None
        return any(values & _values(usual, *where) for where, values in differing.items())

    def _is_stamp_or_default(self, place: str, key: str, changed: dict[str, set[str]]) -> bool:
        """Return whether one value was replaced by the one at which the new release also arrives from nothing.

        A version does not go down, and a default does not take the value that another key has lost.
        """
        successors = self._gained.get((place, key), set())
        if len(changed[key]) != 1 or len(successors) != 1:
            return False
        was, now = min(changed[key]), min(successors)
        is_swapped = not _is_numeric(now) and any(now in values for values in changed.values())
        if not now or is_swapped or (_is_numeric(was) and (is_lower(now, was) or now.startswith("-"))):
            return False
        starts = ((now, self._new_from_nothing), (was, self._old_from_nothing))
        return all(value in _values(start(), place, key) for value, start in starts)

    def _describe(self, place: str, key: str, values: set[str]) -> str:
        had = f"{show_place(place)} had {_quoted(values)}" + (f" under {key}" if key else "")
        if successors := self._gained.get((place, key)):
            return f"{had}, and now has {_quoted(successors)}"
        return f"{had}, which the new build was not seen to keep"


def _quoted(values: set[str]) -> str:
    return some([json.dumps(value[:60], ensure_ascii=False) for value in sorted(values)], 3)
