"""Follows the content of each file that the command removes, empties or replaces, through any number of names.

Content that ends unchanged or compressed is recognised by its bytes. `conversions` finds the rest by experiment.

A file that receives another file's old content may be an old generation in a rotation, such as `app.log.2`, which
nobody reads during the rotation. Or it may be a file that is being updated, and that must stay whole. Both can use the
same system calls, so the table below tells them apart. A chain is a series of files, each of which passes its content
to the next.

| the file is         | the first file of the chain stays | that file goes |
|---------------------|-----------------------------------|----------------|
| made anew           | a rotation                        | in doubt       |
| overwritten         | in doubt                          | an update      |

A copy of a file that is then removed counts as overwriting, because a rotation would have renamed that file.
"""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import NamedTuple

from harness.data.files import digest, is_lines, mark
from harness.data.formats import entries_of
from harness.data.grouping import grouped
from harness.data.known import layers, opened
from harness.data.rules import Database, Moved, Whole
from harness.sweep.command.changes import Changes, is_file_in, size_in
from harness.sweep.command.conversions import conversions
from harness.sweep.command.files import bytes_of, mark_in
from harness.sweep.command.trail import Departure
from harness.sweep.model.image import Entry, Image

_MOST_COMPARED = 50
"""The most changed files that are compared in pairs for moved entries. It is a chosen bound on quadratic work."""
Successors = Mapping[str, list[str]]
"""Maps each file whose content moves (a "giver") to the files that hold its old content at the end."""


class Moves(NamedTuple):
    rules: list[Moved]
    excused: set[str]
    """The files that a crash may leave missing: those whose content moves away, and the older files of a rotation."""
    doubted: set[str]
    """The files that are either being updated or being rotated. Only the program knows which."""


class _Whereabouts:
    """Finds the files that hold a file's old content, at the end of the run and on the way."""

    def __init__(self, changes: Changes, written: list[str]) -> None:
        self._changes, self._store = changes, changes.clean_runs.recorder.store
        self._digests: dict[tuple[int, int], str] = {}
        ends = {path: entry for path in written if (entry := changes.end.get(path)) and entry.content.size}
        self._ends = grouped((self._digest(entry), path) for path, entry in ends.items())
        self._departures = grouped((self._digest(each.entry), each) for each in changes.trail.departures)
        entries = [*ends.values(), *(each.entry for each in changes.trail.departures)]
        self._of_node = grouped((entry.node, entry) for entry in entries)

    def _digest(self, entry: Entry) -> str:
        if entry.content.key not in self._digests:
            self._digests[entry.content.key] = digest(layers(bytes_of(entry, self._store))[-1])
        return self._digests[entry.content.key]

    def _forms(self, path: str) -> list[str]:
        """Return the digests of the file's old content, and of that content with what was appended to it."""
        old = self._changes.start.get(path)
        assert old
        longer = (each for each in self._of_node[old.node] if each.content.size > old.content.size)
        grown = [each for each in longer if bytes_of(each, self._store).startswith(bytes_of(old, self._store))]
        return sorted(set(map(self._digest, [old, *grown])))

    def at_end(self, path: str) -> list[str]:
        return [each for form in self._forms(path) for each in self._ends[form] if each != path]

    def on_the_way(self, path: str) -> list[Departure]:
        return [each for form in self._forms(path) for each in self._departures[form]]


def find_moves(changes: Changes) -> Moves:
    start, end = changes.start, changes.end
    changed = [
        path for path in changes.touched if changes.is_plain(path) and mark_in(end, path) != mark_in(start, path)
    ]
    written = [path for path in changed if is_file_in(end, path)]
    sources, found = [path for path in changed if size_in(start, path)], _Whereabouts(changes, written)
    takers = {path: ends for path in sources if (ends := found.at_end(path))}
    overwritten = _receivers(takers, filter(end.get, _without_fresh_content(changes, takers)))
    vanished = [path for path in sources if path not in takers and (not size_in(end, path) or path in overwritten)]
    outputs = [path for path in written if size_in(end, path)] + changes.databases
    rules = conversions(changes, {path: found.on_the_way(path) for path in vanished}, outputs)
    successors = takers | {rule.path: [each.path for each in rule.successors] for rule in rules}
    handed_on = _without_fresh_content(changes, successors)
    rules += [
        Moved(path, changes.old(path), [changes.new(each) for each in ends], one_will_do=True)
        for path, ends in takers.items()
        if path in handed_on
    ]
    for rule in rules:
        old = layers(changes.clean_runs.read(start, rule.path))[-1]
        assert isinstance(rule.source, Whole)
        rule.source.begins = len(old), digest(old)
        stops = {each.path: mark(each.entry.substance) for each in found.on_the_way(rule.path)}
        stops |= {path: mark_in(end, path) for path in takers.get(rule.path, ())}
        others = (path for path in stops if path != rule.path and changes.may_hold_data(path))
        rule.stages += [Whole(path, [stops[path]], rule.source.begins) for path in others]
    # The oldest file of a rotation is overwritten on purpose, so it is no loss if a crash leaves it missing.
    handed_on |= _receivers(takers, filter(end.get, handed_on)) - takers.keys()
    rules += _moved_entries(changes, [path for path in written if path not in handed_on])
    rules += _moved_entries(changes, changes.databases)
    refilled = {path for path in handed_on if size_in(end, path) and not _is_new_log(changes, path)}
    updated, rotated = {path for path in refilled if _is_overwritten(changes, path, takers)}, _rotated(end, successors)
    doubted = (updated & rotated) | (refilled & successors.keys() - updated - rotated)
    return Moves(rules, handed_on - updated - doubted, doubted)


def _receivers(successors: Successors, givers: Iterable[str]) -> set[str]:
    return {path for giver in givers for path in successors.get(giver, ())}


def _without_fresh_content(changes: Changes, successors: Successors) -> set[str]:
    """Return the givers that end empty or missing, or with another file's old content, or as a new log."""
    refilled = _receivers(successors, successors)
    return {
        path for path in successors if not size_in(changes.end, path) or path in refilled or _is_new_log(changes, path)
    }


def _rotated(end: Image, successors: Successors) -> set[str]:
    """Return the files that receive content, directly or through other files, from a first file that still exists.

    A first file is one that passes its content on, and receives none.
    """
    found, latest = set[str](), set(filter(end.get, successors.keys() - _receivers(successors, successors)))
    while latest := _receivers(successors, latest) - found:
        found |= latest
    return found


def _is_overwritten(changes: Changes, path: str, takers: Successors) -> bool:
    """Return whether the command writes the file in place, or fills it with a copy of a file that it then removes."""
    start, end, last = changes.start, changes.end, changes.end.get(path)
    assert last
    removed = (start.get(giver) for giver, ends in takers.items() if path in ends and not end.get(giver))
    is_copy = any(each and each.node != last.node and each.substance == last.substance for each in removed)
    return is_copy or not changes.trail.arrivals[path]


def _is_new_log(changes: Changes, path: str) -> bool:
    return changes.is_appended(path) and is_lines(changes.clean_runs.read(changes.end, path))


def _moved_entries(changes: Changes, paths: list[str]) -> Iterator[Moved]:
    """Find the files whose removed lines, values or rows turn up in another, as when a part of a list is archived."""

    def entries_in(image: Image, path: str) -> Set[str]:
        is_database = path in changes.databases
        return changes.tables(image, path).rows if is_database else entries_of(changes.clean_runs.read(image, path))

    compared = paths if 1 < len(paths) <= _MOST_COMPARED else []
    entries = {path: (entries_in(changes.start, path), entries_in(changes.end, path)) for path in compared}
    for source, (before, after) in entries.items():
        gone = before - after
        # A backup of the whole file gains these entries too, but nothing has moved into it.
        backups = {
            path
            for path in compared
            if changes.fingerprint(changes.end, path) == changes.fingerprint(changes.start, source)
        }
        gains = {
            path: gain for path, (had, has) in entries.items() if path not in backups and (gain := (gone & has) - had)
        }
        sure = [path for path in gains if 0 < len(before) - len(after) <= len(gone & entries[path][1])]
        # If the other file gains fewer entries than the source lost, the match is not certain. For lines it is taken as
        # chance, such as a heading that two files share. A JSON record may have been changed as it moved, so for JSON a
        # rule is still made, but breaking it is only a doubt.
        if takers := sure or [
            path for path in gains if opened(changes.clean_runs.read(changes.start, source)).format == "JSON"
        ]:
            pieces = sorted({entry for path in takers for entry in gains[path]})
            places: list[Whole | Database] = [
                Whole(source, [mark_in(changes.start, source)]),
                *map(changes.new, takers),
            ]
            if source in changes.databases:
                places = [Database(path, None, pieces, whose="of those that move") for path in (source, *takers)]
            yield Moved(source, places[0], places[1:], True, pieces, doubtful=[] if sure else takers)
