"""Collects the data under a sandbox's `data` and `home` folders, and tells whether an item is still there."""

import copy
import json
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby

from harness.data.chromium_profile import ChromiumProfiles, Role
from harness.data.formats import (
    LARGEST_FILE,
    NUMBER,
    DataPlace,
    Item,
    digest_of,
    fields_of,
    parsed,
    places_in,
    take_json,
)
from harness.data.text import IN_ONE_RECORD, SCATTERED, Text, words

LOCAL_STORAGE = "localStorage"
WEB_STORAGE = ("Local Storage", "IndexedDB")
_TEMPORARY = re.compile(r"(?i)(^|/)(\.?caches?|__pycache__|te?mp)/|[./_-](lock|pid|sock|tmp|wal|shm)$|\.\w+-journal$")
"""Matches the paths of caches, locks and journals, which are not read as the user's data."""
_LOG = re.compile(r"(?i)(^|/)logs?(/|$)|\.log(\.\w+)?$")
_BACKUP = re.compile(
    r"(?i)[./_-](bak|backups?\d*|old|orig|pre[_-]?(migration|upgrade)|corrupt(ed)?|broken)([./_-]|$)|~$"
)
_LEGIBLE = re.compile(r"[a-z]{4,}")
Figure = tuple[tuple[str, str], ...]
"""The keys and values of one record that pairs a known text with numbers, such as an item's name and its price."""


class StoredData:
    """The data that an app has stored in one sandbox, read once when the object is made."""

    def __init__(self, root: str, *, is_chromium: bool, local_storage: Mapping[str, str] | None = None) -> None:
        self.digests: dict[str, str] = {}
        self.lengths: dict[str, int] = {}
        self.pages = {LOCAL_STORAGE}
        """The names of the files in which web pages store data. `LOCAL_STORAGE` stands for what a page itself reported.
        """
        self.has_web_storage = False
        self._root = root
        self._places: list[DataPlace] = []
        self._aside: list[DataPlace] = []
        """The backups and logs. Data that is only in one of these counts as lost."""
        names = sorted(_files(root))
        profiles = ChromiumProfiles(names if is_chromium else [])
        for name in names:
            parts, role = name.split("/"), profiles.role(name)
            if role is Role.PAGE_STORAGE and not set(parts).isdisjoint(WEB_STORAGE):
                self.has_web_storage |= "IndexedDB" in parts or bool(local_storage)
                # Local Storage's files still hold deleted values, so prefer what the page itself reported.
                if "IndexedDB" in parts or local_storage is None:
                    self.pages.add(name)
                    self._places += self._read(name)
            elif role is Role.OWN and not _TEMPORARY.search(name):
                for place in self._read(name):
                    is_aside = _BACKUP.search(name) or _LOG.search(name) or _BACKUP.search(place.table)
                    (self._aside if is_aside else self._places).append(place)
        self._places.append(page := DataPlace(LOCAL_STORAGE))
        for key, value in (local_storage or {}).items():
            take_json(page, parsed(value, value), key, is_listed=False)
        page.is_list = False  # Its size mixes the lists of different keys, so it counts nothing.

    def _read(self, name: str) -> list[DataPlace]:
        with suppress(OSError), open(path := f"{self._root}/{name}", "rb") as file:
            content = file.read(LARGEST_FILE + 1)
            self.digests[name], self.lengths[name] = digest_of(content), os.fstat(file.fileno()).st_size
            return places_in(name, path, content)
        return []

    def without(self, names: Iterable[str]) -> "StoredData":
        """Return a copy that leaves out these files or tables. A table is named as in `places`."""
        left_out, view = set(names), copy.copy(self)
        view._places = [place for place in self._places if left_out.isdisjoint([place.file, place.name])]
        view.digests = {name: digest for name, digest in self.digests.items() if name not in left_out}
        vars(view).pop("_text", None)
        return view

    @property
    def places(self) -> dict[str, DataPlace]:
        """The files and tables by name, without backups and logs."""
        return {place.name: place for place in self._places}

    @property
    def _own(self) -> list[DataPlace]:
        """The places that can be parsed into items, which excludes the raw files of Chromium's web storage."""
        return [place for place in self._places if place.file == LOCAL_STORAGE or place.file not in self.pages]

    @property
    def items(self) -> dict[Item, str]:
        """Every item, mapped to its place's name and its key or column, joined by NUL; or to "" if it has no key."""
        found: dict[Item, str] = {}
        for place in self._own:
            for item, key in place.items.items():
                if self._root not in item.text:
                    found.setdefault(item, f"{place.name}\0{key}" if key else "")
        return found

    @property
    def opaque(self) -> set[str]:
        """The files that cannot be searched, because they are encrypted, compressed in an unknown way, or too large."""
        samples = {place.file: place.sample for place in self._own if place.sample}
        return {
            name
            for name, sample in samples.items()
            if self.lengths[name] > LARGEST_FILE or len(zlib.compress(sample)) > 0.9 * len(sample)
        }

    @property
    def legible(self) -> dict[str, set[str]]:
        """The readable words in each binary file that is not opaque."""
        opaque = self.opaque
        samples = {place.file: place.sample for place in self._own if place.sample and place.file not in opaque}
        return {
            name: set(filter(_LEGIBLE.fullmatch, words(each.decode(errors="replace"))))
            for name, each in samples.items()
        }

    @property
    def indexed_db(self) -> str:
        """The IndexedDB files as one text. Their format is not parsed, but a phrase can be searched for in them."""
        logs = [place for place in self._places if "/IndexedDB/" in place.file]
        return "\n".join(value for place in logs for record in place.records[1:] for value in record)

    @cached_property
    def _text(self) -> Text:
        return _text_of(self._places)

    def has_words(self, text: str) -> bool:
        """Return whether every word of the text occurs somewhere in the data, in any order."""
        return self._text.closeness(text) >= SCATTERED

    def figures(self, texts: Collection[str]) -> set[Figure]:
        """Return the fields that hold these texts or numbers, from each row that has at least one of both."""
        found = set()
        for row in (fields_of(row) for place in self._own for row in place.rows):
            named = {key: value for key, value in row.items() if value in texts}
            numbers = {key: value for key, value in row.items() if NUMBER.fullmatch(value)}
            if named and numbers:
                found.add(tuple(sorted((named | numbers).items())))
        return found

    def homes_of(self, item: Item) -> set[str]:
        """Return the names of the files and tables that hold the whole item."""
        if item.kind in ("file", "blob"):
            return {name for name, digest in self.digests.items() if digest == item.text} & self.places.keys()
        return self._text.places_of(item.text)

    def lacks(self, items: Iterable[Item]) -> list[Item]:
        """Return the items that cannot be found in this data. Backups and logs are not searched."""
        by_file, lost, live = defaultdict(list), [], {place.file for place in self._places}
        digests = {self.digests[name] for name in live & self.digests.keys()}
        digests |= {item.text for place in self._places for item in place.items if item.kind == "blob"}
        for item in items:
            if item.kind not in ("file", "blob"):
                by_file[item.file].append(item)
            elif item.text not in digests and not (
                item.kind == "file" and item.file in live and self.lengths[item.file]
            ):
                lost.append(item)
        for own in by_file.values():
            closeness = {item: self._text.closeness(item.text) for item in own}
            # If most of a file's items are found word for word, demand the same of the rest. Otherwise "note 2" would
            # be found in the record {id: 2, text: "note 1"}.
            found = sorted(level for item, level in closeness.items() if level and len(words(item.text)) > 1)
            needed = found[(len(found) - 1) // 2] if found else SCATTERED
            lost += [item for item in own if closeness[item] < needed]
        return lost

    def set_aside(self, item: Item) -> str | None:
        """Return the name of a backup or log that still holds the item, or None."""
        return next((each.name for each in self._aside if _text_of([each]).closeness(item.text) >= IN_ONE_RECORD), None)


def _text_of(places: Iterable[DataPlace]) -> Text:
    text = Text()
    for place in places:
        for record in place.records:
            text.add(record, place.name)
    return text


def change_times(root: str) -> dict[str, float]:
    """Return when each file last changed, on the clock of `time.time`. A change to a WAL counts for its database."""
    times: dict[str, float] = defaultdict(float)
    for name in _files(root):
        with suppress(OSError):
            main = name.removesuffix("-wal")
            times[main] = max(times[main], os.stat(f"{root}/{name}").st_ctime)
    return times


def _files(root: str) -> Iterator[str]:
    for top in ("data", "home"):
        for folder, _, names in os.walk(f"{root}/{top}"):
            paths = (f"{folder}/{name}" for name in names)
            yield from (path[len(root) + 1 :] for path in paths if os.path.isfile(path) and not os.path.islink(path))


def describe(items: Sequence[Item]) -> str:
    """Describe the first three items for a message, and count the rest."""
    told = []
    for file, own in groupby(items[:3], key=lambda item: item.file):
        values = [_quoted(item) for item in own if item.kind != "file"]
        told.append(f"{', '.join(values)} of " * bool(values) + (f"${file}" if "/" in file else file))
    return ", ".join(told) + (f" and {len(items) - 3:,} more" if items[3:] else "")


def describe_record(fields: Iterable[Sequence[str]]) -> str:
    return "a record with " + ", ".join(f"{key}: {value[:40]}" for key, value in list(fields)[:5])


def _quoted(item: Item) -> str:
    return "a blob" if item.kind == "blob" else json.dumps(item.text[:60], ensure_ascii=False)
