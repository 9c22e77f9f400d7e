"""The known ways of losing data, each with its usual fix."""

from typing import NamedTuple


class Pattern(NamedTuple):
    title: str
    """The file's name goes in its braces."""
    fix: str | None = None


IN_PLACE = Pattern(
    "in-place rewrite of {}",
    "write a temporary file in the same folder, fsync it, rename it over the old one, and fsync the folder",
)
TORN = Pattern(
    "a write to {} can be cut short",
    "frame each record with a length or a checksum and drop a torn tail, or write a new file and rename it",
)
BETWEEN_WRITES = Pattern(
    "{} is left between two writes",
    "mark where a record ends and drop an unfinished one on recovery, or write a new file and rename it",
)
STALE_LOCK = Pattern(
    "stale lock {}",
    "hold the lock with flock or fcntl, which ends with the process; or break a lock whose owner is dead",
)
LEFT_BEHIND = Pattern("{} is left behind", "have the next start pass over unfinished files, or remove them")
GAP = Pattern(
    "{} is gone before its successor is there", "rename the new file over the old one; do not remove it first"
)
EARLY_ACK = Pattern("acknowledged before durable: {}", "acknowledge only after the write, and its fsync, have returned")
RENAME_UNSYNCED = Pattern("no fsync before rename: {}", "fsync the file before renaming it, and the folder after")
FOLDER_UNSYNCED = Pattern(
    "no folder fsync for {}",
    "after creating, renaming or removing a file, open its folder and fsync that",
)
UNSYNCED = Pattern("{} is relied on before it is synced", "fsync it before writing anything that depends on it")
NO_CRASH = Pattern("the recovery fails even when the work ran to its end")
OTHER = Pattern("a crash {} is not survived")
