"""Describes Chromium's profile as a known format: which paths are its pages' storage, and which its housekeeping.

An Electron app keeps its own files in the same folder, so every path that these tables do not name is the app's own.
Each pattern is a shell pattern for a path inside a profile. A folder of pages' storage includes everything below it. A
folder of housekeeping includes only the names that its format gives, because an app may keep its own files there too.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum
from fnmatch import fnmatchcase, translate
from functools import cache
from itertools import accumulate


class FileRole(Enum):
    OWN = "the app's own files"
    PAGE_STORAGE = "its pages' storage"
    HOUSEKEEPING = "Chromium's caches and housekeeping"


PAGE_STORAGE = (
    *("Local Storage", "IndexedDB", "WebStorage", "File System", "Service Worker"),
    *("Cookies", "Cookies-journal", "Network/Cookies", "Network/Cookies-journal"),
)
"""What web pages store, and expect to find again after a restart."""
_ONLY_CHROMIUMS = (
    *("Local State", "Last Version", "Secure Preferences", "DevToolsActivePort", "Network Persistent State"),
    *("Code Cache", "GPUCache", "GPUPersistentCache", "Dawn*Cache", "ShaderCache", "GrShaderCache"),
    *("GraphiteDawnCache", "SingletonLock", "SingletonSocket", "SingletonCookie", "blob_storage", "Session Storage"),
    *("TransportSecurity", "Trust Tokens*", "Shared Dictionary", "shared_proto_db"),
    *("VideoDecodeStats", "BrowserMetrics*", "CrashpadMetrics*", "NativeMessagingHosts", "segmentation_platform"),
    *("component_crx_cache", "extensions_crx_cache", "first_party_sets.db*", "Safe Browsing", "Local Traces"),
    *("OptimizationGuide*", "optimization_guide_*", "Origin Bound Certs*"),
    *("Reporting and NEL*", "SCT Auditing Pending Reports", ".org.chromium.*", ".com.google.*"),
)
"""The housekeeping whose names no other program uses. A profile is recognised by these."""
HOUSEKEEPING = (
    *_ONLY_CHROMIUMS,
    *("Cache", "Preferences", "Network", "Dictionaries", "Crashpad", "Crash Reports", "First Run"),
    *("Variations", "VariationsSeed*", "VariationsSafeSeed*"),
    *(
        database + part
        for database in ("DIPS", "SharedStorage", "InterestGroups", "QuotaManager", "databases/Databases.db")
        for part in ("", "-journal", "-wal", "-shm")
    ),
)
"""Caches, locks, metrics and the browser's settings."""
_BROWSERS_PROFILE = "Default"
"""The name of the folder in which a browser keeps its profile, and where no app writes its own files.

An app may also have an ordinary folder of this name, so the name alone proves nothing.
"""
_HOUSEKEEPING_IN_PAGE_STORAGE = ("WebStorage/QuotaManager*", "Service Worker/ScriptCache", "*/LOG", "*/LOG.old")
"""`LOG` is LevelDB's diagnostic text. Its data is in the files named `*.log`."""
_HOUSEKEEPING_ELSEWHERE = (
    *("home/.pki", "home/.local/share/pki", "home/.cache/fontconfig", "home/.cache/mesa_shader_cache*"),
    *("home/.cache/dconf", "run/dconf"),
    *("tmp/.org.chromium.*", "tmp/org.chromium.*", "tmp/.com.google.*", "tmp/scoped_dir*"),
)
"""What Chromium and its libraries write outside the profile. These paths start at the sandbox's root."""

_LEVELDB = r"CURRENT|LOCK|LOG(\.old)?|MANIFEST-\d+|\d{6,}\.(log|ldb|sst|dbtmp)"
_SIMPLE_CACHE = r"index|index-dir|the-real-index|temp-index|(todelete_)?[0-9a-f]{16}_[01s](_\d+)?"
_DISK_CACHE = rf"{_SIMPLE_CACHE}|data_\d+|f_[0-9a-f]{{6,}}"
"""The names in a simple cache, and those in a blockfile cache."""
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_CRASHPAD = rf"new|pending|completed|attachments|reports|metadata|settings\.dat|client_id|{_UUID}(\.(dmp|meta|lock))?"
_SQLITE_PART = "(-journal|-wal|-shm)?"
_TEMPORARY = r"\.(org\.chromium|com\.google)\..*"
"""The name under which Chromium writes a file, in any folder, before it renames the file."""
_NAMES_IN = {
    "*Cache": _DISK_CACHE,
    "Cache": r"Cache_Data|old_Cache_Data_\d+|No_Vary_Search|snapshot\.baf|journal\.baj",
    "Code Cache": r"js|wasm|webui_js|old_(js|wasm|webui_js)_\d+",
    "GPUPersistentCache": rf"\w+Cache|[A-Z2-7]{{32}}|cache\.journal|cache\.db{_SQLITE_PART}",
    "Shared Dictionary": rf"cache|db{_SQLITE_PART}|{_DISK_CACHE}",
    "Session Storage": _LEVELDB,
    "VideoDecodeStats": _LEVELDB,
    "shared_proto_db": rf"metadata|{_LEVELDB}",
    "blob_storage": rf"{_UUID}|\d+",
    "Crashpad": _CRASHPAD,
    "Crash Reports": _CRASHPAD,
    "Dictionaries": r".+\.bdic",
    "Network": "Network Persistent State|NetworkDataMigrated|TransportSecurity|SCT Auditing Pending Reports"
    f"|(Trust Tokens|Reporting and NEL|Device Bound Sessions){_SQLITE_PART}",
    "BrowserMetrics": r".+\.pma",
    "segmentation_platform": f"ukm_db{_SQLITE_PART}",
    "*_crx_cache": r"metadata\.json",
    "home/*pki": rf"nssdb|pkcs11\.tx[tu]|(cert9|key4)\.db{_SQLITE_PART}",
    **dict.fromkeys(("home/.cache/*", "run/*", "tmp/*", ".org.chromium.*", ".com.google.*"), ".*"),
}
"""Maps each folder of housekeeping to a regular expression for the names that it may hold, at any depth."""
_WORKERS_AND_QUOTA = re.compile(
    rf".*/Service Worker/(Database/({_LEVELDB})|CacheStorage/[0-9a-f]+/(index\.txt(\.tmp)?|{_UUID}/.*))|.*/\.usage"
)
"""The paths of service workers' registrations and caches, and of the note of how much space a page's files take."""


_MARKS = (*_ONLY_CHROMIUMS, "Local Storage", "IndexedDB")


@cache
def _expression(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


def _with_parents(path: str) -> list[str]:
    return list(accumulate(path.split("/"), "{}/{}".format))


def _is_covered(path: str, patterns: tuple[str, ...]) -> bool:
    return any(map(_expression(patterns).match, _with_parents(path)))


def _is_named(path: str, patterns: tuple[str, ...]) -> bool:
    """Return whether a pattern matches the path itself, or a folder in which Chromium makes a file of this name.

    Below a matching folder, every part of the path must be a name that `_NAMES_IN` lists, or a temporary name.
    """
    top = next(filter(_expression(patterns).match, _with_parents(path)), None)
    if top is None:
        return False
    names = "|".join([_TEMPORARY, *(inside for folder, inside in _NAMES_IN.items() if fnmatchcase(top, folder))])
    return all(re.fullmatch(names, name) for name in path[len(top) :].split("/")[1:])


def readable(page_files: Sequence[str]) -> list[str]:
    """Return the files of pages' storage that are read like the app's own: cookies, blobs and the files of a page.

    LevelDB, whose folders hold a file `CURRENT`, is left to the page to read. A service worker's storage is a cache.
    """
    leveldbs = {folder for folder, name in map(posixpath.split, page_files) if name == "CURRENT"}
    return [
        path
        for path in page_files
        if not (posixpath.dirname(path) in leveldbs and re.fullmatch(_LEVELDB, posixpath.basename(path)))
        and not _WORKERS_AND_QUOTA.fullmatch(path)
    ]


def is_below(path: str, pattern: str) -> bool:
    """Return whether one of this module's patterns covers the path, starting in any folder."""
    return _is_covered(path, (f"*/{pattern}",))


class ChromiumProfiles:
    """The profiles among a sandbox's paths, which are given from its root, such as `home/.config/jot/Preferences`.

    A folder is a profile if it directly holds at least `least_marks` of the names that only Chromium uses. One of them
    must be a fixed name, such as `GPUCache`, and not just match a wildcard.
    """

    def __init__(self, paths: Iterable[str], least_marks: int = 1) -> None:
        names: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            while path:
                path, _, name = path.rpartition("/")
                if name in names[path]:
                    break
                names[path].add(name)
        self.folders: set[str] = set()
        for folder in sorted((each for each in names if not names[each].isdisjoint(_MARKS)), key=len):
            # The sandbox's `tmp` holds Chromium's sockets, and a profile's storage repeats some of its names.
            is_inside = self.role(folder) is FileRole.PAGE_STORAGE or folder == "tmp"
            if not is_inside and len(list(filter(_expression(_MARKS).match, names[folder]))) >= least_marks:
                self.folders.add(folder)
        self.housekeeping_of = cache(self._housekeeping_of)

    def role(self, path: str) -> FileRole:
        """Return what a file or folder is. The innermost profile that names the path decides."""
        folder = path
        while folder and self.folders:
            folder = folder.rpartition("/")[0]
            inside = path[len(folder) :].lstrip("/")
            if folder in self.folders and _is_covered(inside, PAGE_STORAGE):
                return (
                    FileRole.HOUSEKEEPING if _is_named(inside, _HOUSEKEEPING_IN_PAGE_STORAGE) else FileRole.PAGE_STORAGE
                )
            if folder in self.folders and (_is_named(inside, HOUSEKEEPING) or self._is_in_browsers(folder, inside)):
                return FileRole.HOUSEKEEPING
        return FileRole.HOUSEKEEPING if self.folders and _is_named(path, _HOUSEKEEPING_ELSEWHERE) else FileRole.OWN

    def _is_in_browsers(self, folder: str, inside: str) -> bool:
        """Return whether the path `inside` a profile lies in its `Default` folder, and that folder is a profile too."""
        return inside.partition("/")[0] == _BROWSERS_PROFILE and f"{folder}/{_BROWSERS_PROFILE}" in self.folders

    def _housekeeping_of(self, path: str) -> str:
        """Return the cache, or other piece of housekeeping, that the path is part of. Return "" for any other path."""
        if self.role(path) is not FileRole.HOUSEKEEPING:
            return ""
        parts = (each for each in _with_parents(path) if each not in self.folders)
        return next((each for each in parts if self.role(each) is FileRole.HOUSEKEEPING), path)
