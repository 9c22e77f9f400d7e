"""A virtual display, for windows on a machine that has none."""

import os
import secrets
import shutil
import signal
import struct
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from harness.errors import Unknown
from harness.process import wire
from harness.process.child import Child, Command, Sink, await_news
from harness.process.host import host
from harness.process.ledger import Ledger

PROGRAM = "Xvfb"
_START_LIMIT = 30.0
_END_LIMIT = 5.0
_LOG_LIMIT = 1 << 20
_ANY_HOST = 0xFFFF


def is_needed(env: Mapping[str, str]) -> bool:
    return host.uses_x11 and not (env.get("DISPLAY") or env.get("WAYLAND_DISPLAY"))


def is_installed() -> bool:
    return shutil.which(PROGRAM) is not None


class VirtualDisplay:
    """Xvfb, under a supervisor so that it cannot outlive us. Only who can read `folder` may connect."""

    def __init__(self, folder: Path, ledger: Ledger | None = None) -> None:
        self._authority, self._log = folder / "Xauthority", folder / "display.log"
        fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
        entry = struct.pack(">H", _ANY_HOST) + b"".join(struct.pack(">H", len(each)) + each for each in fields)
        self._authority.write_bytes(entry)
        self._log.write_bytes(b"")
        argv = [PROGRAM, "-displayfd", "1", "-auth", str(self._authority), "-nolisten", "tcp", "-noreset"]
        command = Command([*argv, "-screen", "0", "1280x800x24"], folder, os.environ)
        self._child = Child(command, Sink(self._log, 1, _LOG_LIMIT), ledger)

    def environment(self) -> dict[str, str]:
        """Waits until it takes connections, which is when it prints its number."""
        self._wait(lambda: self._printed(wire.STDOUT).endswith("\n"), _START_LIMIT)
        number = self._printed(wire.STDOUT).strip()
        if self._child.gone or not number.isdigit():
            raise Unknown(f"the virtual display ({PROGRAM}) did not start", actual=self._printed(wire.STDERR)[-500:])
        return {"DISPLAY": f":{number}", "XAUTHORITY": str(self._authority)}

    def close(self) -> None:
        try:
            self._child.signal(signal.SIGTERM)  # so that it removes its socket
            self._wait(lambda: False, _END_LIMIT)
        finally:
            self._child.close()

    def _wait(self, is_done: Callable[[], bool], limit: float) -> None:
        deadline = time.monotonic() + limit
        while not (is_done() or self._child.gone) and time.monotonic() < deadline:
            await_news([self._child], deadline - time.monotonic(), output=True)

    def _printed(self, wanted: int) -> str:
        log, printed, at = self._log.read_bytes(), b"", 0
        while at + wire.FRAME_OVERHEAD <= len(log):
            _, _, stream, length = wire.FRAME_HEAD.unpack_from(log, at)
            printed += log[at + wire.FRAME_HEAD.size :][:length] if stream == wanted else b""
            at += length + wire.FRAME_OVERHEAD
        return printed.decode(errors="replace")
