"""The formats of the files that a supervisor writes and the harness reads: the output journal and lists of paths."""

import errno
import os
import struct
import time

FRAME_HEAD = struct.Struct("<dIII")
"""The start of a frame in the journal: its time, source, stream and the length of its data."""
FRAME_TAIL = struct.Struct("<I")
"""The end of a frame repeats the length, so that the journal can be read backwards."""
FRAME_OVERHEAD = FRAME_HEAD.size + FRAME_TAIL.size

STDOUT, STDERR, CONSOLE, FIRST_LOG = range(4)
"""The streams of output. A terminal counts as STDOUT. Log files are numbered from FIRST_LOG upwards."""
FIRST_EVENT = 0xFFFF_FF00
KEYS, ECHOED, RESIZED = range(FIRST_EVENT, FIRST_EVENT + 3)
"""The streams that record events on a terminal: typed keys, the terminal's echo of them, and changes of size."""
SIZE = struct.Struct("<II")
"""The data of a RESIZED frame: columns and rows."""
LINE_MODE, ECHO, SIGNAL_KEYS, MODES_UNREADABLE = 1, 2, 4, 8
"""The flags that say which of a terminal's modes have changed."""
LONGEST_QUERY = 256
"""How many bytes to keep from the end of one read, in case a query continues in the next."""
QUERY = (
    rb"\x1b(?:\[[>=]?0?c"  # The app asks for the terminal's type.
    rb"|\[\??\d+n"  # The app asks for the cursor's position.
    rb"|\[\??\d+\$p"  # The app asks whether a mode is on.
    rb"|\[>0?q|\[1[4689]t"  # The app asks for the terminal's version or size.
    rb"|\]\d+(?:;\d+)?;\?(?:\x07|\x1b\\)"  # The app asks for a colour.
    rb"|P[$+]q[^\x1b]*\x1b\\)"  # The app asks for a setting or a capability.
)
"""Matches the escape sequences to which an app expects an answer from its terminal."""

EXECUTED, READ, HIDDEN, UNSEEN = "XRHU"
"""The kinds of entry in a list of loaded files.

EXECUTED is a path that was executed, and READ is a path that was read. HIDDEN is the command line of a process that
hides from the tracer, and UNSEEN is any other reason why the list may be incomplete.
"""
LOOKED_UP, LISTED, LIBRARY_FOLDER = "LDE"
"""The further kinds of entry for a command that was started with `is_watched_closely`.

LOOKED_UP is a path that a process named, whether or not it exists. LISTED is a folder whose entries were read.
LIBRARY_FOLDER is a folder in the LD_LIBRARY_PATH of some program.
"""
NAMED, STARTED, PRINTED, PIPED, ENDED = "CSPQZ"
"""The kinds of entry about one process of a command that was started with `is_watched_closely`.

The text is the pid, a space, and a value. For NAMED the value is the process's name, and for STARTED a program that it
ran. For PRINTED it is text written to the terminal or standard error, and for PIPED text written to any other standard
output. For ENDED it is the exit status.
"""
REFUSED, MADE_TEMPORARY = "FT"
"""The kinds of entry in the log of a `WriteGuard`.

REFUSED is a path whose change was refused, and MADE_TEMPORARY is a path that was created in /tmp or /dev/shm.
"""
NOT_SHADOWED = "N"
"""The entry in a `WriteGuard` log for a forbidden write that should have gone to a temporary copy, but could not."""


def append_frame(descriptor: int, source: int, stream: int, data: bytes, moment: float | None = None) -> int:
    """Append a frame to the journal, and return the offset of its end.

    The journal is open with O_APPEND and the frame is one write, so frames from different writers never interleave.
    """
    frame = FRAME_HEAD.pack(moment or time.monotonic(), source, stream, len(data)) + data + FRAME_TAIL.pack(len(data))
    if os.write(descriptor, frame) < len(frame):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return os.lseek(descriptor, 0, os.SEEK_CUR)
