"""Collects the data under a sandbox's `data` and `home` folders, and finds the places that hold an item."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from harness.data.chromium_profile import ChromiumProfiles, FileRole, readable
from harness.data.files import files_under
from harness.data.formats import DataPlace, Item, ItemKind, digest_of, parsed, places_in, take_json, take_row
from harness.data.grouping import grouped
from harness.data.known import LARGEST_FILE, is_left_to_its_reader, opened
from harness.data.proof import Shape
from harness.data.text import SCATTERED, Text, words

LOCAL_STORAGE, INDEXED_DB = "localStorage", "IndexedDB"
PAGE_FOLDERS = {LOCAL_STORAGE: "Local Storage", INDEXED_DB: "IndexedDB"}
"""The stores that are read by asking a running page, each with its folder in Chromium's profile.

Their files are not read directly, because the files still hold deleted values.
"""
_XDG_CACHE_HOME = "home/.cache/"
"""The folder for non-essential data, by the XDG Base Directory Specification. Its files are not the user's data."""
_UNREAD_MARK = 10**9
"""To mark a file as unread, `forget_reads` sets its atime this many nanoseconds before its mtime.

The value is arbitrary.
"""
_SAMPLE_BYTES = 1 << 16
"""How much of a file is kept, to tell whether it was cut. It is a chosen bound on memory."""
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?")
PageData = Mapping[str, Mapping[str, object]]
"""What pages reported: the keys and values of `localStorage`, and the records of each object store of `IndexedDB`."""
Figure = tuple[tuple[str, str], ...]
"""The keys and values of one record that pairs a known text with numbers, such as an item's name and its price."""


class Outline(NamedTuple):
    """What is remembered of a file, in place of its bytes."""

    shape: Shape
    beginning: bytes
    digest: str


class StoredData:
    """The data that an app has stored in one sandbox, read once when the object is made.

    `pages` is None if no page was asked. `not_data` are the user's patterns for the places that are to be left out.
    """

    def __init__(
        self, root: str, *, is_chromium: bool = False, pages: PageData | None = None, not_data: Sequence[str] = ()
    ) -> None:
        self.outlines: dict[str, Outline] = {}
        self.opened: set[str] = set()
        """The files that were read or written since `forget_reads`."""
        self.has_asked_pages = pages is not None
        names = sorted(files_under(root, with_links=True))
        profiles = ChromiumProfiles(names if is_chromium else [])
        self.page_files = [name for name in names if profiles.role(name) is FileRole.PAGE_STORAGE]
        own = [name for name in names if profiles.role(name) is FileRole.OWN and not name.startswith(_XDG_CACHE_HOME)]
        found = [place for name in [*own, *readable(self.page_files)] for place in self._read(root, name)]
        # SQLite's reader has read a database's journal already. Chromium notes its cookies' format in the table `meta`.
        databases = {place.file for place in found if place.table}
        parts = {name for name in names if is_left_to_its_reader(name, databases)} - databases
        parts |= {f"{name}:meta" for name in self.page_files}
        self.places = {
            place.name: place
            for place in [*found, *_places_of_pages(pages or {})]
            if place.name not in parts and not _matches(place, not_data)
        }

    def _read(self, root: str, name: str) -> list[DataPlace]:
        with suppress(OSError):
            status, is_link = os.lstat(path := f"{root}/{name}"), os.path.islink(path)
            with open(os.devnull if is_link else path, "rb") as file:
                content = file.read(LARGEST_FILE + 1)
            if status.st_mtime_ns - status.st_atime_ns != _UNREAD_MARK:
                self.opened.add(name)
            shape = Shape(status.st_size, opened(content).format)
            self.outlines[name] = Outline(shape, content[:_SAMPLE_BYTES], digest_of(content))
            places = places_in(name, path, content)
            if not content:  # An empty file's name, or a link's name and target, is all the data that it has.
                label = os.path.basename(name) + (f" -> {os.readlink(path)}" if is_link else "")
                places[0].records, places[0].items = [[label]], {Item(name, label, ItemKind.LABEL): None}
            return places
        return []

    def damage_to(self, file: str, later: "StoredData") -> str | None:
        """Return how `file` is damaged in the `later` data, such as "is empty", or None if no damage is proved.

        If the file now begins with different bytes, it may be a complete version with another length or format. That
        proves no damage.
        """
        was, now = self.outlines.get(file), later.outlines.get(file)
        if not was or (now and not was.beginning.startswith(now.beginning)):
            return None
        return was.shape.damage_to(now.shape if now else None)

    def length(self, file: str) -> int | None:
        return self.outlines[file].shape.shortest if file in self.outlines else None

    @cached_property
    def items(self) -> dict[Item, None]:
        return {item: None for place in self.places.values() for item in place.items}

    @cached_property
    def fields(self) -> dict[tuple[str, str], list[Item]]:
        """Return the values under each key of each place."""
        return by_field(item for item in self.items if item.kind is not ItemKind.RECORD)

    @cached_property
    def text(self) -> Text:
        """Return the index of all the words. A file's name counts, as a migration may turn a value into a name."""
        text = Text()
        for place in self.places.values():
            for record in [[os.path.basename(place.file)], *place.records]:
                text.add(record, place.name)
        return text

    def find(self, items: Iterable[Item]) -> dict[Item, set[str]]:
        """Return the names of the places that hold each item, in whatever format."""
        files = [(outline.digest, name) for name, outline in self.outlines.items() if name in self.places]
        binaries = grouped([*files, *((item.text, item.place) for item in self.items if item.is_binary)])
        found: dict[Item, set[str]] = {}
        for own in by_place(items).values():
            levels = {item: self.text.find(item.text) for item in own if not item.is_binary}
            # If most of a place's items are found word for word, demand the same of the rest. Otherwise "note 2" would
            # be found in the record {id: 2, text: "note 1"}.
            best = sorted(max(each.values()) for item, each in levels.items() if each and words(item.text)[1:])
            needed = best[(len(best) - 1) // 2] if best else SCATTERED
            found |= {item: set(binaries[item.text]) for item in own if item.is_binary}
            found |= {item: {name for name, level in each.items() if level >= needed} for item, each in levels.items()}
        return found

    def figures(self, texts: Collection[str]) -> set[Figure]:
        """Return a `Figure` for each row that has both a number and one of `texts`. It holds only those fields."""
        found = set()
        for row in (row for place in self.places.values() for row in place.rows):
            named = {key: value for key, value in row.items() if value in texts}
            numbers = {key: value for key, value in row.items() if _NUMBER.fullmatch(value)}
            if named and numbers:
                found.add(tuple(sorted((named | numbers).items())))
        return found


def _places_of_pages(pages: PageData) -> Iterator[DataPlace]:
    place = DataPlace(LOCAL_STORAGE)
    for key, value in pages.get(LOCAL_STORAGE, {}).items():
        take_json(place, {key: parsed(value)})
    place.is_list = False  # The size mixes the lists of different keys, so it is not a count of entries.
    if place.records:
        yield place
    for store, records in pages.get(INDEXED_DB, {}).items():
        assert isinstance(records, list)
        place = DataPlace(INDEXED_DB, store)
        for record in records:
            take_row(place, record)
        yield place


def _matches(place: DataPlace, patterns: Sequence[str]) -> bool:
    """Return whether a pattern matches the end of the place's name, of its file's name, or of a folder above it."""
    tails = [f"*/{pattern.removeprefix('$').rstrip('/')}" for pattern in patterns]
    return any(fnmatchcase(f"/{place.name}", tail + rest) for tail in tails for rest in ("", "[/:]*"))


def forget_reads(root: str) -> None:
    """Mark every file as unread. The system removes the mark when it next records an access to the file."""
    for name in files_under(root):
        with suppress(OSError):
            changed = os.stat(path := f"{root}/{name}").st_mtime_ns
            os.utime(path, ns=(changed - _UNREAD_MARK, changed))


def change_times(root: str) -> dict[str, float]:
    """Return when each file last changed, on the clock of `time.time`. A change to a WAL counts for its database."""
    times: dict[str, float] = defaultdict(float)
    for name in files_under(root):
        with suppress(OSError):
            main = name.removesuffix("-wal")
            times[main] = max(times[main], os.stat(f"{root}/{name}").st_ctime)
    return times


def by_place(items: Iterable[Item]) -> dict[str, list[Item]]:
    return grouped((item.place, item) for item in items)


def by_field(items: Iterable[Item]) -> dict[tuple[str, str], list[Item]]:
    return dict(grouped(((item.place, item.key), item) for item in items))


def is_of_a_page(place: str) -> bool:
    return place.partition(":")[0] in PAGE_FOLDERS


def show_place(place: str) -> str:
    return place if is_of_a_page(place) else f"${place}"


def describe(items: Sequence[Item]) -> str:
    """Describe the first three items for a message, and count the rest."""
    told = []
    for place, own in groupby(items[:3], key=lambda item: item.place):
        values = [_quoted(item) for item in own if item.kind != ItemKind.FILE]
        told.append(f"{', '.join(values)} of " * bool(values) + show_place(place))
    return ", ".join(told) + (f" and {len(items) - 3:,} more" if items[3:] else "")


def describe_record(fields: Iterable[Sequence[str]]) -> str:
    return "a record with " + ", ".join(f"{key}: {value[:40]}" for key, value in list(fields)[:5])


def _quoted(item: Item) -> str:
    if item.kind == ItemKind.RECORD:
        return describe_record(json.loads(item.text).items())
    text = "a blob" if item.kind == ItemKind.BLOB else json.dumps(item.text[:60], ensure_ascii=False)
    return f"{text} under {item.key}" if item.kind is ItemKind.NUMBERS and item.key else text
