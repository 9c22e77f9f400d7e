"""A virtual display, for windows on a machine that has none, and a session bus to go with it."""

import os
import re
import secrets
import shutil
import signal
import struct
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from html import escape
from pathlib import Path

from harness.errors import Unknown
from harness.process import wire
from harness.process.child import Child, Command, Sink, TraceOrders, await_news
from harness.process.host import host
from harness.process.ledger import Ledger
from harness.process.users import User

PROGRAM = "Xvfb"
BUS_PROGRAM = "dbus-daemon"
_START_LIMIT = 30.0
_END_LIMIT = 5.0
_LOG_LIMIT = 1 << 20
_ANY_HOST = 0xFFFF
_PORTAL = rb"(?m)^Name=org\.freedesktop\.(impl\.)?portal\."
_BUS_CONFIG = """\
<busconfig>
  <type>session</type>
  <listen>unix:abstract=crash-harness-{}</listen>
  <auth>EXTERNAL</auth>
  <keep_umask/>
  <servicedir>{}</servicedir>
  <servicedir>{}</servicedir>
  <policy context="default">
    <allow own="*"/>
    <allow eavesdrop="true"/>
    <allow send_destination="*" eavesdrop="true"/>
  </policy>
  <limit name="max_match_rules_per_connection">50000</limit>
  <limit name="max_replies_per_connection">50000</limit>
</busconfig>
"""


def is_needed(env: Mapping[str, str]) -> bool:
    return host.uses_x11 and not (env.get("DISPLAY") or env.get("WAYLAND_DISPLAY"))


def is_installed() -> bool:
    return shutil.which(PROGRAM) is not None


class _Server:
    """Under a supervisor, so that it cannot outlive us. It prints its address once it takes connections."""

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


class VirtualDisplay(_Server):
    """Xvfb. Only we, and `user`, may connect."""

    def __init__(self, folder: Path, ledger: Ledger | None = None, user: User | None = None) -> None:
        if host.has_private_network:  # Xvfb would take a display in use for free, and replace its socket
            raise Unknown("a virtual display cannot start in a network namespace")
        self._authority = folder / "Xauthority"
        fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
        entry = struct.pack(">H", _ANY_HOST) + b"".join(struct.pack(">H", len(each)) + each for each in fields)
        self._authority.touch(0o600)
        self._authority.write_bytes(entry)
        if user:
            os.chown(self._authority, user.uid, user.gid)
            folder.chmod(0o711)
        argv = [PROGRAM, "-displayfd", "1", "-auth", str(self._authority), "-nolisten", "tcp", "-noreset"]
        # A screen that has gone dark to save power would look like the app's fault.
        command = Command([*argv, "-s", "0", "-screen", "0", "1280x800x24"], folder, os.environ)
        super().__init__(command, folder / "display.log", ledger)

    def environment(self) -> dict[str, str]:
        """Waits until it takes connections."""
        number = self._await_address(f"the virtual display ({PROGRAM})")
        return {"DISPLAY": f":{number}", "XAUTHORITY": str(self._authority)}


class SessionBus(_Server):
    """A session bus for one run. With none, GTK and Qt apps start one that outlives them.

    It starts the machine's services on demand, but no desktop portal, whose file system stays mounted after a kill.
    """

    def __init__(self, template: Command, log: Path, ledger: Ledger | None = None) -> None:
        """Start the bus with all of `template` but its `argv`. The configuration is written into `template.cwd`."""
        env, services, config = template.env, template.cwd / "services", template.cwd / "bus.conf"
        services.mkdir(exist_ok=True)
        for shared in reversed((env.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":")):
            for service in filter(Path.is_file, Path(shared, "dbus-1/services").glob("*.service")):
                if not re.search(_PORTAL, text := service.read_bytes()):
                    (services / service.name).write_bytes(text)
        own = os.path.join(env.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "dbus-1/services")
        config.write_bytes(os.fsencode(_BUS_CONFIG.format(secrets.token_hex(8), escape(own), escape(str(services)))))
        argv = [BUS_PROGRAM, f"--config-file={config}", "--nofork", "--print-address"]
        super().__init__(replace(template, argv=argv, env={**env, "GVFS_DISABLE_FUSE": "1"}), log, ledger)

    def record(self, orders: TraceOrders) -> None:
        self._child.record(orders)

    def environment(self) -> dict[str, str]:
        """Waits until it takes connections."""
        return {"DBUS_SESSION_BUS_ADDRESS": self._await_address(f"the session bus ({BUS_PROGRAM})")}
