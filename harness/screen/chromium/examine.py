"""Observes all the windows of an app at once, until the cause is settled or time is up."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlsplit

from harness.screen.chromium.browser import Browser
from harness.screen.chromium.expectations import ScreenCriteria
from harness.screen.chromium.look import Looks
from harness.screen.chromium.on_screen import ScreenComparison
from harness.screen.chromium.protocol import Reply
from harness.screen.chromium.sources import Sources
from harness.screen.chromium.vitals import Vitals
from harness.screen.chromium.window import Window
from harness.screen.diagnose.causes import FEWEST_RELOADS, SHORTEST_HANG
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose, is_helper, judge_window, warnings_of
from harness.screen.diagnose.observations import AppSeen, WindowSeen
from harness.screen.diagnose.pixels import Picture, lost_part

_WORRY = 0.3
_STACK_LIMIT = 1.0
_SOURCES_LIMIT = 1.0
YOUTH = 2.0
"""A document that is going to reload or fall over mostly does so at this age or before."""


class Examination:
    """`crashes_since`: a crash after that moment counts even if the app has reloaded the window by now.

    A document that was reloaded is watched through its `YOUTH`; if `wary`, any document is.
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
        """Waiting longer is pointless."""
        self.is_chromium = launched
        """The port is known to be a debugging port, so silence on it is the app's."""
        self._crashes_since = crashes_since
        self._looks: dict[str, Looks] = {}
        self._vitals: Vitals | None = None
        self._gpu: Reply | None = None
        self._unwell: set[str] = set()
        self._screen = ScreenComparison(browser)

    def run(self, deadline: float, pause: Callable[[float], None]) -> Diagnosis:
        while True:
            was_lost = self._browser.connection.lost  # a loss during the step is not in its diagnosis
            diagnosis = self.step()
            if self.is_settled or was_lost or time.monotonic() >= deadline:
                return self.with_stack(diagnosis, pause)
            pause(deadline)

    def with_stack(self, diagnosis: Diagnosis, pause: Callable[[float], None]) -> Diagnosis:
        """Only after the verdict: while it is paused, a hung page answers all that it has been asked."""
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

    def _sources_of(self, looks: Looks) -> "Sources":
        return Sources.of(looks.window, self._wanted.source_maps)

    def _own_reloads(self, window: Window) -> int:
        """A person or a step may have reloaded it again and again. A loop goes on while it is watched."""
        births, reloads = window.births_since(self._began), window.reloads
        return reloads if births > 1 or (births and (self._wary or reloads > 2 * FEWEST_RELOADS)) else 0

    def _in_source_terms(self, looks: Looks) -> WindowSeen:
        seen = replace(looks.seen(), reloads=self._own_reloads(looks.window))
        if not any(each.errors or each.stack for each in seen.with_frames()):
            return seen
        self._sources_due = min(self._sources_due, time.monotonic() + _SOURCES_LIMIT)
        self._has_sources &= self._sources_of(looks).request(looks.window, seen)
        return self._sources_of(looks).translate(seen)

    def step(self) -> Diagnosis:
        """The cause as things stand."""
        # Titles, processes and how a renderer ended are all in by the main process's next answer.
        latest_crash = self._latest_crash()
        is_current = bool(self._vitals and self._vitals.is_newer_than(latest_crash))
        diagnosis = diagnose(self._observe())
        is_current &= latest_crash == self._latest_crash()  # else one came while we observed
        compared = self._screen.add_to(diagnosis)
        is_current &= not self._screen.is_pending or diagnosis.cause == "renderer-crashed"
        is_current |= bool(compared and compared.cause == "error-dialog")  # A dialog keeps it from answering.
        self.is_settled = is_current and compared is not None and self._is_final(compared)
        return compared or diagnosis

    def _latest_crash(self) -> float:
        return max((each.crashed_at for each in self._browser.windows()), default=0)

    def _is_final(self, diagnosis: Diagnosis) -> bool:
        if diagnosis.cause == "renderer-crashed":
            return True
        if diagnosis.cause == "error-dialog" and diagnosis.seen.desktop:  # By then it has painted, for the screenshot.
            return diagnosis.seen.desktop.watched_for >= SHORTEST_HANG
        if not self._has_sources and time.monotonic() < self._sources_due:
            return False
        seen = dict(zip(self._looks.values(), diagnosis.seen.windows, strict=False))
        waiting = [each for each in seen if each.is_waiting]
        if any(seen[e].visible is not False and not is_helper(seen[e], diagnosis.seen) for e in waiting):
            return False
        if diagnosis.cause == "healthy":  # a window that was hidden last time may be in front by now
            in_view = [each for each in seen if not seen[each].why_unseen]
            return not any((each.is_young and each.is_waiting) or self._is_on_trial(each) for each in in_view)
        is_error_page = diagnosis.cause == "load-failed" and bool(diagnosis.window and diagnosis.window.unreachable)
        return is_error_page or diagnosis.cause == "debugger-paused"

    def _is_on_trial(self, looks: Looks) -> bool:
        """Its latest look was at a document too young to be trusted."""
        window = looks.window
        if window.visible is False or window.born is None or not (self._wary or window.was_reloaded):
            return False
        return looks.looked_at < window.born + YOUTH or bool(window.reloads and window.births_since(self._began))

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
        # The page in a <webview> is looked at as a frame of its host.
        windows = [each for each in browser.windows(pattern) if pattern or each.crashed or not each.is_guest]
        self._looks = {
            each.id: self._looks.get(each.id) or Looks(each, self._wanted, self._crashes_since) for each in windows
        }
        for key, looks in self._looks.items():
            looks.advance(again=key in self._unwell or self._is_on_trial(looks))
        self._has_sources = True
        seen = self._wake_covered(self._screen.locate(list(map(self._in_source_terms, self._looks.values()))))
        parts = [part for each in seen if not each.why_unseen for part in each.with_frames()]
        vitals.advance(closely=any(max(each.silent_for or 0, each.frameless_for or 0) > _WORRY for each in parts))
        is_blank = any(e.pixels and e.dom and not any(p.painted and not p.bar for p in e.dom.pieces) for e in parts)
        app = replace(
            app,
            silent_for=vitals.pulse.waited if vitals.pulse.waited >= SHORTEST_HANG else None,
            windows=seen,
            passed_over=tuple(f"{each} ({each.url})" for each in browser.windows() if not each.matches(pattern)),
            has_unused_window=any(each.is_unused and not each.closed for each in browser.every_window),
            processes=vitals.seen(),
            gpu_crashes=self._count_gpu_crashes() if is_blank else None,
            lost=self._compare(seen),
            strict=self._wanted.strict,
            allowed=self._wanted.allowed,
        )
        causes = {key: judge_window(each, app) for key, each in zip(self._looks, seen, strict=True)}
        self._unwell = {key for key, found in causes.items() if not found or found[0] != "healthy"}
        if app.lost or (app.strict and warnings_of(app)):
            self._unwell = set(self._looks)
        return app

    def _wake_covered(self, seen: tuple[WindowSeen, ...]) -> tuple[WindowSeen, ...]:
        """Make the covered pages paint, and return the pages with those counted as visible.

        A long watch of an app that we did not start leaves them alone, since waking changes how their timers run.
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
        """Each healthy screenshot with the windows at its path, or with all if none is there. Ports change."""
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
        """Asked only after a screenshot has come: a GPU process that is stuck would never answer."""
        self._gpu = self._gpu or self._browser.connection.call("SystemInfo.getInfo")
        count: int | None = self._gpu.result.get("gpu", {}).get("auxAttributes", {}).get("processCrashCount")
        return count
