"""Follows the data that one release stored to wherever the next release has put it.

An item is kept if it is still in its own place, or in a place to which the upgrade brought it. The same words in a
place that held them before prove nothing: the app never looked for the item there.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from harness.data.contents import StoredData, by_place, describe, is_of_a_page, show_place
from harness.data.formats import DataPlace, Item, ItemKind
from harness.data.proof import Loss
from harness.data.text import IN_A_ROW, words
from harness.wording import plural

MOST_ITEMS = 5000
"""How many stored values are looked for. The limit bounds the time that the search takes, and the report states it."""


class PlacedLoss(NamedTuple):
    """A loss, with the old place and the items that it is about. One about numbers or a count of rows has no items."""

    place: str
    items: Sequence[Item]
    loss: Loss

    @classmethod
    def doubt(cls, place: str, items: Sequence[Item], text: str) -> "PlacedLoss":
        return cls(place, items, Loss(text, is_proved=False))


def growing(first: StoredData, second: StoredData) -> set[str]:
    """Return the places that gained entries in a start at which the user did nothing, as a log does."""
    places = first.places.keys() & second.places.keys()
    return {name for name in places if second.places[name].size > first.places[name].size}


class Rows:
    """Tells quickly whether one of many rows has the given fields."""

    def __init__(self, rows: Iterable[Mapping[str, str]]) -> None:
        self._rows, self._by_keys = list(rows), dict[tuple[str, ...], set[tuple[str | None, ...]]]()

    def has(self, fields: Mapping[str, str]) -> bool:
        if (keys := tuple(fields)) not in self._by_keys:
            self._by_keys[keys] = {tuple(map(row.get, keys)) for row in self._rows}
        return tuple(fields.values()) in self._by_keys[keys]


class PreviousData:
    """The data that an upgrade must keep: what the previous release stored, and still had after it started again.

    `first` and `stored` are the data before and after that start. Values that mention a folder in `builds` are ignored.
    """

    def __init__(self, first: StoredData, stored: StoredData, builds: Sequence[str] = ()) -> None:
        self.first, self.stored, self.logs = first, stored, growing(first, stored)
        self._builds = builds
        self.bare_names = {
            name: target
            for name, target in stored.bare_names.items() & first.bare_names.items()
            if not self.names_a_build(target)
        }
        lasting = [
            item
            for item in stored.items
            if item in first.items or (item.kind is ItemKind.FILE and item.place in first.places)
            if not self.names_a_build(item.text)
        ]
        # SQLite's search index repeats the rows of a table, unless it is their only copy.
        indexes = {name for name, place in stored.places.items() if place.is_search_index}
        repeats = stored.find(item for item in lasting if item.place in indexes)
        values = [
            item for item in lasting if item.kind is not ItemKind.RECORD and repeats.get(item, indexes) <= indexes
        ]
        if values[MOST_ITEMS:]:  # One large place must not crowd out all the small ones.
            values.sort(key=lambda item: stored.places[item.place].size)
        self.items, self.left_out = values[:MOST_ITEMS], values[MOST_ITEMS:]
        sought = {item.place for item in lasting if item.kind is not ItemKind.RECORD}
        sought |= {place.file for place in stored.places.values() if place.table}
        self.unsought = [
            place
            for name, place in stored.places.items()
            if name in first.places and name not in sought and stored.length(name) and not place.is_empty_list
        ]
        """The files that hold something, but no lasting value that could be looked for."""
        self.records = [item for item in lasting if item.kind is ItemKind.RECORD and item not in repeats][:MOST_ITEMS]
        self.sizes = {
            name: place.size
            for name, place in stored.places.items()
            if place.is_list and place.size and name in first.places and first.places[name].size == place.size
        }
        """The number of entries in each table and list, if the start left that number as it was."""

    def names_a_build(self, text: str) -> bool:
        return any(folder in text for folder in self._builds)

    @property
    def has_page_items(self) -> bool:
        return any(is_of_a_page(item.place) for item in self.stored.items)

    @cached_property
    def holders(self) -> dict[Item, set[str]]:
        """Return the places that held each item's words before the upgrade."""
        return self.stored.find(self.items)


class Migration:
    """Says where an upgrade has left the previous release's items. `logs` are places that the new release logs to."""

    def __init__(self, previous: PreviousData, now: StoredData, logs: Iterable[str] = ()) -> None:
        self.previous, self.old, self.now = previous, previous.stored, now
        old = self.old.places
        self.written = {
            name for name, place in now.places.items() if name not in old or old[name].digest != place.digest
        }
        originals = defaultdict(set)
        for name in by_place(self.old.items):
            originals[old[name].digest].add(name)
        self.copies = {name: originals[now.places[name].digest] for name in self.written}
        """Maps each place that the upgrade wrote to the old places of which it is an exact copy."""
        self.logs = {*previous.logs, *logs}
        self._no_homes = {*self.logs, *(name for name, each in now.places.items() if each.is_search_index)}
        self.homes: dict[Item, set[str]] = {}
        """The homes of each item, which are the places that keep it after the upgrade."""
        self.unattributed: list[Item] = []
        """The items that were found only in a new place which may have got the same words from another old place."""
        found = now.find(previous.items)
        for name, items in by_place(previous.items).items():
            receivers = {name} | {place for item in items for place in found[item] if self._has_received(place, item)}
            self.homes |= {item: found[item] & receivers for item in items}
            unique = [item for item in items if previous.holders[item] <= {name}]
            certain = {name, *filter(self.copies.get, receivers)}.union(*(self.homes[item] for item in unique))
            self.unattributed += [item for item in items if self.homes[item] and certain.isdisjoint(self.homes[item])]

    def _has_received(self, place: str, item: Item) -> bool:
        """Return whether the upgrade brought the item to this place, which now holds the item's words."""
        if originals := self.copies.get(place):
            return item.place in originals
        return place in self.written and place not in self._no_homes and place not in self.previous.holders[item]

    @property
    def lost(self) -> list[Item]:
        """Return the values that have no home, and the records whose fields have changed under the same names."""
        values = [item for item, homes in self.homes.items() if not homes]
        return [*(item for item in values if not self._is_left_to_fields(item)), *self._altered_records()]

    def _is_left_to_fields(self, item: Item) -> bool:
        """Return whether the item is a file of numbers that is still there, which `FieldJudge` compares key by key."""
        return item.kind is ItemKind.NUMBERS and all(
            item.place in data.places and data.places[item.place].fields for data in (self.old, self.now)
        )

    def _altered_records(self) -> Iterator[Item]:
        for name, records in by_place(self.previous.records).items():
            rows = self.now.places[name].rows if name in self.now.places else []
            keys = {key for row in rows for key in row}
            # A flag that was 0 may become null, which also says that it is not set.
            table = Rows({key: value or "0" for key, value in row.items()} for row in rows)
            for record in records:
                fields = {key: value for key, value in json.loads(record.text).items() if key in keys}
                if fields and not table.has(fields):
                    yield record

    def converted(self, item: Item) -> set[str]:
        """Return the item's homes that the upgrade wrote, other than exact copies of the old place."""
        return {name for name in self.homes[item] & self.written if not self.copies[name]}

    def in_use(self) -> dict[Item, set[str]]:
        """Return, for each kept item, the places from which the new release presumably reads it.

        A converted item is read from its new place. If the upgrade only copied a file and left the original, the item
        is read from the copy. If it also converted other data, that copy may be a mere backup, so both places count.
        """
        superseded, has_converted, found = set(self.superseded), any(map(self.converted, self.homes)), {}
        for item, homes in self.homes.items():
            file, copies = self.old.places[item.place].file, set(filter(self.copies.get, homes))
            if item in superseded and self.converted(item):
                found[item] = self.converted(item)
            elif copies and self.now.outlines.get(file) == self.old.outlines.get(file):
                found[item] = homes if has_converted else copies
            elif homes:
                found[item] = homes & {item.place} or homes
        return found

    @cached_property
    def superseded(self) -> list[Item]:
        """Return the items of the old places that the new release seems to have replaced with a store of its own.

        A place seems replaced if most of its items were converted, or most of the files in its folder were. So it does
        if it was rewritten, if a new file elsewhere has its name, or if it is gone and a new, empty list has appeared.
        """
        places, new_names = by_place(self.homes), self.now.places.keys() - self.old.places.keys()
        namesakes = {os.path.basename(name) for name in new_names if not self.copies[name]}
        taken = {name for name, own in places.items() if 2 * sum(map(bool, map(self.converted, own))) > len(own)}
        folders = defaultdict(list)
        for name in places:
            folders[os.path.dirname(name)].append(name in taken)
        has_empty_list = any(self.now.places[name].is_empty_list for name in new_names)
        return [
            item
            for name, items in places.items()
            if name in taken
            or 2 * sum(siblings := folders[os.path.dirname(name)]) > len(siblings) > 2
            or (name in self.now.places and os.path.basename(name) in namesakes)
            or (name in self.written and not self.copies[name])
            or (name not in self.now.places and has_empty_list)
            for item in items
        ]

    def unopened(self) -> list[Item]:
        """Return the items that were not converted, and are only in files that the new release never opened.

        An item that has not moved counts only if the previous release did open its file. Files of pages do not count.
        """
        closed = self.now.outlines.keys() - self.now.opened - set(self.now.page_files) - self.logs
        return [
            item
            for item, homes in self.homes.items()
            if homes and not self.converted(item) and all(self.now.places[name].file in closed for name in homes)
            if item.place not in homes or self.old.places[item.place].file in self.old.opened
        ]

    def doubts(self) -> Iterator[PlacedLoss]:
        """Yield the reasons to doubt that data was kept, although no value that was looked for is missing."""
        left = [item for item in self.superseded if self.homes[item] and not self.converted(item)]
        for name, items in by_place(left).items():
            if (home := min(self.homes[items[0]])) == name:
                where = "where the previous build left it, not in the new one's own files"
                yield PlacedLoss.doubt(name, items, f"{describe(items)} is only {where}")
            elif not items[0].is_binary or name in self.now.places:
                where = f"in {show_place(home)}, which is a copy of the old data"
                yield PlacedLoss.doubt(name, items, f"{describe(items)} is only {where}")
        yield from self._shorter_lists()
        yield from self._unsought()
        yield from self._lost_names()

    def _lost_names(self) -> Iterator[PlacedLoss]:
        """Follow each empty file and link. It is kept if it has moved, or if the upgrade wrote its name into a file."""
        added = self.now.bare_names.keys() - self.old.bare_names.keys()
        moved = {(os.path.basename(name), os.path.basename(self.now.bare_names[name])) for name in added}
        for name, target in sorted(self.previous.bare_names.items()):
            if name in self.now.outlines or self.now.bare_names.get(name) == target:
                continue
            base = os.path.basename(name)
            holders = {place for place, level in self.now.text.find(base).items() if level == IN_A_ROW}
            holders -= {*self.old.text.find(base), *self.logs}
            if (base, os.path.basename(target)) not in moved and not holders:
                what = f"the link {show_place(name)} to {target}" if target else f"the empty file {show_place(name)}"
                yield PlacedLoss.doubt(name, [], f"{what} is gone")

    def _unsought(self) -> Iterator[PlacedLoss]:
        """Follow as a whole each place whose values were not all looked for."""
        for name in (place.name for place in self.previous.unsought if not self.has_twin(place)):
            if damage := self.old.outlines[name].damage_to(self.now.outlines.get(name)):
                whole = Item(name, self.old.outlines[name].digest, ItemKind.FILE)
                doubt = f"{show_place(name)} {damage}, and it had no value that could be looked for elsewhere"
                yield PlacedLoss.doubt(name, [whole, *self.old.places[name].items], doubt)
        for name, items in by_place(self.previous.left_out).items():
            if not self.has_twin(place := self.old.places[name]):
                doubt = f"{show_place(name)} has changed, and {len(items):,} of its values were not looked for"
                yield PlacedLoss.doubt(name, list(place.items), doubt)

    def has_twin(self, place: DataPlace) -> bool:
        """Return whether some place has exactly this old place's content after the upgrade."""
        return any(each.digest == place.digest for each in self.now.places.values())

    def _shorter_lists(self) -> Iterator[PlacedLoss]:
        """Count the entries, which alone finds the loss of a row that holds just numbers, or repeats another row."""
        old, new = self.old.places, self.now.places
        moved = sum(max(place.size - (old[name].size if name in old else 0), 0) for name, place in new.items())
        for name, size in self.previous.sizes.items():
            left = new[name].size if name in new else 0
            # A file that is gone or is no list any more has changed its format, and may count in another way.
            is_comparable = old[name].file in new if old[name].table else left
            rows = (" ".join(row.values()) for row in old[name].rows if left < size)
            if is_comparable and (size - left > moved or not all(self.has_words(row) for row in rows)):
                had = plural(size, "entry", "entries")
                yield PlacedLoss.doubt(name, [], f"{show_place(name)} had {had}, and has {left:,}")

    def has_words(self, text: str) -> bool:
        """Return whether each word of the text is in some place that the upgrade wrote."""
        return all(self.written & self.now.text.find(word).keys() for word in words(text))
