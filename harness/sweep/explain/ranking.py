"""Uses the names and histories of files to decide which are shown first, and which are called locks."""

import re
from collections.abc import Callable

from harness.sweep.model.image import Image

_LOCK = re.compile(r"(?i)((?<![bc])lock|\.lck|\.pid)[^/]*$")


def looks_like_lock(path: str) -> bool:
    """Return whether the name suggests a lock file. This is a hint only: blaming the file takes an experiment."""
    return bool(_LOCK.search(path))


def by_worth(start: Image, end: Image) -> Callable[[str], tuple[bool, bool, bool, str]]:
    """Return a sort key for paths: the user's own files first, then hidden ones, then backups, then new ones."""
    changed = start.changed(end)
    earlier = {
        entry.substance for path in changed if end.get(path) and (entry := start.get(path)) and entry.content.size
    }

    def key(path: str) -> tuple[bool, bool, bool, str]:
        last = end.get(path)
        return not start.get(path), bool(path in changed and last and last.substance in earlier), "/." in path, path

    return key
