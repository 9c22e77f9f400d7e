"""Finds running Chromium apps and their debugging ports in the process table. It connects to nothing."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.process import table
from harness.screen.pages.protocol import Endpoint
from harness.wording import clip

_PORT_SWITCH = re.compile(r"--remote-debugging-port[= ](\d+)")
_QT_SETTING = "QTWEBENGINE_REMOTE_DEBUGGING"
_BROWSER = re.compile(
    r"(google[- ])?chrome( .*|-(stable|beta|unstable))?|chromium(-browser)?|msedge|microsoft[- ]edge.*"
    r"|brave([- ]browser.*)?|vivaldi(-bin)?|opera|arc",
    re.IGNORECASE,
)
_AS_AN_APP = re.compile(r" --(app=|app-id=|kiosk\b)")
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Candidate:
    """A running Chromium main process that listens on a debugging port."""

    pid: int
    name: str
    endpoint: Endpoint
    is_browser: bool

    def __str__(self) -> str:
        return f"{clip(self.name, 60)} (pid {self.pid}, port {self.endpoint.port})"


@dataclass(frozen=True)
class Invocation:
    """The program and the arguments of a process. Electron reorders the arguments when an app starts itself again."""

    program: str
    arguments: frozenset[str]

    def is_repeated_by(self, pid: int) -> bool:
        other = None if table.is_chromium_helper(pid) else invocation_of(pid)
        return bool(other and other.program == self.program and other.arguments >= self.arguments)


def invocation_of(pid: int) -> Invocation | None:
    with suppress(psutil.Error):
        return Invocation(psutil.Process(pid).exe(), frozenset(table.command_line(pid).split()[1:]))
    return None


def own_processes() -> list[int]:
    """Return the pids of all processes that belong to the current user."""
    owners = {each.pid: each.info["username"] for each in psutil.process_iter(["username"])}
    return [pid for pid, owner in owners.items() if owner == owners[os.getpid()]]


def candidates(pids: Iterable[int], port: int | None = None) -> list[Candidate]:
    """Return the Chromium main processes among `pids` that listen on a debugging port, or on `port` if given."""
    among = set(pids)
    helpers = {pid: table.parent_of(pid) for pid in among if table.is_chromium_helper(pid)}
    # The setuid sandbox puts a wrapper between the main process and a helper. The wrapper looks like a helper too.
    mains = {parent for parent in helpers.values() if parent and parent in among and parent not in helpers}
    found = []
    for main in sorted(each for each in mains if not port or table.listening_addresses(each, port)):
        with suppress(psutil.Error):
            process = psutil.Process(main)
            if endpoint := _debugging_endpoint(process):
                is_browser = bool(_BROWSER.fullmatch(process.name())) and not _AS_AN_APP.search(
                    table.command_line(main)
                )
                found.append(Candidate(main, process.name(), endpoint, is_browser))
    return found


def _debugging_endpoint(main: psutil.Process) -> Endpoint | None:
    """Return the address of the process's debugging port, if it has one.

    An app may listen on other ports too. So a port counts only if the app's switches, environment or profile also name
    it.
    """
    listening = {
        each.laddr.port: each.laddr.ip
        for each in main.net_connections("tcp")
        if each.status == psutil.CONN_LISTEN and each.laddr
    }
    pids = table.family(main.pid)
    # Renderers inherit the switch, even one that the app added in its own code.
    named = [int(port) for pid in pids for port in _PORT_SWITCH.findall(table.command_line(pid))]
    with suppress(psutil.Error, KeyError, ValueError):
        named.append(int(main.environ()[_QT_SETTING].rpartition(":")[2]))
    if 0 in named:
        for profile in table.chromium_profiles(pids):
            with suppress(OSError, ValueError, IndexError):
                named.append(int(Path(profile, "DevToolsActivePort").read_text().split()[0]))
        named += list(listening) if len(listening) == 1 else []
    return next((Endpoint(_LOOPBACK.get(listening[p], listening[p]), p) for p in named if p in listening), None)
