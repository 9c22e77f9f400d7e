"""Lists the known kinds of crash bug, each with the title of its finding and its usual fix."""

from typing import NamedTuple


class Pattern(NamedTuple):
    title: str
    """A format string. The name of the affected file replaces the braces."""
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
OWNERLESS_LOCK = Pattern(
    "stale lock {}, with no record of its owner",
    "hold the lock with flock or fcntl, which ends with the process; or take it and name its owner in one step, "
    "as a symlink to the pid does, and give it up in one step",
)
RENAMED_EARLY = Pattern(
    "{} is renamed into place before it is written", "flush the file and fsync it before renaming it"
)
HALF_BUILT = Pattern(
    "{} is there before it is whole", "build it under another name, and rename it into place when it is whole"
)
OVERWRITTEN = Pattern("{} is overwritten, then truncated", IN_PLACE.fix)
EARLY_DELETE = Pattern(
    "{} is deleted before its copy or successor is durable",
    "write the new file, fsync it and its folder, and only then delete the old one",
)
HALF_MIGRATED = Pattern(
    "half-applied migration of {}",
    "make the whole migration, with the change of its version number, one transaction",
)
BETWEEN_COMMITS = Pattern(
    "{} is left between two transactions", "make the changes that belong together one transaction"
)
LEFT_BEHIND = Pattern("{} is left behind", "have the next start pass over unfinished files, or remove them")
GAP = Pattern(
    "{} is gone before its successor is there",
    "make the new file in the same folder, and rename it over the old one; do not remove it first",
)
EARLY_ACK = Pattern("acknowledged before durable: {}", "acknowledge only after the write, and its fsync, have returned")
RENAME_UNSYNCED = Pattern("no fsync before rename: {}", "fsync the file before renaming it, and the folder after")
FOLDER_UNSYNCED = Pattern(
    "no folder fsync for {}",
    "after creating, renaming or removing a file, open its folder and fsync that",
)
UNSYNCED = Pattern("{} is relied on before it is synced", "fsync it before writing anything that depends on it")
ZEROS = Pattern(
    "{} can grow before its data lands, leaving zeros",
    "give each record a checksum, and on recovery drop an unacknowledged tail that fails it, whatever its length",
)
PAGES = Pattern(
    "a write to {} can land in part, in any order",
    "give it a checksum and keep the old data until it is synced, or write a new file and rename it",
)
REORDERED = Pattern(
    "writes to {} can land out of order",
    "fsync between the data and what points to it, or let a checksum cover both",
)
NAMES_REORDERED = Pattern(
    "a later change of names can land before that of {}",
    "fsync the folder between the two changes",
)
NO_CRASH = Pattern("the recovery fails even when the work ran to its end")
OTHER = Pattern("a crash {} is not survived")
