"""Parses the file that the tracer wrote into operations and remarks."""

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
"""The kinds of trace entry that report something other than a change to the sandbox, such as a write outside it."""


@dataclass
class Trace:
    read: Read
    """Reads the data of an operation, given its `length` and `data_at`."""
    operations: list[Operation] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    dropped: tuple[int, int] | None = None
    """The crash point and the inode at which an injected I/O error made the kernel drop unsynced writes."""


def read_trace(file: BinaryIO, base: int) -> Trace:
    """Parse the trace from the file's current position. The file must stay open, because data is read from it later.

    `base` is the position in the run's output at which the tracer's journal file begins.
    """
    size = os.fstat(file.fileno()).st_size
    found = Trace(lambda length, offset: os.pread(file.fileno(), length, offset))
    at, remarked = file.tell(), set[tuple[str, str]]()
    while at < size:
        head = file.read(trace.HEAD.size)
        fields_length, length = trace.HEAD.unpack(head) if len(head) == trace.HEAD.size else (size, 0)
        data_at = at + trace.HEAD.size + fields_length
        at = data_at + length
        if at > size:
            raise Unknown("the record of the operations is incomplete; is the disk full?")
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
