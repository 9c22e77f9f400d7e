"""Observes all the pages of a Chromium or WebKit app at once, until the diagnosis is final or time is up."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlsplit

from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import FEWEST_RELOADS, SHORTEST_HANG
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose, warnings_of
from harness.screen.diagnose.helper_windows import is_helper
from harness.screen.diagnose.observations import AppSeen, WindowSeen
from harness.screen.diagnose.page_rules import cause_of
from harness.screen.diagnose.pixels import Picture, lost_part
from harness.screen.pages.browser import Browser
from harness.screen.pages.freezes import newest_child
from harness.screen.pages.inspection import InspectionLoop
from harness.screen.pages.on_screen import ScreenComparison
from harness.screen.pages.process_sampler import ProcessSampler
from harness.screen.pages.protocol import Reply
from harness.screen.pages.sources import SourceMapper
from harness.screen.pages.window import Window

# The numbers below are our own choices. No standard or other program fixes them.
_SAMPLE_AFTER = 0.3
"""Once a window has been silent for this many seconds, the states of the app's processes are sampled."""
_STACK_LIMIT = 5.0
"""The longest wait, in seconds, for the stack of a hung page. A page that is filling its heap is slow to pause."""
_SOURCES_LIMIT = 1.0
"""The longest wait, in seconds, for source maps."""
_TRUSTED_AGE = 2.0
"""A document is watched until it is this many seconds old, because most reloads and failures come early."""
_STARTS_WITHIN = 5.0
"""If a healthy document shows little, its requests are followed until it is this many seconds old.

Such a document may still be about to request its data.
"""


class Examination:
    """Gathers facts about an app's pages and has them diagnosed. Call `run`, or call `step` repeatedly.

    A renderer crash after the time `crashes_since` counts even if the app has since reloaded the window. A reloaded
    document is not called healthy until it is `_TRUSTED_AGE` seconds old. With `wary`, that holds for every document.
    """

    def __init__(
        self,
        browser: Browser,
        wanted: ScreenCriteria,
        *,
        launched: bool,
        crashes_since: float = math.inf,
        wary: bool = False,
    ) -> None:
        self._wary = wary
        self._began = time.monotonic()
        self._sources_due = math.inf
        self._has_sources = True
        self._compared: tuple[tuple[bytes | None, ...], str | None] = ((), None)
        self._browser, self._wanted, self._launched = browser, wanted, launched
        self.is_settled = False
        """Whether the latest diagnosis is final, so that there is no reason to wait longer."""
        self.is_chromium = launched
        """Whether the port is known to be a debugging port. If so, silence on it means that the app hangs."""
        self._crashes_since = crashes_since
        self._looks: dict[str, InspectionLoop] = {}
        self._sampler: ProcessSampler | None = None
        self._gpu: Reply | None = None
        self._unhealthy: set[str] = set()
        self._screen = ScreenComparison(browser)

    def run(self, deadline: float, pause: Callable[[float], None]) -> Diagnosis:
        """Repeat `step` until the diagnosis is final, the connection is lost or the deadline passes.

        Return the diagnosis.
        """
        while True:
            was_lost = self._browser.connection.lost  # A loss during the step needs one more step to be seen.
            diagnosis = self.step()
            if self._browser.is_aside:
                return diagnose(AppSeen(unreachable="the app's web views are hidden, or a small part of its windows"))
            if self.is_settled or was_lost or time.monotonic() >= deadline:
                return self.with_stack(diagnosis, pause)
            pause(deadline)

    def with_stack(self, diagnosis: Diagnosis, pause: Callable[[float], None]) -> Diagnosis:
        """Return the diagnosis with evidence of where a hung app is stuck.

        For a busy renderer, that is its JavaScript stack. For a main process that does not answer, it is the newest
        child process. Call this only after the verdict: taking the stack pauses the page, and a paused page answers
        calls as if it were not hung.
        """
        if diagnosis.cause == "main-unresponsive":
            return diagnose(replace(diagnosis.seen, newest_child=newest_child(self._browser)))
        if diagnosis.cause != "renderer-busy" or not self._browser.resident:
            return diagnosis
        seen = list(diagnosis.seen.windows)
        for index, looks in enumerate(self._looks.values()):
            if seen[index] is not diagnosis.window:
                continue
            is_frame = seen[index].silent_for is None
            for target in [each for each in looks.window.with_frames() if (each is not looks.window) == is_frame]:
                if not (target.closed or target.crashed or seen[index].stack) and target.sample_stack():
                    deadline = time.monotonic() + _STACK_LIMIT
                    while not target.stack and time.monotonic() < deadline:
                        pause(deadline)
                    seen[index] = replace(seen[index], stack=target.stack)
            deadline = time.monotonic() + _SOURCES_LIMIT
            while not self._sources_of(looks).request(looks.window, seen[index]) and time.monotonic() < deadline:
                pause(deadline)
            seen[index] = self._sources_of(looks).translate(seen[index])
        return diagnose(replace(diagnosis.seen, windows=tuple(seen)))

    def _sources_of(self, looks: InspectionLoop) -> "SourceMapper":
        return SourceMapper.of(looks.window, self._wanted.source_maps)

    def _own_reloads(self, window: Window) -> int:
        """Return the window's number of consecutive reloads, or 0 unless they continue during this examination.

        Reloads that have stopped may have been made by a person or by a step, so they are no evidence of a loop.
        """
        births, reloads = window.births_since(self._began), window.reloads
        return reloads if births > 1 or (births and (self._wary or reloads > 2 * FEWEST_RELOADS)) else 0

    def _in_source_terms(self, looks: InspectionLoop) -> WindowSeen:
        """Return the facts about the window, with the positions in its errors translated through source maps."""
        seen = replace(looks.seen(), reloads=self._own_reloads(looks.window))
        if not any(each.errors or each.stack for each in seen.with_frames()):
            return seen
        self._sources_due = min(self._sources_due, time.monotonic() + _SOURCES_LIMIT)
        self._has_sources &= self._sources_of(looks).request(looks.window, seen)
        return self._sources_of(looks).translate(seen)

    def step(self) -> Diagnosis:
        """Gather the answers that have arrived, without waiting.

        Return the current diagnosis, and update `is_settled`.
        """
        # After a crash, wait for the main process's next answer. By then we know how the renderer ended.
        latest_crash = self._latest_crash()
        is_current = bool(self._sampler and self._sampler.is_newer_than(latest_crash))
        diagnosis = diagnose(self._observe())
        is_current &= latest_crash == self._latest_crash()  # Otherwise a renderer crashed during this step.
        compared = self._screen.add_to(diagnosis)
        is_current &= not self._screen.is_pending or diagnosis.cause == "renderer-crashed"
        is_current |= bool(compared and compared.cause == "error-dialog")  # A dialog blocks the main process.
        self.is_settled = is_current and compared is not None and self._is_final(compared)
        if self.is_settled and compared and compared.cause == "healthy":
            for looks, seen in zip(self._looks.values(), compared.seen.windows, strict=False):
                is_new = time.monotonic() < (looks.window.born or 0) + _STARTS_WITHIN
                if looks.generation == looks.window.generation and not (is_new and seen.dom and seen.dom.has_little):
                    looks.window.requests.stop()
        return compared or diagnosis

    def _latest_crash(self) -> float:
        return max((each.crashed_at for each in self._browser.windows()), default=0)

    def _is_final(self, diagnosis: Diagnosis) -> bool:
        """Return whether waiting longer could not change the diagnosis or add evidence to it."""
        if diagnosis.cause == "renderer-crashed":
            return True
        if diagnosis.cause == "error-dialog" and diagnosis.seen.desktop:  # Give the dialog time to paint.
            return diagnosis.seen.desktop.watched_for >= SHORTEST_HANG
        if not self._has_sources and time.monotonic() < self._sources_due:
            return False
        seen = dict(zip(self._looks.values(), diagnosis.seen.windows, strict=False))
        waiting = [each for each in seen if each.is_waiting]
        if any(seen[e].visible is not False and not is_helper(seen[e], diagnosis.seen) for e in waiting):
            return False
        if diagnosis.cause == "healthy":  # A window that was hidden earlier may be in front by now.
            in_view = [each for each in seen if not seen[each].why_unseen]
            return not any((each.is_young and each.is_waiting) or self._needs_another_look(each) for each in in_view)
        is_error_page = diagnosis.cause == "load-failed" and bool(diagnosis.window and diagnosis.window.unreachable)
        return is_error_page or diagnosis.cause == "debugger-paused"

    def _needs_another_look(self, looks: InspectionLoop) -> bool:
        """Return whether the window must be inspected again, because its document was too new or is still reloading."""
        window = looks.window
        if window.visible is False or window.born is None or not (self._wary or window.was_reloaded):
            return False
        return looks.looked_at < window.born + _TRUSTED_AGE or bool(window.reloads and window.births_since(self._began))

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
        sampler = self._sampler = self._sampler or ProcessSampler(browser)
        # The page in a <webview> is looked at as a frame of its host.
        windows = [each for each in browser.windows(pattern) if pattern or each.crashed or not each.is_guest]
        self._looks = {
            each.id: self._looks.get(each.id) or InspectionLoop(each, self._wanted, self._crashes_since)
            for each in windows
        }
        for key, looks in self._looks.items():
            if looks.window.session and (self._launched or looks.looked_at) and key in self._unhealthy:
                looks.window.requests.follow()
            looks.advance(again=key in self._unhealthy or self._needs_another_look(looks))
        self._has_sources = True
        seen = self._wake_covered(self._screen.locate(list(map(self._in_source_terms, self._looks.values()))))
        parts = [part for each in seen if not each.why_unseen for part in each.with_frames()]
        sampler.advance(
            closely=any(max(each.silent_for or 0, each.frameless_for or 0) > _SAMPLE_AFTER for each in parts)
        )
        is_blank = any(e.pixels and e.dom and not any(p.painted and not p.bar for p in e.dom.pieces) for e in parts)
        app = replace(
            app,
            silent_for=sampler.pulse.waited if sampler.pulse.waited >= SHORTEST_HANG else None,
            windows=seen,
            passed_over=tuple(f"{each} ({each.url})" for each in browser.windows() if not each.matches(pattern)),
            has_unused_window=any(each.is_unused and not each.closed for each in browser.every_window),
            processes=sampler.seen(),
            gpu_crashes=self._count_gpu_crashes() if is_blank else None,
            lost=self._compare(seen),
            has_demands=bool(self._wanted.shows or self._wanted.text),
            strict=self._wanted.strict,
            allowed=self._wanted.allowed,
        )
        self._unhealthy = {key for key, each in zip(self._looks, seen, strict=True) if cause_of(each, app) != "healthy"}
        if app.lost or (app.strict and warnings_of(app)):
            self._unhealthy = set(self._looks)
        return app

    def _wake_covered(self, seen: tuple[WindowSeen, ...]) -> tuple[WindowSeen, ...]:
        """Force the pages that another window covers to paint, and return `seen` with those pages marked as visible.

        Nothing is done during a long watch of an app that we did not start, because forcing a page to paint changes how
        its timers run.
        """
        browser = self._browser
        if browser.resident and not self._launched:
            return seen
        is_under_devtools = browser.has_devtools_open and not any(each.visible for each in seen)
        pages = list(seen)
        for index, looks in enumerate(self._looks.values()):
            page = pages[index]
            if page.is_covered or (is_under_devtools and page.may_be_unshown and page.visible is False):
                looks.wake()
                pages[index] = replace(page, visible=True)
        return tuple(pages)

    def _compare(self, seen: tuple[WindowSeen, ...]) -> str | None:
        """Compare the windows with the healthy screenshots in `like`, and describe a part that has gone blank, if any.

        A screenshot is compared with the windows that have the same URL path, since ports change between runs. If no
        window has that path, it is compared with all windows.
        """
        screenshots = tuple(each.screenshot for each in seen)
        if self._wanted.like and screenshots != self._compared[0]:
            shown, lost = [(urlsplit(each.url).path, each.screenshot) for each in seen if each.screenshot], None
            for url, before in self._wanted.like:
                matching = [each for each in shown if each[0] == urlsplit(url).path] or shown
                parts = [lost_part(Picture(before), Picture(png)) for _, png in matching]
                lost = lost or (parts[0] if parts and all(parts) else None)
            self._compared = screenshots, lost
        return self._compared[1]

    def _count_gpu_crashes(self) -> int | None:
        """Return how often the GPU process has crashed, or None until Chromium has answered.

        Call this only after a screenshot has arrived, because a GPU process that is stuck would never answer.
        """
        self._gpu = self._gpu or self._browser.connection.call("SystemInfo.getInfo")
        count: int | None = self._gpu.result.get("gpu", {}).get("auxAttributes", {}).get("processCrashCount")
        return count
