"""The messages that the harness and a supervisor send each other through pipes.

A request is a serial number, the name of a method of the supervisor, and that method's arguments. Requests are
pickled. Replies hold only plain values and use `marshal`, because the supervisor runs beside the app, and loading a
pickle from there could run code in the harness, which is not confined.
"""

import os
import struct
from typing import NamedTuple

from harness.process.users import User
from harness.trace import Injection

STARTED, CANNOT_START, CANNOT_TRACE = range(3)
"""The outcomes of a request to start a command. STARTED comes with the pid, and the other two with a reason."""
RING_OUTPUT, RING_EXIT = b"o", b"x"
"""The bytes that a supervisor writes to its notification pipe, the bell.

RING_OUTPUT announces new output. RING_EXIT announces an exit, a query to the terminal, or lost output.
"""
_LENGTH = struct.Struct("<I")


class TraceOrders(NamedTuple):
    """Tells a tracer how to record the changes that a command makes to files."""

    trace: str
    """The file that the records are appended to."""
    root: str
    """The folder whose changes are recorded."""
    journal: str
    """The file that holds the run's output. Each record notes how long this file was."""
    injection: Injection | None
    board: str | None = None
    """An empty file that the run's tracers share. If it is given, changes are delayed as `output_first` describes."""
    ignored: list[str] | None = None
    """Regular expressions for the paths whose memory mappings need not be followed."""


LARGEST_SHADOW_COPY = 64 << 20
"""The temporary copy of a file larger than this is left empty, so that redirected writes cannot fill the disk."""


class GuardOrders(NamedTuple):
    """Tells a tracer how to treat the calls that would change a path which the app may not write to."""

    log: str
    """The file in which the refused paths are listed."""
    shadow: str | None
    """A folder for temporary copies. If it is given, forbidden writes go to copies there and are not refused."""
    originals: str
    """A folder with unchanged copies of some files, under their full paths. See `Confinement.keep_original`."""
    is_only_barrier: bool
    """Whether the kernel might allow a forbidden call if the tracer let the call through."""


class ConfinementOrders(NamedTuple):
    """Tells a supervisor process how to restrict its own writes, and so those of the commands that it starts.

    The restriction is permanent, so the supervisor is then reused only for commands with these same settings.
    """

    mechanism: str
    rules: dict[str, int]
    has_tracer: bool


class StartOrders(NamedTuple):
    """Tells a supervisor what to start. `child.Command` and `child.Sink` explain the fields that come from them."""

    program: str
    """The absolute path of the file to execute."""
    argv: list[str]
    cwd: str
    env: dict[str, str]
    terminal: tuple[int, int] | None
    echo: bool
    interactive: bool
    user: User | None
    journal: str
    source: int
    limit: int
    traced: bool
    in_step: bool
    recording: TraceOrders | None
    load_list: str | None
    guard: GuardOrders | None
    is_watched_closely: bool = False

    @property
    def needs_tracer(self) -> bool:
        return bool(self.traced or self.load_list or self.guard)


def send(descriptor: int, body: bytes) -> None:
    rest = memoryview(_LENGTH.pack(len(body)) + body)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def receive(descriptor: int) -> bytes:
    """Read the body of one message. Raise EOFError if the other side has closed the pipe."""
    (length,) = _LENGTH.unpack(_read(descriptor, _LENGTH.size))
    return _read(descriptor, length)


def _read(descriptor: int, length: int) -> bytes:
    data = b""
    while len(data) < length:
        more = os.read(descriptor, length - len(data))
        if not more:
            raise EOFError
        data += more
    return data
