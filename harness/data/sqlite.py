"""Reads a SQLite database from a temporary copy.

Opening a database makes SQLite roll back its journal or replay its write-ahead log (WAL). On the real files, that would
do the app's crash recovery for it, and change the state that is being judged.
"""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

SQLITE_MAGIC = b"SQLite format 3\0"
"""The first bytes of every SQLite database."""
SQLITE_COMPANIONS = ("-journal", "-wal", "-shm")
"""The suffixes of the files that SQLite keeps beside a database."""
_COPIED_SUFFIXES = ("", "-journal", "-wal")
"""The suffixes of the files that hold data. SQLite builds the -shm file again from the WAL."""
_WAL_HEADER, _FRAME_HEADER = 32, 24
"""The sizes, in bytes, that SQLite's file format gives to the header of a WAL and to the header of each frame in it."""


def sql_name(name: str) -> str:
    """Quote the name of a table or a column for use in a statement."""
    return '"' + name.replace('"', '""') + '"'


class DatabaseCopy(NamedTuple):
    """An open connection to a temporary copy of a database, and the path of that copy."""

    connection: sqlite3.Connection
    path: Path

    def integrity_errors(self, most: int) -> list[str]:
        """Return up to `most` messages from SQLite's integrity check. The list is empty for an intact database."""
        self.connection.execute("pragma synchronous = off")  # The copy's recovery need not wait for the disk.
        messages = [row[0] for row in self.connection.execute(f"pragma integrity_check({most})")]
        return [] if messages == ["ok"] else messages

    def missing_bytes(self) -> int:
        """Return how many bytes of the pages that the header announces are in neither the file nor its WAL.

        The integrity check can miss a file that was cut short, because SQLite reads zeros past the end of a file.
        """
        page_size, pages = self.connection.execute("select * from pragma_page_size, pragma_page_count").fetchone()
        size = self.path.stat().st_size
        lacking = set(range(size // page_size + 1, pages + 1))
        if lacking and (log := Path(f"{self.path}-wal")).exists():
            with log.open("rb") as file:
                for at in range(_WAL_HEADER, log.stat().st_size, _FRAME_HEADER + page_size):
                    file.seek(at)
                    lacking.discard(int.from_bytes(file.read(4)))
        return sum(min(page_size, page * page_size - size) for page in lacking)

    def rows(self, table: str) -> sqlite3.Cursor:
        """Return a cursor over all the rows of a table."""
        return self.connection.execute(f"select * from {sql_name(table)}")


@contextmanager
def open_copy(
    path: Path,
    scratch: Path | None = None,
    *,
    while_copying: AbstractContextManager[object] | None = None,
    decoding_errors: str = "replace",
) -> Iterator[DatabaseCopy]:
    """Copy a database, with its journal and WAL, into a temporary folder under `scratch`, and open the copy.

    The files are copied inside the context `while_copying`, which can pause the process that writes them.
    `decoding_errors` says what to do with text that is not UTF-8, as the `errors` of `bytes.decode` does.
    """
    with tempfile.TemporaryDirectory(prefix="sqlite-", dir=scratch) as folder:
        copy = Path(folder, "db")
        with while_copying or nullcontext():
            for suffix in _COPIED_SUFFIXES:
                if Path(f"{path}{suffix}").is_file():
                    shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        with closing(sqlite3.connect(copy)) as connection:
            connection.text_factory = lambda data: data.decode(errors=decoding_errors)
            yield DatabaseCopy(connection, copy)
