"""All that is under a sandbox's `data` and `home`, and whether an item is still among it."""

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
CHROMIUMS = (
    *WEB_STORAGE,
    *("Default", "Local State", "Preferences", "Secure Preferences", "Last Version", "Variations*", "First Run"),
    *("*Cache", "Crashpad", "Crash Reports", "Session Storage", "WebStorage", "Service Worker", "Shared Dictionary"),
    *("Cookies*", "Network", "Network Persistent State", "TransportSecurity", "Trust Tokens*", "SharedStorage*"),
    *("DIPS*", "Singleton*", "DevToolsActivePort", "Dictionaries", "VideoDecodeStats", "BrowserMetrics*", "*.pma"),
    *(
        "blob_storage",
        "shared_proto_db",
        "Databases.db*",
        "*_crx_cache",
        "segmentation_platform",
        "first_party_sets.db*",
    ),
    *(".org.chromium.*", ".com.google.*", ".pki", "pki", "Safe Browsing", "NativeMessagingHosts", "Local Traces"),
    *("OptimizationGuide*", "optimization_guide_*", "Origin Bound Certs*", "QuotaManager*", "InterestGroups*"),
)
"""Names that Chromium gives to files and folders in a profile, where Electron's apps keep their own too."""
_ANYONES = ("Default", "Network", "Dictionaries")
"""These are Chromium's only beside others of its files."""
_CHROMIUMS = re.compile("|".join(re.escape(name).replace(r"\*", ".*") for name in CHROMIUMS if name not in _ANYONES))
_PASSING = re.compile(r"(?i)(^|/)(\.?caches?|__pycache__|te?mp)/|[./_-](lock|pid|sock|tmp|wal|shm)$|\.\w+-journal$")
_LOG = re.compile(r"(?i)(^|/)logs?(/|$)|\.log(\.\w+)?$")
_BACKUP = re.compile(
    r"(?i)[./_-](bak|backups?\d*|old|orig|pre[_-]?(migration|upgrade)|corrupt(ed)?|broken)([./_-]|$)|~$"
)
_LEGIBLE = re.compile(r"[a-z]{4,}")
Figure = tuple[tuple[str, str], ...]
"""A record's keys and values."""


class StoredData:
    def __init__(self, root: str, *, is_chromium: bool, local_storage: Mapping[str, str] | None = None) -> None:
        self.digests: dict[str, str] = {}
        self.lengths: dict[str, int] = {}
        self.pages = {LOCAL_STORAGE}
        """The files, or what stands for them, in which pages store."""
        self.has_web_storage = False
        self._root = root
        self._places: list[DataPlace] = []
        self._aside: list[DataPlace] = []
        """Backups and logs."""
        names = sorted(_files(root))
        chromiums = _chromiums_among(names) if is_chromium else set()
        for name in names:
            parts = name.split("/")
            if name in chromiums and not set(parts).isdisjoint(WEB_STORAGE):
                self.has_web_storage |= "IndexedDB" in parts or bool(local_storage)
                # These logs still hold what has been deleted, so the page's own word is better.
                if "IndexedDB" in parts or local_storage is None:
                    self.pages.add(name)
                    self._places += self._read(name)
            elif not (name in chromiums or _PASSING.search(name)):
                for place in self._read(name):
                    is_aside = _BACKUP.search(name) or _LOG.search(name) or _BACKUP.search(place.table)
                    (self._aside if is_aside else self._places).append(place)
        self._places.append(page := DataPlace(LOCAL_STORAGE))
        for key, value in (local_storage or {}).items():
            take_json(page, parsed(value, value), key, is_listed=False)
        page.is_list = False  # its keys' lists would be taken for one another

    def _read(self, name: str) -> list[DataPlace]:
        with suppress(OSError), open(path := f"{self._root}/{name}", "rb") as file:
            content = file.read(LARGEST_FILE + 1)
            self.digests[name], self.lengths[name] = digest_of(content), os.fstat(file.fileno()).st_size
            return places_in(name, path, content)
        return []

    def without(self, names: Iterable[str]) -> "StoredData":
        """Names are those of files, or of tables as in `places`."""
        left_out, view = set(names), copy.copy(self)
        view._places = [place for place in self._places if left_out.isdisjoint([place.file, place.name])]
        view.digests = {name: digest for name, digest in self.digests.items() if name not in left_out}
        vars(view).pop("_text", None)
        return view

    @property
    def places(self) -> dict[str, DataPlace]:
        """By name, without backups and logs."""
        return {place.name: place for place in self._places}

    @property
    def _own(self) -> list[DataPlace]:
        return [place for place in self._places if place.file == LOCAL_STORAGE or place.file not in self.pages]

    @property
    def items(self) -> dict[Item, str]:
        """Each with its place, and the key or column that it is under there."""
        found: dict[Item, str] = {}
        for place in self._own:
            for item, key in place.items.items():
                if self._root not in item.text:
                    found.setdefault(item, f"{place.name}\0{key}" if key else "")
        return found

    @property
    def opaque(self) -> set[str]:
        """Files that may hold anything: compressed in an unknown way, encrypted, or too large."""
        samples = {place.file: place.sample for place in self._own if place.sample}
        return {
            name
            for name, sample in samples.items()
            if self.lengths[name] > LARGEST_FILE or len(zlib.compress(sample)) > 0.9 * len(sample)
        }

    @property
    def legible(self) -> dict[str, set[str]]:
        """The words that can be made out in each binary file."""
        opaque = self.opaque
        samples = {place.file: place.sample for place in self._own if place.sample and place.file not in opaque}
        return {
            name: set(filter(_LEGIBLE.fullmatch, words(each.decode(errors="replace"))))
            for name, each in samples.items()
        }

    @property
    def indexed_db(self) -> str:
        """Its files as text. They cannot be taken apart, but a phrase can be found in them."""
        logs = [place for place in self._places if "/IndexedDB/" in place.file]
        return "\n".join(value for place in logs for record in place.records[1:] for value in record)

    @cached_property
    def _text(self) -> Text:
        return _text_of(self._places)

    def has_words(self, text: str) -> bool:
        return self._text.closeness(text) >= SCATTERED

    def figures(self, texts: Collection[str]) -> set[Figure]:
        """Of each record that has one of these texts: those, and the numbers beside them."""
        found = set()
        for row in (fields_of(row) for place in self._own for row in place.rows):
            named = {key: value for key, value in row.items() if value in texts}
            numbers = {key: value for key, value in row.items() if NUMBER.fullmatch(value)}
            if named and numbers:
                found.add(tuple(sorted((named | numbers).items())))
        return found

    def homes_of(self, item: Item) -> set[str]:
        """The places that have it whole."""
        if item.kind in ("file", "blob"):
            return {name for name, digest in self.digests.items() if digest == item.text} & self.places.keys()
        return self._text.places_of(item.text)

    def lacks(self, items: Iterable[Item]) -> list[Item]:
        """Those that are nowhere here, backups and logs aside."""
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
            # Where most of a file came through word for word, so must the rest: "note 2" is not in {id: 2, "note 1"}.
            found = sorted(level for item, level in closeness.items() if level and len(words(item.text)) > 1)
            needed = found[(len(found) - 1) // 2] if found else SCATTERED
            lost += [item for item in own if closeness[item] < needed]
        return lost

    def set_aside(self, item: Item) -> str | None:
        """The backup or log that still has it."""
        return next((each.name for each in self._aside if _text_of([each]).closeness(item.text) >= IN_ONE_RECORD), None)


def _text_of(places: Iterable[DataPlace]) -> Text:
    text = Text()
    for place in places:
        for record in place.records:
            text.add(record, place.name)
    return text


def _chromiums_among(names: Sequence[str]) -> set[str]:
    def folders_above(name: str) -> Iterator[tuple[str, str]]:
        parts = name.split("/")
        return (("/".join(parts[:at]), part) for at, part in enumerate(parts))

    profiles = {folder for name in names for folder, part in folders_above(name) if _CHROMIUMS.fullmatch(part)}
    return {
        name
        for name in names
        for folder, part in folders_above(name)
        if _CHROMIUMS.fullmatch(part) or (part in _ANYONES and folder in profiles)
    }


def change_times(root: str) -> dict[str, float]:
    """By the clock of `time.time`. A database changes with its journal."""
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
    told = []
    for file, own in groupby(items[:3], key=lambda item: item.file):
        values = [_quoted(item) for item in own if item.kind != "file"]
        told.append(f"{', '.join(values)} of " * bool(values) + (f"${file}" if "/" in file else file))
    return ", ".join(told) + (f" and {len(items) - 3:,} more" if items[3:] else "")


def describe_record(fields: Iterable[Sequence[str]]) -> str:
    return "a record with " + ", ".join(f"{key}: {value[:40]}" for key, value in list(fields)[:5])


def _quoted(item: Item) -> str:
    return "a blob" if item.kind == "blob" else json.dumps(item.text[:60], ensure_ascii=False)
