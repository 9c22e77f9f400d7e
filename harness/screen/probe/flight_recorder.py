"""Implements `probe --watch`, which stays attached until the first RED and records what led up to it."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import psutil

from harness.process.watch import ProcessWatch
from harness.screen.chromium.browser import Browser
from harness.screen.chromium.dumps import DumpFinder, FoundDump
from harness.screen.chromium.examine import Examination
from harness.screen.chromium.process_sampler import is_local, role_of
from harness.screen.chromium.protocol import Json
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import PATIENCE
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose
from harness.screen.diagnose.observations import AppSeen
from harness.screen.probe.outcome import ProbeResult
from harness.signals import show_status
from harness.units import show_duration
from harness.wording import plural

# The numbers below are our own choices. No standard or other program fixes them.
SAMPLE_INTERVAL = 2.0
MOST_SAMPLES = 60
_LOOK_INTERVAL = 1.0
_CRASH_EVIDENCE_WAIT = 3.0
"""The longest wait, in seconds, for a minidump or an exit status to appear after a crash."""


class FlightRecorder:
    """Examines an app repeatedly, and samples its memory and CPU use. Create `browser` with `resident=True`."""

    def __init__(self, browser: Browser, wanted: ScreenCriteria, *, launched: bool, patience: float = PATIENCE) -> None:
        self.samples: deque[Json] = deque(maxlen=MOST_SAMPLES)
        self._browser, self._wanted, self._launched, self._patience = browser, wanted, launched, patience
        self._began = self._sample_due = time.monotonic()
        self._cpu_times: dict[int, tuple[float, float]] = {}
        self._main: ProcessWatch | None = None
        self._main_status: int | None = None
        self._dumps: DumpFinder | None = None
        self._pids: set[int] = set()
        """The pids of all the app's processes that were seen since the latest GREEN verdict."""

    def record(self, duration: float) -> ProbeResult:
        """Watch the app for `duration` seconds or until the first RED. The result of a RED includes a journal."""
        try:
            diagnosis = self._watch(self._began + duration)
            if self._browser.connection.lost and self._main:
                diagnosis = self._await_exit(self._main) or diagnosis
        finally:
            if self._main:
                self._main.close()
        watched = (
            f"watched for {show_duration(time.monotonic() - self._began)}, {plural(len(self.samples), 'sample')} kept"
        )
        outcome = ProbeResult(diagnosis, [watched])
        if diagnosis.colour == "RED":
            self._add_journal(outcome)
        return outcome

    def _watch(self, end: float) -> Diagnosis:
        browser = self._browser
        while True:
            is_last = time.monotonic() >= end
            examination = Examination(browser, self._wanted, launched=self._launched, crashes_since=self._began)
            diagnosis = examination.run(time.monotonic() + self._patience, self._pause)
            # A window that its user has minimised is no black screen, and may come back.
            is_put_away = diagnosis.cause == "no-window" and diagnosis.seen.windows
            if is_last or diagnosis.cause == "no-cdp" or (diagnosis.colour == "RED" and not is_put_away):
                return diagnosis
            self._pids = {each["id"] for each in browser.processes}
            self._wait(self._is_eventful, min(time.monotonic() + _LOOK_INTERVAL, end))

    def _is_eventful(self) -> bool:
        windows = self._browser.windows(self._wanted.window)
        return bool(self._browser.connection.lost) or any(each.crashed_at > self._began for each in windows)

    def _wait(self, is_done: Callable[[], object], deadline: float) -> None:
        while not is_done() and time.monotonic() < deadline:
            self._pause(deadline)

    def _pause(self, until: float) -> None:
        browser = self._browser
        self._pids.update(each["id"] for each in browser.processes)
        if browser.ready and not browser.connection.lost and time.monotonic() >= self._sample_due:
            self._sample_due = max(self._sample_due + SAMPLE_INTERVAL, time.monotonic() + SAMPLE_INTERVAL / 2)
            if not self._main and is_local(browser):
                self._main = ProcessWatch(main := browser.pids("browser")[0])
                self._dumps = DumpFinder(main)
            self._sample()
        browser.pause(until)

    def _sample(self) -> None:
        """Record each process's memory and CPU use.

        For a remote app, only the CPU time that Chromium reports is known.
        """
        now, processes, cpu_times = time.monotonic(), [], {}
        for each in self._browser.processes:
            pid, memory, cpu_time = each["id"], None, each["cpuTime"]
            if self._main:
                with suppress(psutil.Error):
                    process = psutil.Process(pid)
                    memory, cpu_time = process.memory_info().rss, sum(process.cpu_times()[:2])
            then, used = self._cpu_times.get(pid, (now, 0))
            cpu = round(100 * max(cpu_time - used, 0) / (now - then), 1) if now > then else None
            cpu_times[pid] = now, cpu_time
            processes.append({"pid": pid, "role": role_of(each), "memory_bytes": memory, "cpu_percent": cpu})
        self._cpu_times = cpu_times
        self.samples.append({"at": round(now - self._began, 3), "processes": processes})

    def _await_exit(self, main: ProcessWatch) -> Diagnosis | None:
        self._wait(lambda: not main.is_alive(), time.monotonic() + _CRASH_EVIDENCE_WAIT)
        if main.is_alive():
            return None
        status = self._main_status = main.status()
        ending = "has ended; this system tells only its parent how" if status is None else show_status(status)
        return diagnose(AppSeen(exited=f"the main process (pid {main.pid}) {ending}", launched=self._launched))

    def _add_journal(self, outcome: ProbeResult) -> None:
        """Add the journal to a RED result, and also the minidump if a process crashed and wrote one."""
        diagnosis, window = outcome.diagnosis, outcome.diagnosis.window
        crash = window.crash if window else None
        ending: Json | None = None
        if crash:
            ending = {"process": "renderer", "status": crash.status, "code": crash.code}
        elif diagnosis.cause == "app-exited":
            ending = {"process": "main", "status": "exited", "code": self._main_status}
        outcome.journal = {"at": round(time.monotonic() - self._began, 3), "exit": ending, "samples": [*self.samples]}
        if not ending or (crash and crash.status == "killed") or not (found := self._await_dump()):
            return
        outcome.dump = found
        outcome.notes += ["minidump:", f"  {found.dump}"]
        if crash and found.dump.out_of_memory and sum(bool(each.crash) for each in diagnosis.seen.windows) == 1:
            crash = replace(crash, out_of_memory=True)
            windows = tuple(replace(each, crash=crash) if each is window else each for each in diagnosis.seen.windows)
            outcome.diagnosis = diagnose(replace(diagnosis.seen, windows=windows))

    def _await_dump(self) -> FoundDump | None:
        """Wait briefly for a minidump from one of the processes seen since the latest GREEN verdict, and return it."""
        if not (self._dumps and self._dumps.are_written):
            return None
        deadline = time.monotonic() + _CRASH_EVIDENCE_WAIT
        while not (found := self._dumps.newest(self._pids)) and time.monotonic() < deadline:
            time.sleep(0.05)
        return found
