"""Reads a file as text, JSON, XML or SQLite, and picks out what an app's user would miss."""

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
_LONGEST_ID = 32
"""A shorter blob is a hash or an id."""
_SETTINGS = re.compile(r"(?i)\.(ini|conf|cfg|toml|ya?ml|plist|properties)$|rc$|(^|/)(config|settings|pref)[^/]*$")
_BOOKKEEPING = re.compile(
    r"(?i:(?<![a-z])(version(?!s)|schema|migrat)|^(_*meta(data)?|format|sqlite_\w+)$)|Version(?!s)|Schema|Migrat"
)
_RENEWED = re.compile(r"(?i:(^|_)(id|uuid|key|rev|hash|order|position|index|at|time|date)$)|(Id|At|Time|Date|Order)$")
NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?")
_EARLIEST_TIME = 1e9
_FRAMEWORKS = re.compile(r"(?i)django_content_type|auth_permission|(ar_internal|android|z)_metadata|room_master_table")
_RELEASE = re.compile(r"(v\d+(\.\d+)+|\d+\.\d+\.\d+)([+-][\w.]+)?")
_NOT_TEXT = re.compile(rb"[\0-\x08]")
_ESCAPE = re.compile(r"\\(u[\da-fA-F]{4}|.)")
_OPENERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}


class Item(NamedTuple):
    file: str
    text: str
    """Of a `file` or a `blob`, its SHA-256."""
    kind: str
    """`entry` is in a list, a table or a document; a `setting` is one value under a name; a `file` cannot be read;
    nor can a `blob`, which is in a table."""


class DataPlace:
    """A file, or one table of a database."""

    def __init__(self, file: str, table: str = "") -> None:
        self.file, self.table = file, table
        self.name = f"{file}:{table}" if table else file
        self.records: list[list[str]] = []
        self.items: dict[Item, str] = {}
        """Each with the key or column that it is under."""
        self.rows: list[dict[str, object]] = []
        """Of a table, or the maps in a list."""
        self.size = 0
        """How many rows it has; or entries, in its longest list or map."""
        self.is_list = False
        """Its size is a count of the user's entries."""
        self.is_search_index = False
        self.sample: bytes | None = None
        """The start of a file that is not text."""

    def note(self, text: str, kind: str, key: str = "") -> None:
        kind = "setting" if _RELEASE.fullmatch(text) else kind
        if kind in ("file", "blob") or (not text.startswith("/") and any(not each.isdigit() for each in words(text))):
            self.items.setdefault(Item(self.file, text, kind), key)


def fields_of(row: dict[str, object]) -> dict[str, str]:
    """Its plain values in one spelling. What a migration may number or stamp anew is left out, or is empty."""
    plain = {key: value for key, value in row.items() if not isinstance(value, dict | list | bytes)}
    return {
        key: _spelt(value) for key, value in plain.items() if not (_BOOKKEEPING.search(key) or _RENEWED.search(key))
    }


def _spelt(value: object) -> str:
    text = "" if value is None else str(int(value) if isinstance(value, bool) else value).strip()
    if NUMBER.fullmatch(text):
        return f"{float(text):.12g}" if abs(float(text)) < _EARLIEST_TIME else ""
    return text if (words(text) or text.isdigit()) and not isinstance(parsed(text, None), dict | list) else ""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def places_in(name: str, path: str, content: bytes) -> list[DataPlace]:
    """The file's own comes first."""
    place = DataPlace(name)
    place.records.append([name])
    if content.startswith(SQLITE_MAGIC):
        return [place, *_tables_of(name, path)]
    if len(content) > LARGEST_FILE or not _take_bytes(place, content):
        place.note(digest_of(content), "file")
        place.sample = content[: 1 << 16]
    return [place]


def _inflated(content: bytes) -> bytes:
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
    """An upgrade may be the very step from an old code page to UTF-8."""
    if _NOT_TEXT.search(content):
        return None
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _take_bytes(place: DataPlace, content: bytes) -> bool:
    """Whether it could be read whole."""
    if (text := _as_text(content := _inflated(content))) is None:
        legible = content.decode(errors="replace")
        place.records.append([legible, legible.replace("\0", "")])  # the second for UTF-16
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
    place.size, place.is_list = len(lines), False  # lines may be joined or wrapped
    if _BOOKKEEPING.search(os.path.basename(name)):
        place.items.clear()


def parsed(text: str, otherwise: object) -> object:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[", '"')) else otherwise
    except (ValueError, RecursionError):
        return otherwise


def _is_a_table(values: Iterable[object]) -> bool:
    """Of a map's values: they are records of one shape, so its keys are their ids."""
    shapes = [frozenset(each) if isinstance(each, dict) else None for each in values]
    return len(shapes) > 1 and len(set(shapes)) == 1 and len(shapes[0] or ()) > 1


def take_json(place: DataPlace, value: object, key: str, *, is_listed: bool) -> None:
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
            # A key with a space in it is a user's words, and not a programmer's.
            pending += [(inner, key, is_listed) for inner in reversed(value) if " " in inner.strip()]
        elif isinstance(value, list):
            place.records.append([str(each) for each in value if not isinstance(each, dict | list)])
            pending += [(each, key, True) for each in reversed(value)]
        elif isinstance(value, str):
            place.records.append([value])
            if not _BOOKKEEPING.search(key):
                place.note(value, "entry" if holds_entries and (is_listed or " " in value.strip()) else "setting", key)


def _tables_of(name: str, path: str) -> list[DataPlace]:
    """From a copy: the file's bytes still hold the rows that were deleted."""
    places = []
    with suppress(sqlite3.Error), open_copy(Path(path)) as copy:
        tables = dict(copy.connection.execute("select name, sql from sqlite_master where type = 'table'"))
        indexes = [table for table, sql in tables.items() if re.search(r"(?i)\busing\s+fts\d", sql or "")]
        innards = ("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat")
        for table in sorted(tables.keys() - {f"{index}_{part}" for index in indexes for part in innards}):
            with suppress(sqlite3.Error):  # a virtual table whose module is not here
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
