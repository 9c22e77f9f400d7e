"""The `sqlite` check tests a copy of a database, because opening the real one would do the app's recovery for it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from harness.checks.base import Check, turn_round
from harness.checks.files import require_regular
from harness.data.sqlite import open_copy
from harness.errors import Failed, Inconclusive, Unknown
from harness.runtime.context import Context
from harness.syntax.expected import EXPECTED, show_value
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import PATH, SOME_TEXT
from harness.wording import clip, plural

MOST_ROWS = 100_000
_OUR_LIMITS = (
    *("no such module", "no such collation", "no such function", "unknown function", "no such tokenizer"),
    *("too big", "too many", "tree is too large", "parser stack overflow"),
)
_BAD_QUERY = ("syntax error", "incomplete input", "unrecognized token", "readonly", "not authorized")


class Sqlite(Check):
    """Passes if the database exists, has a table, and is intact. It is judged on a copy with its journal and WAL.

    Zeros in the last page of a long value leave a database intact, so compare such a value with `query`.
    """

    only_reads_files = True
    keeps_nothing = True

    sqlite = argument(PATH)
    query = option(SOME_TEXT, "An SQL query. Without `equals`, its first value must not be null, 0 or empty.")
    equals = option(EXPECTED, "The expected result of the query: a single value, or a list of rows.")

    def validate(self) -> None:
        if self.equals and not self.query:
            raise ValueError("`equals` needs a `query`")

    def judge(self, context: Context) -> str:
        name, rows = self._open(context)
        if self.query:
            self._judge_rows(name, rows)
        return "intact"

    def refute(self, context: Context, title: str) -> str:
        if not self.query:
            return super().refute(context, title)
        return turn_round(partial(self._judge_rows, *self._open(context)), f"{title} holds")

    def _open(self, context: Context) -> tuple[str, list[tuple[object, ...]]]:
        """Fail unless the database is intact. Return its name for messages, and the rows that the query gave."""
        path = context.path(self.sqlite)
        name = context.sandbox.show(path)
        require_regular(path, name)
        # The app is paused while its files are copied, so that the copy is a state that a crash could leave.
        with (
            open_copy(path.resolve(), context.sandbox.scratch, while_copying=context.processes.stilled()) as copy,
            _interruptible(database := copy.connection, context),
        ):
            with _translating_errors(f"{name} is corrupt"):
                complaints = copy.integrity_errors(5)
                is_empty = not database.execute("select count(*) from sqlite_master").fetchone()[0]
            if complaints:
                raise Failed(f"{name} is corrupt: {clip(complaints[0].splitlines()[-1])}", actual="\n".join(complaints))
            if is_empty:
                raise Failed(f"{name} is empty: it has no table")
            if missing := copy.missing_bytes():
                raise Failed(f"{name} is corrupt: it is {plural(missing, 'byte')} shorter than its header says")
            if not self.query:
                return name, []
            database.execute("pragma query_only = on")
            database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            with _translating_errors(f"the query on {name} failed"):
                return name, database.execute(self.query).fetchmany(MOST_ROWS + 1)

    def _judge_rows(self, name: str, rows: list[tuple[object, ...]]) -> None:
        if len(rows) > MOST_ROWS:
            raise Unknown(f"the query gave more than the limit of {MOST_ROWS:,} rows; count them in SQL")
        readings: list[object] = [rows]
        if all(len(row) == 1 for row in rows):
            readings.append([row[0] for row in rows])
        if len(rows) == 1:
            readings.append(rows[0][0] if len(rows[0]) == 1 else rows[0])
        if not (any(map(self.equals.accepts, readings)) if self.equals else rows and rows[0][0]):
            if not str(self.equals).isascii() and "\N{REPLACEMENT CHARACTER}" in str(rows):
                raise Unknown(f"the query on {name} gave text that is not UTF-8; compare it as hex()")
            actual = show_value(readings[-1]) if rows else "no rows"
            raise Failed(
                f"the query on {name} gave {actual}", expected=str(self.equals or "a true value"), actual=actual
            )


@contextmanager
def _interruptible(database: sqlite3.Connection, context: Context) -> Iterator[None]:
    """Stop SQLite's work during the block if the deadline passes or a `watch` fails.

    SQLite discards any exception that its progress handler raises, so the exception is saved and raised afterwards.
    """
    deadline = context.clock.patience()
    raised: list[BaseException] = []

    def should_stop() -> bool:
        try:
            context.meanwhile()
        except BaseException as error:
            raised.append(error)
        return bool(raised) or time.monotonic() > deadline

    database.set_progress_handler(should_stop, 10_000)
    try:
        yield
    finally:
        if raised:
            raise raised[0] from None


@contextmanager
def _translating_errors(lead: str) -> Iterator[None]:
    """Turn an SQLite error into Unknown if the query or our SQLite is at fault, and otherwise into Inconclusive."""
    try:
        yield
    except (sqlite3.Error, sqlite3.Warning) as error:
        text = str(error)
        ours = ("interrupted", "disk is full", "disk I/O error", *_OUR_LIMITS, *_BAD_QUERY)
        if isinstance(error, sqlite3.ProgrammingError) or any(words in text for words in ours):
            raise Unknown(f"SQLite could not check the database: {text}") from None
        raise Inconclusive(f"{lead}: {text}") from None
