"""Holds a recorded run, and replays it to find its crash points.

A crash point is the moment before an operation, and has that operation's index as its number. The last crash point is
the end of the run.
"""

import itertools
from bisect import bisect_left
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from typing import NamedTuple

from harness import trace
from harness.data.chromium_profile import ChromiumProfiles
from harness.sweep.model.content import Read, Store
from harness.sweep.model.filesystem import LostChanges, Model, Node, join
from harness.sweep.model.image import Image, Substance, substance
from harness.sweep.model.operations import Operation, shape

_LEAST_CHROMIUM_MARKS = 3
"""How many of Chromium's own names the work must write in one folder. A start of Electron writes at least five."""


@dataclass(frozen=True, kw_only=True, eq=False)
class History:
    """One recorded run: the files at its start, and its operations in order."""

    start: Image
    inodes: Mapping[int, str]
    """A path in `start` for each inode number that existed when the recording began."""
    operations: Sequence[Operation]
    read: Read
    store: Store
    seen_at_end: int

    @cached_property
    def chromium(self) -> ChromiumProfiles:
        """The Chromium profile folders that the recorded run wrote to. An unused profile does not count."""
        return ChromiumProfiles({each.subject for each in self.operations}, _LEAST_CHROMIUM_MARKS)

    @cached_property
    def namesakes(self) -> dict[str, list[str]]:
        """The paths that the run changed, grouped by `shape`, in the order in which each was first changed."""
        found: dict[str, list[str]] = {}
        for path in dict.fromkeys(path for each in self.operations for path in (each.path, each.subject)):
            found.setdefault(shape(path), []).append(path)
        return found

    def model(self, point: int = 0, losses: Collection[LostChanges] = ()) -> Model:
        """Return a new model of the file system, with all the operations before this crash point applied."""
        model = Model(self.start, self.inodes, self.store, self.read, losses)
        for index in range(point):
            model.apply(index, self.operations[index])
        return model

    def seen(self, point: int) -> int:
        """Return the position that the app's output had reached at this crash point."""
        return self.operations[point].seen if point < len(self.operations) else self.seen_at_end


class Occasion(IntFlag):
    """The reasons why a crash point is especially likely to reveal a bug. Such a point is a turning point."""

    NONE = 0
    AFTER_OUTPUT = 1
    BEFORE_SYNC = 2
    BEFORE_DISCARD = 4
    """A rename, removal or truncation comes next, which can hide what went wrong before it."""
    END = 8


class State(NamedTuple):
    """The files that one fault could leave at one crash point."""

    point: int
    fault: str
    image: Image
    seen: int
    """The position that the app's output had reached. Whatever the app acknowledged before it must survive."""
    whole: Image
    """The image at this crash point with nothing lost."""
    torn: int = 0
    """The number of bytes that were written, if the fault interrupted the write at this crash point; otherwise 0."""
    cut: tuple[int, int] | None = None
    """The index of an unsynced write that was cut short, and how many of its bytes reached the disk."""
    lost_names: Container[int] = ()
    """The indexes of the operations whose unsynced changes to folders are lost."""
    loses_all: bool = False
    """Whether the state lacks everything that its fault can lose."""
    is_extra: bool = False
    """Whether the state came from `Fault.extras_at`, whose states are only sampled."""
    is_real: bool = False
    """Whether a real file system left this state, rather than the model."""
    occasion: Occasion = Occasion.NONE
    """The union of the `Occasion` flags of all the crash points that leave this same state."""

    @property
    def has_losses(self) -> bool:
        return not self.torn and self.image.key != self.whole.key


@dataclass
class Survey:
    """The facts that one replay of a history has collected."""

    end: Image
    thinned_out: int = 0
    """How many states were dropped, or never built, to save memory."""
    points: list[int] = field(default_factory=list)
    keys: dict[int, int] = field(default_factory=dict)
    """Maps each crash point to the key of the image that a kill would leave there."""
    changes: list[int] = field(default_factory=list)
    """The indexes of the operations on swept paths, including those that came before the sweep's `from` marker."""
    renamed_in: dict[str, set[Substance | None]] = field(default_factory=dict)
    """Maps each path to every version of a file that a rename put there."""
    mapped: set[str] = field(default_factory=set)
    """The paths of memory-mapped files that were too large for the tracer to follow."""

    def change_before(self, point: int) -> int | None:
        """Return the index of the last operation on a swept path before this crash point, if there is one."""
        at = bisect_left(self.changes, point)
        return self.changes[at - 1] if at else None


class Moment(NamedTuple):
    """Holds the information from which a fault builds its states at one crash point.

    Do not keep this object, because its model of the file system changes as the replay goes on.
    """

    history: History
    survey: Survey
    """What the replay has collected so far."""
    model: Model
    counts: Callable[[str], bool]
    whole: State
    """The state in which nothing is lost."""
    new_from: int
    """The index of the first operation since the previous crash point that had the same `Occasion` as this one.

    If this point has several flags, the earliest such index is used. If it has none, this is the point's own index.
    """

    @property
    def operation(self) -> Operation | None:
        """The operation that comes next, or None at the end of the run."""
        operations, point = self.history.operations, self.whole.point
        return operations[point] if point < len(operations) else None

    def latest(self, dirty: dict[Node, None], most: int) -> list[Node]:
        """Return up to `most` of these unsynced files or folders that affect swept paths, the newest first."""
        recent = itertools.islice(reversed(dirty), 10 * most)
        return [node for node in recent if node.unsynced and any(map(self.counts, _at_stake(self.model, node)))][:most]


def walk(
    history: History,
    counts: Callable[[str], bool],
    since: int = 0,
    losses: Collection[LostChanges] = (),
    at_each_point: Callable[[Moment], None] = lambda moment: None,
) -> Survey:
    """Replay the history, and call `at_each_point` at each crash point.

    `counts` says whether a path is swept: only operations on swept paths make crash points. Crash points are skipped
    until the output has reached the position `since`.
    """
    model, found = history.model(losses=losses), Survey(history.start)

    last_met = dict.fromkeys(Occasion, 0)

    def visit(point: int) -> None:
        if (seen := history.seen(point)) >= since:
            image, occasion = model.live.image, _occasion(history, point, found.points[-1] if found.points else 0)
            new_from = min((last_met[each] for each in occasion), default=point)
            last_met.update(dict.fromkeys(occasion, point))
            found.points.append(point)
            found.keys[point] = image.key
            whole = State(point, "", image, seen, image, occasion=occasion)
            at_each_point(Moment(history, found, model, counts, whole, new_from))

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
    """Return whether the operation changes or syncs a swept path, so that a crash point comes before it."""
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
    """Yield `path`, and the path of everything below it if the node is a folder."""
    waiting = [(path, node)]
    while waiting:
        path, node = waiting.pop()
        yield path
        waiting += [(f"{path}/{name}", inner) for name, inner in node.names.items()] if node else []


def _at_stake(model: Model, node: Node) -> Iterator[str]:
    """Yield the paths that would be affected if the node's unsynced changes were lost."""
    for place in model.live.places(node):
        if not node.entry.is_folder:
            yield place
        for each in reversed(node.unsynced) if node.entry.is_folder else []:
            yield from _inside(each.new, join(place, each.name))
