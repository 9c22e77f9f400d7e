"""The supervisor's end of a terminal: its size and modes, its echo, and the app's questions to it."""

import re
import termios
import time

from harness.process import wire

_ECHO_COMES_WITHIN = 1.0
_LONGEST_QUERY = 256
_QUERY = (
    rb"\x1b(?:\[[>=]?0?c"  # what kind of terminal
    rb"|\[\??\d+n"  # where the cursor is
    rb"|\[\??\d+\$p"  # whether a mode is on
    rb"|\[>0?q|\[1[4689]t"  # its version, its size
    rb"|\]\d+(?:;\d+)?;\?(?:\x07|\x1b\\)"  # a colour
    rb"|P[$+]q[^\x1b]*\x1b\\)"  # a setting, a capability
)


class Terminal:
    def __init__(self, descriptor: int, columns: int, rows: int, echo: bool) -> None:
        self._descriptor = descriptor
        self.resize(columns, rows)
        modes = termios.tcgetattr(descriptor)
        modes[3] = modes[3] | termios.ECHO if echo else modes[3] & ~termios.ECHO
        modes[3] |= termios.NOFLSH  # or a Ctrl-C would throw away output that we have not read yet
        termios.tcsetattr(descriptor, termios.TCSANOW, modes)
        self._first_modes, self._echoes = modes[3], echo
        self._echo_due: list[tuple[float, bytes]] = []
        self._unfinished = b""
        self.queries = 0

    def resize(self, columns: int, rows: int) -> None:
        termios.tcsetwinsize(self._descriptor, (rows, columns))

    def changed_modes(self) -> int:
        try:
            changed = termios.tcgetattr(self._descriptor)[3] ^ self._first_modes
        except termios.error:  # it was hung up
            return wire.MODES_UNREADABLE
        flags = {termios.ICANON: wire.LINE_MODE, termios.ECHO: wire.ECHO, termios.ISIG: wire.SIGNAL_KEYS}
        return sum(ours for theirs, ours in flags.items() if changed & theirs)

    def expect_echo(self, keys: bytes) -> None:
        """What the system echoes belongs on the screen, but must not pass for something that the app printed."""
        if not self._echoes or self.changed_modes() & (wire.ECHO | wire.MODES_UNREADABLE):
            return
        shown = {byte: b"^%c" % (byte + 64) for byte in range(32)} | {4: b"", 9: b"\t", 10: b"\r\n", 13: b"\r\n"}
        lines = b"".join(shown.get(byte, b"%c" % byte) for byte in keys).splitlines(keepends=True)
        self._echo_due += [(time.monotonic() + _ECHO_COMES_WITHIN, line) for line in lines]

    def sort(self, data: bytes) -> list[tuple[int, bytes]]:
        """What was read from it, by stream."""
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
        end = max((found.end() for found in re.finditer(_QUERY, data)), default=0)
        self.queries += bool(end)
        rest = data[max(end, len(data) - _LONGEST_QUERY) :]
        self._unfinished = rest if b"\x1b" in rest else b""
