"""The `kill` fault: SIGKILL. The kernel keeps all that was written, but a long write can stop at a page boundary."""

from collections.abc import Iterator

from harness import trace
from harness.sweep.faults.base import Fault
from harness.sweep.model.history import Moment, State
from harness.sweep.model.landing import PAGE
from harness.sweep.model.operations import Operation


class Kill(Fault):
    @classmethod
    def states_at(cls, moment: Moment) -> Iterator[State]:
        yield moment.whole
        if (write := moment.operation) and can_be_interrupted(write):
            yield from torn(moment, write, write.up_to_boundary(PAGE))


def can_be_interrupted(write: Operation) -> bool:
    return write.kind == trace.WRITE and write.length > PAGE and not write.flags & trace.BY_STEP


def torn(moment: Moment, write: Operation, made: int) -> Iterator[State]:
    """Yield the state in which only the first `made` bytes of the write were written."""
    model = moment.model
    if node := model.node_of(write):
        yield moment.whole._replace(image=model.holding(node, model.edited(node.entry.content, write, made)), torn=made)
