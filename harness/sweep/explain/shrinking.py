"""Shrinks a power cut to the fewest lost operations that still fail."""

from bisect import bisect_left
from collections.abc import Callable, Collection

from harness.sweep.model.filesystem import Model, Node
from harness.sweep.model.history import History, State

LostOperations = dict[Node, list[int]]
"""For each file or folder, its lost operations: always the latest ones."""


def smallest_loss(history: History, state: State, fails: Callable[[State], bool]) -> tuple[State, list[int]]:
    """The state with as little lost as can be, and the operations that it then lacks."""
    if fails(whole := state._replace(image=state.whole, cut=None)):
        return whole, []
    if state.cut:
        return state, [state.cut[0]]
    model = history.model(state.point)
    everything = [*model.dirty_files, *model.dirty_folders]
    known = {state.image.key: True, state.whole.key: False}

    def losing(lost: Collection[int]) -> State:
        return state._replace(image=model.without(lost, everything))

    def fails_without(lost: Collection[int]) -> bool:
        candidate = losing(lost)
        if candidate.image.key not in known:
            known[candidate.image.key] = fails(candidate)
        return known[candidate.image.key]

    def still_fails(loss: LostOperations) -> bool:
        return fails_without(model.entailed(_flat(loss)))

    loss = _lost_in(state, model)
    if not still_fails(loss):
        return state, _flat(loss)
    loss = _fewest_nodes(loss, still_fails)
    for node, lost in loss.items():
        kept = bisect_left(range(1, len(lost)), True, key=lambda kept: not still_fails(loss | {node: lost[kept:]}))
        loss[node] = lost[kept:]
    # What a folder did after the change that matters may have nothing to do with it.
    firsts = _flat({node: lost[:1] if node.entry.is_folder else lost for node, lost in loss.items()})
    entailed = model.entailed(_flat(loss))
    return losing(entailed), firsts if fails_without(set(firsts)) else sorted(entailed)


def _flat(loss: LostOperations) -> list[int]:
    return sorted({index for lost in loss.values() for index in lost})


def _lost_in(state: State, model: Model) -> LostOperations:
    held = {entry.node: entry.content.key for _, _, entry in state.whole.differences(state.image) if entry}
    loss = {
        node: [each.index for each in node.unsynced]
        for node in model.dirty_files
        if held.get(node.entry.node, node.entry.content.key) != node.entry.content.key
    }
    for node in model.dirty_folders:
        loss[node] = [each.index for each in node.unsynced if each.index in state.lost_names]
    return {node: lost for node, lost in loss.items() if lost}


def _fewest_nodes(loss: LostOperations, still_fails: Callable[[LostOperations], bool]) -> LostOperations:
    """Spare half of them, then a quarter, and so on down to each one."""
    nodes = list(loss)
    size = (len(nodes) + 1) // 2
    while size and len(nodes) > 1:
        for spared in [set(nodes[at : at + size]) for at in range(0, len(nodes), size)]:
            rest = [node for node in nodes if node not in spared]
            if rest and still_fails({node: loss[node] for node in rest}):
                nodes = rest
        size = (size + 1) // 2 if size > 1 else 0
    return {node: loss[node] for node in nodes}
