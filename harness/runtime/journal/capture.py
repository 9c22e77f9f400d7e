"""Runs a check's helper command to its end, and returns what it printed without adding that to the run's output."""

import itertools
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from harness.errors import NoAnswer, Unknown
from harness.process import wire
from harness.process.child import Child, Command, Sink, await_news
from harness.process.ledger import Ledger
from harness.runtime.clock import require_seen_in_time
from harness.runtime.journal.file import Journal, plain_lines
from harness.units import show_duration
from harness.wording import clip

LIMIT = 16 << 20
"""The most bytes of output that are captured by default. The output is held in memory, so it needs a limit."""
_TICK = 0.02
"""The most seconds between two calls of `meanwhile`."""


@dataclass(frozen=True)
class Captured:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def lines(self) -> list[str]:
        """The lines of standard output, without terminal escapes."""
        return plain_lines(self.stdout.removesuffix(b"\n")) if self.stdout else []

    @property
    def last_words(self) -> str | None:
        """The last five lines of standard error, or of standard output if there was no error output."""
        lines = [line for line in plain_lines((self.stderr or self.stdout)[-4096:]) if line.strip()]
        return "\n".join(map(clip, lines[-5:])) or None


def capture(
    command: Command,
    deadline: float,
    scratch: Path,
    ledger: Ledger,
    meanwhile: Callable[[], None] = lambda: None,
    before_kill: Callable[[Child], None] = lambda _: None,
    limit: int = LIMIT,
) -> Captured:
    """Run the command and return its status and output. Raise `NoAnswer` if it is still running at the deadline.

    `meanwhile` is called regularly during the wait, and may itself call `capture`. `before_kill` is called just before
    the command's remaining processes are killed.
    """
    began = time.monotonic()
    path = next(path for depth in itertools.count() if not (path := scratch / f"captured-{depth}").exists())
    with closing(Journal(path)) as journal, ExitStack() as stack:
        stack.callback(path.unlink)
        with closing(Child(command, Sink(journal.path, 1, limit), ledger)) as child, ExitStack() as ending:
            ending.callback(before_kill, child)
            while child.status is None and not child.lost:
                if time.monotonic() > deadline:
                    raise NoAnswer(f"{clip(str(command), 120)} did not end within {show_duration(deadline - began)}")
                meanwhile()
                await_news([child], min(deadline - time.monotonic(), _TICK), output=False)
            require_seen_in_time(deadline, f"{clip(str(command), 120)} ended")
            status = child.status
        if child.lost or status is None:
            raise Unknown(f"not all the output of {clip(str(command), 120)} was kept: {child.lost}")
        streams = {wire.STDOUT: bytearray(), wire.STDERR: bytearray()}
        for frame in journal.frames(0, journal.now()):
            streams[frame.stream] += frame.data
    return Captured(status, bytes(streams[wire.STDOUT]), bytes(streams[wire.STDERR]))
