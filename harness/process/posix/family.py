"""Finds a command's processes with psutil alone, as is necessary on macOS.

A process belongs to the command if it is in the supervisor's session, has the tag in its environment, holds a socket
that it inherited from the supervisor, or was ever seen as the child of a member. A process that loses all four of these
marks between two surveys is not found.
"""

import os
import socket
from contextlib import suppress

import psutil

from harness.process.supervisor.family import Family, Member

_STILL = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_DISK_SLEEP, psutil.STATUS_ZOMBIE)


class PortableFamily(Family):
    survey_interval = 0.05

    def __init__(self) -> None:
        # The random part is in the variable's name, so that a harness inside a harness does not replace the outer tag.
        self._tag = f"CRASH_HARNESS_FAMILY_{os.urandom(8).hex()}"
        self._known: dict[int, psutil.Process] = {}
        self._unrelated = set(psutil.pids())
        # This socket marks daemons that overwrite their environment with a title, as Redis does. It carries no data.
        self._inherited_socket = socket.socket(type=socket.SOCK_DGRAM)
        self._inherited_socket.bind(("127.0.0.1", 0))
        self._inherited_socket.set_inheritable(True)

    def tag(self) -> dict[str, str]:
        return {self._tag: "1"}

    def members(self) -> list[Member]:
        pids = set(psutil.pids())
        self._unrelated &= pids
        self._known = {pid: process for pid, process in self._known.items() if process.is_running()}
        newcomers = []
        for pid in pids - self._unrelated - self._known.keys():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                # Read the creation time inside `suppress`, because on macOS the call fails if the process has ended.
                newcomers.append((process.create_time(), pid, process))
        for _, _, process in sorted(newcomers):
            with suppress(psutil.Error, OSError):
                if self._belongs(process):
                    self._known[process.pid] = process
        members = []
        for pid, process in self._known.items():
            with suppress(psutil.Error, OSError):
                if process.status() != psutil.STATUS_ZOMBIE:
                    members.append(Member(pid, process.ppid(), os.getpgid(pid)))
        return members

    def _belongs(self, process: psutil.Process) -> bool:
        return (
            process.ppid() in self._known
            or os.getsid(process.pid) == os.getpid()
            or self._tag in process.environ()
            or self._inherited_socket.getsockname() in [each.laddr for each in process.net_connections("udp4")]
        )

    def is_still(self, pid: int) -> bool:
        try:
            return psutil.Process(pid).status() in _STILL
        except psutil.Error:
            return True

    def is_extinct(self, has_children: bool) -> bool:
        # A daemon may fork and exit after we have listed the pids, so that we see neither it nor its child. The second
        # listing finds the child.
        return not has_children and not self.members() and not self.members()
