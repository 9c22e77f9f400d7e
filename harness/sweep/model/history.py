"""A recorded run, and the walk through it that finds its crash points.

A point is the moment before an operation, and is numbered as that operation is; the last is the end.
"""

import itertools
from bisect import bisect_left
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from typing import NamedTuple

from harness import trace
from harness.sweep.model.content import Read, Store
from harness.sweep.model.filesystem import Loss, Model, Node, join
from harness.sweep.model.image import Image, Substance, substance
from harness.sweep.model.operations import Operation


@dataclass(frozen=True, kw_only=True, eq=False)
class History:
    """One recorded run."""

    start: Image
    inodes: Mapping[int, str]
    operations: Sequence[Operation]
    read: Read
    store: Store
    seen_at_end: int

    def model(self, point: int = 0, losses: Collection[Loss] = ()) -> Model:
        model = Model(self.start, self.inodes, self.store, self.read, losses)
        for index in range(point):
            model.apply(index, self.operations[index])
        return model

    def seen(self, point: int) -> int:
        return self.operations[point].seen if point < len(self.operations) else self.seen_at_end


class Occasion(IntFlag):
    """What makes a point one at which bugs show."""

    NONE = 0
    AFTER_OUTPUT = 1
    BEFORE_SYNC = 2
    BEFORE_DISCARD = 4
    """A rename, removal or truncation comes next, which can hide what went wrong before it."""
    END = 8


class State(NamedTuple):
    point: int
    fault: str
    image: Image
    seen: int
    whole: Image
    """What there was at this point, with nothing lost."""
    torn: int = 0
    """So many bytes of this point's own write were made."""
    cut: tuple[int, int] | None = None
    """An unsynced write, and how many of its bytes were kept."""
    lost_names: Container[int] = ()
    """The operations whose changes to folders are lost, where they are not yet synced."""
    loses_all: bool = False
    """All is lost that its fault can lose."""
    is_extra: bool = False
    """One of a fault's `extras_at`."""
    is_real: bool = False
    """A real file system left it."""
    occasion: Occasion = Occasion.NONE
    """Of all the points that have this state."""

    @property
    def has_losses(self) -> bool:
        return not self.torn and self.image.key != self.whole.key


@dataclass
class Survey:
    """What going through a history once has shown."""

    end: Image
    thinned_out: int = 0
    points: list[int] = field(default_factory=list)
    keys: dict[int, int] = field(default_factory=dict)
    """By point: the key of what a kill leaves."""
    changes: list[int] = field(default_factory=list)
    """The operations that count, whether or not `from` lets them make points."""
    renamed_in: dict[str, set[Substance | None]] = field(default_factory=dict)
    """By path: the substances that a rename put there."""
    mapped: set[str] = field(default_factory=set)

    def change_before(self, point: int) -> int | None:
        at = bisect_left(self.changes, point)
        return self.changes[at - 1] if at else None


class Moment(NamedTuple):
    """One crash point during a walk. The model is as it was then only until the walk goes on."""

    history: History
    model: Model
    counts: Callable[[str], bool]
    whole: State
    """The state in which nothing is lost."""
    new_from: int
    """The operations from this one on have not been through such an occasion before."""

    @property
    def operation(self) -> Operation | None:
        """The one about to be made; None at the end."""
        operations, point = self.history.operations, self.whole.point
        return operations[point] if point < len(operations) else None

    def latest(self, dirty: dict[Node, None], most: int) -> list[Node]:
        """Of the model's dirty files or folders, those changed last that count."""
        recent = itertools.islice(reversed(dirty), 10 * most)
        return [node for node in recent if node.unsynced and any(map(self.counts, _at_stake(self.model, node)))][:most]


def walk(
    history: History,
    counts: Callable[[str], bool],
    since: int = 0,
    losses: Collection[Loss] = (),
    at_each_point: Callable[[Moment], None] = lambda moment: None,
) -> Survey:
    """`counts` says whose changes make points; `since` is the output that a point must have seen."""
    model, found = history.model(losses=losses), Survey(history.start)

    last_met = dict.fromkeys(Occasion, 0)

    def visit(point: int) -> None:
        if (seen := history.seen(point)) >= since:
            image, occasion = model.live.image, _occasion(history, point, found.points[-1] if found.points else 0)
            new_from = min((last_met[each] for each in occasion), default=point)
            last_met.update(dict.fromkeys(occasion, point))
            found.points.append(point)
            found.keys[point] = image.key
            at_each_point(
                Moment(history, model, counts, State(point, "", image, seen, image, occasion=occasion), new_from)
            )

    for index, operation in enumerate(history.operations):
        if not operation.flags & trace.JOINED and _matters(model, operation, counts):
            found.changes.append(index)
            visit(index)
        before = model.live.image
        model.apply(index, operation)
        if operation.kind in (trace.RENAME, trace.EXCHANGE):
            for path, _, entry in before.differences(model.live.image):
                if entry:
                    found.renamed_in.setdefault(path, set()).add(substance(entry))
        elif operation.kind == trace.MAPPED and (node := model.node_of(operation)):
            found.mapped |= model.live.places(node)
        if operation.kind == trace.REPLACE and index and history.operations[index - 1].flags & trace.MOVED_IN:
            found.renamed_in.setdefault(operation.path, set()).add(substance(model.live.image.get(operation.path)))
    visit(len(history.operations))
    found.end = model.live.image
    return found


def _occasion(history: History, point: int, previous: int) -> Occasion:
    occasion = Occasion.AFTER_OUTPUT if history.seen(point) > history.seen(previous) else Occasion.NONE
    if point == len(history.operations):
        return occasion | Occasion.END
    operation = history.operations[point]
    if operation.kind == trace.SYNC or (operation.flags & trace.DURABLE and not operation.flags & trace.BY_STEP):
        return occasion | Occasion.BEFORE_SYNC
    if operation.kind in (trace.RENAME, trace.EXCHANGE, trace.REMOVE, trace.TRUNCATE):
        return occasion | Occasion.BEFORE_DISCARD
    return occasion


def _matters(model: Model, operation: Operation, counts: Callable[[str], bool]) -> bool:
    if operation.kind in (trace.TOUCH, trace.MAPPED):
        return False
    if operation.kind == trace.SYNC:
        return any(any(map(counts, _at_stake(model, node))) for node in model.synced_by(operation))
    if operation.kind in (*trace.CONTENT_CHANGES, *trace.ACCESS_CHANGES):
        node = model.node_of(operation)
        return bool(node and any(map(counts, model.live.places(node))))
    ends = filter(None, {operation.path, operation.subject})
    inner = list(_inside(model.find(operation.path), "")) if operation.kind != trace.CREATE else [""]
    return any(counts(end + rest) for end in ends for rest in inner)


def _inside(node: Node | None, path: str) -> Iterator[str]:
    waiting = [(path, node)]
    while waiting:
        path, node = waiting.pop()
        yield path
        waiting += [(f"{path}/{name}", inner) for name, inner in node.names.items()] if node else []


def _at_stake(model: Model, node: Node) -> Iterator[str]:
    for place in model.live.places(node):
        if not node.entry.is_folder:
            yield place
        for each in reversed(node.unsynced) if node.entry.is_folder else []:
            yield from _inside(each.new, join(place, each.name))
