"""A disk that fills up. What a program does about ENOSPC cannot be modelled, so the work runs again."""

import itertools
from collections.abc import Iterator, Sequence

from harness import trace
from harness.errors import Problem, Unknown
from harness.sweep.faults.base import Fault, Produced
from harness.sweep.model.history import Moment, State
from harness.sweep.patterns import Pattern
from harness.sweep.record.rerun import Rerun


class DiskFull(Fault):
    is_modelled = False
    why_no_state = "no operation of the work takes room"
    pattern = Pattern(
        "a full disk at {} is not survived",
        "check the result of every write, fsync and close; on an error keep the old file and acknowledge nothing",
    )

    @classmethod
    def states_at(cls, moment: Moment) -> Iterator[State]:
        if moment.operation and moment.operation.flags & trace.NEEDS_ROOM:
            yield moment.whole

    @classmethod
    def produce(cls, states: Sequence[State], rerun: Rerun) -> Iterator[Produced | Problem | None]:
        takes_room = (bool(each.flags & trace.NEEDS_ROOM) for each in rerun.first.history.operations)
        rooms = list(itertools.accumulate(takes_room, initial=0))
        known: set[object] = set()
        was_full = False
        for state in states:
            try:
                made, image = rerun.run(room=rooms[state.point])
            except Problem as problem:
                yield problem
                continue
            was_full |= bool(made.remarks[trace.FULL])
            ending = image.key, rerun.output_digest(made)
            yield (
                None
                if ending in known
                else Produced(state._replace(image=image, whole=image, seen=made.past.end), made)
            )
            known.add(ending)
        if known and not was_full:
            raise Unknown("when the work ran again, it never got as far as a full disk")
