"""Finds where a file's content goes when the command removes or empties the file: it may be moved or converted."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from harness.sweep.command.changes import Changes, is_file_in
from harness.sweep.command.files import digest, is_lines, mark, mark_in
from harness.sweep.command.rules import Database, Moved, Whole
from harness.sweep.model.content import EMPTY
from harness.sweep.model.history import Moment, walk
from harness.sweep.model.image import Image

_MOST_EXPERIMENTS = 8
"""Up to this many removed files get a run each, in which that file is empty.

More are emptied together in one run, and the order of the work then tells which output came from which.
"""
_MOST_COMPARED = 50
"""The most changed files that are compared in pairs for moved lines. It is a chosen bound on quadratic work."""
_LEAST_SHRINKING, _ABOVE_CHANCE = 8, 4
"""An output counts as shorter if it lost this many bytes, and this many times what two clean runs differ by."""


class _Removal(NamedTuple):
    image: Image
    """The state just after the file was removed."""
    earlier: Image
    """The state just after the previous removal that was followed by a write to an output."""


def find_moves(changes: Changes) -> list[Moved]:
    start, end = changes.start, changes.end
    files = [path for path in changes.touched if changes.is_plain(path)]
    written = [path for path in files if is_file_in(end, path) and mark_in(end, path) != mark_in(start, path)]
    removed = [path for path in files if _size(start, path) and not _size(end, path)]
    places = defaultdict(list)
    for path in written:
        places[mark_in(end, path)].append(path)
    moves = [
        Moved(path, _old(changes, path), [_new(changes, each) for each in places[mark_in(start, path)]], True)
        for path in removed
        if mark_in(start, path) in places
    ]
    outputs = [path for path in written if _size(end, path)] + changes.databases
    if outputs and (rest := [path for path in removed if mark_in(start, path) not in places]):
        moves += _conversions(changes, rest, outputs)
    kept = [path for path in written if path not in removed]
    # Find files that take each other's content, as in a swap or a rotation. An edit beside a backup is no move.
    passed_on = {mark_in(start, path) for path in written if _size(start, path)}.intersection(places)
    moves += [
        Moved(path, _old(changes, path), [_new(changes, each) for each in places[mark_in(start, path)]], True)
        for path in kept
        if {mark_in(start, path), mark_in(end, path)} <= passed_on
    ]
    moves += _moved_lines(changes, kept) if 1 < len(kept) <= _MOST_COMPARED else []
    return moves + list(_moved_rows(changes))


def _size(image: Image, path: str) -> int:
    entry = image.get(path)
    return entry.content.size if entry else 0


def _old(changes: Changes, path: str) -> Whole:
    versions = set(map(mark, changes.survey.renamed_in.get(path, ()))) - {mark_in(changes.end, path)}
    return Whole(path, [mark_in(changes.start, path), *sorted(versions)])


def _new(changes: Changes, path: str) -> Whole:
    return Whole(path, [mark_in(changes.end, path)], never=mark_in(changes.start, path))


def _meaning(changes: Changes, image: Image, path: str) -> str:
    name = changes.namesake(path, image)
    tables = changes.tables(image, name) if path in changes.databases else None
    return tables.digest if tables else mark_in(image, name)


def _shrinks(changes: Changes, without: Image, path: str) -> bool:
    """Return whether the output is still made when the input is empty, and is then shorter by more than chance."""
    names = [(image, changes.namesake(path, image)) for image in (changes.end, changes.clean_runs.control.end, without)]
    first, control, less = (_size(image, name) for image, name in names)
    margin = max(_LEAST_SHRINKING, _ABOVE_CHANCE * abs(first - control))
    return all(image.get(name) for image, name in names) and min(first, control) - less >= margin


def _conversions(changes: Changes, removed: list[str], outputs: list[str]) -> Iterator[Moved]:
    """Find the outputs that are made from each removed file: those that change when that file starts empty."""
    clean_runs, end = changes.clean_runs, changes.end
    groups = [[path] for path in removed] if len(removed) <= _MOST_EXPERIMENTS else [removed]
    results = [clean_runs.run(_emptied(changes.start, group)).end for group in groups]
    removals = _removals(changes, removed, outputs)

    def differs(one: Image, other: Image, path: str) -> bool:
        return _meaning(changes, one, path) != _meaning(changes, other, path)

    for group, without in zip(groups, results, strict=True):
        derived = {path for path in outputs if differs(end, without, path)}
        # An output that differs in every run, as with encryption, is matched by its length or its name.
        proved = {
            path
            for path in derived
            if not differs(end, clean_runs.control.end, path) or _shrinks(changes, without, path)
        }
        for source in group:
            then, earlier = removals[source]
            stem = source.rpartition("/")[2].rsplit(".", 1)[0] or source
            # With an empty input the command may give up, and then all later outputs differ too.
            changed = {path.removesuffix("-wal") for path in earlier.changed(then)}
            just_written = [path for path in sorted(changed & derived) if differs(earlier, then, path)]
            own = _likely(just_written, proved, stem) or _likely(sorted(derived), proved, stem)
            if len(group) > 1:
                own = [path for path in own if stem in path.rpartition("/")[2]] or own
            if own:
                yield Moved(source, _old(changes, source), [_successor(changes, each, then, without) for each in own])


def _likely(outputs: list[str], proved: set[str], stem: str) -> list[str]:
    return [path for path in outputs if path in proved or stem in path.rpartition("/")[2]]


def _emptied(image: Image, paths: list[str]) -> Image:
    for number, path in enumerate(paths):
        entry = image.get(path)
        image = image.put(path, entry and entry._replace(node=-2 - number, content=EMPTY))
    return image


def _removals(changes: Changes, removed: list[str], outputs: list[str]) -> dict[str, _Removal]:
    found: dict[str, _Removal] = {}
    waiting, watched = set(removed), set(outputs) | {f"{path}-wal" for path in changes.databases}
    last = earlier = latest = changes.start

    def look(moment: Moment) -> None:
        nonlocal last, earlier, latest
        image = moment.whole.image
        for path in last.changed(image) & waiting:
            if not _size(image, path):
                earlier = latest if latest.changed(image) & watched else earlier
                latest, found[path] = image, _Removal(image, earlier)
        last = image

    walk(changes.clean_runs.work.history, changes.counts, at_each_point=look)
    return {path: found.get(path, _Removal(changes.end, changes.start)) for path in removed}


def _successor(changes: Changes, path: str, then: Image, without: Image) -> Whole | Database:
    """Return the rule for an output that was made from a removed file.

    The output may go on growing after that removal, with data from other inputs.
    """
    if path in changes.databases:
        old = changes.tables(changes.start, path)
        before, after = changes.tables(without, path), changes.tables(changes.end, path)
        rows = sorted(after.rows - before.rows) if before and after else []
        return Database(path, None, rows, old.digest if old else "", "made from it")
    rule, read = _new(changes, path), changes.clean_runs.read
    versions = set(map(mark, changes.survey.renamed_in.get(path, ())))
    if mark_in(then, path) in versions:
        rule.marks += sorted(versions - {rule.never})
    so_far, whole = read(then, path), read(changes.end, path)
    if _size(changes.start, path) < len(so_far) < len(whole) and whole.startswith(so_far):
        rule.begins = (len(so_far), digest(so_far)) if read(without, path).endswith(whole[len(so_far) :]) else None
    return rule


def _moved_lines(changes: Changes, written: list[str]) -> Iterator[Moved]:
    """Find files whose removed lines all turn up in another file, as when a part of a list is archived."""
    lines = {}
    for path in written:
        old, new = changes.clean_runs.read(changes.start, path), changes.clean_runs.read(changes.end, path)
        if is_lines(old) and is_lines(new):
            lines[path] = set(old.splitlines()), set(new.splitlines())
    for source, (before, after) in lines.items():
        if not after < before:
            continue
        # A file that is edited beside a backup has moved nothing.
        takers = [
            path
            for path, (had, has) in lines.items()
            if before - after <= has - had and mark_in(changes.end, path) != mark_in(changes.start, source)
        ]
        if takers:
            old_only = Whole(source, [mark_in(changes.start, source)])
            pieces = sorted(map(digest, before - after))
            yield Moved(source, old_only, [_new(changes, path) for path in takers], True, pieces)


def _moved_rows(changes: Changes) -> Iterator[Moved]:
    """Find databases whose removed rows all turn up in another database."""
    rows = {}
    for path in changes.databases:
        old, new = changes.tables(changes.start, path), changes.tables(changes.end, path)
        rows[path] = old.rows if old else set(), new.rows if new else set()
    for (source, (before, after)), (taker, (had, has)) in itertools.permutations(rows.items(), 2):
        if after < before and before - after <= has - had and has != before:
            moved = sorted(before - after)
            ends = [Database(path, None, moved, whose="of those that move") for path in (source, taker)]
            yield Moved(source, ends[0], [ends[1]], True, moved)
