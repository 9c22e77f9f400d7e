"""Reads a file as text, JSON, XML or SQLite, and picks out the values that the app's user would miss."""

import bz2
import gzip
import hashlib
import html
import io
import json
import lzma
import os
import re
import sqlite3
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.data.sqlite import SQLITE_MAGIC, open_copy
from harness.data.text import words

LARGEST_FILE = 64 << 20
"""The most bytes of one file that are read or decompressed. A larger file is compared only by a digest."""
_LONGEST_ID = 32
"""A blob of up to this many bytes, the size of a SHA-256 digest, is taken for a hash or an id and ignored."""
_SETTINGS = re.compile(r"(?i)\.(ini|conf|cfg|toml|ya?ml|plist|properties)$|rc$|(^|/)(config|settings|pref)[^/]*$")
_BOOKKEEPING = re.compile(
    r"(?i:(?<![a-z])(version(?!s)|schema|migrat)|^(_*meta(data)?|format|sqlite_\w+)$)|Version(?!s)|Schema|Migrat"
)
"""Matches the keys, tables and files in which an app tracks its own format, such as `schema_version`."""
_REGENERATED = re.compile(
    r"(?i:(^|_)(id|uuid|key|rev|hash|order|position|index|at|time|date)$)|(Id|At|Time|Date|Order)$"
)
"""Matches the keys whose values a migration may generate again, such as ids, positions and times."""
NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?")
_EARLIEST_TIME = 1e9
"""A number this large is taken for a Unix timestamp. As a timestamp, the value falls in September 2001."""
_FRAMEWORKS = re.compile(r"(?i)django_content_type|auth_permission|(ar_internal|android|z)_metadata|room_master_table")
"""Matches the tables that Django, Rails, Android, Core Data and Room keep for themselves."""
_RELEASE = re.compile(r"(v\d+(\.\d+)+|\d+\.\d+\.\d+)([+-][\w.]+)?")
_NOT_TEXT = re.compile(rb"[\0-\x08]")
_ESCAPE = re.compile(r"\\(u[\da-fA-F]{4}|.)")
_OPENERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}


class Item(NamedTuple):
    """One piece of the user's data that should survive an upgrade."""

    file: str
    text: str
    """The value itself, or its SHA-256 digest if the kind is `file` or `blob`."""
    kind: str
    """One of four words.

    An `entry` is a value in a list, a table or a document. A `setting` is a single value under a name. A `file` is a
    whole file that cannot be parsed. A `blob` is a binary value in a table.
    """


class DataPlace:
    """A file, or one table of a database."""

    def __init__(self, file: str, table: str = "") -> None:
        self.file, self.table = file, table
        self.name = f"{file}:{table}" if table else file
        self.records: list[list[str]] = []
        """All the text in this place, for searching. Each record is the values of one row, line or JSON container."""
        self.items: dict[Item, str] = {}
        """The items in this place, each mapped to the key or column that it is stored under."""
        self.rows: list[dict[str, object]] = []
        """The rows of a table, or the objects in a JSON list."""
        self.size = 0
        """The number of rows or lines. For JSON, the number of entries in the longest list or object."""
        self.is_list = False
        """Whether `size` counts the user's entries, so that a smaller size means lost data."""
        self.is_search_index = False
        self.sample: bytes | None = None
        """The first bytes of a file that could not be read as text."""

    def note(self, text: str, kind: str, key: str = "") -> None:
        """Add a value as an item, unless it is an absolute path or has no words other than numbers."""
        kind = "setting" if _RELEASE.fullmatch(text) else kind
        if kind in ("file", "blob") or (not text.startswith("/") and any(not each.isdigit() for each in words(text))):
            self.items.setdefault(Item(self.file, text, kind), key)


def fields_of(row: dict[str, object]) -> dict[str, str]:
    """Return a row's scalar values as normalised text, so that rows can be compared across formats.

    Ids, times and version numbers, which a migration may change, are left out or made empty.
    """
    plain = {key: value for key, value in row.items() if not isinstance(value, dict | list | bytes)}
    return {
        key: _normalised(value)
        for key, value in plain.items()
        if not (_BOOKKEEPING.search(key) or _REGENERATED.search(key))
    }


def _normalised(value: object) -> str:
    text = "" if value is None else str(int(value) if isinstance(value, bool) else value).strip()
    if NUMBER.fullmatch(text):
        return f"{float(text):.12g}" if abs(float(text)) < _EARLIEST_TIME else ""
    return text if (words(text) or text.isdigit()) and not isinstance(parsed(text, None), dict | list) else ""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def places_in(name: str, path: str, content: bytes) -> list[DataPlace]:
    """Parse a file, and return a place for the file itself, followed by one for each table if it is a database."""
    place = DataPlace(name)
    place.records.append([name])
    if content.startswith(SQLITE_MAGIC):
        return [place, *_tables_of(name, path)]
    if len(content) > LARGEST_FILE or not _take_bytes(place, content):
        place.note(digest_of(content), "file")
        place.sample = content[: 1 << 16]
    return [place]


def _inflated(content: bytes) -> bytes:
    """Return the content decompressed if it is gzip, bzip2, xz, zlib or zip, and otherwise unchanged."""
    with suppress(OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        if opener := next((each for magic, each in _OPENERS.items() if content.startswith(magic)), None):
            return opener(io.BytesIO(content)).read(LARGEST_FILE)
        if content.startswith((b"x\x01", b"x\x9c", b"x\xda")):
            return zlib.decompressobj().decompress(content, LARGEST_FILE)
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(member.file_size for member in archive.infolist()) <= LARGEST_FILE:
                    return b"\n\0".join(map(archive.read, archive.infolist()))
    return content


def _as_text(content: bytes) -> str | None:
    """Decode the bytes as UTF-8, or else as Windows-1252. Return None if they are binary.

    Both encodings are needed because an upgrade may convert a file from one to the other.
    """
    if _NOT_TEXT.search(content):
        return None
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _take_bytes(place: DataPlace, content: bytes) -> bool:
    """Add a file's content to the place, and return whether the content was text."""
    if (text := _as_text(content := _inflated(content))) is None:
        legible = content.decode(errors="replace")
        place.records.append([legible, legible.replace("\0", "")])  # Dropping the NULs reveals UTF-16 text.
    elif isinstance(document := parsed(text, None), dict | list):
        take_json(place, document, "", is_listed=False)
    elif text.lstrip().startswith("<"):
        place.records.append([html.unescape(text)])
        for value in re.findall(r">([^<]+)<", text):
            place.note(html.unescape(value).strip(), "setting" if _SETTINGS.search(place.file) else "entry")
    else:
        _take_lines(place, text.splitlines())
    return text is not None


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1][1:], 16)) if found[1][1:] else " " if found[1] in "nrt" else found[1]


def _take_lines(place: DataPlace, lines: Sequence[str]) -> None:
    """Add the lines of a text file to the place. Each may be JSON, a `key = value` pair or plain text."""
    name = place.file
    for number, written in enumerate(map(str.strip, lines)):
        if written.startswith(("{", "[")) and isinstance(document := parsed(written, None), dict | list):
            take_json(place, document, "", is_listed=True)
            continue
        line = _ESCAPE.sub(_unescaped, written) if '"' in written else written
        place.records.append([line] if line == written else [line, written])
        pair = re.fullmatch(r"([\w.-]+) *= *(.*)", line)
        if _SETTINGS.search(name):
            pair = pair or re.fullmatch(r"([\w.-]+):? +(.*)", line)
            if pair and not _BOOKKEEPING.search(pair[1]):
                place.note(pair[2], "setting")
        elif number or not (name.endswith((".csv", ".tsv")) or _BOOKKEEPING.search(line)):
            place.note(pair[2] if pair else line, "entry")
    place.size, place.is_list = len(lines), False  # An upgrade may join or wrap lines without losing any.
    if _BOOKKEEPING.search(os.path.basename(name)):
        place.items.clear()


def parsed(text: str, otherwise: object) -> object:
    """Return the text parsed as a JSON object, list or string, or `otherwise` if it is none of those."""
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[", '"')) else otherwise
    except (ValueError, RecursionError):
        return otherwise


def _is_a_table(values: Iterable[object]) -> bool:
    """Return whether a JSON object's values are all records with the same keys, as in a table indexed by id."""
    shapes = [frozenset(each) if isinstance(each, dict) else None for each in values]
    return len(shapes) > 1 and len(set(shapes)) == 1 and len(shapes[0] or ()) > 1


def take_json(place: DataPlace, value: object, key: str, *, is_listed: bool) -> None:
    """Record the text of a parsed JSON value in `place`, which stands for the file or database table that holds it.

    `key` is the key that the value was found under. `is_listed` says that the value is inside a list or table.
    """
    holds_entries = not (_SETTINGS.search(place.file) or _SETTINGS.search(place.table))
    pending = [(value, key, is_listed)]
    while pending:
        value, key, is_listed = pending.pop()
        if isinstance(value, dict | list) and len(value) > place.size and not place.table:
            place.size = len(value)
            place.is_list = isinstance(value, list) and holds_entries and not _BOOKKEEPING.search(key)
        if isinstance(value, dict):
            place.records.append([*value, *(str(each) for each in value.values() if not isinstance(each, dict | list))])
            place.rows += [value] if is_listed and holds_entries and not place.table else []
            is_listed = is_listed or _is_a_table(value.values())
            pending += [(each, inner, is_listed) for inner, each in reversed(value.items())]
            # A key that contains a space was probably typed by the user, so it is data too.
            pending += [(inner, key, is_listed) for inner in reversed(value) if " " in inner.strip()]
        elif isinstance(value, list):
            place.records.append([str(each) for each in value if not isinstance(each, dict | list)])
            pending += [(each, key, True) for each in reversed(value)]
        elif isinstance(value, str):
            place.records.append([value])
            if not _BOOKKEEPING.search(key):
                place.note(value, "entry" if holds_entries and (is_listed or " " in value.strip()) else "setting", key)


def _tables_of(name: str, path: str) -> list[DataPlace]:
    """Return a place for each table. SQLite reads them, because the file's raw bytes still hold deleted rows."""
    places = []
    with suppress(sqlite3.Error), open_copy(Path(path)) as copy:
        tables = dict(copy.connection.execute("select name, sql from sqlite_master where type = 'table'"))
        indexes = [table for table, sql in tables.items() if re.search(r"(?i)\busing\s+fts\d", sql or "")]
        innards = ("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat")
        for table in sorted(tables.keys() - {f"{index}_{part}" for index in indexes for part in innards}):
            with suppress(sqlite3.Error):  # A virtual table cannot be read if our SQLite lacks its module.
                rows = copy.rows(table)
                places.append(place := DataPlace(name, table))
                place.is_search_index = table in indexes
                _take_rows(place, [column[0] for column in rows.description], rows)
    return places


def _take_rows(place: DataPlace, columns: list[str], rows: Iterable[Sequence[object]]) -> None:
    is_users = not (_BOOKKEEPING.search(place.table) or _FRAMEWORKS.fullmatch(place.table))
    is_listed = not _SETTINGS.search(place.table)
    place.is_list = is_users and is_listed and not place.is_search_index
    for row in rows:
        place.size += 1
        place.rows += [dict(zip(columns, row, strict=True))] if place.is_list else []
        cells = [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in row]
        place.records.append([*cells, *columns])
        for column, cell in zip(columns, row, strict=True) if is_users else ():
            text = _as_text(_inflated(cell)) if isinstance(cell, bytes) else cell
            if isinstance(text, str) and (isinstance(cell, str) or "\ufffd" not in text):
                take_json(place, parsed(text, text), column, is_listed=is_listed)
            elif isinstance(cell, bytes) and len(cell) > _LONGEST_ID:
                place.note(digest_of(cell), "blob", column)
