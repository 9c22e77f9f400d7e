"""Records what happens to an app's processes over time: their memory, their deaths and their crash dumps."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.process import table
from harness.process.host import host
from harness.process.watch import ProcessWatch
from harness.record.usage import ProcessUsage, UsageSeries
from harness.screen.chromium.dumps import DumpFinder, FoundDump
from harness.screen.diagnose.diagnosis import Diagnosis
from harness.screen.pages.browser import Browser
from harness.screen.pages.leaks import read_allocations
from harness.screen.pages.process_sampler import role_of
from harness.screen.pages.protocol import Json, Reply
from harness.screen.pages.window import Window
from harness.signals import Signal

# The numbers below are our own choices. No standard or other program fixes them.
_INTERVAL = 0.25
"""The seconds between samples. A flood of messages can fill a renderer's heap in about a second."""
_NEARLY_FULL = 2 << 30
"""Outside a watch, a page is stalled to read its allocations only after this growth: half of V8's address space."""
_TICK = 0.02
_ROUND_INTERVAL = 2.0
_MOST_ROUNDS = 60
_MOST_ENDED = 40
_MOST_WARNINGS = 200
_OUTLIVES_BY = 0.5
"""If the main process ends within this many seconds of a helper process, the helper only ended with the app."""


@dataclass(eq=False)
class Track:
    """One process, from the first sample that saw it."""

    watch: ProcessWatch
    role: str
    kind: str
    """Chromium's name for the process's job, or else the program's name. A replacement has the same kind."""
    born: float
    seen: float
    main: "Track | None"
    cpu: float | None = None
    memory: int = 0
    memory_at_reading: int = 0
    """The memory when the pages' allocations were last read, or else at the first sample."""
    status: int | None = None
    series: UsageSeries = field(default_factory=UsageSeries)

    @property
    def has_died(self) -> bool:
        """Return whether this helper process crashed or was killed while the app ran. Renderers are left out."""
        if self.role == "renderer" or not self.main or self.main.seen < self.seen + _OUTLIVES_BY:
            return False
        if self.role == "gpu":  # Chromium never ends its GPU process while the app runs.
            return self.status != 0
        return (self.status or 0) < 0 and self.status != -Signal.SIGTERM


class AppHistory:
    """The history of one app. Call `follow` often, and `note` with each diagnosis."""

    def __init__(self, began: float) -> None:
        self.began = began
        self.browsers: list[Browser] = []
        self.living: dict[int, Track] = {}
        self.ended: list[Track] = []
        self.main: Track | None = None
        self.rounds: deque[Json] = deque(maxlen=_MOST_ROUNDS)
        """The latest samples of all processes, in the form that the probe's journal stores."""
        self.warnings: dict[str, float] = {}
        """The monotonic time at which each warning was first seen."""
        self.last_healthy: tuple[float, Diagnosis] | None = None
        self.outlived_pids: set[int] = set()
        """The processes that had ended before the latest GREEN look began, and so cannot explain a later RED."""
        self._ended_before_look: set[int] = set()
        self._finders: dict[Browser, DumpFinder] = {}
        self._listing: Reply | None = None
        self._cpu_times: dict[int, tuple[float, float]] = {}
        self._due = self._round_due = 0.0

    def close(self) -> None:
        for track in self.living.values():
            track.watch.close()

    @property
    def windows(self) -> list[Window]:
        """Return all the app's pages and frames that have a renderer, including the closed ones."""
        pages = [each for browser in self.browsers for each in browser.every_window if each.is_the_apps]
        return [part for each in pages for part in each.with_frames()]

    @property
    def tracks(self) -> list[Track]:
        return [*self.ended, *self.living.values()]

    @property
    def writes_dumps(self) -> bool:
        return any(each.are_written for each in self._finders.values())

    def dumps(self) -> list[FoundDump]:
        """Return the minidumps of the processes that were seen, oldest first."""
        return [each for browser, finder in self._finders.items() for each in finder.find(browser.seen_pids)]

    def usage(self) -> list[ProcessUsage]:
        return [ProcessUsage(pid=e.watch.pid, role=e.role, samples=e.series.samples(self.began)) for e in self.tracks]

    def note(self, diagnosis: Diagnosis) -> None:
        for warning in diagnosis.warnings[: max(_MOST_WARNINGS - len(self.warnings), 0)]:
            self.warnings.setdefault(warning, time.monotonic())
        if diagnosis.colour == "GREEN":
            self.last_healthy = time.monotonic(), diagnosis
            self.outlived_pids |= self._ended_before_look
        self._ended_before_look = {each.watch.pid for each in self.ended}

    def follow(self, browser: Browser | None, list_pids: Callable[[], list[int]] = list) -> None:
        """Take a sample if one is due. Without a browser, `list_pids` gives the processes, the main one first."""
        if browser and browser not in self.browsers:
            self.browsers.append(browser)
        if (now := time.monotonic()) < self._due or (browser and not browser.ready):
            return
        self._due = now + _INTERVAL
        if browser:
            self._find_processes(browser)
        elif not self.browsers:
            for index, pid in enumerate(list_pids()):
                if pid not in self.living and (reading := host.measure(pid)):
                    self._add(pid, table.name(pid) if index else "main", reading.name)
        self.sample()
        if now >= self._round_due:
            self._round_due = now + _ROUND_INTERVAL
            self._add_round(now, browser)
        self.read_grown_pages(_NEARLY_FULL)

    def read_grown_pages(self, least: int) -> None:
        """Read the pages' heap allocations again if a renderer's memory has grown by `least` bytes and by at least 50%.

        This is done before the watch ends because a renderer may die without warning, as when the system kills it.
        """
        renderers = [each for each in self.living.values() if each.role == "renderer"]
        if any(each.memory - each.memory_at_reading > max(least, each.memory_at_reading / 2) for each in renderers):
            read_allocations(self.windows, self.rest)
            for each in renderers:
                each.memory_at_reading = each.memory

    def rest(self, _until: float) -> None:
        """Sleep briefly, and go on with the samples. The connection's own thread receives answers meanwhile."""
        time.sleep(_TICK)
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _INTERVAL
            self.sample()

    def _find_processes(self, browser: Browser) -> None:
        if not self._listing or self._listing.done:
            self._listing = browser.list_processes()
        if browser not in self._finders and browser.is_local:
            self._finders[browser] = DumpFinder(browser.pids("browser")[0])
        for each in browser.processes if browser in self._finders else ():
            if each["id"] not in self.living and host.measure(each["id"]):
                self._add(each["id"], role_of(each), each["type"])

    def _add(self, pid: int, role: str, kind: str) -> None:
        now = time.monotonic()
        self.living[pid] = Track(ProcessWatch(pid), role, kind, now, now, None if role == "main" else self.main)
        self.main = self.living[pid] if role == "main" else self.main

    def sample(self) -> None:
        """Measure each living process, and learn the exit status of each one that has ended."""
        for pid, track in [*self.living.items()]:
            if not track.watch.is_alive():
                track.status = track.watch.status()
                track.watch.close()
                self.ended.append(self.living.pop(pid))
            elif reading := host.measure(pid):
                now = time.monotonic()
                track.series.add(now, now - track.seen, reading, reading.cpu - (track.cpu or reading.cpu))
                track.seen, track.cpu, track.memory = now, reading.cpu, reading.memory
                track.memory_at_reading = track.memory_at_reading or reading.memory
        while len(self.ended) > _MOST_ENDED:
            self.ended.remove(min(self.ended[:-1], key=lambda each: (each.has_died, each.memory)))

    def _add_round(self, now: float, browser: Browser | None) -> None:
        """Add one entry to `rounds`. For a remote app, only the CPU time that Chromium reports is known."""
        readings: list[tuple[int, str, int | None, float]] = [
            (pid, each.role, each.memory, each.cpu or 0) for pid, each in self.living.items()
        ]
        if browser and not readings:
            readings = [(each["id"], role_of(each), None, each["cpuTime"]) for each in browser.processes]
        processes = []
        for pid, role, memory, cpu_time in readings:
            then, used = self._cpu_times.get(pid, (now, 0))
            cpu = round(100 * max(cpu_time - used, 0) / (now - then), 1) if now > then else None
            processes.append({"pid": pid, "role": role, "memory_bytes": memory, "cpu_percent": cpu})
        self._cpu_times = {pid: (now, cpu_time) for pid, _, _, cpu_time in readings}
        self.rounds += [{"at": round(now - self.began, 3), "processes": processes}] if processes else []
