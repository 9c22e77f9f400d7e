"""A D-Bus session bus that belongs to one run."""

import os
import re
import secrets
from dataclasses import replace
from html import escape
from pathlib import Path

from harness.process.child import Command
from harness.process.helper_server import HelperServer
from harness.process.ledger import Ledger
from harness.process.messages import TraceOrders

BUS_PROGRAM = "dbus-daemon"
_PORTAL = rb"(?m)^Name=org\.freedesktop\.(impl\.)?portal\."
"""Matches the service file of a desktop portal."""
_BUS_CONFIG = """\
<busconfig>
  <type>session</type>
  <listen>unix:abstract=crash-harness-{}</listen>
  <auth>EXTERNAL</auth>
  <keep_umask/>
  <servicedir>{}</servicedir>
  <servicedir>{}</servicedir>
  <policy context="default">
    <allow user="root"/>
    <allow own="*"/>
    <allow eavesdrop="true"/>
    <allow send_destination="*" eavesdrop="true"/>
  </policy>
  <limit name="max_match_rules_per_connection">50000</limit>
  <limit name="max_replies_per_connection">50000</limit>
</busconfig>
"""


class SessionBus(HelperServer):
    """A private session bus. Without a bus, GTK and Qt apps start one themselves, which outlives them.

    The bus starts the machine's services on demand, except for desktop portals, because a portal's file system stays
    mounted after a kill.
    """

    def __init__(self, template: Command, log: Path, ledger: Ledger | None = None) -> None:
        """Start the bus with every setting of `template` except `argv`. Write its configuration into `template.cwd`."""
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
        """Wait until the bus accepts connections, and return the variable that an app needs to use it."""
        return {"DBUS_SESSION_BUS_ADDRESS": self._await_address(f"the session bus ({BUS_PROGRAM})")}
