"""The `disk-full` fault. A program's reaction to ENOSPC cannot be modelled, so the work runs again with that error.

There is one run for each operation that needs disk space, in which that operation and all later ones fail. A write that
crosses a 4 KiB boundary gets one more run, in which it is first cut short at the boundary nearest its middle. The
recovery itself runs with no error injected.
"""

import itertools
from collections.abc import Iterator, Sequence

from harness import trace
from harness.errors import Problem
from harness.sweep.faults.base import Fault, Produced
from harness.sweep.model.history import Moment, State
from harness.sweep.model.landing import PAGE
from harness.sweep.model.operations import Operation
from harness.sweep.patterns import Pattern
from harness.sweep.record.recorder import InjectedError
from harness.sweep.record.rerun import Rerun
from harness.wording import plural


class DiskFull(Fault):
    is_modelled = False
    why_no_state = "no operation of the work takes room"
    pattern = Pattern(
        "a full disk at {} is not survived",
        "check the result of every write, fsync and close, and that each write made all its bytes; "
        "on an error keep the old file and acknowledge nothing",
    )

    @classmethod
    def states_at(cls, moment: Moment) -> Iterator[State]:
        if (operation := moment.operation) and operation.flags & trace.NEEDS_ROOM:
            yield moment.whole
            # Disk space is allocated in blocks, so a write can be short only if it crosses a block boundary.
            if operation.kind == trace.WRITE and (kept := operation.up_to_boundary(PAGE)):
                yield moment.whole._replace(torn=kept)

    @classmethod
    def moment(cls, state: State, operation: Operation) -> str:
        return f"from {plural(state.torn, 'byte')} into {operation} on" if state.torn else f"from {operation} on"

    @classmethod
    def produce(cls, states: Sequence[State], rerun: Rerun) -> Iterator[Produced | Problem | None]:
        takes_room = (bool(each.flags & trace.NEEDS_ROOM) for each in rerun.first.history.operations)
        rooms = list(itertools.accumulate(takes_room, initial=0))
        errors = [InjectedError(trace.NO_ROOM, rooms[state.point], state.torn) for state in states]
        for state, ending in zip(states, rerun.endings(errors, "a full disk"), strict=True):
            yield Produced.at_end(state, *ending) if isinstance(ending, tuple) else ending
