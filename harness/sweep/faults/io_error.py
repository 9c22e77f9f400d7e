"""The `io-error` fault: one write, fsync or close fails with EIO, the work runs on to its end, and the power is cut.

A failed write writes no bytes. A failed fsync drops the file's unsynced writes, and the next fsync succeeds. A close
fails only after a file's last write, as it can on NFS, and also drops the file's unsynced writes.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from harness import trace
from harness.errors import Problem
from harness.sweep.faults.base import Fault, Produced
from harness.sweep.model.filesystem import LostChanges, Model, Node, Unsynced
from harness.sweep.model.history import History, Moment, State
from harness.sweep.model.image import Image
from harness.sweep.model.operations import Operation, show
from harness.sweep.patterns import Pattern
from harness.sweep.record.recorder import InjectedError, Recording
from harness.sweep.record.rerun import Rerun


class IoError(Fault):
    is_modelled = False
    why_no_state = "the work neither writes nor syncs a file"
    pattern = Pattern(
        "an I/O error at {}, and then a power cut, is not survived",
        "check the result of every write, fsync and close, and acknowledge only what an fsync has confirmed; "
        "never retry a failed fsync, which has dropped the data: write it again, or stop",
    )

    @classmethod
    def states_at(cls, moment: Moment) -> Iterator[State]:
        """Yield a placeholder for each call that can fail. One with `torn` set stands for the close after a write."""
        if (operation := moment.operation) and (_is_write(operation) or _is_fsync(operation)):
            yield moment.whole
            if operation.data_at in _last_writes(moment.history):
                yield moment.whole._replace(torn=operation.length)

    @classmethod
    def moment(cls, state: State, operation: Operation) -> str:
        return f"the close of {show(operation.path)} fails" if state.torn else f"{operation} fails"

    @classmethod
    def produce(cls, states: Sequence[State], rerun: Rerun) -> Iterator[Produced | Problem | None]:
        operations = rerun.first.history.operations
        writes, syncs = (
            list(itertools.accumulate(map(test, operations), initial=0)) for test in (_is_write, _is_fsync)
        )
        errors = [
            InjectedError(trace.SYNC_FAILS, syncs[state.point])
            if _is_fsync(operations[state.point])
            else InjectedError(trace.CLOSE_FAILS if state.torn else trace.WRITE_FAILS, writes[state.point])
            for state in states
        ]
        for state, ending in zip(states, rerun.endings(errors, "an I/O error", _on_the_disk), strict=True):
            yield Produced.at_end(state, *ending) if isinstance(ending, tuple) else ending


def _is_write(operation: Operation) -> bool:
    return operation.kind == trace.WRITE and bool(operation.flags & trace.NEEDS_ROOM)


def _is_fsync(operation: Operation) -> bool:
    return operation.kind == trace.SYNC and bool(operation.inode)


@lru_cache(1)
def _last_writes(history: History) -> set[int]:
    """Return the `data_at` of the last write to each file before the file is emptied or the run ends."""
    latest, found = dict[int, int](), set[int]()
    for each in history.operations:
        if _is_write(each):
            latest[each.inode] = each.data_at
        elif each.inode in latest and each.kind in (trace.CREATE, trace.TRUNCATE) and not each.number:
            found.add(latest.pop(each.inode))
    return found | set(latest.values())


def _on_the_disk(made: Recording) -> Image:
    """Return the image that a power cut would leave at the end of a run with an injected I/O error.

    After the error, the kernel drops the file's unsynced writes. They can still be read, but no later fsync saves them.
    For a folder it drops the unsynced names, unless the folder is changed and synced again, which writes them all.
    """
    operations = list(made.history.operations)
    point, inode = made.dropped or (0, 0)
    for index in reversed(range(point)):
        each = operations[index]
        if (each.kind in (trace.SYNC, trace.CREATE) and each.inode == inode) or (
            each.kind == trace.SYNC and not each.inode
        ):
            break
        if each.inode == inode and each.kind == trace.WRITE and not each.flags & trace.DURABLE:
            del operations[index]
    loss = LostChanges(data=True)
    point -= len(made.history.operations) - len(operations)
    model = replace(made.history, operations=operations).model(point, [loss])
    struck = model.node_of(Operation(trace.SYNC, inode=inode))
    dropped = _unsynced_names(model, struck)
    for index, each in enumerate(operations[point:], point):
        if (
            each.kind == trace.SYNC
            and struck
            and struck in model.synced_by(each)
            and struck.unsynced[-1].index >= point
        ):
            dropped = []
        model.apply(index, each)
    for folder, change in reversed(dropped):
        model.undo_name(folder, change)
    return model.losing[loss].image


def _unsynced_names(model: Model, folder: Node | None) -> list[tuple[Node, Unsynced]]:
    """Return the unsynced changes to the folder's entries, in order.

    For a move between this folder and another, the change in the other folder is included too.
    """
    return [
        (each, change)
        for index, folders in model.unsynced_names.items()
        if folder in folders
        for each in folders
        for change in each.unsynced
        if change.index == index
    ]
