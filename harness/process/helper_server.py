"""Runs a server that the app needs, such as a display or a session bus."""

import signal
import time
from collections.abc import Callable
from pathlib import Path

from harness.errors import Unknown
from harness.process import wire
from harness.process.child import Child, Command, Sink, await_news
from harness.process.ledger import Ledger

_START_LIMIT, _END_LIMIT = 30.0, 5.0
"""The seconds that a server gets to start, and to exit after SIGTERM. Both leave room for a busy machine."""
_LOG_LIMIT = 1 << 20


class HelperServer:
    """A server that prints its address when it is ready.

    The server runs under a supervisor, so it cannot outlive the harness.
    """

    def __init__(self, command: Command, log: Path, ledger: Ledger | None) -> None:
        self._log = log
        log.write_bytes(b"")
        self._child = Child(command, Sink(log, 1, _LOG_LIMIT), ledger)
        self._address = ""

    def _await_address(self, what: str) -> str:
        if not self._address:
            self._wait(lambda: "\n" in self._printed(wire.STDOUT), _START_LIMIT)
            self._address = self._printed(wire.STDOUT).partition("\n")[0].strip()
        if self._child.gone or not self._address:
            raise Unknown(f"{what} did not start", actual=self._printed(wire.STDERR)[-500:])
        return self._address

    def close(self) -> None:
        try:
            self._child.signal(signal.SIGTERM)  # SIGTERM lets the server remove its socket file.
            self._wait(lambda: False, _END_LIMIT)
        finally:
            self._child.close()

    def _wait(self, is_done: Callable[[], bool], limit: float) -> None:
        deadline = time.monotonic() + limit
        while not (is_done() or self._child.gone) and time.monotonic() < deadline:
            await_news([self._child], deadline - time.monotonic(), output=True)

    def _printed(self, wanted: int) -> str:
        """Return all that the server has printed to the stream `wanted`."""
        log, printed, at = self._log.read_bytes(), b"", 0
        while at + wire.FRAME_OVERHEAD <= len(log):
            _, _, stream, length = wire.FRAME_HEAD.unpack_from(log, at)
            printed += log[at + wire.FRAME_HEAD.size :][:length] if stream == wanted else b""
            at += length + wire.FRAME_OVERHEAD
        return printed.decode(errors="replace")
