"""Follows the data that one release stored to wherever the next release has put it.

An item is one stored value, and a place is a file, a table or a store of a web page. An item is kept if it is still in
its own place, or in a place to which the upgrade brought it. Those places are the item's homes. Another place that
already held the same words before the upgrade is not a home, because the app never looked for the item there.

An item whose words are nowhere is `lost`. An item that is not there exactly as it was is `changed`, which proves
nothing, because only the app knows whether the change is meant. This module runs no experiment.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from harness.data.contents import StoredData, by_place, describe, is_of_a_page, show_place
from harness.data.formats import Item, ItemKind
from harness.data.grouping import grouped
from harness.data.proof import Loss
from harness.data.text import words
from harness.wording import plural

MOST_ITEMS = 5000
"""How many stored values are searched for by their words. It bounds the time. The others are only compared exactly."""
_SOUGHT_KINDS = (ItemKind.ENTRY, ItemKind.SETTING, ItemKind.FILE, ItemKind.BLOB)
_LETTERS = re.compile(r"[^\W\d_]+")


class PlacedLoss(NamedTuple):
    """A loss, and the old place that it concerns. To confirm or rule out the loss, a scenario must check `items`."""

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
        lasting = [
            item
            for item in stored.items
            if item in first.items or (item.kind is ItemKind.FILE and item.place in first.places)
            if not any(folder in item.text for folder in builds)
        ]
        # SQLite's search index repeats the rows of a table, unless it is their only copy.
        indexes = {name for name, place in stored.places.items() if place.is_search_index}
        repeats = stored.find(item for item in lasting if item.place in indexes and item.kind in _SOUGHT_KINDS)
        self.lasting = [item for item in lasting if item.place not in indexes or repeats.get(item, {""}) <= indexes]
        """Every item that must be kept."""
        # A number is searched for only if its file has no text, and the start left that file as it was.
        with_text = by_place(item for item in stored.items if item.kind in _SOUGHT_KINDS)
        steady = {name for name, outline in stored.outlines.items() if first.outlines.get(name) == outline}
        values = [
            item
            for item in self.lasting
            if item.kind in _SOUGHT_KINDS
            or (item.kind is ItemKind.NUMBERS and item.place in steady and item.place not in with_text)
        ]
        if values[MOST_ITEMS:]:  # One large place must not crowd out all the small ones.
            values.sort(key=lambda item: stored.places[item.place].size)
        self.items, self.left_out = values[:MOST_ITEMS], set(values[MOST_ITEMS:])
        """The items that are searched for by their words, and those that are left out because of `MOST_ITEMS`."""
        self.sizes = {
            name: place.size
            for name, place in stored.places.items()
            if place.is_list and place.size and name in first.places and first.places[name].size == place.size
        }
        """The number of entries in each table and list, if the start left that number as it was."""

    @property
    def has_page_items(self) -> bool:
        return any(is_of_a_page(item.place) for item in self.stored.items if item.kind is not ItemKind.RECORD)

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
        originals = grouped((place.digest, name) for name, place in old.items() if place.items)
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
        """Return the texts, files and blobs that have no home."""
        return [item for item, homes in self.homes.items() if not homes and item.kind is not ItemKind.NUMBERS]

    @cached_property
    def gained(self) -> set[Item]:
        """Return the items that the upgrade added."""
        return self.now.items.keys() - self.old.items.keys()

    def changed(self) -> list[Item]:
        """Return the values that are not lost, but that are not there exactly as they were."""
        lost = set(self.lost)
        return [
            item
            for item in self.previous.lasting
            if item.kind is not ItemKind.RECORD and item not in self.now.items and item not in lost
            if item.place not in self._moved_whole and self.old.places[item.place].file not in self.old.page_files
            if item in self.previous.left_out or not self._is_the_same(item)
        ]

    @cached_property
    def _moved_whole(self) -> set[str]:
        """Return the old places that were only renamed.

        A file that holds a single number does not count, because another file may have the same content by chance.
        """
        moved = set[str]().union(*self.copies.values()) - self.written
        return {name for name in moved if [item.kind for item in self.old.places[name].items] != [ItemKind.NUMBERS]}

    def _is_the_same(self, item: Item) -> bool:
        """Return whether a value that is no longer under its old key in its old place is unchanged elsewhere."""
        successors = self.now.fields.get((item.place, item.key), []) if item.key else []
        if item.kind is ItemKind.NUMBERS:
            # A flag that was 0 may be dropped, since a missing flag also means "not set". Any other number must
            # reappear under a key of the same name, because under another key it could match by chance.
            return not successors and (item.text == "0" or (item.last_key, item.text) in self._gained_under_keys)
        if successors and len(self.old.fields[item.place, item.key]) == 1 and not item.is_binary:
            return any(item.text in each.text for each in successors)
        if item.kind is ItemKind.LABEL:
            return all(self.now.text.find(word).keys() & self.written - self.logs for word in words(item.text))
        return item.is_binary or self._in_another_case.isdisjoint(_LETTERS.findall(item.text))

    @cached_property
    def _gained_under_keys(self) -> set[tuple[str, str]]:
        return {(item.last_key, item.text) for item in self.gained if item.key and item.place not in self.logs}

    @cached_property
    def _in_another_case(self) -> set[str]:
        """Return the old words that the upgrade wrote only with different capitalisation."""
        records = (record for name in self.written for record in self.now.places[name].records)
        written = {word for record in records for text in record for word in _LETTERS.findall(text)}
        folded = set(map(str.casefold, written))
        return {
            word for item in self.homes for word in _LETTERS.findall(item.text) if word.casefold() in folded
        } - written

    def altered_records(self, excused: Collection[Item]) -> Iterator[PlacedLoss]:
        """Yield a doubt for each place in which a row no longer has its values together.

        Only the keys that the place still has are compared, and not those of the `excused` items.
        """
        for name, records in by_place(item for item in self.previous.lasting if item.kind is ItemKind.RECORD).items():
            rows = self.now.places[name].rows if name in self.now.places else []
            keys = {key for row in rows for key in row} - {item.last_key for item in excused if item.place == name}
            # A flag that was 0 may become null, which also says that it is not set.
            table = Rows({key: value or "0" for key, value in row.items()} for row in rows)
            compared = ({key: value for key, value in json.loads(each.text).items() if key in keys} for each in records)
            if altered := [each for each, own in zip(records, compared, strict=True) if own and not table.has(own)]:
                yield PlacedLoss.doubt(name, [], f"the new build no longer has {describe(altered)}")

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

        A place seems replaced if most of its items were converted, or most of the files in its folder were. It also
        seems replaced if it was rewritten, if a new file elsewhere has its name, or if it is gone and a new, empty list
        has appeared.
        """
        places, new_names = by_place(self.homes), self.now.places.keys() - self.old.places.keys()
        namesakes = {os.path.basename(name) for name in new_names if not self.copies[name]}
        taken = {name for name, own in places.items() if 2 * sum(map(bool, map(self.converted, own))) > len(own)}
        folders = grouped((os.path.dirname(name), name in taken) for name in places)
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
        """Yield the reasons to doubt that data was kept, although no value is lost or changed."""
        left = [item for item in self.superseded if self.homes[item] and not self.converted(item)]
        for name, items in by_place(left).items():
            if (home := min(self.homes[items[0]])) == name:
                where = "where the previous build left it, not in the new one's own files"
                yield PlacedLoss.doubt(name, items, f"{describe(items)} is only {where}")
            elif not items[0].is_binary or name in self.now.places:
                where = f"in {show_place(home)}, which is a copy of the old data"
                yield PlacedLoss.doubt(name, items, f"{describe(items)} is only {where}")
        yield from self._shorter_lists()
        yield from self._damaged_files()

    def _damaged_files(self) -> Iterator[PlacedLoss]:
        """Yield a doubt for each damaged file that has no stable value to search for.

        An example is a file that the app encrypts anew at each start.
        """
        judged = {*by_place(self.previous.lasting), *(each.file for each in self.old.places.values() if each.table)}
        twins = {place.digest for place in self.now.places.values()}
        for name in sorted(self.old.places.keys() & self.previous.first.outlines.keys() - judged):
            place, damage = self.old.places[name], self.old.damage_to(name, self.now)
            if damage and not place.is_empty_list and place.digest not in twins:
                doubt = f"{show_place(name)} {damage}, and it had no value that could be looked for elsewhere"
                yield PlacedLoss.doubt(name, [Item(name, "", ItemKind.FILE), *place.items], doubt)

    def _shorter_lists(self) -> Iterator[PlacedLoss]:
        """Yield a doubt for each table or list that lost more entries than all the places gained.

        Only counting can reveal the loss of a row that repeats another row, or that holds only zeros.
        """
        old, new = self.old.places, self.now.places
        moved = sum(max(place.size - (old[name].size if name in old else 0), 0) for name, place in new.items())
        for name, size in self.previous.sizes.items():
            left = new[name].size if name in new else 0
            # A file that is gone or is no list any more has changed its format, and may count in another way.
            if (old[name].file in new if old[name].table else left) and size - left > moved:
                had = plural(size, "entry", "entries")
                yield PlacedLoss.doubt(name, [], f"{show_place(name)} had {had}, and has {left:,}")
