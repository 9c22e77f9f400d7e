"""Finds the WebKit inspectors that running processes serve. It connects to nothing."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil

from harness.process import table
from harness.process.host import host
from harness.screen.pages.protocol import Endpoint

VARIABLE = "WEBKIT_INSPECTOR_HTTP_SERVER"
"""WebKitGTK serves its inspector at the ADDRESS:PORT in this variable, even if the app has its developer tools off."""
OTHER_VARIABLE = "WEBKIT_INSPECTOR_SERVER"
"""A developer sets this to inspect from another WebKit browser. WebKit ignores it if `VARIABLE` is set too."""
_LOOPBACK = {"127.0.0.1": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::1": "::1", "::": "::1"}


class Inspector(NamedTuple):
    pid: int
    """The app's main process, which serves the inspector."""
    endpoint: Endpoint

    def __str__(self) -> str:
        return f"{table.name(self.pid)} (pid {self.pid}, port {self.endpoint.port})"

    def count_clients(self) -> int:
        """Return the number of open connections. A page takes one client, and a second one silences the first."""
        with suppress(psutil.Error):
            connections = psutil.Process(self.pid).net_connections("tcp")
            served = [each for each in connections if each.laddr and each.laddr.port == self.endpoint.port]
            return sum(each.status == psutil.CONN_ESTABLISHED for each in served)
        return 0


def port_in(address: str) -> int | None:
    """Return the port of a value of `VARIABLE`, or None if it has none."""
    port = address.rpartition(":")[2]
    return int(port) if port.isdecimal() and len(port) <= 5 and 0 < int(port) < 1 << 16 else None


def free_inspectors(pids: Iterable[int]) -> list[Inspector]:
    """Return the inspectors that these processes serve on loopback, except those that a developer is using."""
    among, found = set(pids), set()
    for pid in among:
        if port := port_in(host.environment_of(pid).get(VARIABLE, "")):
            # If the app sets the variable in its own code, only the environment of its children shows it.
            for server in among.intersection([pid, table.parent_of(pid)]):
                addresses = filter(None, map(_LOOPBACK.get, table.listening_addresses(server, port)))
                found |= {Inspector(server, Endpoint(each, port)) for each in addresses}
    return sorted(each for each in found if not each.count_clients())
