"""SQLite databases, judged on a copy: opening the real one would do the app's recovery for it."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from harness.checks.base import Check
from harness.checks.files import require_regular
from harness.errors import Failed, Unknown
from harness.live.context import Context
from harness.syntax.expected import EXPECTED, show_value
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import PATH, TEXT
from harness.units import clip

MOST_ROWS = 100_000
_COMPANION_FILES = ("", "-journal", "-wal")
_OUR_LIMITS = ("no such module", "no such collation", "no such function", "unknown function", "no such tokenizer")
_BAD_QUERY = ("syntax error", "incomplete input", "unrecognized token", "readonly", "not authorized")


class Sqlite(Check):
    """The database is there, not empty, and intact, judged on a copy with its journal and WAL."""

    sqlite = argument(PATH)
    query = option(TEXT, "SQL. Alone, its first value must not be null, 0 or empty.")
    equals = option(EXPECTED, "The query's one value, or a list of its rows.")

    def validate(self) -> None:
        if self.equals and not self.query:
            raise ValueError("equals needs a query")

    def judge(self, context: Context) -> str:
        path = context.path(self.sqlite)
        name = context.sandbox.show(path)
        require_regular(path, name)
        deadline = context.clock.patience()
        with _copy(path.resolve(), context) as copy, closing(sqlite3.connect(copy)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            with _blame(f"{name} is corrupt"):
                database.execute("pragma synchronous = off")
                complaints = [row[0] for row in database.execute("pragma integrity_check(5)")]
                is_empty = not database.execute("select count(*) from sqlite_master").fetchone()[0]
            if complaints != ["ok"]:
                raise Failed(f"{name} is corrupt: {clip(complaints[0].splitlines()[-1])}", actual="\n".join(complaints))
            if is_empty:
                raise Failed(f"{name} is empty: it has no table")
            if self.query:
                database.execute("pragma query_only = on")
                database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
                with _blame(f"the query on {name} failed"):
                    rows = database.execute(self.query).fetchmany(MOST_ROWS + 1)
                self._judge_rows(name, rows)
        return "intact"

    def _judge_rows(self, name: str, rows: list[tuple[object, ...]]) -> None:
        if len(rows) > MOST_ROWS:
            raise Unknown(f"the query gave more than the limit of {MOST_ROWS:,} rows; count them in SQL")
        readings: list[object] = [rows]
        if all(len(row) == 1 for row in rows):
            readings.append([row[0] for row in rows])
        if len(rows) == 1:
            readings.append(rows[0][0] if len(rows[0]) == 1 else rows[0])
        if not (any(map(self.equals.accepts, readings)) if self.equals else rows and rows[0][0]):
            actual = show_value(readings[-1]) if rows else "no rows"
            raise Failed(
                f"the query on {name} gave {actual}", expected=str(self.equals or "a true value"), actual=actual
            )


@contextmanager
def _blame(lead: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, sqlite3.Warning) as error:
        text = str(error)
        ours = ("interrupted", "disk is full", "disk I/O error", "too many attached", *_OUR_LIMITS, *_BAD_QUERY)
        if isinstance(error, sqlite3.ProgrammingError) or any(words in text for words in ours):
            raise Unknown(f"SQLite could not judge it: {text}") from None
        raise Failed(f"{lead}: {text}") from None


@contextmanager
def _copy(path: Path, context: Context) -> Iterator[Path]:
    """A writer is stopped meanwhile, so that the copy is what a crash would leave and not a mixture."""
    folder = context.sandbox.scratch / "sqlite"
    folder.mkdir()
    try:
        with context.processes.stilled():
            for suffix in _COMPANION_FILES:
                if (source := path.with_name(path.name + suffix)).is_file():
                    shutil.copyfile(source, folder / f"db{suffix}")
        yield folder / "db"
    finally:
        shutil.rmtree(folder)
