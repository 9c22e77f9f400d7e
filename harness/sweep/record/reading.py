"""A trace, read back: the operations, and the tracer's remarks on what else it saw."""

import marshal
import os
from collections import defaultdict
from dataclasses import dataclass, field
from typing import BinaryIO

from harness import trace
from harness.errors import Unknown
from harness.sweep.model.content import Read
from harness.sweep.model.operations import Operation

_REMARKS = frozenset(
    [
        trace.BLIND,
        trace.HIDDEN,
        trace.OUTSIDE,
        trace.LISTENS,
        trace.CALLS,
        trace.STRUCK,
        trace.HURRIED,
        trace.LEFT_OPEN,
        trace.PID,
    ]
)


@dataclass
class Trace:
    read: Read
    """Gives an operation's data, which begins at its `data_at`."""
    operations: list[Operation] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    dropped: tuple[int, int] | None = None
    """At which point an injected error gave up the unsynced writes of which inode."""


def read_trace(file: BinaryIO, base: int) -> Trace:
    """From where the file stands. It must stay open for the data. The tracers' journal began at `base`."""
    size = os.fstat(file.fileno()).st_size
    found = Trace(lambda length, offset: os.pread(file.fileno(), length, offset))
    at, remarked = file.tell(), set[tuple[str, str]]()
    while at < size:
        head = file.read(trace.HEAD.size)
        fields_length, length = trace.HEAD.unpack(head) if len(head) == trace.HEAD.size else (size, 0)
        data_at = at + trace.HEAD.size + fields_length
        at = data_at + length
        if at > size:
            raise Unknown("the record of the operations is torn; is the disk full?")
        *fields, seen, traits = marshal.loads(file.read(fields_length))
        operation = Operation._make((*fields, base + seen, data_at, length, traits))
        file.seek(at)
        if operation.kind == trace.DROPPED:
            found.dropped = len(found.operations), operation.inode
        elif operation.kind not in _REMARKS:
            found.operations.append(operation)
        elif (operation.kind, operation.path) not in remarked:
            remarked.add((operation.kind, operation.path))
            found.remarks[operation.kind].append(operation.path)
    return found
