"""Reads the file formats that have a standard reader, and says which files belong to a database or a repository.

These are the compressed formats, JSON, SQLite's databases and git's repositories. Reading never changes a file.
"""

import bz2
import gzip
import io
import json
import lzma
import sqlite3
import zipfile
import zlib
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from harness.data.files import Files, digest
from harness.data.sqlite import SQLITE_COMPANIONS, DatabaseCopy, open_copy
from harness.wording import clip

LARGEST_FILE = 64 << 20
"""The most bytes that one file is decompressed to. It is a chosen bound on the memory."""
_MOST_LAYERS = 4
"""The most rounds of decompression. It is a chosen bound, since a file can be made to decompress to itself."""
_REJECTIONS = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
"""What the standard library's readers raise for damaged input."""
_GITS_OWN_DATA = ("config", "HEAD", "index", "hooks/", "info/exclude")
"""The files of a repository that `git fsck` does not check. They are judged as plain files."""


def _read_stream(opener: Callable[[io.BytesIO], io.BufferedIOBase], content: bytes) -> bytes:
    with opener(io.BytesIO(content)) as stream:
        return stream.read(LARGEST_FILE)


def _inflate(content: bytes) -> bytes:
    stream = zlib.decompressobj()
    inflated = stream.decompress(content, LARGEST_FILE)
    if not (stream.eof or stream.unconsumed_tail):
        raise EOFError
    return inflated


def _unzip(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        # Neither an encrypted member (bit 0 of its flags) nor a rare method of compression is damage.
        if any(each.flag_bits & 1 for each in members) or sum(each.file_size for each in members) > LARGEST_FILE:
            return content
        try:
            return b"\n\0".join(map(archive.read, members))
        except NotImplementedError:
            return content


_READERS: dict[bytes, tuple[str, Callable[[bytes], bytes]]] = {
    b"\x1f\x8b\x08": ("gzip", partial(_read_stream, gzip.open)),
    b"BZh": ("bzip2", partial(_read_stream, bz2.open)),
    b"\xfd7zXZ\0": ("xz", partial(_read_stream, lzma.open)),
    b"PK\x03\x04": ("zip", _unzip),
    **dict.fromkeys((b"x\x01", b"x^", b"x\x9c", b"x\xda"), ("zlib", _inflate)),
}
"""The name and the reader of each compressed format, by the bytes with which the format's files begin."""


class Opened(NamedTuple):
    format: str
    """The name of the known format whose reader accepts the whole file, or "" if there is none."""
    content: bytes
    """The content after decompression. It is the file's own bytes if they are not compressed, or are damaged."""


def opened(content: bytes) -> Opened:
    """Recognise a known format by the first bytes of `content`, and read the content with that format's reader."""
    try:
        for magic, (name, read) in _READERS.items():
            if content.startswith(magic):
                return Opened(name, read(content))
        is_json = content.lstrip()[:1] in (b"{", b"[") and json.loads(content) is not None
    except _REJECTIONS:
        is_json = False
    return Opened("JSON" if is_json else "", content)


def layers(content: bytes) -> list[bytes]:
    """Return the content, followed by what each round of decompression makes of it."""
    found = [content]
    while len(found) <= _MOST_LAYERS and (inner := opened(found[-1]).content) is not found[-1]:
        if len(inner) >= LARGEST_FILE:  # Only its beginning was read, so the file may be cut further on.
            break
        found.append(inner)
    return found


def is_text(content: bytes) -> bool:
    """Return whether the bytes hold none of the control characters from NUL to backspace."""
    return len(content.translate(None, bytes(range(9)))) == len(content)


class Holdings(NamedTuple):
    """What a database or a repository holds, whatever its bytes are."""

    parts: dict[str, str] = {}
    """A value for each part that can be compared, such as a table or a ref, by the part's name."""
    rows: frozenset[str] = frozenset()
    """A digest for each row of a database, whichever table it is in."""
    fault: str = ""
    """Why the format's reader rejects the store, such as "is missing". If set, `parts` and `rows` are empty."""

    @property
    def digest(self) -> str:
        return digest(repr(sorted(self.parts.items())).encode())


def read_database(files: Files, path: str) -> Holdings:
    """Read a copy of the database, after SQLite has recovered that copy from its journal or WAL."""
    if not files.real(path).is_file():
        return Holdings(fault="is missing")
    try:
        with open_copy(files.real(path), files.scratch, decoding_errors="surrogateescape") as copy:
            return _tables(copy)
    except sqlite3.Error as error:
        return Holdings(fault=f"is corrupt: {error}")


def _tables(copy: DatabaseCopy) -> Holdings:
    if complaints := copy.integrity_errors(1):
        return Holdings(fault=f"is corrupt: {clip(complaints[0].splitlines()[-1], 100)}")
    database = copy.connection
    schema = database.execute("select type, name, sql, rootpage > 0 from sqlite_master order by 1, 2").fetchall()
    version = database.execute("pragma user_version").fetchone()[0]
    parts, every_row = {"the schema": digest(ascii(schema).encode()), "user_version": str(version)}, []
    for name in [name for kind, name, _, is_stored in schema if kind == "table" and is_stored]:
        rows = sorted(digest(ascii(row).encode())[:16] for row in copy.rows(name))
        parts[f"the rows of {name}"] = digest("".join(rows).encode())
        parts[f"the length of {name}"] = str(len(rows))
        every_row += rows
    return Holdings(parts, frozenset(every_row))


def read_refs(files: Files, path: str) -> Holdings:
    """Return the repository's refs as its parts."""
    answers, fault = _ask_git(files, path, ("for-each-ref", "--format=%(refname) %(objectname)"))
    return Holdings(dict(line.split(" ", 1) for lines in answers for line in lines), fault=fault)


def read_repository(files: Files, path: str) -> Holdings:
    """Return digests of what the repository holds. Commit ids are left out, because they depend on the time."""
    asked = {
        "what its refs hold": ("for-each-ref", "--format=%(refname) %(tree) %(*tree)"),
        "the number of commits": ("rev-list", "--all", "--count"),
        "what is staged": ("ls-files", "--stage"),
    }
    answers, fault = _ask_git(files, path, *asked.values())
    parts = {part: digest(ascii(lines).encode()) for part, lines in zip(asked, answers, strict=False)}
    return Holdings(parts, fault=fault)


def _ask_git(files: Files, path: str, *commands: tuple[str, ...]) -> tuple[list[list[str]], str]:
    """Check the repository, and run the commands. Return the lines that each printed, or else git's complaint."""
    git, answers = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", f"--git-dir={files.real(path)}"], []
    for words in [("fsck", "--no-dangling", "--no-progress"), *commands]:
        lines, complaint = files.run([*git, *words])
        if complaint is not None:
            return [], f"fails git {words[0]}: {clip(complaint, 100)}"
        answers.append(lines)
    return answers[1:], ""


STORES = {"database": read_database, "repository": read_repository}
"""The reader of each format that consists of several files. Saved crash states hold these names."""


def repositories_among(paths: Collection[str]) -> set[str]:
    """Return the folders that are git repositories. `paths` are those of all files and folders."""
    heads = (path.removesuffix("/HEAD") for path in paths if path.endswith("/HEAD"))
    return {path for path in heads if f"{path}/objects" in paths and f"{path}/refs" in paths}


def repository_of(path: str, repositories: Collection[str]) -> str | None:
    return max((each for each in repositories if path.startswith(f"{each}/")), key=len, default=None)


def is_left_to_its_reader(path: str, databases: Collection[str], repositories: Collection[str] = ()) -> bool:
    """Return whether the file is part of one of the `databases` or `repositories`.

    Such a file is judged by SQLite or git together with the rest of its store, and not by its own bytes.
    """
    if repository := repository_of(path, repositories):
        inner = path.removeprefix(f"{repository}/")
        if not any(inner == own or (own.endswith("/") and inner.startswith(own)) for own in _GITS_OWN_DATA):
            return True
    return any(path.removesuffix(suffix) in databases for suffix in SQLITE_COMPANIONS)
