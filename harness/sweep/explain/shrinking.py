"""Shrinks a failed power cut to the smallest and simplest loss that still fails."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from harness import trace
from harness.sweep.model import undoing
from harness.sweep.model.allowed import Losses, losses_in
from harness.sweep.model.content import Content, Store
from harness.sweep.model.filesystem import Model, Node
from harness.sweep.model.history import History, State
from harness.sweep.model.landing import Edit

T = TypeVar("T")


class LostEdit(NamedTuple):
    """A change to a file's content that did not reach the disk, or reached it only in part."""

    index: int  # type: ignore[assignment]
    in_part: bool = False
    """Whether some of the data did reach the disk."""
    as_zeros: bool = False
    """Whether the file grew although the data is missing, so that it holds zeros there."""
    overtaken: bool = False
    """Whether a later change to the same file did reach the disk."""


@dataclass(frozen=True)
class Shrunk:
    state: State
    names: tuple[int, ...] = ()
    """The indexes of the lost changes to folders that are needed for the failure."""
    edits: tuple[LostEdit, ...] = ()
    needs_reordered_names: bool = False
    """Whether the failure needs a folder's changes to reach the disk out of order."""


def smallest_loss(history: History, state: State, fails: Callable[[State], bool]) -> Shrunk:
    """Return the smallest part of the state's loss that still makes the recovery fail.

    The result lists no loss if the state also fails with nothing lost, or if the model cannot say what the state lacks.
    """
    if fails(whole := state._replace(image=state.whole, cut=None, lost_names=())):
        return Shrunk(whole)
    model = history.model(state.point)
    if state.cut and state.cut[1]:
        return Shrunk(state, edits=(LostEdit(state.cut[0]),))
    if state.cut:  # A synchronous write was under way.
        write = history.operations[state.point]
        model.apply(state.point, write._replace(flags=write.flags & ~trace.DURABLE))
    losses = losses_in(state.image, model, history.store) if state.is_real else _lost_in(state, model)
    return _Shrinker(history, model, state, fails).shrink(losses) if losses else Shrunk(state)


def _lost_in(state: State, model: Model) -> Losses:
    held = {entry.node: entry.content for _, _, entry in model.live.image.differences(state.image) if entry}
    contents = {
        node: content
        for node in model.dirty_files
        if (content := held.get(node.entry.node, node.entry.content)).key != node.entry.content.key
    }
    return Losses(frozenset(index for index in model.unsynced_names if index in state.lost_names), contents)


class _Shrinker:
    def __init__(self, history: History, model: Model, state: State, fails: Callable[[State], bool]) -> None:
        self._history, self._model, self._state, self._fails = history, model, state, fails
        self._known = {state.image.key: True, state.whole.key: False}

    def shrink(self, losses: Losses) -> Shrunk:
        names, contents = sorted(losses.names), losses.contents
        if is_reproduced := self._fails_with(names, contents):
            # First try to restore all of Chromium's caches at once. That costs one failing recovery, and a binary
            # search through them would cost several.
            own = {node: content for node, content in contents.items() if not self._is_housekeeping(node)}
            contents = own if self._fails_with(names, own) else contents
            names = _fewest(names, lambda fewer: self._fails_with(fewer, contents))
            files = _fewest(list(contents), lambda fewer: self._fails_with(names, {n: contents[n] for n in fewer}))
            contents = {node: contents[node] for node in files}
            for node in files if not self._state.cut else []:
                contents[node] = self._plainest(node, names, contents)
        in_order = undoing.with_rest_of_folders(self._model, names)
        edits = [each for node, content in contents.items() for each in self._lost_edits(node, content)]
        reordered = is_reproduced and not self._fails_with(in_order, contents)
        state = self._losing(names, contents) if is_reproduced else self._state
        return Shrunk(state, tuple(names), tuple(sorted(edits)), reordered)

    def _is_housekeeping(self, node: Node) -> bool:
        return any(map(self._history.chromium.housekeeping_of, self._model.live.places(node)))

    def _losing(self, names: Collection[int], contents: Mapping[Node, Content]) -> State:
        lost = undoing.tied(self._model, names)
        return self._state._replace(image=undoing.without(self._model, lost, contents), lost_names=lost, cut=None)

    def _fails_with(self, names: Collection[int], contents: Mapping[Node, Content]) -> bool:
        candidate = self._losing(names, contents)
        if candidate.image.key not in self._known:
            self._known[candidate.image.key] = self._fails(candidate)
        return self._known[candidate.image.key]

    def _plainest(self, node: Node, names: list[int], contents: Mapping[Node, Content]) -> Content:
        """Return the simplest content of the file that still fails.

        That is the latest earlier version that fails, or else the content with the fewest writes missing out of order.
        """

        def fails(content: Content) -> bool:
            return self._fails_with(names, {**contents, node: content})

        store, damaged, count = self._history.store, contents[node], len(node.unsynced)
        lost = [node.position(each.index) for each in self._lost_edits(node, damaged)]
        for first in dict.fromkeys([*lost[:1], 0]):
            if fails(node.version(first)):
                later = bisect_left(range(first + 1, count), True, key=lambda kept: not fails(node.version(kept)))
                return node.version(first + later)

        def lacking(positions: list[int]) -> Content:
            content = node.entry.content
            for position in positions:
                content = store.graft(content, damaged, *self._edit(node, position).sectors)
            return content

        return lacking(_fewest(lost, lambda fewer: fails(lacking(fewer)))) if fails(lacking(lost)) else damaged

    def _edit(self, node: Node, position: int) -> Edit:
        return Edit.at(node, position, self._history.operations[node.unsynced[position].index])

    def _lost_edits(self, node: Node, content: Content) -> list[LostEdit]:
        for kept in range(len(node.unsynced), -1, -1):
            if node.version(kept).key == content.key:
                return [LostEdit(each.index) for each in node.unsynced[kept:]]
        store, lost, overtaken = self._history.store, [], False
        for position in reversed(range(len(node.unsynced))):
            edit, index = self._edit(node, position), node.unsynced[position].index
            start, end = edit.bytes_changed
            if edit.operation.kind == trace.TRUNCATE:
                lost += [LostEdit(index, overtaken=overtaken)] * (node.entry.content.size < content.size <= end)
            elif _same(content, node.entry.content, start, end, store):
                overtaken |= not _same(content, edit.before, start, end, store)
            else:
                in_part = not _same(content, edit.before, start, end, store)
                as_zeros = start >= edit.before.size and content.size >= end
                lost.append(LostEdit(index, in_part, as_zeros, overtaken))
                overtaken |= in_part
        return lost[::-1]


def _same(one: Content, other: Content, start: int, end: int, store: Store) -> bool:
    """Return whether two contents are equal in a range of bytes, reading zeros past the end of either."""
    return store.graft(one._replace(size=max(one.size, end)), other, start, end).weight == one.weight


def _fewest(items: list[T], still_fails: Callable[[list[T]], bool]) -> list[T]:
    """Return a minimal list of items that still fails, by delta debugging.

    It tries to drop all items, then each half, each quarter, and so on down to single items. Earlier items are dropped
    first.
    """
    size = len(items)
    while size and items:
        for spared in [set(items[at : at + size]) for at in range(0, len(items), size)]:
            if still_fails(rest := [item for item in items if item not in spared]):
                items = rest
        size = min((size + 1) // 2, len(items)) if size > 1 else 0
    return items
