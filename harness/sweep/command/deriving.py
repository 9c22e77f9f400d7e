"""Derives, from what a clean run did, the rules that every crash state must meet."""

import itertools
import os
from collections.abc import Iterator

from msgspec.structs import replace

from harness import trace
from harness.sweep.command.changes import Changes, is_file_in
from harness.sweep.command.files import MISSING, digest, mark, mark_in
from harness.sweep.command.moves import find_moves
from harness.sweep.command.rules import AnyRule, Database, Done, Log, Moved, Repository, Symlink, Whole
from harness.sweep.explain.ranking import by_worth
from harness.sweep.model.history import Moment, walk
from harness.sweep.model.image import Image
from harness.sweep.recover.versions import Versions

_WAL_FRAME_HEAD = 24
"""The size in bytes of a frame's header in SQLite's WAL format."""
_NEARLY = 0.9
"""The share of a clean run's length from which a file counts as whole, if no two runs write the same bytes.

It is a chosen margin for times and ids whose length varies.
"""


def derive(changes: Changes, versions: Versions) -> list[AnyRule]:
    """Return the rules for every file that the command touched, with those for the user's own data first."""
    rules: list[AnyRule] = [*find_moves(changes)]
    gone = {rule.path for rule in rules if not is_file_in(changes.end, rule.path)}
    for path in changes.existing:
        if changes.is_plain(path) and path not in gone:
            rules.append(_log(changes, path) if changes.is_log(path) else _whole(changes, path, versions))
            rules += _link(changes, path)
    rules += [_database(changes, path) for path in changes.databases if changes.start.get(path)]
    for path, (old, *new) in changes.repositories.items():
        refs = {name: value if value == old[name] else None for name, value in (new or [{}])[0].items() if name in old}
        changing = [each for each in changes.everywhere if each.startswith(f"{path}/") or each == path]
        rules += [Repository(path, sorted(changing), refs)] if new else []
    worth = by_worth(changes.start, changes.end)
    return sorted(rules, key=lambda rule: worth(rule.path))


def dropped(changes: Changes, rules: list[AnyRule]) -> list[str]:
    """Return the user's files that the command removed without keeping their content anywhere."""
    moved = {rule.path for rule in rules if isinstance(rule, Moved)}
    gone = (path for path in changes.existing if not changes.end.get(path) and path not in moved)
    return [path for path in gone if changes.is_plain(path) and changes.clean_runs.read(changes.start, path, 1)]


def _whole(changes: Changes, path: str, versions: Versions) -> Whole:
    old, new = mark_in(changes.start, path), mark_in(changes.end, path)
    # An empty file that is renamed into place, to be filled there, is no version.
    marks = {old, new, *(mark(held) for held in versions.allowed.get(path, ()) if not held or held[1][0] or held[2])}
    if changes.is_wrecked(path):
        aside = f" (the command itself, which exits with status {changes.clean_runs.first.status}, wrecks it)"
        return Whole(path, sorted(marks - {new}), aside=aside)
    return Whole(path, sorted(marks))


def _log(changes: Changes, path: str) -> Log:
    old, new = changes.clean_runs.read(changes.start, path), changes.clean_runs.read(changes.end, path)
    ends = [each.number + each.length for each in changes.operations[path]]
    return Log(path, len(old), digest(old), [end for end in ends if new[end - 1 : end] != b"\n"])


def _link(changes: Changes, path: str) -> list[Symlink]:
    places = {}
    for image in (changes.start, changes.end):
        entry, root = image.get(path), str(changes.clean_runs.recovery.restorer.root)
        if not (entry and entry.target):
            continue
        place = os.path.relpath(os.path.join(root, os.path.dirname(path), entry.target), root)
        inside = [each for each in changes.touched if each == place or each.startswith(f"{place}/")]
        places[mark_in(image, path)] = [
            Whole(each, sorted({mark_in(changes.start, each), mark_in(changes.end, each)} - {MISSING}))
            for each in inside
            if is_file_in(image, each) and changes.is_plain(each) and not changes.is_log(each)
        ]
    return [Symlink(path, places)] if any(places.values()) else []


def _database(changes: Changes, path: str) -> Database:
    """Return the rule for a database, which must hold what one of the clean run's commits left.

    The commits are found from the journal or the WAL. With neither, only the first and last contents are known to be
    commits.
    """
    history, images = changes.clean_runs.work.history, [changes.start, changes.end]

    def ends_a_commit(point: int) -> bool:
        last = history.operations[point - 1]
        if last.path == f"{path}-journal":
            return last.kind == trace.CREATE or (last.kind == trace.WRITE and last.number == 0)
        head = history.operations[point - 2]
        is_frame = last.path == head.path == f"{path}-wal" and head.length == _WAL_FRAME_HEAD
        return is_frame and any(history.read(4, head.data_at + 4))

    def look(moment: Moment) -> None:
        if moment.whole.point and ends_a_commit(moment.whole.point):
            images.append(moment.whole.image)

    walk(history, lambda each: each.startswith(path), at_each_point=look)
    old, new = changes.tables(changes.start, path), changes.tables(changes.end, path)
    assert old and new
    commits = {tables.digest for image in images if (tables := changes.tables(image, path))}
    return Database(path, sorted(commits), sorted(old.rows & new.rows))


def for_other_runs(rules: list[AnyRule], changes: Changes) -> list[AnyRule]:
    """Loosen the rules for states that another run of the command left, since that run may write other bytes."""
    control = changes.clean_runs.control.end

    def eased(rule: AnyRule) -> Iterator[AnyRule]:
        if isinstance(rule, Whole | Database):
            yield _eased(rule, changes, control)
        elif isinstance(rule, Moved):
            if all(
                control.get(changes.namesake(each.path, control)) for each in rule.successors
            ):  # Else the names are random.
                yield replace(rule, successors=[_eased(each, changes, control) for each in rule.successors])
        elif not isinstance(rule, Symlink) or not varies(changes, rule.path):
            yield rule

    return list(itertools.chain.from_iterable(map(eased, rules)))


def as_named_in(end: Image, rules: list[AnyRule], changes: Changes) -> list[AnyRule]:
    """Rename the outputs in the rules to match the run that left `end`, whose file names may hold another time."""
    return [
        replace(rule, successors=[replace(each, path=changes.namesake(each.path, end)) for each in rule.successors])
        if isinstance(rule, Moved)
        else rule
        for rule in rules
    ]


def varies(changes: Changes, path: str) -> bool:
    """Return whether two clean runs leave different contents in the file."""
    control = changes.clean_runs.control.end
    name = changes.namesake(path, control)
    if path in changes.databases:
        return changes.tables(changes.end, path) != changes.tables(control, name)
    return mark_in(changes.end, path) != mark_in(control, name)


def _eased(rule: Whole | Database, changes: Changes, control: Image) -> Whole | Database:
    if not varies(changes, rule.path):
        return rule
    if isinstance(rule, Database):
        other = changes.tables(control, changes.namesake(rule.path, control))
        return replace(rule, commits=None, kept=[row for row in rule.kept if other and row in other.rows])
    entries = (image.get(changes.namesake(rule.path, image)) for image in (changes.end, control))
    sizes = [entry.content.size for entry in entries if entry]
    return replace(rule, least=max(int(_NEARLY * min(sizes, default=0)), 1))


def on_success(changes: Changes) -> list[AnyRule]:
    """Return the rules for a run that exits with status 0: it must have made its changes.

    A new file may be missing, since it may be a cache that the command can do without.
    """
    rules: list[AnyRule] = []
    for path in [*filter(changes.is_plain, changes.existing + changes.made), *changes.databases]:
        old, new = mark_in(changes.start, path), mark_in(changes.end, path)
        change: Whole | Database = Whole(path, [new] if old else [new, MISSING], never=old)
        if path in changes.databases:
            before, after = changes.tables(changes.start, path), changes.tables(changes.end, path)
            if not before or not after or before == after:
                continue
            change = Database(path, [after.digest], never=before.digest)
        elif old == new:
            continue
        rules.append(Done(path, _eased(change, changes, changes.clean_runs.control.end)))
    return rules
