"""The format of a trace: every change to the sandbox, in one order. Tracers append to it under a lock on the file.

It lasts no longer than its run, so its format may change freely.
"""

import struct
from typing import NamedTuple

HEAD = struct.Struct("<IQ")
"""The lengths of a record's fields and of the data that follows them."""
LIMIT = 4 << 30

Attributes = tuple[tuple[str, bytes], ...]
Traits = tuple[tuple[int, int] | None, Attributes]
"""A file's user and group, None if they are the harness's own; and its extended attributes, by name."""
PLAIN: Traits = (None, ())

REBUILT = "-shm"
"""SQLite maps the file whose name ends so, and builds it again after a crash. Its stores are not followed."""
LARGEST_MAPPED = 256 << 20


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

# Changes.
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
"""Like CREATE, each carries the mode and the traits that it leaves."""

# Remarks.
MAPPED = "mapped"
"""A mapping whose stores are not followed."""
BLIND = "blind"
HIDDEN = "hidden"
OUTSIDE = "outside"
LISTENS = "listens"
CALLS = "calls"
"""The address of a socket."""
STRUCK = "struck"
"""An injected error came."""
DROPPED = "dropped"
"""With it, a file's unsynced writes were given up."""
HURRIED = "hurried"
"""A change was not held back for what others might print first."""
LEFT_OPEN = "left open"
"""A file that was open for writing when its process was killed."""
PID = "pid"
"""Of a process that ran a program, or changed the sandbox."""

# Flags.
DURABLE = 1
"""It is on the disk when the call returns."""
JOINED = 2
"""It and the record before it are one change."""
NEEDS_ROOM = 4
BY_STEP = 8
"""A step made it, not a process."""
MOVED_IN = 16
"""It came whole from outside the sandbox."""
STORED = 32
"""A WRITE that was made through a mapping, at some time since the last call. Those found together have no order."""
STILL_OPEN = 64
"""A file was renamed while it was open for writing."""
