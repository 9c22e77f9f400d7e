"""Describes one recorded file operation, such as a write, a rename or an fsync."""

import re
import stat
from functools import lru_cache
from typing import NamedTuple

from harness import trace
from harness.wording import plural, show_path

_VARYING = re.compile(
    r"(?<=tmp)\w+|(?<=tmp\.)\w{6,}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|(?<=/)[0-9a-f]{2}(?=/|$)"
    r"|(?<=[._-])[A-Za-z0-9]{6}$|[0-9a-fA-F]{6,}|\d+"
)
"""Matches the parts of a name that usually differ between runs: numbers, hashes and the endings of temporary files."""


class Operation(NamedTuple):
    """One change to the sandbox, or one sync. `harness.trace` defines the kinds and the flags."""

    kind: str
    path: str = ""
    other: str = ""
    """The new path of a rename, or the target of a symlink."""
    inode: int = 0
    mode: int = 0
    mtime: int = 0
    number: int = 0
    """The offset of a write, or the file's length after a truncation."""
    flags: int = 0
    seen: int = 0
    """The position that the app's output had reached when the operation began."""
    data_at: int = 0
    """The position of a write's data in the recording."""
    length: int = 0
    traits: trace.Traits = trace.PLAIN

    @property
    def subject(self) -> str:
        """The path that holds the result: the new path of a rename, and otherwise the operation's own path."""
        return self.other if self.kind in (trace.RENAME, trace.EXCHANGE) else self.path

    def up_to_boundary(self, unit: int) -> int:
        """Return how many bytes of a write lie before the multiple of `unit` that is nearest to the write's middle.

        The result is 0 if the write crosses no such boundary.
        """
        made = (self.number + self.length // 2 + unit // 2) // unit * unit - self.number
        return made if 0 < made < self.length else 0

    def __str__(self) -> str:
        path = show(self.path)
        if self.flags & trace.BY_STEP:
            return f"a step changes {path}"
        if self.flags & trace.MOVED_IN:
            return f"move {path} in from outside"
        match self.kind:
            case trace.CREATE:
                kinds = {stat.S_IFDIR: "mkdir", stat.S_IFLNK: "symlink"}
                return f"{kinds.get(stat.S_IFMT(self.mode), 'create')} {path}"
            case trace.RENAME:
                return f"rename {path} to {show(self.other)}"
            case trace.EXCHANGE:
                return f"exchange {path} with {show(self.other)}"
            case trace.WRITE:
                synced = ", synced" if self.flags & trace.DURABLE else ""
                verb = "store to mapped" if self.flags & trace.STORED else "write"
                return f"{verb} {path} ({plural(self.length, 'byte')} at {self.number:,}{synced})"
            case trace.TRUNCATE:
                return f"truncate {path} to {plural(self.number, 'byte')}"
            case trace.CHMOD:
                return f"chmod {path} to {stat.S_IMODE(self.mode):o}"
            case trace.XATTR:
                return f"change the attributes of {path}"
            case trace.SYNC:
                return f"fsync {path}" if self.inode else "sync everything"
        return f"{self.kind} {path}"


show = show_path


@lru_cache
def shape(text: str) -> str:
    """Return the text with its numbers, hashes and random parts replaced by `#`, so that two runs can be compared."""
    return _VARYING.sub("#", text)
