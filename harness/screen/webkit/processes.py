"""Follows the processes of a WebKitGTK app, and notices when a view has lost its web process.

The number of web processes proves nothing, because the app may have closed a view. But the main process shares memory
with a view's web process, and keeps that memory for as long as the view exists. If no web process has that memory any
more, the view's process has died.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

from harness.process import table
from harness.process.host import host
from harness.process.watch import ProcessWatch
from harness.screen.diagnose.observations import RendererCrash
from harness.screen.pages.protocol import Json
from harness.signals import Signal

WEB_PROCESS = "WebKitWebProcess"
_NETWORK_PROCESS = "WebKitNetworkProcess"
_SHARED_MEMORY = "WebKitSharedMemory"


class Death(NamedTuple):
    noticed: float
    status: int | None
    """The exit status, or the negative number of a signal. Only Linux 6.15 and later tell it to us."""


class WebProcesses:
    """The WebKit processes among those that `list_pids` returns. Call `refresh` before reading the attributes."""

    def __init__(self, list_pids: Callable[[], list[int]]) -> None:
        self.living: dict[int, ProcessWatch] = {}
        self.death: Death | None = None
        """The latest end of a web process that was not an ordinary exit."""
        self.is_replaced = False
        """Whether a web process has started since `death`."""
        self.is_inspected = False
        """Whether the inspector follows the app's pages. Unlike shared memory, it tells which views are closed."""
        self._list_pids = list_pids
        self._mains: set[int] = set()
        self._names: dict[int, str] = {}

    def close(self) -> None:
        for watch in self.living.values():
            watch.close()

    def refresh(self) -> None:
        for pid, watch in [*self.living.items()]:
            if not watch.is_alive():
                if (status := watch.status()) != 0:
                    self.death, self.is_replaced = Death(time.monotonic(), status), False
                self.living.pop(pid).close()
        self._names = {pid: table.name(pid) for pid in self._list_pids()}
        for pid, name in self._names.items():
            if name == WEB_PROCESS and pid not in self.living and not table.is_gone(pid):
                self.living[pid], self.is_replaced = ProcessWatch(pid), True
            elif name == _NETWORK_PROCESS and (parent := table.parent_of(pid)):  # This one is never in a sandbox.
                self._mains.add(parent)
        self._mains.intersection_update(self._names)

    @property
    def are_all_dead(self) -> bool:
        """Return whether the app has a view, and no web process at all."""
        if self.living:
            return False
        with_views = [each for each in self._mains if host.shared_memory(each, _SHARED_MEMORY)]
        # In a Flatpak the web process is not a descendant, and the program that started it stands in for it.
        helpers = [pid for each in with_views for pid in table.family(each)[1:]]
        return bool(with_views) and not any(WEB_PROCESS in table.command_line(pid) for pid in helpers)

    @property
    def has_lost_a_view(self) -> bool | None:
        """Return whether one of the app's views has lost its web process, or None if it may have been closed instead.

        The main process has one writable block of shared memory for each view, even for a closed view that the app
        still holds. In most modes of drawing, it also has read-only blocks with a view's rendered frames. A closed
        view has no frames, so only a frame that no web process shares any more proves a death.
        """
        if not (self.living or self.are_all_dead):
            return False
        in_use = [host.shared_memory(pid, _SHARED_MEMORY) for pid in self.living]
        blocks = [block for pid in self._mains for block in (host.shared_memory(pid, _SHARED_MEMORY) or {}).items()]
        abandoned = [is_writable for inode, is_writable in blocks if not any(inode in (each or ()) for each in in_use)]
        # A view that has moved to a new process leaves an old frame behind, but no writable block.
        if self.living and not any(abandoned):
            return False
        shares_frames = not all(is_writable for _, is_writable in blocks)
        return not all(abandoned) if shares_frames and None not in in_use else None

    def crash(self) -> RendererCrash:
        """Return how the latest dead web process ended, with its status in the form that Chromium reports."""
        if not self.death or (status := self.death.status) is None:
            return RendererCrash(program=WEB_PROCESS)
        how = "killed" if status == -Signal.SIGKILL else "crashed"
        return RendererCrash(how, -status if status < 0 else status << 8, program=WEB_PROCESS)

    def listing(self) -> list[Json]:
        """Return the processes in the form of an answer to `SystemInfo.getProcessInfo`."""
        kinds = dict.fromkeys(self._mains, "browser") | dict.fromkeys(self.living, "renderer")
        kinds |= {pid: "network" for pid, name in self._names.items() if name == _NETWORK_PROCESS}
        return [
            {"id": pid, "type": kind, "program": self._names.get(pid, ""), "cpuTime": reading.cpu}
            for pid, kind in kinds.items()
            if (reading := host.measure(pid))
        ]
