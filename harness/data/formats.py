"""Reads a file as text, JSON, XML or SQLite, and picks out its values. The content decides, and never the name."""

import csv
import hashlib
import html
import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.data.known import LARGEST_FILE, layers
from harness.data.proof import SAMPLE_BYTES, is_text
from harness.data.sqlite import SQLITE_MAGIC, open_copy
from harness.data.text import words

NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?")
_EARLIEST_TIME = 1e9
"""A number this large is taken for a Unix timestamp. As a timestamp, the value falls in September 2001."""
_ESCAPE = re.compile(r"\\(u[\da-fA-F]{4}|.)")
_ASSIGNMENT = re.compile(r"([\w.-]+) *= *(.*)")
_ATTRIBUTE = re.compile(r"""\s(?!xmlns)([\w:.-]+)=(["'])([^<]*?)\2""")
_SEARCH_INDEX_PARTS = ("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat")
"""The suffixes of the tables in which SQLite's FTS3, FTS4 and FTS5 keep a search index."""
_PRIMARY_KEY = "select name from pragma_table_info(?) where pk and type like 'integer'"


class ItemKind(StrEnum):
    """The kinds of item. Saved crash states hold these words."""

    ENTRY = "entry"
    """A value in a list, a table or a document."""
    SETTING = "setting"
    """A single word under a key outside any list, or a comment or a heading among such words."""
    FILE = "file"
    """A whole file that cannot be parsed."""
    BLOB = "blob"
    """A binary value in a table."""
    RECORD = "record"
    """The fields of one row, which show that its numbers still belong to its texts."""
    NUMBERS = "numbers"
    """All the content of a file that holds nothing but numbers."""


class Item(NamedTuple):
    """One piece of stored data."""

    place: str
    text: str
    """The value itself. For a file or a blob it is the SHA-256 digest, and for a record its fields as JSON."""
    kind: ItemKind

    @property
    def is_binary(self) -> bool:
        return self.kind in (ItemKind.FILE, ItemKind.BLOB)


class DataPlace:
    """A file, one table of a database, or one store of a web page."""

    def __init__(self, file: str, table: str = "") -> None:
        self.file, self.table = file, table
        self.name = f"{file}:{table}" if table else file
        self.records: list[list[str]] = []
        """All the text in this place, for searching. Each record is the values of one row, line or JSON container."""
        self.items: dict[Item, str] = {}
        """The items in this place, each mapped to the key or column that it is stored under."""
        self.rows: list[dict[str, str]] = []
        """The fields of each row of a table, or of each object in a JSON list."""
        self.fields: dict[str, set[str]] = defaultdict(set)
        """The exact values under each column or path of keys. Plain lines are under the empty key."""
        self.row_numbers: set[str] = set()
        """The columns that only number the rows."""
        self.attributes: set[str] = set()
        """The keys of `fields` that are attributes in XML. Their values are no items, as many only serve the format."""
        self.header = ""
        """The first line of a text whose lines all have the same number of separated fields, as in CSV."""
        self.size = 0
        """The number of rows or lines. For JSON, the number of entries in the longest list or object."""
        self.is_list = False
        """Whether `size` counts entries, so that a smaller size means lost data."""
        self.is_search_index = False
        self.sample = b""
        """The first bytes of a file that could not be read as text, or of a table's longest blob."""

    @cached_property
    def digest(self) -> str:
        """Return a digest of the content, which stays the same if the place is renamed or compressed."""
        return digest_of(ascii([self.records, [item.text for item in self.items]]).encode())

    @property
    def is_empty_list(self) -> bool:
        """Return whether this is a table with no rows, or JSON that has an empty container and no values."""
        return not self.items and (not self.size if self.table else [] in self.records)

    def note(self, text: str, kind: ItemKind, key: str = "") -> None:
        """Add a value as an item, unless it has no words other than numbers."""
        if any(not word.isdigit() for word in words(text)):
            self.items.setdefault(Item(self.name, text, kind), key)

    def add_row(self, row: Mapping[str, object]) -> None:
        self.rows.append({key: _normal(each) for key, each in row.items() if not isinstance(each, dict | list | bytes)})
        self.note(json.dumps({key: value for key, value in self.rows[-1].items() if value}), ItemKind.RECORD)


def exact(value: object) -> str:
    """Return a scalar value as text. Equal numbers give the same text, and a flag gives 0 or 1."""
    text = str(int(value) if isinstance(value, bool) else value).strip()
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    return text.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", text) else text


def _normal(value: object) -> str:
    """Return a scalar value as text that is the same in every format. A time becomes empty."""
    text = "" if value is None else str(int(value) if isinstance(value, bool) else value).strip()
    if NUMBER.fullmatch(text):
        return f"{float(text):.12g}" if abs(float(text)) < _EARLIEST_TIME else ""
    return text if (words(text) or text.isdigit()) and not isinstance(parsed(text), dict | list) else ""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def places_in(name: str, path: str, content: bytes) -> list[DataPlace]:
    """Parse a file, and return a place for the file itself, followed by one for each table if it is a database."""
    place = DataPlace(name)
    if content.startswith(SQLITE_MAGIC):
        return [place, *_tables_of(name, path)]
    content = layers(content)[-1]
    if len(content) > LARGEST_FILE or not is_text(content):
        legible = content.decode(errors="replace") if len(content) <= LARGEST_FILE else ""
        place.records.append([legible, legible.replace("\0", "")])  # Dropping the NULs reveals UTF-16 text.
        place.items[Item(name, digest_of(content), ItemKind.FILE)], place.sample = "", content[:SAMPLE_BYTES]
        return [place]
    text = _decoded(content)
    if isinstance(document := parsed(text), dict | list):
        take_json(place, document)
    elif text.lstrip().startswith("<"):
        place.records.append([html.unescape(text)])
        for value in re.findall(r">([^<]+)<", text):
            place.note(html.unescape(value).strip(), ItemKind.ENTRY)
        for tag, value in re.findall(r"<([\w:.-]+)[^<>]*>([^<]+)</", text):
            place.fields[tag].add(exact(html.unescape(value)))
        for attribute, _, value in _ATTRIBUTE.findall(re.sub(r"<\?[^>]*>", "", text)):
            place.fields[attribute].add(exact(html.unescape(value)))
            place.attributes.add(attribute)
    else:
        _take_lines(place, [line.strip() for line in text.splitlines()])
    if not place.items and (numbers := [word for word in words(text) if word.isdigit()]):
        place.items[Item(name, " ".join(numbers), ItemKind.NUMBERS)] = ""
    return [place]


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
            place.note(pair[2], ItemKind.ENTRY if " " in pair[2] else ItemKind.SETTING, pair[1])
            place.fields[section + pair[1]].add(exact(pair[2]))
        else:
            section = f"{line}." if line.startswith("[") and line.endswith("]") else section
            key, _, value = line.partition(": ")
            key, value = (key, value) if value and not words(value) else ("", line)  # Words miss flags and times.
            place.fields[key].add(exact(value))
            place.note(
                line, ItemKind.SETTING if has_assignments and line.startswith(("#", ";", "[")) else ItemKind.ENTRY
            )
    place.size, place.is_list = len(lines), False  # An upgrade may join or wrap lines without losing any.
    with suppress(csv.Error):
        widths = ({len(row) for row in csv.reader(lines, delimiter=each) if row} for each in ",;\t")
        place.header = lines[0] if any(len(each) == 1 and each != {1} for each in widths) else ""


def parsed(text: str) -> object:
    """Return the text parsed as a JSON object, list or string, or the text itself if it is none of those."""
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[", '"')) else text
    except (ValueError, RecursionError):
        return text


def _is_a_table(values: Iterable[object]) -> bool:
    """Return whether a JSON object's values are all records with the same keys, as in a table indexed by id."""
    shapes = [frozenset(each) if isinstance(each, dict) else None for each in values]
    return len(shapes) > 1 and len(set(shapes)) == 1 and len(shapes[0] or ()) > 1


def _take_fields(place: DataPlace, document: object, key: str) -> None:
    """Add each scalar of a parsed JSON value to `place.fields`. The ids of a table's records are no part of a path."""
    pending = [(document, key)]
    while pending:
        value, path = pending.pop()
        if isinstance(value, dict) and not _is_a_table(value.values()):
            pending += [(each, f"{path}.{inner}" if path else inner) for inner, each in reversed(value.items())]
        elif isinstance(value, dict | list):
            pending += [(each, path) for each in (value.values() if isinstance(value, dict) else value)]
        elif value is not None:
            place.fields[path].add(exact(value))


def take_json(place: DataPlace, value: object, key: str = "", *, is_listed: bool = False) -> None:
    """Record the text of a parsed JSON value in `place`, which stands for the file or the table that holds it.

    `key` is the key that the value was found under. `is_listed` says that the value is inside a list or table.
    """
    _take_fields(place, value, key)
    pending = [(value, key, is_listed)]
    while pending:
        value, key, is_listed = pending.pop()
        if isinstance(value, dict | list) and len(value) > place.size and not place.table:
            place.size, place.is_list = len(value), isinstance(value, list)
        if isinstance(value, dict):
            place.records.append([*value, *(str(each) for each in value.values() if not isinstance(each, dict | list))])
            if is_listed:
                place.add_row(value)
            is_listed = is_listed or _is_a_table(value.values())
            pending += [(each, inner, is_listed) for inner, each in reversed(value.items())]
            # A key that contains a space was probably typed by the user, so it is data too.
            pending += [(inner, key, is_listed) for inner in reversed(value) if " " in inner.strip()]
        elif isinstance(value, list):
            place.records.append([str(each) for each in value if not isinstance(each, dict | list)])
            pending += [(each, key, True) for each in reversed(value)]
        elif isinstance(value, str):
            place.records.append([value])
            place.note(value, ItemKind.ENTRY if is_listed or " " in value.strip() else ItemKind.SETTING, key)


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
    """Add one row to a table's place. `keys` are the columns that only number the rows, as a migration may do anew."""
    place.size += 1
    place.row_numbers.update(keys)
    place.add_row({key: each for key, each in row.items() if key not in keys})
    cells = [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in row.values()]
    place.records.append([*cells, *row])
    for column, cell in row.items():
        content = layers(cell)[-1] if isinstance(cell, bytes) else b""
        if isinstance(cell, bytes) and not is_text(content):
            place.note(digest_of(content), ItemKind.BLOB, column)
            place.sample = max(place.sample, content[:SAMPLE_BYTES], key=len)
        else:
            value = _decoded(content) if isinstance(cell, bytes) else cell
            take_json(place, parsed(value) if isinstance(value, str) else value, column, is_listed=True)
