"""Reads a file as text, JSON, XML or SQLite, and picks out its values.

The format is recognised from the file's content, and never from its name.
"""

import csv
import hashlib
import html
import json
import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.data.files import digest
from harness.data.known import LARGEST_FILE, is_text, layers
from harness.data.sqlite import SQLITE_MAGIC, open_copy
from harness.data.text import words

_ESCAPE = re.compile(r"\\(u[\da-fA-F]{4}|.)")
_ASSIGNMENT = re.compile(r"([\w.-]+) *= *(.*)")
_ELEMENT = re.compile(r"<([\w:.-]*)[^<>]*>([^<]+)(?=<)")
_ATTRIBUTE = re.compile(r"""\s(?!xmlns)([\w:.-]+)=(["'])([^<]*?)\2""")
_SEARCH_INDEX_PARTS = ("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat")
"""The suffixes of the tables in which SQLite's FTS3, FTS4 and FTS5 keep a search index."""
_PRIMARY_KEY = "select name from pragma_table_info(?) where pk and type like 'integer'"


class ItemKind(StrEnum):
    """The kinds of item. Saved crash states store these values, so they must not change."""

    ENTRY = "entry"
    """A text in a list, a table or a document."""
    SETTING = "setting"
    """A one-word value under a key outside any list, or a comment or a heading in a file of `key = value` lines."""
    FILE = "file"
    """A whole file that cannot be parsed."""
    BLOB = "blob"
    """A binary value in a table."""
    RECORD = "record"
    """All the fields of one row together. This item checks that the row's numbers stay paired with its texts."""
    NUMBERS = "numbers"
    """A value that has no word to search for: a number, a time, or a flag written as 0 or 1."""
    LABEL = "label"
    """A text that may be structure rather than data: an XML attribute, or the name of an empty file or a link."""


class Item(NamedTuple):
    """One piece of stored data."""

    place: str
    text: str
    """The value itself. For a file or a blob it is the SHA-256 digest, and for a record its fields as JSON."""
    kind: ItemKind
    key: str = ""
    """The column, or the path of keys joined by dots, under which the value is stored. A plain line has none."""

    @property
    def is_binary(self) -> bool:
        return self.kind in (ItemKind.FILE, ItemKind.BLOB)

    @property
    def last_key(self) -> str:
        return self.key.rpartition(".")[2]


class DataPlace:
    """A file, one table of a database, or one store of a web page."""

    def __init__(self, file: str, table: str = "") -> None:
        self.file, self.table = file, table
        self.name = f"{file}:{table}" if table else file
        self.records: list[list[str]] = []
        """All the text in this place, for searching. Each record is the values of one row, line or JSON container."""
        self.items: dict[Item, None] = {}
        """The items in this place, in their order."""
        self.rows: list[dict[str, str]] = []
        """The fields of each row of a table, or of each object in a JSON list."""
        self.header = ""
        """The first line of a text whose lines all have the same number of separated fields, as in CSV."""
        self.size = 0
        """The number of rows or lines. For JSON, the number of entries in the longest list or object."""
        self.is_list = bool(table)
        """Whether `size` counts entries, so that a smaller size means lost data."""
        self.is_search_index = False

    @cached_property
    def digest(self) -> str:
        """Return a digest of the content, which stays the same if the place is renamed or compressed."""
        return digest_of(ascii([self.records, [item.text for item in self.items]]).encode())

    @property
    def is_empty_list(self) -> bool:
        """Return whether this is a table with no rows, or JSON that has an empty container and no values."""
        return not self.items and (not self.size if self.table else [] in self.records)

    def note(self, value: object, kind: ItemKind, key: str = "") -> None:
        """Add a scalar value as an item. A value with no letters is a number, or is left out if it has no digit."""
        if isinstance(value, str) and not all(map(str.isdigit, words(value))):
            self.items[Item(self.name, value, kind, key)] = None
        elif any(map(str.isdigit, text := exact(value))):
            self.items[Item(self.name, text, ItemKind.NUMBERS, key)] = None

    def add_row(self, row: Mapping[str, object]) -> None:
        """Add a row's scalar fields. A time is left empty, because each format writes times in its own way."""
        scalars = {key: each for key, each in row.items() if not isinstance(parsed(each), dict | list | bytes)}
        self.rows.append({key: exact(each) if words(exact(each)) else "" for key, each in scalars.items()})
        fields = json.dumps({key: value for key, value in self.rows[-1].items() if value})
        self.items[Item(self.name, fields, ItemKind.RECORD)] = None


def exact(value: object) -> str:
    """Return a scalar value as text. Equal numbers give the same text, and a flag gives 0 or 1."""
    text = "" if value is None else str(value).strip()
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    return text.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", text) else text


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def places_in(name: str, path: str, content: bytes) -> list[DataPlace]:
    """Parse a file, and return a place for the file itself, followed by one for each table if it is a database."""
    if content.startswith(SQLITE_MAGIC):
        return [DataPlace(name), *_tables_of(name, path)]
    place = place_of(name, content)
    if len(content) > LARGEST_FILE:  # `content` may be only the file's beginning, but a change to its end counts too.
        with open(path, "rb") as file:
            place.items = {Item(name, hashlib.file_digest(file, "sha256").hexdigest(), ItemKind.FILE): None}
    return [place]


def place_of(name: str, content: bytes) -> DataPlace:
    """Parse a file that is no database."""
    place, content = DataPlace(name), layers(content)[-1]
    if len(content) > LARGEST_FILE or not is_text(content):
        legible = content.decode(errors="replace") if len(content) <= LARGEST_FILE else ""
        place.records.append([legible, legible.replace("\0", "")])  # Dropping the NULs reveals UTF-16 text.
        place.items[Item(name, digest_of(content), ItemKind.FILE)] = None
    elif isinstance(document := parsed(text := _decoded(content)), dict | list):
        take_json(place, document)
    elif text.lstrip().startswith("<"):
        place.records.append([html.unescape(text)])
        for tag, value in _ELEMENT.findall(text):
            place.note(html.unescape(value).strip(), ItemKind.ENTRY, tag)
        for attribute, _, value in _ATTRIBUTE.findall(re.sub(r"<\?[^>]*>", "", text)):
            place.note(html.unescape(value), ItemKind.LABEL, attribute)
    else:
        _take_lines(place, [line.strip() for line in text.splitlines()])
    return place


def entries_of(content: bytes) -> set[str]:
    """Return a digest of each part of a file that can move to another file by itself: a line, a key or a value.

    A number is joined to its key, because the number alone would often match by chance.
    """
    place = place_of("", content)
    texts = {text for record in place.records for text in record if not all(map(str.isdigit, words(text)))}
    texts |= {item.text for item in place.items if item.kind is ItemKind.ENTRY}
    texts |= {f"{item.last_key}: {item.text}" for item in place.items if item.kind is ItemKind.NUMBERS}
    is_binary = any(item.is_binary for item in place.items)
    return set() if is_binary else {digest(text.encode(errors="surrogatepass")) for text in texts}


def _decoded(content: bytes) -> str:
    """Decode the bytes as UTF-8, or else as Windows-1252, because an upgrade may convert from one to the other."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1][1:], 16)) if found[1][1:] else " " if found[1] in "nrt" else found[1]


def _take_lines(place: DataPlace, lines: Sequence[str]) -> None:
    """Add the lines of a text file to the place. Each may be JSON, a `key = value` pair or plain text."""
    has_assignments, section = any(map(_ASSIGNMENT.fullmatch, lines)), ""
    for written in lines:
        if isinstance(document := parsed(written), dict | list):
            take_json(place, document, is_listed=True)
            continue
        line = _ESCAPE.sub(_unescaped, written) if '"' in written else written
        place.records.append([line] if line == written else [line, written])
        if pair := _ASSIGNMENT.fullmatch(line):
            place.note(pair[2], ItemKind.ENTRY if " " in pair[2] else ItemKind.SETTING, section + pair[1])
            continue
        section = f"{line}." if line.startswith("[") and line.endswith("]") else section
        place.note(line, ItemKind.SETTING if has_assignments and line.startswith(("#", ";", "[")) else ItemKind.ENTRY)
        key, _, value = line.partition(": ")
        if not words(value):  # `words` ignores flags and times, so such a value gets an item of its own.
            place.note(value, ItemKind.NUMBERS, key)
    place.size, place.is_list = len(lines), False  # An upgrade may join or wrap lines without losing any.
    with suppress(csv.Error):
        widths = ({len(row) for row in csv.reader(lines, delimiter=each) if row} for each in ",;\t")
        place.header = lines[0] if any(len(each) == 1 and each != {1} for each in widths) else ""


def parsed(value: object) -> object:
    """Return a text parsed as a JSON object, list or string, or the value itself if it is none of those."""
    try:
        return json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')) else value
    except (ValueError, RecursionError):
        return value


def _is_a_table(values: Iterable[object]) -> bool:
    """Return whether a JSON object's values are all records with the same keys, as in a table indexed by id."""
    shapes = [frozenset(each) if isinstance(each, dict) else None for each in values]
    return len(shapes) > 1 and len(set(shapes)) == 1 and len(shapes[0] or ()) > 1


def take_json(place: DataPlace, value: object, key: str = "", *, is_listed: bool = False) -> None:
    """Add a parsed JSON value to `place`, which stands for the file or the table that holds it.

    `key` is the key that the value was found under. `is_listed` says that the value is inside a list or table.
    """
    pending = [(value, key, is_listed)]
    while pending:
        value, key, is_listed = pending.pop()
        if isinstance(value, dict | list) and len(value) > place.size and not place.table:
            place.size, place.is_list = len(value), isinstance(value, list)
        if isinstance(value, dict):
            place.records.append([*value, *(str(each) for each in value.values() if not isinstance(each, dict | list))])
            if is_listed:
                place.add_row(value)
            is_table = _is_a_table(value.values())  # In a table, the records' ids are left out of the path of keys.
            pending += [
                (each, key if is_table else f"{key}.{inner}".removeprefix("."), is_listed or is_table)
                for inner, each in reversed(value.items())
            ]
            # A key that contains a space was probably typed by the user, so it is data too.
            pending += [(inner, key, True) for inner in reversed(value) if " " in inner.strip()]
        elif isinstance(value, list):
            place.records.append([str(each) for each in value if not isinstance(each, dict | list)])
            pending += [(each, key, True) for each in reversed(value)]
        else:
            place.records += [[value]] if isinstance(value, str) else []
            place.note(value, ItemKind.ENTRY if is_listed or " " in exact(value) else ItemKind.SETTING, key)


def _tables_of(name: str, path: str) -> list[DataPlace]:
    """Return a place for each table. SQLite reads them, because the file's raw bytes still hold deleted rows."""
    places = []
    with suppress(sqlite3.Error), open_copy(Path(path)) as copy:
        listing = "select name, sql from sqlite_master where type = 'table' and name not glob 'sqlite_*'"
        tables = dict(copy.connection.execute(listing))
        indexes = [table for table, sql in tables.items() if re.search(r"(?i)\busing\s+fts\d", sql or "")]
        for table in sorted(tables.keys() - {f"{index}_{part}" for index in indexes for part in _SEARCH_INDEX_PARTS}):
            with suppress(sqlite3.Error):  # A virtual table cannot be read if our SQLite lacks its module.
                keys = {row[0] for row in copy.connection.execute(_PRIMARY_KEY, [table])}
                rows = copy.rows(table)
                places.append(place := DataPlace(name, table))
                place.is_search_index, place.is_list = table in indexes, table not in indexes
                for row in rows:
                    take_row(place, dict(zip((column[0] for column in rows.description), row, strict=True)), keys)
    return places


def take_row(place: DataPlace, row: Mapping[str, object], keys: Iterable[str] = ()) -> None:
    """Add one row to a table's place.

    `keys` are the columns that only number the rows. They give no items, because a migration may renumber the rows.
    """
    place.size += 1
    place.add_row(values := {key: each for key, each in row.items() if key not in keys})
    cells = [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in row.values()]
    place.records.append([*cells, *row])
    for column, cell in values.items():
        content = layers(cell)[-1] if isinstance(cell, bytes) else b""
        if is_text(content):
            take_json(place, parsed(_decoded(content) if isinstance(cell, bytes) else cell), column, is_listed=True)
        else:
            place.note(digest_of(content), ItemKind.BLOB, column)
