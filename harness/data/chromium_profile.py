"""Describes Chromium's profile as a known format: which paths are its pages' storage, and which its housekeeping.

An Electron app keeps its own files in the same folder, so every path that these tables do not name is the app's own.
Each pattern is a shell pattern for a path inside a profile, and it also covers everything below that path.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from fnmatch import translate


class Role(Enum):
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
    *("TransportSecurity", "Trust Tokens*", "Shared Dictionary", "SharedStorage*", "shared_proto_db"),
    *("VideoDecodeStats", "BrowserMetrics*", "CrashpadMetrics*", "NativeMessagingHosts", "segmentation_platform"),
    *("component_crx_cache", "extensions_crx_cache", "first_party_sets.db*", "Safe Browsing", "Local Traces"),
    *("OptimizationGuide*", "optimization_guide_*", "Origin Bound Certs*", "InterestGroups*", "QuotaManager*"),
    *("Reporting and NEL*", "SCT Auditing Pending Reports", ".org.chromium.*", ".com.google.*"),
)
"""The housekeeping whose names no other program uses. A profile is recognised by these."""
HOUSEKEEPING = (
    *_ONLY_CHROMIUMS,
    *("Cache", "Preferences", "Network", "Dictionaries", "Crashpad", "Crash Reports", "First Run", "Variations*"),
    *("DIPS", "DIPS-*", "databases/Databases.db*", "Default"),
)
"""Caches, locks, metrics and the browser's settings. `Default` is a browser's folder, and is itself a profile too."""
_HOUSEKEEPING_IN_PAGE_STORAGE = ("WebStorage/QuotaManager*", "Service Worker/ScriptCache", "*/LOG", "*/LOG.old")
"""`LOG` is LevelDB's diagnostic text. Its data is in the files named `*.log`."""
_HOUSEKEEPING_ELSEWHERE = (
    *("home/.pki", "home/.local/share/pki", "home/.cache/fontconfig", "home/.cache/mesa_shader_cache*"),
    *("home/.cache/dconf", "tmp/.org.chromium.*", "tmp/org.chromium.*", "tmp/.com.google.*", "tmp/scoped_dir*"),
)
"""What Chromium and its libraries write outside the profile. These paths start at the sandbox's root."""


def _matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(translate(pattern + below) for pattern in patterns for below in ("", "/*")))


_MARK = _matcher([*_ONLY_CHROMIUMS, "Local Storage", "IndexedDB"])
_KNOWN = _matcher([*HOUSEKEEPING, *PAGE_STORAGE])
_STORAGE = _matcher(PAGE_STORAGE)
_NOT_STORAGE = _matcher(_HOUSEKEEPING_IN_PAGE_STORAGE)
_ELSEWHERE = _matcher(_HOUSEKEEPING_ELSEWHERE)


class ChromiumProfiles:
    """The profiles among a sandbox's paths, which are given from its root, such as `home/.config/jot/Preferences`.

    A folder is a profile if it directly holds a name that only Chromium uses.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        names: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            while path:
                path, _, name = path.rpartition("/")
                names[path].add(name)
        self.folders: set[str] = set()
        for folder in sorted(names, key=len):
            # The sandbox's `tmp` holds Chromium's sockets, and a profile's storage repeats some of its names.
            is_inside = self.role(folder) is Role.PAGE_STORAGE or folder == "tmp"
            if not is_inside and any(map(_MARK.match, names[folder])):
                self.folders.add(folder)

    def role(self, path: str) -> Role:
        """Return what a file or folder is. The innermost profile that names the path decides."""
        folder = path
        while folder and self.folders:
            folder = folder.rpartition("/")[0]
            inside = path[len(folder) :].lstrip("/")
            if folder in self.folders and _KNOWN.match(inside):
                is_storage = _STORAGE.match(inside) and not _NOT_STORAGE.match(inside)
                return Role.PAGE_STORAGE if is_storage else Role.HOUSEKEEPING
        return Role.HOUSEKEEPING if self.folders and _ELSEWHERE.match(path) else Role.OWN
