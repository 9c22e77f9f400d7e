"""Observes all the windows of an app at once, until the cause is settled or time is up."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from harness.screen.causes import SHORTEST_HANG
from harness.screen.chromium.browser import Browser
from harness.screen.chromium.cdp import Reply
from harness.screen.chromium.look import Looks, Wanted
from harness.screen.chromium.vitals import Vitals
from harness.screen.diagnosis import Diagnosis, diagnose, judge_window
from harness.screen.observations import AppSeen

_WORRY = 0.3
_STACK_LIMIT = 1.0
_WILL_NOT_PASS = ("debugger-paused", "load-failed")


class Examination:
    """`crashes_since`: a crash after that moment counts even if the app has reloaded the window by now."""

    def __init__(self, browser: Browser, wanted: Wanted, *, launched: bool, crashes_since: float = math.inf) -> None:
        self._browser, self._wanted, self._launched = browser, wanted, launched
        self.is_settled = False
        """Waiting longer is pointless."""
        self.is_chromium = launched
        """The port is known to be a debugging port, so silence on it is the app's."""
        self._crashes_since = crashes_since
        self._looks: dict[str, Looks] = {}
        self._vitals: Vitals | None = None
        self._gpu: Reply | None = None
        self._unwell: set[str] = set()

    def run(self, deadline: float, pause: Callable[[float], None]) -> Diagnosis:
        while True:
            diagnosis = self.step()
            if self.is_settled or self._browser.connection.lost or time.monotonic() >= deadline:
                return self.with_stack(diagnosis, pause)
            pause(deadline)

    def with_stack(self, diagnosis: Diagnosis, pause: Callable[[float], None]) -> Diagnosis:
        """Only after the verdict: while it is paused, a hung page answers all that it has been asked."""
        if diagnosis.cause != "renderer-busy" or not self._browser.resident:
            return diagnosis
        seen = list(diagnosis.seen.windows)
        for index, looks in enumerate(self._looks.values()):
            if seen[index] is diagnosis.window and looks.window.sample_stack():
                deadline = time.monotonic() + _STACK_LIMIT
                while not looks.window.stack and time.monotonic() < deadline:
                    pause(deadline)
                seen[index] = replace(seen[index], stack=looks.window.stack)
        return diagnose(replace(diagnosis.seen, windows=tuple(seen)))

    def step(self) -> Diagnosis:
        """The cause as things stand."""
        # Titles, processes and how a renderer ended are all in by the main process's next answer.
        latest_crash = max((each.crashed_at for each in self._browser.windows()), default=0)
        is_current = bool(self._vitals and self._vitals.is_newer_than(latest_crash))
        diagnosis = diagnose(self._observe())
        self.is_settled = is_current and self._is_final(diagnosis)
        return diagnosis

    def _is_final(self, diagnosis: Diagnosis) -> bool:
        if diagnosis.cause == "renderer-crashed":
            return True
        if any(each.is_waiting and each.window.visible is not False for each in self._looks.values()):
            return False
        if diagnosis.cause == "healthy":  # a window that was hidden last time may be in front by now
            return not any(each.is_waiting and each.is_young for each in self._looks.values())
        return diagnosis.cause in _WILL_NOT_PASS

    def _observe(self) -> AppSeen:
        browser, connection, pattern = self._browser, self._browser.connection, self._wanted.window
        app = AppSeen(launched=self._launched, picked=pattern.pattern if pattern else None)
        if connection.lost:
            return replace(app, unreachable=connection.lost)
        if not browser.ready:
            if connection.product is None and not self.is_chromium:
                silence = "accepts connections but says nothing" if connection.accepted else "does not answer"
                return replace(app, unreachable=f"{connection.endpoint} {silence}")
            return replace(app, silent_for=time.monotonic() - browser.began)
        vitals = self._vitals = self._vitals or Vitals(browser)
        windows = browser.windows(pattern)
        self._looks = {each.id: self._looks.get(each.id) or Looks(each, self._wanted) for each in windows}
        for key, looks in self._looks.items():
            looks.advance(again=key in self._unwell)
        seen = tuple(each.seen(self._crashes_since) for each in self._looks.values())
        vitals.advance(closely=any(max(each.silent_for or 0, each.frameless_for or 0) > _WORRY for each in seen))
        app = replace(
            app,
            silent_for=vitals.pulse.waited if vitals.pulse.waited >= SHORTEST_HANG else None,
            windows=seen,
            passed_over=tuple(f"{each} ({each.url})" for each in browser.windows() if each not in windows),
            processes=vitals.seen(),
            gpu_crashes=self._count_gpu_crashes() if any(each.pixels and each.pixels.flat for each in seen) else None,
        )
        causes = {key: judge_window(each, app) for key, each in zip(self._looks, seen, strict=True)}
        self._unwell = {key for key, found in causes.items() if not found or found[0] != "healthy"}
        return app

    def _count_gpu_crashes(self) -> int | None:
        """Asked only after a screenshot has come: a GPU process that is stuck would never answer."""
        self._gpu = self._gpu or self._browser.connection.call("SystemInfo.getInfo")
        count: int | None = self._gpu.result.get("gpu", {}).get("auxAttributes", {}).get("processCrashCount")
        return count
