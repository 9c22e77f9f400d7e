"""Starts a release on changed copies of the old data, to learn which values are caches or version stamps.

The answer comes from how the release behaves, and never from the name of a file or a key.

There are two ways to change the data: a place is taken away, or some of its values are replaced by others. `upgrades`
says what each outcome means. The gate also uses `take_away` to learn whether the user's scenario checks some data.
"""

import codecs
import os
import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

from harness.data.contents import PAGE_FOLDERS, StoredData, by_place
from harness.data.formats import DataPlace, Item, ItemKind, exact, places_in
from harness.data.sqlite import SQLITE_COMPANIONS, sql_name
from harness.data.text import words

_MOST_FILES_APART = 4
"""The most files that are each taken away in a separate experiment.

If there are more, one experiment takes them all away together. The number is a chosen bound on how often the app
starts.
"""
_MANY_VERSIONS = 100
"""What `later` adds to the previous release's version number. The sum is assumed to exceed the new release's too."""
Alteration = Callable[[str], str]
Cell = str | float | bytes | None


class Start(Protocol):
    """Starts one release on a copy of the old data."""

    def __call__(self, change: Callable[[Path], object], *, makes_data: bool = False) -> StoredData | None:
        """Apply `change` to the copy, start the release, and return the data that it leaves, or None if it failed.

        With `makes_data`, the release first performs the user's scenario, as the previous release did.
        """


def nearby(text: str) -> str:
    """Return another value of the same length and sort: other letters, another last digit, or the opposite flag."""
    if opposite := {"true": "false", "false": "true", "1": "0"}.get(text):
        return opposite
    if all(map(str.isdigit, words(text))):
        return re.sub(r"\d(?=\D*$)", lambda found: str(int(found[0]) % 9 + 1), text)
    return codecs.encode(text, "rot13")


def later(text: str) -> str:
    """Return a value that would be a much later version. A text with no number gets other letters."""
    raised = re.sub(r"\d{1,99}", lambda found: str(int(found[0]) + _MANY_VERSIONS), text, count=1)
    return nearby(text) if raised == text else raised


class Experiments:
    """The experiments on one release.

    The places of the `questioned` items are the ones that may be taken away. `dropped` names the tables and databases
    that the upgrade removed. An experiment removes those too, and only empties any other table.
    """

    def __init__(
        self, old: StoredData, start: Start, questioned: Iterable[Item], dropped: Collection[str] = ()
    ) -> None:
        self._old, self._start, self._dropped = old, start, dropped
        self._places = [old.places[name] for name in by_place(questioned)]
        self._is_shared = len({place.file for place in self._places}) > _MOST_FILES_APART
        self._results: dict[tuple[str, bool], StoredData | None] = {}

    @cached_property
    def unchanged(self) -> StoredData | None:
        """Return what the release leaves when nothing is changed. It shows what differs from run to run anyway."""
        return self._start(lambda root: None)

    @cached_property
    def from_nothing(self) -> StoredData | None:
        """Return what the release stores when it starts with no data and performs the user's scenario."""

        def remove_all(root: Path) -> None:
            for file in [*self._old.outlines, *PAGE_FOLDERS]:
                _remove(self._old, root, file)

        return self._start(remove_all, makes_data=True)

    def with_others(self, items: Sequence[Item], alter: Alteration = nearby) -> tuple[set[Item], StoredData | None]:
        """Start the release on a copy of the old data in which `alter` has changed `items`, which share one place.

        Return the planted items, which are none if the place cannot be edited, and the data that the release leaves.
        """
        place, planted = self._old.places[items[0].place], set[Item]()
        if place.file in PAGE_FOLDERS:
            return planted, None
        return planted, self._start(lambda root: planted.update(_replace(root, place, items, alter)))

    def without(self, place: str, changing: Sequence[Item] = ()) -> StoredData | None:
        """Start the release on a copy of the old data, and return the data that it leaves.

        In that copy, the file or table `place` is taken away, and the stored items in `changing` get other values.
        """
        file = "" if self._is_shared else self._old.places[place].file
        if (key := (file, bool(changing))) not in self._results:
            taken = [each for each in self._places if self._is_shared or each.file == file]
            self._results[key] = self._start(partial(self._prepare, taken, changing))
        return self._results[key]

    def _prepare(self, taken: list[DataPlace], changing: Sequence[Item], root: Path) -> None:
        for place in taken:
            _take_place(self._old, root, place, self._dropped)
        for name, items in by_place(changing).items():
            if not _replace(root, self._old.places[name], items, nearby):
                _take_place(self._old, root, self._old.places[name], ())


def take_away(old: StoredData, items: Iterable[Item], root: Path) -> None:
    """Remove `items` from the data under `root`, and leave all other items as they are.

    A file or table that holds nothing else is removed or emptied. In any other place, the items get different values.
    """
    for name, own in by_place(items).items():
        place = old.places[name]
        if {item for item in place.items if item.kind is not ItemKind.RECORD} <= set(own):
            _take_place(old, root, place, ())
        else:
            _replace(root, place, own, nearby)


def _take_place(old: StoredData, root: Path, place: DataPlace, dropped: Collection[str]) -> None:
    if not place.table or place.file in (*dropped, *PAGE_FOLDERS):
        _remove(old, root, place.file)
    elif _detach(root / place.file):
        verb = "drop table" if place.name in dropped else "delete from"
        _execute(root / place.file, f"{verb} {sql_name(place.table)}")


def _remove(old: StoredData, root: Path, file: str) -> None:
    """Remove a file with its journals, or a store of the pages, and the folders that this leaves empty."""
    names = [file + suffix for suffix in SQLITE_COMPANIONS] + [file]
    if file in PAGE_FOLDERS:
        names = [name for name in old.page_files if f"/{PAGE_FOLDERS[file]}/" in name]
    for name in names:
        (root / name).unlink(missing_ok=True)
        with suppress(OSError):
            while "/" in (name := os.path.dirname(name)):
                (root / name).rmdir()


def _detach(file: Path) -> bytes:
    """Replace a regular file with a writable copy, and return its content. Return no bytes for anything else.

    The app may have made the file a link to one of the user's own, which an experiment must not change.
    """
    content = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
    if content:
        mode = file.stat().st_mode | 0o600
        file.unlink()
        file.write_bytes(content)
        file.chmod(mode)
    return content


def _replace(root: Path, place: DataPlace, items: Sequence[Item], alter: Alteration) -> set[Item]:
    """Write other values in place of these items, and return the new items. A binary value is emptied."""
    if not (content := _detach(file := root / place.file)):
        return set()
    texts = sorted((re.escape(item.text) for item in items if item.kind is not ItemKind.NUMBERS), reverse=True)
    numbers = {item.text for item in items if item.kind is ItemKind.NUMBERS}
    keys = "|".join({re.escape(item.last_key) for item in items if item.key} or {"^"})
    number = re.compile(rf"""(?m)(^|(?<!\w)(?:{keys})"?\s*[:=>]\s*["']?)(true|false|[-\d.:T ]*\dZ?)""")

    def edit(text: str) -> str:
        text = re.sub("|".join(texts), lambda found: alter(found[0]), text) if texts else text
        return number.sub(lambda found: found[1] + alter(found[2]) if exact(found[2]) in numbers else found[0], text)

    def edit_cell(cell: Cell) -> Cell:
        return b"" if isinstance(cell, bytes) else None if cell is None else type(cell)(edit(str(cell)))

    if place.table:
        for column in {sql_name(item.key.partition(".")[0]) for item in items}:
            table = sql_name(place.table)
            _execute(file, f"update {table} set {column} = edit({table}.{column})", edit_cell)
    else:
        text = "" if items[0].is_binary else edit(content.decode(errors="surrogateescape"))
        file.write_bytes(text.encode(errors="surrogateescape"))
    edited = (each for each in places_in(place.file, str(file), file.read_bytes()) if each.name == place.name)
    planted = {item for each in edited for item in each.items if item.kind is not ItemKind.RECORD} - place.items.keys()
    return planted | {item._replace(text="") for item in items if item.is_binary}


def _execute(database: Path, statement: str, edit: Callable[[Cell], Cell] | None = None) -> None:
    with suppress(sqlite3.Error), closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.create_function("edit", 1, edit)
        connection.execute(statement)
