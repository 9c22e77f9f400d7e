"""The `power` fault: a power cut that loses unsynced file data, but keeps every change to names."""

import random
from collections.abc import Iterator

from harness import trace
from harness.sweep.faults.base import Fault, Recipe
from harness.sweep.faults.kill import Kill, can_be_interrupted, torn
from harness.sweep.model import orders
from harness.sweep.model.filesystem import LostChanges
from harness.sweep.model.history import Moment, State
from harness.sweep.model.landing import SECTOR
from harness.sweep.model.operations import Operation

LATEST = 3
"""How many of the most recently changed files or folders each get a state in which only their changes are lost."""


class Power(Fault):
    includes = Kill
    losses = (LostChanges(data=True),)

    @classmethod
    def states_at(cls, moment: Moment) -> Iterator[State]:
        model, whole, write = moment.model, moment.whole, moment.operation
        if write and write.kind == trace.WRITE and write.flags & trace.DURABLE and not can_be_interrupted(write):
            node = model.node_of(write)
            if node and (made := _kept(write, node.entry.content.size)):
                yield from torn(moment, write, made)
        synced = model.losing[LostChanges(data=True)]
        yield whole._replace(image=synced.image, loses_all=True)
        files = moment.latest(model.dirty_files, LATEST)
        for node in files:
            yield whole._replace(image=model.holding(node, node.synced))
            last = node.unsynced[-1]
            write = moment.history.operations[last.index]
            if write.kind == trace.WRITE and (kept := _kept(write, last.content.size)):
                image = model.holding(node, model.edited(last.content, write, kept))
                yield whole._replace(image=image, cut=(last.index, kept))
        for node in files[:1]:
            yield whole._replace(image=model.holding(node, node.entry.content, synced))

    @classmethod
    def extras_at(cls, moment: Moment, draw: random.Random) -> Iterator[Recipe]:
        return orders.of_data(moment, draw)


def _kept(write: Operation, size_before: int) -> int:
    """Return how many bytes of a write to keep when it is cut short near its middle.

    An append can stop at any byte, but an existing sector is overwritten either completely or not at all.
    """
    return write.length // 2 if write.number >= size_before else write.up_to_boundary(SECTOR)
