"""Reads what a database or a repository holds, whatever its bytes are. Reading never changes the state."""

import sqlite3
from typing import NamedTuple

from harness.data.sqlite import DatabaseCopy, open_copy
from harness.sweep.command.files import Files, digest
from harness.sweep.model.image import Image
from harness.wording import clip

_GITS_OWN_DATA = ("config", "HEAD", "index", "hooks/", "info/exclude")
"""The files of a repository that `git fsck` does not check. They are judged as plain files."""


class UnreadableStore(Exception):
    """A database or a repository cannot be read. The message is worded to follow the file's name."""


class Tables(NamedTuple):
    parts: dict[str, str]
    """A digest for the schema and for each table, and each table's length."""
    rows: set[str]
    """A digest for each row, whichever table it is in."""

    @property
    def digest(self) -> str:
        return digest(repr(sorted(self.parts.items())).encode())


def read_database(files: Files, path: str) -> Tables:
    """Read a copy of the database, after SQLite has recovered that copy from its journal or WAL."""
    if not files.real(path).is_file():
        raise UnreadableStore("is missing")
    try:
        with open_copy(files.real(path), files.context.sandbox.scratch, decoding_errors="surrogateescape") as copy:
            return _tables(copy)
    except sqlite3.Error as error:
        raise UnreadableStore(f"is corrupt: {error}") from None


def _tables(copy: DatabaseCopy) -> Tables:
    if complaints := copy.integrity_errors(1):
        raise UnreadableStore(f"is corrupt: {clip(complaints[0].splitlines()[-1], 100)}")
    database = copy.connection
    schema = database.execute("select type, name, sql, rootpage > 0 from sqlite_master order by 1, 2").fetchall()
    version = database.execute("pragma user_version").fetchone()[0]
    found = Tables({"the schema": digest(ascii(schema).encode()), "user_version": str(version)}, set())
    for name in [name for kind, name, _, is_stored in schema if kind == "table" and is_stored]:
        rows = sorted(digest(ascii(row).encode())[:16] for row in copy.rows(name))
        found.parts[f"the rows of {name}"] = digest("".join(rows).encode())
        found.parts[f"the length of {name}"] = str(len(rows))
        found.rows.update(rows)
    return found


def repositories_in(image: Image) -> set[str]:
    heads = (path.removesuffix("/HEAD") for path, _ in image.items() if path.endswith("/HEAD"))
    return {path for path in heads if image.get(f"{path}/objects") and image.get(f"{path}/refs")}


def repository_of(path: str, repositories: set[str]) -> str | None:
    return max((each for each in repositories if path.startswith(f"{each}/")), key=len, default=None)


def is_left_to_git(path: str, repository: str) -> bool:
    inner = path.removeprefix(f"{repository}/")
    return not any(inner == own or (own.endswith("/") and inner.startswith(own)) for own in _GITS_OWN_DATA)


def read_refs(files: Files, path: str) -> dict[str, str]:
    """Return the repository's refs. Raise `UnreadableStore` if git finds a fault in the repository."""
    _git(files, path, "fsck", "--no-dangling", "--no-progress")
    lines = _git(files, path, "for-each-ref", "--format=%(refname) %(objectname)")
    return dict(line.split(" ", 1) for line in lines)


def read_repository(files: Files, path: str) -> dict[str, str]:
    """Return digests of what the repository holds. Commit ids are left out, because they depend on the time."""
    _git(files, path, "fsck", "--no-dangling", "--no-progress")
    asked = {
        "what its refs hold": ("for-each-ref", "--format=%(refname) %(tree) %(*tree)"),
        "the number of commits": ("rev-list", "--all", "--count"),
        "what is staged": ("ls-files", "--stage"),
    }
    return {part: digest(ascii(_git(files, path, *words)).encode()) for part, words in asked.items()}


def _git(files: Files, path: str, *words: str) -> list[str]:
    argv = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", f"--git-dir={files.real(path)}", *words]
    done = files.context.capture(argv, files.context.clock.patience())
    if done.status:
        said = files.context.sandbox.show((done.last_words or f"status {done.status}").splitlines()[0])
        raise UnreadableStore(f"fails git {words[0]}: {clip(said.replace('$data/', ''), 100)}")
    return done.lines
