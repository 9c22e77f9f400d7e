"""Samples the app's processes while a window is silent, to tell a busy renderer from a stopped or an idle one.

On a crowded machine a healthy renderer is also silent and runnable, because it waits for a core. It is told from a busy
one by how long its main thread has really run since the sampling began.
"""

import time
from collections import deque
from typing import NamedTuple

from harness.process import table
from harness.process.host import host
from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.observations import ProcessSeen
from harness.screen.pages.browser import Browser
from harness.screen.pages.protocol import Json, Reply

# The numbers below are our own choices. No standard or other program fixes them.
_INTERVAL = 0.1
_SAMPLES = 10
_FEWEST_SAMPLES = 3
_SPINNING = 0.8
"""A process is spinning if it is runnable in this share of samples. Unlike CPU time, this works on a busy machine."""
_SPINNING_CPU = 0.5
"""A process whose state cannot be read counts as spinning if it uses this share of one core."""
_ENOUGH_TIME = _SPINNING_CPU * SHORTEST_HANG
"""A main thread that has run for this many seconds has had its chance to answer, however small its share of a core."""


class _CpuReading(NamedTuple):
    at: float
    cpu_time: float
    status: str | None
    main_thread: tuple[float, float] | None
    """The seconds that the main thread has run and has waited for a core, if the kernel tells them."""


def _is_starved(first: _CpuReading, last: _CpuReading, *, is_runnable: bool) -> bool:
    """Return whether the main thread wanted a core between the readings, and got too little time to be judged.

    The kernel counts a wait only once it has ended, so a thread that stays runnable also counts as waiting.
    """
    if not (first.main_thread and last.main_thread):
        return False
    ran, waited = (now - before for now, before in zip(last.main_thread, first.main_thread, strict=True))
    fair_share = _SPINNING_CPU * (last.at - first.at)
    return (is_runnable or waited > fair_share) and ran < min(fair_share, _ENOUGH_TIME)


def role_of(process: Json) -> str:
    kind: str = process["type"].lower()
    return {"browser": "main"}.get(kind, kind if kind in ("renderer", "gpu") else "utility")


class ProcessStates:
    """Classifies processes from their recent samples. A `process` is an entry of `SystemInfo.getProcessInfo`."""

    def __init__(self) -> None:
        self._samples: dict[int, deque[_CpuReading]] = {}
        self._earliest: dict[int, _CpuReading] = {}
        self._toolbars: set[int] = set()
        """The pids of the renderers that draw the browser's own interface. They are busy whenever a window opens."""

    def clear(self) -> None:
        self._samples.clear()
        self._earliest.clear()

    def add(self, process: Json, at: float, status: str | None) -> None:
        pid = process["id"]
        if status and pid not in self._samples and "--top-chrome-webui" in table.command_line(pid):
            self._toolbars.add(pid)
        reading = _CpuReading(at, process["cpuTime"], status, host.main_thread_times(pid) if status else None)
        self._samples.setdefault(pid, deque(maxlen=_SAMPLES)).append(reading)
        self._earliest.setdefault(pid, reading)

    def seen(self, process: Json) -> ProcessSeen:
        role = "utility" if process["id"] in self._toolbars else role_of(process)
        return ProcessSeen(role, process["id"], *self._state(process["id"]), process.get("program", ""))

    def _state(self, pid: int) -> tuple[str | None, float | None]:
        """Return the process's state and the share of a core that it uses. Either is None if it is not known."""
        samples = self._samples.get(pid, deque())
        if len(samples) < _FEWEST_SAMPLES:
            return None, None
        first, last = samples[0], samples[-1]
        cpu = round((last.cpu_time - first.cpu_time) / (last.at - first.at), 2)
        if last.status in ("stopped", "tracing-stop") and not cpu:
            return "stopped", cpu
        if last.status and host.tells_running_from_sleeping:
            is_runnable = sum(each.status == "running" for each in samples) >= _SPINNING * len(samples)
            if _is_starved(self._earliest[pid], last, is_runnable=is_runnable):
                return "starved", cpu
            spins = cpu > 0 and is_runnable
        else:
            spins = cpu >= _SPINNING_CPU
        return "spinning" if spins else "idle" if last.status else None, cpu


class ProcessSampler:
    """Polls the main process for its list of processes, and samples them."""

    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._states = ProcessStates()
        self._is_local: bool | None = None
        self.pulse = self._ask()
        """The reply to the latest call to the main process. If it stays pending, the main process hangs."""

    def _ask(self) -> Reply:
        self._browser.refresh_titles()
        return self._browser.list_processes()

    def is_newer_than(self, moment: float) -> bool:
        """Return whether the main process has answered a call sent after `moment`. Send such a call if needed."""
        if self.pulse.done and self.pulse.sent < moment:
            self.pulse = self._ask()
        return self.pulse.done

    def advance(self, *, closely: bool) -> None:
        """Poll the main process again if that is due. With `closely`, also sample the state of each process."""
        if self.pulse.done and time.monotonic() - self.pulse.sent > _INTERVAL:
            if closely:
                self._sample()
            else:
                self._states.clear()
            self.pulse = self._ask()

    def _sample(self) -> None:
        self._is_local = self._is_local or self._browser.is_local
        for each in self._browser.processes:
            self._states.add(each, self.pulse.sent, table.status(each["id"]) if self._is_local else None)

    def seen(self) -> tuple[ProcessSeen, ...]:
        return tuple(map(self._states.seen, self._browser.processes))
