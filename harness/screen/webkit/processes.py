"""Follows the processes of a WebKitGTK app, and notices when a view has lost its web process.

That no web process runs proves nothing, because the app may have closed its only view. But the main process keeps
memory that it shared with a view's web process for as long as the view exists. That memory without a web process shows
that the process has died.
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
_SHARED_MEMORY = "/memfd:WebKitSharedMemory"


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
        with_views = [each for each in self._mains if any(map(_is_shared_with_a_view, host.shared_files(each)))]
        # In a Flatpak the web process is not a descendant, and the program that started it stands in for it.
        helpers = [pid for each in with_views for pid in table.family(each)[1:]]
        return bool(with_views) and not any(WEB_PROCESS in table.command_line(pid) for pid in helpers)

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


def _is_shared_with_a_view(path: str) -> bool:
    return path.startswith(_SHARED_MEMORY)
