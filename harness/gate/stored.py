"""What an app has stored, read so that it can be found again after a migration has changed its format.

A sweep's recovery runs this file as a script, once for each state, so it imports nothing of the harness.
"""

import bz2
import gzip
import hashlib
import html
import io
import json
import lzma
import os
import re
import shutil
import sqlite3
import sys
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

LARGEST_FILE = 64 << 20
MOST_ITEMS = 5000
LOCAL_STORAGE = "localStorage"
LOST = "what the previous build had stored is lost"
WEB_STORAGE = ("Local Storage", "IndexedDB")
CHROMIUMS = (
    *WEB_STORAGE,
    *("Default", "Local State", "Preferences", "Secure Preferences", "Last Version", "Variations*", "First Run"),
    *("*Cache", "Crashpad", "Crash Reports", "Session Storage", "WebStorage", "Service Worker", "Shared Dictionary"),
    *("Cookies*", "Network", "Network Persistent State", "TransportSecurity", "Trust Tokens*", "SharedStorage*"),
    *("DIPS*", "Singleton*", "DevToolsActivePort", "Dictionaries", "VideoDecodeStats", "BrowserMetrics*", "*.pma"),
    *("blob_storage", "shared_proto_db", "databases", "*_crx_cache", "segmentation_platform", "first_party_sets.db*"),
    *(".org.chromium.*", ".com.google.*", ".pki", "pki", "Safe Browsing", "NativeMessagingHosts", "Local Traces"),
    *("OptimizationGuide*", "optimization_guide_*", "Origin Bound Certs*", "QuotaManager*", "InterestGroups*"),
)
"""Names that Chromium gives to files and folders in a profile, where Electron's apps keep their own too."""
_CHROMIUMS = re.compile("|".join(re.escape(name).replace(r"\*", ".*") for name in CHROMIUMS))
_PASSING = re.compile(r"(?i)(^|/)(\.?caches?|__pycache__|te?mp)/|[./_-](lock|pid|sock|tmp|wal|shm)$|\.\w+-journal$")
_LOG = re.compile(r"(?i)(^|/)logs?(/|$)|\.log(\.\w+)?$")
_BACKUP = re.compile(r"(?i)[./_-](bak|backups?|old|orig|corrupt(ed)?|broken)([./_-]|$)|~$")
_SETTINGS = re.compile(r"(?i)\.(ini|conf|cfg|toml|ya?ml|plist|properties)$|rc$|(^|/)(config|settings|pref)[^/]*$")
_BOOKKEEPING = re.compile(r"(?i)version|schema|migrat|^(_*meta(data)?|format|sqlite_\w+)$")
_STAMP = re.compile(r"(?i)\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?|\b\d{9,}(\.\d+)?\b|\b[\da-f][\da-f-]{15,}\b")
_WORD = re.compile(r"[^\W_]+")
_LEGIBLE = re.compile(r"[a-z]{4,}")
_OPENERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}


class Item(NamedTuple):
    file: str
    text: str
    """Of a file that cannot be read, its SHA-256."""
    kind: str
    """`entry` is in a list, a table or a document; a `setting` is one value under a name; `file` is a whole one."""


def words(text: str) -> list[str]:
    """Without times and ids, which a migration may write in another way."""
    return _WORD.findall(_STAMP.sub(" ", text).casefold())


class Text:
    """Values, grouped in records such as a row or a line, to look for items in."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._values: set[str] = set()
        self._records: dict[str, set[int]] = defaultdict(set)
        self._count, self._joined = 0, ""
        for line in lines:
            self.add([line])

    def add(self, record: Iterable[str]) -> None:
        self._count, self._joined = self._count + 1, ""
        for value in map(words, record):
            self._values.add(" ".join(value))
            for word in value:
                self._records[word].add(self._count)

    def closeness(self, text: str) -> int:
        """3 if its words are there in a row, 2 if in one record, 1 if anywhere, and 0 if one is missing."""
        if (phrase := " ".join(wanted := words(text))) in self._values:
            return 3
        if not all(word in self._records for word in wanted):
            return 0
        if not set.intersection(*sorted((self._records[word] for word in wanted), key=len)):
            return 1
        self._joined = self._joined or "\n".join(f" {value} " for value in self._values)
        return 3 if f" {phrase} " in self._joined else 2


class Stored:
    """All that is under a sandbox's `data` and `home`."""

    def __init__(
        self,
        root: str,
        *,
        is_chromium: bool,
        local_storage: Mapping[str, str] | None = None,
        without: Iterable[str] = (),
    ) -> None:
        self.items: dict[Item, None] = {}
        self.digests: dict[str, str] = {}
        self.opaque: set[str] = set()
        """Files that may hold anything: compressed in an unknown way, encrypted, or too large."""
        self.legible: dict[str, set[str]] = {}
        """The words that can be made out in each binary file."""
        self.has_web_storage = False
        self._text, self._backups = Text(), dict[str, Text]()
        self._into, self._gives_items = self._text, True
        self._empty: set[str] = set()
        self._root, self._is_chromium = root, is_chromium
        for name in sorted(set(_files(root)).difference(without)):
            parts = set(name.split("/"))
            is_chromiums = is_chromium and any(map(_CHROMIUMS.fullmatch, parts))
            if is_chromiums and not parts.isdisjoint(WEB_STORAGE):
                self.has_web_storage |= "IndexedDB" in parts or bool(local_storage)
                # These logs still hold what has been deleted, so the page's own word is better.
                if "IndexedDB" in parts or local_storage is None:
                    self._read(name, self._text, gives_items=False)
            elif not (is_chromiums or _PASSING.search(name)):
                is_aside = _BACKUP.search(name) or _LOG.search(name)
                self._read(name, self._backups.setdefault(name, Text()) if is_aside else self._text, not is_aside)
        self._into, self._gives_items = self._text, True
        for key, value in (local_storage or {}).items():
            self._take_json(LOCAL_STORAGE, _parsed(value, value), key, is_listed=False)

    def _read(self, name: str, into: Text, gives_items: bool) -> None:
        self._into, self._gives_items = into, gives_items
        path = f"{self._root}/{name}"
        with suppress(OSError), open(path, "rb") as file:
            content = file.read(LARGEST_FILE + 1)
            self.digests[name] = hashlib.sha256(content).hexdigest()
            into.add([name])
            if not content:
                self._empty.add(name)
            elif content.startswith(b"SQLite format 3\0"):
                self._take_database(name, path)
            elif len(content) > LARGEST_FILE or not self._take_bytes(name, content):
                self._note(Item(name, self.digests[name], "file"))
                sample = content[: 1 << 16]
                if gives_items and (len(content) > LARGEST_FILE or len(zlib.compress(sample)) > 0.9 * len(sample)):
                    self.opaque.add(name)
                else:
                    self.legible[name] = set(filter(_LEGIBLE.fullmatch, words(sample.decode(errors="replace"))))

    def _note(self, item: Item) -> None:
        says_something = item.kind == "file" or any(not word.isdigit() for word in words(item.text))
        if self._gives_items and says_something and not item.text.startswith("/") and self._root not in item.text:
            self.items[item] = None

    def _take_bytes(self, name: str, content: bytes) -> bool:
        """Whether it could be read whole."""
        with suppress(OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
            if opener := next((each for magic, each in _OPENERS.items() if content.startswith(magic)), None):
                content = opener(io.BytesIO(content)).read(LARGEST_FILE)
            elif content.startswith(b"PK"):
                with zipfile.ZipFile(io.BytesIO(content)) as archive:
                    if sum(member.file_size for member in archive.infolist()) <= LARGEST_FILE:
                        content = b"\n\0".join(map(archive.read, archive.infolist()))
        text = content.decode("utf-8-sig", errors="replace")
        if re.search(r"[\0-\x08\ufffd]", text):
            self._into.add([text, text.replace("\0", "")])  # the second for UTF-16
            return False
        if isinstance(document := _parsed(text, None), dict | list):
            self._take_json(name, document, "", is_listed=False)
        elif text.lstrip().startswith("<"):
            self._into.add([html.unescape(text)])
            for value in re.findall(r">([^<]+)<", text):
                self._note(Item(name, html.unescape(value).strip(), "setting" if _SETTINGS.search(name) else "entry"))
        else:
            self._take_lines(name, text.splitlines())
        return True

    def _take_lines(self, name: str, lines: Sequence[str]) -> None:
        if _BOOKKEEPING.search(os.path.basename(name)):
            self._gives_items = False
        for number, line in enumerate(map(str.strip, lines)):
            if line.startswith(("{", "[")) and isinstance(document := _parsed(line, None), dict | list):
                self._take_json(name, document, "", is_listed=True)
                continue
            self._into.add([line])
            pair = re.fullmatch(r"([\w.-]+) *= *(.*)", line)
            if _SETTINGS.search(name):
                pair = pair or re.fullmatch(r"([\w.-]+):? +(.*)", line)
                if pair and not _BOOKKEEPING.search(pair[1]):
                    self._note(Item(name, pair[2], "setting"))
            elif number or not (name.endswith((".csv", ".tsv")) or _BOOKKEEPING.search(line)):
                self._note(Item(name, pair[2] if pair else line, "entry"))

    def _take_json(self, name: str, value: object, key: str, *, is_listed: bool) -> None:
        pending = [(value, key, is_listed)]
        while pending:
            value, key, is_listed = pending.pop()
            if isinstance(value, dict):
                self._into.add([*value, *(str(each) for each in value.values() if not isinstance(each, dict | list))])
                pending += [(each, inner, is_listed) for inner, each in reversed(value.items())]
            elif isinstance(value, list):
                self._into.add([str(each) for each in value if not isinstance(each, dict | list)])
                pending += [(each, key, True) for each in reversed(value)]
            elif isinstance(value, str):
                self._into.add([value])
                is_entry = (is_listed or " " in value.strip()) and not _SETTINGS.search(name)
                if not _BOOKKEEPING.search(key):
                    self._note(Item(name, value, "entry" if is_entry else "setting"))

    def _take_database(self, name: str, path: str) -> None:
        """Its rows, from a copy: the file's bytes still hold those that were deleted."""
        with tempfile.TemporaryDirectory() as folder, suppress(sqlite3.Error):
            for suffix in ("", "-wal", "-journal"):
                if os.path.isfile(path + suffix):
                    shutil.copyfile(path + suffix, f"{folder}/db{suffix}")
            with closing(sqlite3.connect(f"{folder}/db")) as database:
                database.text_factory = lambda data: data.decode(errors="replace")
                for (table,) in database.execute("select name from sqlite_master where type = 'table'").fetchall():
                    with suppress(sqlite3.Error):  # a virtual table whose module is not here
                        rows = database.execute('select * from "{}"'.format(table.replace('"', '""')))
                        self._take_rows(name, table, [column[0] for column in rows.description], rows)

    def _take_rows(self, name: str, table: str, columns: list[str], rows: Iterable[Sequence[object]]) -> None:
        for row in rows:
            cells = [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in row]
            self._into.add([*cells, *columns])
            for column, cell in zip(columns, row, strict=True):
                if isinstance(cell, str) and not _BOOKKEEPING.search(table):
                    self._take_json(name, _parsed(cell, cell), column, is_listed=not _SETTINGS.search(table))

    def without(self, names: Iterable[str]) -> "Stored":
        """Reads the other files again, but not the pages' storage."""
        pages = [name for name in self.digests if not set(name.split("/")).isdisjoint(WEB_STORAGE)]
        return Stored(self._root, is_chromium=self._is_chromium, local_storage={}, without=[*names, *pages])

    def lacks(self, items: Iterable[Item]) -> list[Item]:
        """Those that are nowhere here, backups and logs aside."""
        by_file, lost = defaultdict(list), []
        for item in items:
            by_file[item.file].append(item)
        for own in by_file.values():
            closeness = {item: self._text.closeness(item.text) for item in own if item.kind != "file"}
            # Where most of a file came through word for word, so must the rest: "note 2" is not in {id: 2, "note 1"}.
            found = sorted(level for item, level in closeness.items() if level and len(words(item.text)) > 1)
            needed = found[(len(found) - 1) // 2] if found else 1
            lost += [
                item for item in own if (self._lacks_file(item) if item.kind == "file" else closeness[item] < needed)
            ]
        return lost

    def _lacks_file(self, item: Item) -> bool:
        is_there = item.file in self.digests and item.file not in self._empty
        return not is_there and all(
            self.digests[name] != item.text for name in self.digests.keys() - self._backups.keys()
        )

    def set_aside(self, item: Item) -> str | None:
        """The backup or log that still has it."""
        return next((name for name, text in self._backups.items() if text.closeness(item.text) > 1), None)


def _parsed(text: str, otherwise: object) -> object:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[", '"')) else otherwise
    except (ValueError, RecursionError):
        return otherwise


def _files(root: str) -> Iterator[str]:
    for top in ("data", "home"):
        for folder, _, names in os.walk(f"{root}/{top}"):
            paths = (f"{folder}/{name}" for name in names)
            yield from (path[len(root) + 1 :] for path in paths if os.path.isfile(path) and not os.path.islink(path))


def describe(items: Sequence[Item]) -> str:
    def one(item: Item) -> str:
        place = item.file if item.file == LOCAL_STORAGE else f"${item.file}"
        return place if item.kind == "file" else f"{json.dumps(item.text[:60], ensure_ascii=False)} of {place}"

    return ", ".join(map(one, items[:3])) + (f" and {len(items) - 3:,} more" if items[3:] else "")


def main(listing: str, root: str) -> int:
    with open(listing, encoding="utf-8") as file:
        wanted = json.load(file)
    now, copied = Stored(root, is_chromium=wanted["is_chromium"]), list(map(Item._make, wanted["copied"]))
    lost = now.lacks(map(Item._make, wanted["items"]))
    if copied and not lost:  # the old files still have them, but the new build no longer reads those
        lost = now.without(item.file for item in copied).lacks(copied)
    if lost:
        print(f"{LOST}: {describe(lost)}")
    return bool(lost)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
