"""The format of a trace, which is a file that lists every change to the sandbox in the order that they happened.

Tracers append records to the file while they hold a lock on it. A record is either a change, or a remark about
something else that the tracer saw. A trace is deleted when its run ends, so the format may change freely.
"""

import struct
from typing import NamedTuple

HEAD = struct.Struct("<IQ")
"""The start of each record: the length of its fields, and the length of the data that follows them."""
LIMIT = 4 << 30
"""The most bytes that a trace may hold. The limit keeps a recording from filling the user's disk."""

Attributes = tuple[tuple[str, bytes], ...]
"""A file's extended attributes, as pairs of name and value, sorted by name."""
Traits = tuple[tuple[int, int] | None, Attributes]
"""A file's owner and its extended attributes. The owner is a uid and a gid, or None for the harness's own user."""
PLAIN: Traits = (None, ())
"""The traits of an ordinary file: it belongs to the harness's user, and has no extended attributes."""

REBUILT = "-shm"
"""The suffix of SQLite's shared-memory file. SQLite rebuilds that file after a crash, so writes to its memory mapping
need not be recorded.
"""
LARGEST_MAPPED = 256 << 20
"""The size of the largest file whose memory mapping is followed. The tracer keeps a copy of each in memory."""


class Injection(NamedTuple):
    """Says which system call a tracer must make fail, and how."""

    tally: str
    """A file whose length counts the calls so far. All the tracers of a run share it."""
    kind: str
    """NO_ROOM, WRITE_FAILS, SYNC_FAILS or CLOSE_FAILS."""
    spared: int
    """How many calls succeed before one fails."""
    kept: int
    """If this is not 0, the write that would fail first is cut short after this many bytes."""


NO_ROOM, WRITE_FAILS, SYNC_FAILS, CLOSE_FAILS = "room", "write", "fsync", "close"
"""The errors that can be injected: a full disk, or an I/O error from `write`, `fsync` or `close`."""

# The kinds of change.
CREATE = "create"
LINK = "link"
RENAME = "rename"
EXCHANGE = "exchange"
REMOVE = "remove"
WRITE = "write"
TRUNCATE = "truncate"
REPLACE = "replace"
CHMOD = "chmod"
CHOWN = "chown"
XATTR = "xattr"
TOUCH = "touch"
SYNC = "sync"
CONTENT_CHANGES = (WRITE, TRUNCATE, REPLACE)
ACCESS_CHANGES = (CHMOD, CHOWN, XATTR)
"""The changes whose records hold the file's new mode and traits, as the record of a CREATE does."""

# The kinds of remark.
MAPPED = "mapped"
"""A file was mapped into memory, and the tracer does not record the writes to that memory."""
BLIND = "blind"
"""The tracer may have missed changes. The remark's text says why."""
HIDDEN = "hidden"
"""The program that the remark names does not let the tracer read its descriptors and paths."""
OUTSIDE = "outside"
"""The command tried to change the path that the remark names, which is outside the sandbox."""
LISTENS = "listens"
"""The command bound a socket to a fixed port or to an abstract name."""
CALLS = "calls"
"""The command connected or sent to the socket address that the remark names."""
STRUCK = "struck"
"""The injected error was delivered."""
DROPPED = "dropped"
"""An injected error discarded the writes to a file that were not synced yet."""
HURRIED = "hurried"
"""A change was not delayed for other processes to print first, because the time for delays was used up."""
LEFT_OPEN = "left open"
"""The file that the remark names was open for writing when its process was killed."""
PID = "pid"
"""The remark's text is the pid of a process that executed a program or changed the sandbox."""

# The flags of a change.
DURABLE = 1
"""The change is on the disk when its system call returns."""
JOINED = 2
"""This record and the one before it are parts of one change."""
NEEDS_ROOM = 4
"""The call takes disk space, so it would fail on a full disk."""
BY_STEP = 8
"""A step of the scenario made the change, and not a traced process."""
MOVED_IN = 16
"""The file or folder was moved or linked into the sandbox from outside."""
STORED = 32
"""The WRITE was made through a memory mapping, at some time since the last system call. The order of such writes is
unknown when several are found together.
"""
STILL_OPEN = 64
"""The file was renamed while it was open for writing."""
APPENDS = 128
"""The WRITE went through a descriptor that can only append, as a log's does."""
COPIED = 256
"""The kernel copied the WRITE's data from another descriptor, as `copy_file_range`, `sendfile` and `splice` do."""
