"""Manages a command's terminal: sets its size and modes, separates echo from output, and notices the app's queries."""

import re
import termios
import time

from harness.process import wire

_ECHO_COMES_WITHIN = 1.0
"""The seconds after which we no longer expect an echo. The kernel normally echoes at once."""


class Terminal:
    def __init__(self, descriptor: int, columns: int, rows: int, echo: bool) -> None:
        self._descriptor = descriptor
        self.resize(columns, rows)
        modes = termios.tcgetattr(descriptor)
        modes[3] = modes[3] | termios.ECHO if echo else modes[3] & ~termios.ECHO
        modes[3] |= termios.NOFLSH  # Without this, Ctrl-C would discard output that we have not read yet.
        termios.tcsetattr(descriptor, termios.TCSANOW, modes)
        self._first_modes, self._echoes = modes[3], echo
        self._echo_due: list[tuple[float, bytes]] = []
        self._unfinished = b""
        self.queries = 0

    def resize(self, columns: int, rows: int) -> None:
        termios.tcsetwinsize(self._descriptor, (rows, columns))

    def changed_modes(self) -> int:
        """Return which of the terminal's modes have changed since the start, as flags from the `wire` module."""
        try:
            changed = termios.tcgetattr(self._descriptor)[3] ^ self._first_modes
        except termios.error:  # The terminal has been hung up.
            return wire.MODES_UNREADABLE
        flags = {termios.ICANON: wire.LINE_MODE, termios.ECHO: wire.ECHO, termios.ISIG: wire.SIGNAL_KEYS}
        return sum(ours for theirs, ours in flags.items() if changed & theirs)

    def expect_echo(self, keys: bytes) -> None:
        """Note the echo that these keys will cause, so that `sort` does not mistake it for the app's own output."""
        if not self._echoes or self.changed_modes() & (wire.ECHO | wire.MODES_UNREADABLE):
            return
        shown = {byte: b"^%c" % (byte + 64) for byte in range(32)} | {4: b"", 9: b"\t", 10: b"\r\n", 13: b"\r\n"}
        lines = b"".join(shown.get(byte, b"%c" % byte) for byte in keys).splitlines(keepends=True)
        self._echo_due += [(time.monotonic() + _ECHO_COMES_WITHIN, line) for line in lines]

    def sort(self, data: bytes) -> list[tuple[int, bytes]]:
        """Split data from the terminal into the app's output and the echo of keys. Return each part with its stream."""
        parts = []
        if self._echo_due:
            self._echo_due = [each for each in self._echo_due if each[0] > time.monotonic()]
        while self._echo_due and self._echo_due[0][1] in data:
            before, echo, data = data.partition(self._echo_due.pop(0)[1])
            parts += [(wire.STDOUT, before), (wire.ECHOED, echo)]
        parts.append((wire.STDOUT, data))
        for stream, part in parts:
            if stream == wire.STDOUT and (self._unfinished or b"\x1b" in part):
                self._look_for_queries(self._unfinished + part)
        return [part for part in parts if part[1]]

    def _look_for_queries(self, data: bytes) -> None:
        end = max((found.end() for found in re.finditer(wire.QUERY, data)), default=0)
        self.queries += bool(end)
        rest = data[max(end, len(data) - wire.LONGEST_QUERY) :]
        self._unfinished = rest if b"\x1b" in rest else b""
