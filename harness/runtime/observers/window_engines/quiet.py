"""Decides when a launched app that shows nothing has failed for good, so that the rest of its timeout is useless.

That is so once something has failed and the app has been quiet for `PATIENCE` seconds: it prints nothing, requests
nothing, its backend does not compute, and none of its pages has a timer set with which it could try again.
"""

import time
from contextlib import suppress

import psutil

from harness.process import table
from harness.runtime.context import RunContext
from harness.runtime.observers.endpoints import Endpoints
from harness.runtime.observers.window_engines.pages import with_main_error
from harness.runtime.processes import Role
from harness.screen.diagnose import content
from harness.screen.diagnose.causes import PATIENCE
from harness.screen.diagnose.diagnosis import Diagnosis
from harness.screen.diagnose.observations import WindowSeen
from harness.screen.pages.browser import Browser
from harness.screen.pages.window import Window

_SHOWS_NOTHING = ("empty-page", "covered", "loading", "no-window")
_SHOWS_A_FAILURE = ("load-failed", "error-overlay", "gpu-black")
# The numbers below are our own choices. No standard or other program fixes them.
_INTERVAL = 0.2
_SEARCH_AFTER = 2.0
"""The pages are searched for timers after this many quiet seconds, which leaves a second for the search."""
_MOST_SEARCHES = 3
"""A search holds the page up, so an app that keeps having timers is soon left alone until its timeout."""
_IDLE_CPU = 0.1
"""A backend that uses more seconds of CPU time than this during the quiet period is still working."""


class QuietFailure:
    def __init__(self, context: RunContext, endpoints: Endpoints) -> None:
        self._context, self._endpoints = context, endpoints
        self._signs: object = None
        """The values that change when the app does something."""
        self._since = self._due = self._cpu = 0.0
        self._searches = 0
        self._has_searched = self.has_ended_the_wait = False

    def is_final(self, diagnosis: Diagnosis) -> bool:
        """Return whether waiting can stop, because the app has failed and then shown no activity for a while.

        Call this with each new diagnosis.
        """
        now, browser = time.monotonic(), self._endpoints.browser
        if not browser or now < self._due or any(each.timers.is_running for each in browser.windows()):
            return False
        self._due, pages = now + _INTERVAL, browser.windows()
        loads = [(each.generation, each.requests.count) for each in pages]
        signs = diagnosis.detail, loads, self._context.output.journal.now()
        is_waiting = any(each.navigating or each.requests.pending for each in pages)
        if is_waiting or not _has_failed(with_main_error(self._context, diagnosis)):
            self._signs = None
        elif (cpu := self._backend_cpu(browser)) > self._cpu + _IDLE_CPU or signs != self._signs:
            self._signs, self._since, self._cpu, self._has_searched = signs, now, cpu, False
        elif now >= self._since + _SEARCH_AFTER:
            self.has_ended_the_wait = self._have_no_timers(pages) and now >= self._since + PATIENCE
        return self.has_ended_the_wait

    def _have_no_timers(self, pages: list[Window]) -> bool:
        if self._has_searched:
            if all(each.timers.has_found_none for each in pages):
                return True
            self._signs = None
        elif self._searches < _MOST_SEARCHES:
            self._searches, self._has_searched = self._searches + 1, True
            for each in pages:
                each.timers.start()
        return False

    def _backend_cpu(self, browser: Browser) -> float:
        """Return the CPU time of the app's processes, leaving out those that our own screenshots keep busy."""
        pids, total = self._context.processes.pids(Role.APP), 0.0
        for pid in set(pids) - {*browser.pids("browser"), *browser.pids("renderer")}:
            if table.chromium_role(table.command_line(pid)) in (None, "utility"):
                with suppress(psutil.Error):
                    total += sum(psutil.Process(pid).cpu_times()[:2])
        return total


def _has_failed(diagnosis: Diagnosis) -> bool:
    """Return whether the app shows nothing, and has had a failure that will not pass by itself."""
    app = diagnosis.seen
    pages = [part for window in app.windows for part in window.with_frames()]
    if diagnosis.colour != "RED" or any(map(_may_be_loaded_again, pages)):
        return False
    if diagnosis.cause not in _SHOWS_NOTHING:
        return diagnosis.cause in _SHOWS_A_FAILURE
    # A healthy app often logs an error while it shows a spinner, so only a blank page is judged by those.
    is_fault = content.has_failed if diagnosis.cause == "empty-page" else content.is_broken
    has_faulty_page = any(e.unreachable or is_fault(e) or content.is_unreadable_without_style(e) for e in pages)
    return bool(app.main_error) or has_faulty_page


def _may_be_loaded_again(page: WindowSeen) -> bool:
    """Return whether the page is still loading, or its server was not ready. The main process may be waiting for it."""
    is_unserved = (page.unreachable or "").startswith("http") or bool(page.dom and (page.dom.status or 0) >= 500)
    return is_unserved or bool(page.dom and not page.dom.loaded)
