"""Follows the content of each file that the command removes, empties or replaces, through any number of names.

Content that ends unchanged or compressed is recognised by its bytes. `conversions` finds the rest by experiment.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from harness.data.files import digest, is_lines, mark
from harness.data.known import layers, opened
from harness.data.proof import entries_of
from harness.data.rules import Database, Moved, Whole
from harness.sweep.command.changes import Changes, is_file_in, size_in
from harness.sweep.command.conversions import conversions
from harness.sweep.command.files import bytes_of, mark_in
from harness.sweep.command.trail import Departure
from harness.sweep.model.image import Entry

_MOST_COMPARED = 50
"""The most changed files that are compared in pairs for moved entries. It is a chosen bound on quadratic work."""


class Moves(NamedTuple):
    rules: list[Moved]
    handed_on: set[str]
    """The files that a crash may leave missing: those whose content moves away, and the older files of a rotation."""


class _Whereabouts:
    """Finds the files that hold a file's old content, at the end of the run and on the way."""

    def __init__(self, changes: Changes, written: list[str]) -> None:
        self._changes, self._store = changes, changes.clean_runs.recorder.store
        self._digests: dict[tuple[int, int], str] = {}
        self._ends, self._departures, self._of_node = defaultdict(list), defaultdict(list), defaultdict(list)
        for path in written:
            if (entry := changes.end.get(path)) and entry.content.size:
                self._ends[self._digest(entry)].append(path)
                self._of_node[entry.node].append(entry)
        for each in changes.trail.departures:
            self._departures[self._digest(each.entry)].append(each)
            self._of_node[each.entry.node].append(each.entry)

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

    def without_fresh_content(moved: dict[str, list[str]]) -> set[str]:
        """Return the files in `moved` that end empty or missing, or with another file's old content, or as a new log.

        `moved` maps each file to the files in which its old content ends.
        """
        refilled = {path for ends in moved.values() for path in ends}
        return {path for path in moved if not size_in(end, path) or path in refilled or _is_new_log(changes, path)}

    def receivers_of(givers: set[str]) -> set[str]:
        return {path for giver in givers & takers.keys() for path in takers[giver]}

    overwritten = receivers_of({path for path in without_fresh_content(takers) if end.get(path)})
    vanished = [path for path in sources if path not in takers and (not size_in(end, path) or path in overwritten)]
    outputs = [path for path in written if size_in(end, path)] + changes.databases
    converted = conversions(changes, {path: found.on_the_way(path) for path in vanished}, outputs)
    handed_on = without_fresh_content(
        takers | {rule.path: [each.path for each in rule.successors] for rule in converted}
    )
    rules = converted + [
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
    # The oldest file of a rotation is overwritten on purpose, so nothing is lost while it is away.
    handed_on |= receivers_of({path for path in handed_on if end.get(path)}) - takers.keys()
    kept = [path for path in written if path not in handed_on]
    rules += _moved_entries(changes, kept) if 1 < len(kept) <= _MOST_COMPARED else []
    installed = {path for path in written if _is_installed(changes, path, takers)}
    return Moves([*rules, *_moved_rows(changes)], handed_on - installed)


def _is_installed(changes: Changes, path: str, takers: dict[str, list[str]]) -> bool:
    """Return whether the file gets another file's content as in an update, and not as in a rotation.

    An update overwrites the file in place, or fills it with a copy of a file that it then removes.
    """
    start, end, last = changes.start, changes.end, changes.end.get(path)
    assert last
    removed = (start.get(giver) for giver, ends in takers.items() if path in ends and not end.get(giver))
    is_copy = any(each and each.node != last.node and each.substance == last.substance for each in removed)
    is_in_place = last.content.size > 0 and not changes.trail.arrivals[path] and not _is_new_log(changes, path)
    return is_copy or is_in_place


def _is_new_log(changes: Changes, path: str) -> bool:
    return changes.is_appended(path) and is_lines(changes.clean_runs.read(changes.end, path))


def _moved_entries(changes: Changes, written: list[str]) -> Iterator[Moved]:
    """Find files whose removed lines or JSON values turn up in another file, as when a part of a list is archived."""
    read, entries = changes.clean_runs.read, {}
    for path in written:
        entries[path] = entries_of(read(changes.start, path)), entries_of(read(changes.end, path))
    for source, (before, after) in entries.items():
        gone, old = before - after, mark_in(changes.start, source)
        # A backup of the whole file gains these entries too, but nothing has moved into it.
        others = {path: both for path, both in entries.items() if mark_in(changes.end, path) != old}
        gains = {path: gain for path, (had, has) in others.items() if (gain := (gone & has) - had)}
        sure = [path for path in gains if 0 < len(before) - len(after) <= len(gone & entries[path][1])]
        # If less turns up than the file shrinks by, it is chance for lines, such as a bracket that two formatted files
        # share. A JSON record may have changed on its way, so there it is a doubt.
        if takers := sure or (list(gains) if gains and opened(read(changes.start, source)).format == "JSON" else []):
            pieces = sorted({digest(entry) for path in takers for entry in gains[path]})
            successors: list[Whole | Database] = [changes.new(path) for path in takers]
            yield Moved(source, Whole(source, [old]), successors, True, pieces, doubtful=[] if sure else takers)


def _moved_rows(changes: Changes) -> Iterator[Moved]:
    """Find databases whose removed rows all turn up in another database."""
    ends = (changes.start, changes.end)
    rows = {path: [changes.tables(image, path).rows for image in ends] for path in changes.databases}
    for (source, (before, after)), (taker, (had, has)) in itertools.permutations(rows.items(), 2):
        if after < before and before - after <= has - had and has != before:
            moved = sorted(before - after)
            here, there = [Database(path, None, moved, whose="of those that move") for path in (source, taker)]
            yield Moved(source, here, [there], True, moved)
