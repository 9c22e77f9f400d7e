"""The two formats that the harness and its supervisors share: messages, and frames of output."""

import errno
import os
import struct
import time

FRAME_HEAD = struct.Struct("<dIII")
"""Time, source, stream, length. The length follows the data too, so the file reads backwards."""
FRAME_TAIL = struct.Struct("<I")
FRAME_OVERHEAD = FRAME_HEAD.size + FRAME_TAIL.size

STDOUT, STDERR, CONSOLE, FIRST_LOG = range(4)
"""Streams. A terminal is STDOUT; each followed log file has a number of its own."""
FIRST_EVENT = 0xFFFF_FF00
KEYS, ECHOED, RESIZED = range(FIRST_EVENT, FIRST_EVENT + 3)
"""Streams that are not output: what else happens on a terminal."""
SIZE = struct.Struct("<II")
"""Columns and rows."""
LINE_MODE, ECHO, SIGNAL_KEYS, MODES_UNREADABLE = 1, 2, 4, 8
"""Which of a terminal's modes have changed."""

EXECUTED, READ, HIDDEN, UNSEEN = "XRHU"
"""In a list of loads: two kinds of path, the command line of a process that bars its tracer, and a reason."""
REFUSED, MADE_TEMPORARY = "FT"
"""In a guard's list: a path that a command was not allowed to change, and one that it created in /tmp or /dev/shm."""
NOT_SHADOWED = "N"
"""In a guard's list: a path that was refused because the command cannot reach the folder of throwaway copies."""


def append_frame(descriptor: int, source: int, stream: int, data: bytes, moment: float | None = None) -> int:
    """Returns where the frame ends. One write to an O_APPEND file, so writers never interleave."""
    frame = FRAME_HEAD.pack(moment or time.monotonic(), source, stream, len(data)) + data + FRAME_TAIL.pack(len(data))
    if os.write(descriptor, frame) < len(frame):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return os.lseek(descriptor, 0, os.SEEK_CUR)
