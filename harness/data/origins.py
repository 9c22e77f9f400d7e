"""Finds out by experiment where stored data comes from, so that no name has to say what is a cache.

Each experiment changes a copy of the previous release's data, starts a release on it, and reads what it leaves. Two
of them, with the previous release, tell whether a file that an upgrade did not keep may go:

1. The file is taken away. What does not come back was the user's.
2. The file is taken away, and the rest of the data is changed. If what comes back changes too, the release makes the
   file from that data. If it comes back as it was, it is the release's first contents, which are data like any other.

With the new release, the first experiment tells which of several old places a new one was made from. With the
user's scenario, `take_away` tells whether the scenario checks some data: it must fail without that data.
"""

import codecs
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from harness.data.contents import PAGE_FOLDERS, StoredData, by_place
from harness.data.formats import DataPlace, Item, ItemKind, places_in
from harness.data.sqlite import SQLITE_COMPANIONS

_MOST_FILES_APART = 4
"""Up to this many files get experiments of their own, and more share theirs. It is a chosen bound on the starts."""


class Experiment(Protocol):
    """Starts one release on a copy of the old data."""

    def __call__(self, change: Callable[[Path], None], *, makes_data: bool = False) -> StoredData | None:
        """Apply `change` to the copy, start the release, and return the data that it leaves, or None if it failed.

        With `makes_data`, the release first performs the user's scenario, as the previous release did.
        """


class Origins:
    """Shows what a release does when a file or table of the old data is taken away. Each experiment runs only once.

    `questioned` are the items whose origin is to be found, so their files and tables are the ones taken away. `kept`
    are the items that survived the upgrade, which are the "other data" that an experiment changes. `dropped` names
    the tables and databases that the upgrade removed. Those are removed here too, and any other table is only emptied.
    """

    def __init__(
        self,
        old: StoredData,
        questioned: Iterable[Item],
        experiment: Experiment,
        kept: Collection[Item] = (),
        dropped: Collection[str] = (),
    ) -> None:
        self._old, self._kept, self._dropped, self._experiment = old, kept, dropped, experiment
        self._places = [old.places[name] for name in by_place(questioned)]
        self._is_shared = len({place.file for place in self._places}) > _MOST_FILES_APART
        self._results: dict[tuple[str, bool], StoredData | None] = {}

    def coming_back(self, items: list[Item]) -> list[Item]:
        """Return those items of one place that the previous release writes again when the place is taken away."""
        remade = self.without(items[0].place)
        return [item for item in items if remade and item in remade.items]

    def following(self, items: list[Item]) -> list[Item] | None:
        """Take the items' place away and change the other data. Return the items that do not come back as they were.

        Return None if the release does not start on the changed data.
        """
        remade = self.without(items[0].place, changes_the_rest=True)
        # Changed data may also give the file another name, which is no change to what it holds.
        texts = {item.text for item in remade.items} if remade else None
        return None if texts is None else [item for item in items if item.text not in texts]

    def with_changed(self, items: list[Item]) -> StoredData | None:
        """Scramble the letters of these items of one place, start the release, and return what it leaves.

        Return None if the items do not stand in their file as plain text, so that they cannot be scrambled.
        """
        file, results = self._old.places[items[0].place].file, []
        left = self._experiment(lambda root: results.append(_change_items(root / file, items)))
        return left if all(results) else None

    def without(self, place: str, *, changes_the_rest: bool = False) -> StoredData | None:
        """Return what the release leaves when it starts without this place."""
        file = "" if self._is_shared else self._old.places[place].file
        if (file, changes_the_rest) not in self._results:
            taken = [each for each in self._places if self._is_shared or each.file == file]
            self._results[file, changes_the_rest] = self._experiment(partial(self._prepare, taken, changes_the_rest))
        return self._results[file, changes_the_rest]

    def _prepare(self, taken: list[DataPlace], changes_the_rest: bool, root: Path) -> None:
        for place in taken:
            _take_place(self._old, root, place, self._dropped)
        if changes_the_rest:
            self._change_kept_data(root)

    def _change_kept_data(self, root: Path) -> None:
        """Exchange the letters of the entries that were kept. Remove a file in which they cannot be exchanged."""
        # A single word may be a code that the release must recognise, so phrases are preferred.
        entries = [item for item in self._kept if item.kind is ItemKind.ENTRY]
        chosen = [item for item in entries if " " in item.text] or entries
        by_file = defaultdict(list)
        for item in [*chosen, *(item for item in self._kept if item.kind is ItemKind.FILE)]:
            by_file[self._old.places[item.place].file].append(item)
        for file, own in by_file.items():
            if not _change_items(root / file, own):
                _remove(self._old, root, file)


def from_nothing(old: StoredData, experiment: Experiment) -> StoredData | None:
    """Return what a release stores when it is used in the same way as the previous one, but begins with no data."""

    def remove_all(root: Path) -> None:
        for file in [*old.outlines, *old.bare_names, *PAGE_FOLDERS]:
            _remove(old, root, file)

    return experiment(remove_all, makes_data=True)


def change_numbers(root: Path, place: DataPlace, key: str) -> set[str]:
    """Change the numbers under one key or column of a place. Return the key's values if that has changed them."""
    if not (file := root / place.file).is_file():
        return set()
    file.chmod(0o600)
    if place.table:
        table, column = (name.replace('"', '""') for name in (place.table, key))
        with suppress(sqlite3.Error), closing(sqlite3.connect(file, isolation_level=None)) as connection:
            connection.create_function("other", 1, _other_cell)
            connection.execute(f'update "{table}" set "{column}" = other("{table}"."{column}")')
    else:
        lead = re.escape(key.rpartition(".")[2]) + r'"?\s*[:=>]\s*"?' if key else "^"
        text = file.read_bytes().decode("latin-1")
        text = re.sub(rf"(?m)((?<!\w){lead})(true|[-\d.:T ]*\d)", lambda found: found[1] + _other(found[2]), text)
        file.write_bytes(text.encode("latin-1"))
    changed = (each for each in places_in(place.file, str(file), file.read_bytes()) if each.name == place.name)
    values = {value for each in changed for value in each.fields[key]}
    return set() if values == place.fields[key] else values


def _other(text: str) -> str:
    """Return the text with another last digit, or the opposite of `true`."""
    return "false" if text == "true" else re.sub(r"\d(?=\D*$)", lambda found: str(int(found[0]) % 9 + 1), text)


def _other_cell(cell: str | float | bytes | None) -> str | float | bytes | None:
    if isinstance(cell, int | float):
        return 0 if cell == 1 else cell + 1  # A 1 may be a flag, for which 2 would mean the same.
    return _other(cell) if isinstance(cell, str) else cell


def take_away(old: StoredData, items: Iterable[Item], root: Path) -> None:
    """Take just these items from the data under `root`: remove a place that has no others, or else change them."""
    for name, own in by_place(items).items():
        place = old.places[name]
        if {item for item in place.items if item.kind is not ItemKind.RECORD} <= set(own):
            _take_place(old, root, place, ())
        else:
            _change_items(root / place.file, own)


def _take_place(old: StoredData, root: Path, place: DataPlace, dropped: Collection[str]) -> None:
    if place.table and place.file not in (*dropped, *PAGE_FOLDERS):
        _take_table(root / place.file, place.table, is_dropped=place.name in dropped)
    else:
        _remove(old, root, place.file)


def _remove(old: StoredData, root: Path, file: str) -> None:
    """Remove a file with its journals, or a store of the pages, and the folders that this leaves empty."""
    names = [file + suffix for suffix in ("", *SQLITE_COMPANIONS)]
    if file in PAGE_FOLDERS:
        names = [name for name in old.page_files if f"/{PAGE_FOLDERS[file]}/" in name]
    for name in names:
        (root / name).unlink(missing_ok=True)
        with suppress(OSError):
            while "/" in (name := os.path.dirname(name)):
                (root / name).rmdir()


def _change_items(file: Path, items: Iterable[Item]) -> bool:
    """Exchange the letters of these items in the file, and return whether that changed it."""
    content = file.read_bytes() if file.is_file() else b""
    texts = sorted((re.escape(item.text.encode(errors="replace")) for item in items), reverse=True)
    if (changed := re.sub(b"|".join(texts), _exchange_letters, content)) != content:
        file.chmod(0o600)
        file.write_bytes(changed)
    return changed != content


def _exchange_letters(found: re.Match[bytes]) -> bytes:
    """Return other text of the same length, so that the offsets in a database stay right."""
    return codecs.encode(found[0].decode(), "rot13").encode()


def _take_table(database: Path, table: str, *, is_dropped: bool) -> None:
    quoted = table.replace('"', '""')
    with suppress(sqlite3.Error), closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute(f'drop table "{quoted}"' if is_dropped else f'delete from "{quoted}"')
