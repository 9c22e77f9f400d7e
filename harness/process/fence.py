"""Defines a fence, which is a set of rules that say which paths an app may change."""

import os

CLOSED, OPEN, OPEN_FOR_NEW_FILES = range(3)
"""A rule forbids changes below its path, allows them, or allows them only to files that the app itself creates."""
EVERYWHERE = "/"
"""The path that stands for every file system, and on Windows for every drive."""
NAMESPACE, LANDLOCK, UNENFORCED = "a mount namespace", "Landlock", "nothing"
"""The mechanisms with which the kernel can enforce a fence, named as messages show them."""
_SHARED_TEMP_FOLDERS = ("/tmp", "/dev/shm")
_KERNEL_FOLDERS = ("/proc", "/dev/pts")
"""Programs write to these folders to set up their own process and terminal. No stored files are in them."""


class Fence:
    """Says which paths a command may write to.

    `rules` maps paths, with symbolic links resolved, to rules. A path with no rule of its own takes the rule of the
    nearest folder above it.
    """

    def __init__(self, rules: dict[str, int]) -> None:
        self.rules = rules

    @classmethod
    def around(cls, writable: list[str], protected: str | None = None) -> "Fence":
        """Return rules that allow writing only in the `writable` folders, and to new files in /tmp and /dev/shm.

        `protected` is the user's folder that a sweep has copied. It stays read-only even if a folder above it is
        writable, unless it is itself listed as writable.
        """
        fence = cls({EVERYWHERE: CLOSED} | dict.fromkeys([*filter(os.path.isdir, _KERNEL_FOLDERS), *writable], OPEN))
        for folder in map(os.path.realpath, _SHARED_TEMP_FOLDERS):
            if os.access(folder, os.R_OK) and not fence.allows(folder):
                existing = dict.fromkeys((f"{folder}/{name}" for name in os.listdir(folder)), CLOSED)
                fence.rules = {folder: OPEN_FOR_NEW_FILES} | existing | fence.rules
        if protected:
            fence.rules.setdefault(protected, CLOSED)
        return fence

    def rule_for(self, real_path: str) -> int:
        while real_path not in self.rules and (parent := os.path.dirname(real_path)) != real_path:
            real_path = parent
        return self.rules.get(real_path, self.rules[EVERYWHERE])

    def allows(self, real_path: str) -> bool:
        return self.rule_for(real_path) != CLOSED
