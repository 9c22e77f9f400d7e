"""Derives, from what a clean run did, the rules that every crash state must meet.

- A changed file must have its old content, its new one, or one that a rename put in place and that is not empty. A
  changed link must lead to whole files.
- A log must keep its old lines, and have no half line between two writes. A line that the fault itself tears is left
  to `--again`.
- A repository's `config`, `HEAD`, index, hooks and work tree are files like any other.
- The exit status alone decides nothing, because some formatters exit with 1 on success. But a file that a failing
  command left empty or unreadable does not count as new, and one that it removed makes the sweep UNKNOWN.
"""

import itertools
import os
from collections.abc import Iterator

from msgspec.structs import replace

from harness import trace
from harness.data.files import MISSING, digest, mark
from harness.data.known import read_refs
from harness.data.rules import AnyRule, Database, Done, Log, Moved, Repository, Symlink, Whole
from harness.sweep.command.changes import Changes, is_file_in
from harness.sweep.command.files import bytes_of, mark_in
from harness.sweep.command.moves import find_moves
from harness.sweep.explain.ranking import by_worth
from harness.sweep.model.history import Moment, walk
from harness.sweep.model.image import Image
from harness.sweep.recover.versions import Versions

_WAL_FRAME_HEAD = 24
"""The size in bytes of a frame's header in SQLite's WAL format."""
NEARLY = 0.9
"""The fraction of its length after a clean run that a file must reach to count as complete.

This applies only if no two runs write the same bytes. It is a chosen margin for times and ids whose length varies.
"""


def derive(changes: Changes, versions: Versions) -> list[AnyRule]:
    """Return the rules for every file that the command touched, with those for the user's own data first."""
    moves = find_moves(changes)
    rules: list[AnyRule] = [*moves.rules]
    for path in changes.existing:
        if changes.is_plain(path) and path not in moves.excused:
            whole = replace(_whole(changes, path, versions), may_rotate=path in moves.doubted)
            rules.append(_log(changes, whole) if changes.is_log(path) else whole)
            rules += _link(changes, path)
    rules += [_database(changes, path) for path in changes.databases if changes.start.get(path)]
    rules += [rule for path in changes.repositories for rule in _repository(changes, path)]
    worth = by_worth(changes.start, changes.end)
    return sorted(rules, key=lambda rule: worth(rule.path))


def dropped(changes: Changes, rules: list[AnyRule]) -> list[str]:
    """Return the user's files that the command removed without keeping their content anywhere."""
    moved = {rule.path for rule in rules if isinstance(rule, Moved)}
    gone = (path for path in changes.existing if not changes.end.get(path) and path not in moved)
    return [path for path in gone if changes.is_plain(path) and changes.clean_runs.read(changes.start, path, 1)]


def _whole(changes: Changes, path: str, versions: Versions) -> Whole:
    old, new = mark_in(changes.start, path), mark_in(changes.end, path)
    # An empty file that is renamed into place, to be filled there, does not count as a complete version.
    marks = {old, new, *(mark(held) for held in versions.allowed.get(path, ()) if not held or held[1][0] or held[2])}
    if changes.is_wrecked(path):
        aside = f" (the command itself, which exits with status {changes.clean_runs.first.status}, wrecks it)"
        return Whole(path, sorted(marks - {new}), aside=aside)
    return Whole(path, sorted(marks), shape=changes.shape(path))


def _log(changes: Changes, whole: Whole) -> Log:
    path, store = whole.path, changes.clean_runs.recorder.store
    old, operations = changes.clean_runs.read(changes.start, path), changes.operations[path]
    read = changes.clean_runs.work.history.read
    writes = (each for each in operations if each.kind == trace.WRITE)
    halves = [each.number + each.length for each in writes if read(1, each.data_at + each.length - 1) != b"\n"]
    versions = [bytes_of(each, store) for each in changes.trail.arrivals[path] if mark(each.substance) in whole.marks]
    return Log(path, len(old), digest(old), halves, [(len(each), digest(each)) for each in versions])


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


def _repository(changes: Changes, path: str) -> list[Repository]:
    """Return the rule for a repository, or no rule if the command has only just made it."""
    old, new = (changes.holdings(read_refs, image, path) for image in (changes.start, changes.end))
    refs = {name: value if value == old.parts[name] else None for name, value in new.parts.items() if name in old.parts}
    changing = [each for each in changes.everywhere if each.startswith(f"{path}/") or each == path]
    return [] if old.fault else [Repository(path, sorted(changing), refs)]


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
    commits = {tables.digest for image in images if not (tables := changes.tables(image, path)).fault}
    return Database(path, sorted(commits), sorted(old.rows & new.rows))


def for_other_runs(rules: list[AnyRule], changes: Changes) -> list[AnyRule]:
    """Loosen the rules for states that another run of the command left, since that run may write other bytes."""
    control = changes.clean_runs.control.end

    def eased(rule: AnyRule) -> Iterator[AnyRule]:
        if isinstance(rule, Whole | Database):
            yield _eased(rule, changes)
        elif isinstance(rule, Moved):
            # A database that the control run lacks has a random name, so it cannot be looked for.
            databases = (each.path for each in rule.successors if isinstance(each, Database))
            if all(control.get(changes.namesake(path, control)) for path in databases):
                yield eased_move(rule, changes)
        elif isinstance(rule, Log) and rule.replacements:
            old = Whole(rule.path, [], begins=(rule.size, rule.digest))
            yield _eased(old, changes) if changes.varies(rule.path) else rule
        elif not isinstance(rule, Symlink) or not changes.varies(rule.path):
            yield rule

    return list(itertools.chain.from_iterable(map(eased, rules)))


def eased_move(rule: Moved, changes: Changes) -> Moved:
    """Return the rule for a moved file, adapted to another run of the command.

    A file that receives the content may have other bytes in each run, so it is not required to have the same ones.
    """
    return replace(rule, successors=[_eased(each, changes) for each in rule.successors])


def as_named_in(end: Image, rules: list[AnyRule], changes: Changes) -> list[AnyRule]:
    """Adapt the rules to the run that left `end`, whose files may have another time or a random part in their names."""
    unknown = (path for path in changes.start.changed(end) if not changes.operations[path] and is_file_in(end, path))
    strangers, control = sorted(filter(changes.may_hold_data, unknown)), changes.clean_runs.control.end

    def renamed(rule: Moved) -> Moved:
        random = [each for each in rule.successors if not control.get(changes.namesake(each.path, control))]
        forms = [each for each in (rule.source, *random) if isinstance(each, Whole)]
        stages = [replace(each, path=path) for each in forms for path in strangers]
        successors = [replace(each, path=changes.namesake(each.path, end)) for each in rule.successors]
        doubtful = [changes.namesake(path, end) for path in rule.doubtful]
        return replace(rule, successors=successors, stages=[*rule.stages, *stages], doubtful=doubtful)

    return [renamed(rule) if isinstance(rule, Moved) else rule for rule in rules]


def _eased(rule: Whole | Database, changes: Changes) -> Whole | Database:
    control = changes.clean_runs.control.end
    if not changes.varies(rule.path):
        return rule
    if isinstance(rule, Database):
        other = changes.tables(control, changes.namesake(rule.path, control))
        return replace(rule, commits=None, kept=[row for row in rule.kept if row in other.rows])
    if rule.shape:  # A binary store's length says nothing about its contents.
        return rule
    entries = (image.get(changes.namesake(rule.path, image)) for image in (changes.end, control))
    sizes = [entry.content.size for entry in entries if entry]
    return replace(rule, least=max(int(NEARLY * min(sizes, default=0)), 1))


def on_success(changes: Changes) -> list[AnyRule]:
    """Return the rules for a run that exits with status 0: it must have made its changes.

    A new file may be missing, since it may be a cache that the command can do without.
    """
    rules: list[AnyRule] = []
    for path in [*filter(changes.is_plain, changes.existing + changes.made), *changes.databases]:
        old, new = mark_in(changes.start, path), mark_in(changes.end, path)
        change: Whole | Database = replace(changes.new(path), marks=[new] if old else [new, MISSING])
        if path in changes.databases:
            before, after = changes.tables(changes.start, path), changes.tables(changes.end, path)
            if before.fault or before == after:
                continue
            change = Database(path, [after.digest], never=before.digest)
        elif old == new:
            continue
        rules.append(Done(path, _eased(change, changes)))
    return rules
