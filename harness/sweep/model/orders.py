"""Chooses which combinations of lost and kept unsynced changes to try.

An ordering bug shows when one change reaches the disk without another. So each change is lost alone, kept alone, and
lost together with all later changes. A few random mixtures are added. A change is tried in these ways while it is among
the newest, and once more at each kind of `Occasion`. The number of states therefore grows in proportion to the number
of operations.

A crash point that has an `Occasion` is called a turning point. The constants here are chosen limits on the number of
states.
"""

import random
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from typing import Any

from harness import trace
from harness.sweep.model import undoing
from harness.sweep.model.content import Content
from harness.sweep.model.filesystem import LostChanges, Node, join
from harness.sweep.model.history import Moment, Occasion, State
from harness.sweep.model.landing import SECTOR, Edit, Span

_NEWEST = 2
"""How many of the newest unsynced changes are tried at every crash point."""
_MOST_FILES = 16
"""How many of the most recently changed files get states that lose or keep the whole file, at a turning point."""
_MIXTURES, _MOST_MIXED = 2, 32
"""How many random mixtures are made at a turning point, and the most changes that one mixture varies."""
_MOST_TIED = 64
"""The most changes to names that are lost as one group. A larger group is lost only in the state that loses them all.
"""
_LAST_CHANCE = Occasion.AFTER_OUTPUT | Occasion.BEFORE_SYNC | Occasion.END
"""The turning points at which single pages and halves of a write are lost too."""

Recipes = Iterator[Callable[[], State | None]]
"""Functions that each build one state. A state that is not drawn for the sample is never built."""


def of_data(moment: Moment, draw: random.Random) -> Recipes:
    """Yield recipes for the states at this crash point in which some unsynced file data is lost."""
    model, store, occasion = moment.model, moment.history.store, moment.whole.occasion
    nothing_kept = model.losing[LostChanges(data=True)]

    def losing(node: Node, content: Content) -> State:
        return moment.whole._replace(image=model.holding(node, content))

    def lost_alone(node: Node, edit: Edit, part: Span | None) -> State:
        return losing(node, edit.lost_from(node.entry.content, store, part))

    def kept_alone(node: Node, edit: Edit) -> State:
        return moment.whole._replace(image=model.holding(node, edit.landed_on(node.synced, store), nothing_kept))

    def file_kept_alone(node: Node) -> State:
        return moment.whole._replace(image=model.holding(node, node.entry.content, nothing_kept))

    def only_size_kept(node: Node) -> State:
        return losing(node, store.truncate(node.synced, node.entry.content.size))

    def mixture() -> State:
        return moment.whole._replace(image=undoing.without(model, (), _mixed_contents(moment, due, draw)))

    due = _due_edits(moment)
    for index in due:
        node, edit = _edit(moment, index)
        yield partial(lost_alone, node, edit, None)
        if occasion or index == due[-1]:
            yield partial(kept_alone, node, edit)
        if occasion:
            yield partial(losing, node, edit.before)
        for part in edit.pieces(draw) if occasion & _LAST_CHANCE else []:
            yield partial(lost_alone, node, edit, part)
    if occasion:
        files = [*moment.latest(model.dirty_files, _MOST_FILES), *(model.unsynced_edits[index] for index in due)]
        for node in dict.fromkeys(files):
            yield from (partial(losing, node, node.synced), partial(file_kept_alone, node))
            yield partial(only_size_kept, node)
        yield from [mixture] * _MIXTURES * (len(due) > 1)
    yield from _during_synchronous_write(moment, draw)


def _during_synchronous_write(moment: Moment, draw: random.Random) -> Recipes:
    """Yield recipes for a power cut during an O_SYNC write, which can be lost in part until the call returns."""
    model, write = moment.model, moment.operation
    if not (write and write.kind == trace.WRITE and moment.whole.occasion & Occasion.BEFORE_SYNC):
        return
    if node := model.node_of(write):
        edit = Edit(write, node.entry.content, model.edited(node.entry.content, write))

        def lacking(node: Node, part: Span | None) -> State:
            image = model.holding(node, edit.lost_from(edit.after, moment.history.store, part))
            return moment.whole._replace(image=image, cut=(moment.whole.point, 0))

        yield from (partial(lacking, node, part) for part in [None, *edit.pieces(draw)])


@dataclass(frozen=True)
class _AllBut:
    """A container of every operation index except those in `kept`."""

    kept: Collection[int]

    def __contains__(self, index: object) -> bool:
        return index not in self.kept


def of_names(moment: Moment, draw: random.Random) -> Recipes:
    """Yield recipes for the states at this crash point in which some unsynced changes to folders are lost."""
    model, occasion = moment.model, moment.whole.occasion

    def losing(lost: Collection[int], contents: Mapping[Node, Content]) -> State | None:
        return moment.whole._replace(image=undoing.without(model, lost, contents), lost_names=lost) if lost else None

    def lost_alone(index: int) -> State | None:
        return losing(undoing.tied(model, [index], most=_MOST_TIED), {})

    def kept_alone(index: int) -> State:
        kept = undoing.tied(model, [index], later=False, most=_MOST_TIED)
        image = undoing.with_only(model, kept, model.losing[LostChanges(names=True)])
        return moment.whole._replace(image=image, lost_names=_AllBut(kept))

    def new_name_alone(index: int) -> State:
        image = undoing.with_only_new_name(model, index, model.losing[LostChanges(names=True)])
        return moment.whole._replace(image=image, lost_names=_AllBut([index]))

    def lost_with_the_rest(index: int) -> State | None:
        rest = frozenset(islice(takewhile(index.__le__, reversed(model.unsynced_names)), _MOST_TIED))
        return losing(rest, {}) if index in rest else None

    def mixture() -> State | None:
        some = [index for index in draw.sample(due, min(len(due), _MOST_MIXED)) if draw.random() < 0.5]
        return losing(undoing.tied(model, some, most=_MOST_TIED), _mixed_contents(moment, _due_edits(moment), draw))

    def counts(index: int) -> bool:
        changes = undoing.changes_by(model, index)
        return any(
            moment.counts(join(place, change.name))
            or any(node and node.entry.is_folder for node in (change.old, change.new))
            for folder, change in changes
            for place in model.live.places(folder)
        )

    due = _due(moment, model.unsynced_names, counts)
    for index in due:
        yield partial(lost_alone, index)
        if occasion or index == due[-1]:
            yield partial(kept_alone, index)
        if occasion:
            yield partial(lost_with_the_rest, index)
        if occasion and moment.history.operations[index].kind == trace.RENAME:
            yield partial(new_name_alone, index)
    if occasion and due:
        yield from [mixture] * _MIXTURES


def _due(moment: Moment, unsynced: OrderedDict[int, Any], counts: Callable[[int], bool]) -> list[int]:
    """Return the indexes of the unsynced operations whose loss should be tried at this crash point.

    They are the newest operations, those made since the last crash point of the same kind, and those that are about to
    be synced.
    """
    newest = islice(filter(counts, islice(reversed(unsynced), 10 * _NEWEST)), _NEWEST)
    others = set(takewhile(moment.new_from.__le__, reversed(unsynced)))
    if (operation := moment.operation) and operation.kind == trace.SYNC:
        others |= {each.index for node in moment.model.synced_by(operation) for each in node.unsynced}
    return sorted({*newest, *(index for index in others if index in unsynced and counts(index))})


def _due_edits(moment: Moment) -> list[int]:
    model = moment.model
    edits = model.unsynced_edits
    return _due(moment, edits, lambda index: any(map(moment.counts, model.live.places(edits[index]))))


def _edit(moment: Moment, index: int) -> tuple[Node, Edit]:
    node = moment.model.unsynced_edits[index]
    return node, Edit.at(node, node.position(index), moment.history.operations[index])


def _mixed_contents(moment: Moment, due: Sequence[int], draw: random.Random) -> dict[Node, Content]:
    """Return file contents in which a random selection of the `due` edits is lost.

    Each selected edit is lost with the file's later edits (15%), lost alone (25%), lost in part (15%), or kept.
    """
    contents: dict[Node, Content] = {}
    for index in sorted(draw.sample(due, min(len(due), _MOST_MIXED)), reverse=True):
        node, edit = _edit(moment, index)
        content, fate, (start, end) = contents.get(node, node.entry.content), draw.random(), edit.sectors
        if fate < 0.15:
            contents[node] = edit.before
        elif fate < 0.4:
            contents[node] = edit.lost_from(content, moment.history.store)
        elif fate < 0.55 and start < end:
            part = Span(*sorted(draw.sample(range(start, end + 1, SECTOR), 2)))
            contents[node] = edit.lost_from(content, moment.history.store, part)
    return contents
