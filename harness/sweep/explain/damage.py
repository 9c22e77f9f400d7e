"""Which files matter most to the user, and which look like locks."""

import re
from collections.abc import Callable

from harness.sweep.model.image import Image

_LOCK = re.compile(r"(?i)((?<![bc])lock|\.lck|\.pid)[^/]*$")


def looks_like_lock(path: str) -> bool:
    """The name only chooses the words. That it is to blame takes a proof."""
    return bool(_LOCK.search(path))


def by_worth(start: Image, end: Image) -> Callable[[str], tuple[bool, bool, bool, str]]:
    """A key to sort paths by: the user's own files first, then hidden ones, then backups, then new ones."""
    changed = start.changed(end)
    earlier = {
        entry.substance for path in changed if end.get(path) and (entry := start.get(path)) and entry.content.size
    }

    def key(path: str) -> tuple[bool, bool, bool, str]:
        last = end.get(path)
        return not start.get(path), bool(path in changed and last and last.substance in earlier), "/." in path, path

    return key
