"""The observer through which steps and checks reach the app's windows.

`endpoints` connects to the app's debugging port, `pages` drives its pages, and `window_engines` diagnoses its windows.
"""

import math
import re
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from harness.errors import FailureCause
from harness.process import display
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt
from harness.runtime.observers.base import RunObserver
from harness.runtime.observers.displays import Displays
from harness.runtime.observers.endpoints import Endpoints
from harness.runtime.observers.native_windows import is_native_app
from harness.runtime.observers.node_heaps import NodeHeaps
from harness.runtime.processes import Role, Started
from harness.screen.chromium import launching
from harness.screen.criteria import ScreenCriteria
from harness.syntax.needs import Need

if TYPE_CHECKING:
    from harness.runtime.observers.pages import Pages
    from harness.runtime.observers.window_engines.base import Assessment
    from harness.runtime.observers.window_engines.examiner import Examiner
    from harness.screen.diagnose.diagnosis import Diagnosis
    from harness.screen.pages.allocations import Heap
    from harness.screen.pages.browser import Browser
    from harness.screen.pages.driving import Driver

DISPLAY = Need("a display for the app's windows")
PAGE_LOADS = Need("a count of page loads from each snapshot on")
PAGE_ERRORS = Need("a count of the errors that pages log, from each snapshot on")
PAGE_HEAPS = Need("the size of each page's heap at each snapshot")
PAGE_PICTURES = Need("a screenshot of each window at each snapshot")

_NO_XVFB = "There is no display, and no Xvfb to make one. If the app needs one, install it (Debian: xvfb)."
# A diagnosis younger than this many seconds is taken to describe the failure that follows it. We chose the value.
_STILL_FRESH = 0.5


class Windows(RunObserver):
    """Gives the app a display, records its pages at each snapshot, and saves what its screen showed at a failure."""

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self.endpoints = Endpoints(context)
        self.moments: dict[str, float] = {}
        """The monotonic time of each snapshot, keyed by the snapshot's name."""
        self.heaps: dict[str, dict[str, Heap]] = {}
        """The pages' heaps, keyed by snapshot name and then by window ID."""
        self.pictures: dict[str, tuple[tuple[str, bytes], ...]] = {}
        """The URL and the PNG screenshot of each window, keyed by snapshot name."""
        self.latest: Diagnosis | None = None
        """The result of the most recent call of `examine`."""
        self._latest_at = 0.0
        self._expected = False
        self._has_been_green = False
        self._lacks_display = False
        context.variables.find_cdp_url = self._cdp_url

    @cached_property
    def pages(self) -> "Pages":
        # Every run has this observer, but a run without windows should not load the DevTools client or Pillow.
        from harness.runtime.observers.pages import Pages

        return Pages(self.context, self.endpoints)

    @cached_property
    def examiner(self) -> "Examiner":
        # A run without windows should not load the engines either.
        from harness.runtime.observers.window_engines.examiner import Examiner

        return Examiner(self.context, self.endpoints)

    def before_launch(self, argv: list[str], env: dict[str, str]) -> None:
        context = self.context
        self._expected = (
            DISPLAY in context.blueprint.needs
            or "cdp_port" in context.variables.values
            or launching.has_debugging_port(argv)
        )
        if self._expected and display.is_needed(env) and not launching.is_headless(argv):
            self._lacks_display = not display.is_installed()
            if not self._lacks_display:
                context.observers.of(Displays).add_display(env)
        if self._expected:
            self.endpoints.open_inspector(env)

    def launched(self, launch: Started) -> None:
        self.endpoints.add(launch, expected=self._expected)
        self._has_been_green = False

    def tick(self) -> None:
        self.endpoints.seek()

    def catch_up(self) -> None:
        """Do nothing. Console lines join the output as they arrive, and searching for a port would slow down `wait`."""

    def close(self) -> None:
        self.endpoints.close()

    @property
    def browser(self) -> "Browser | None":
        return self.endpoints.browser

    def drivers(self, pattern: re.Pattern[str] | None) -> "list[Driver]":
        return self.pages.drivers(pattern)

    def _cdp_url(self) -> str:
        """Wait until the app has a page, and return the value of `$cdp_url`.

        A client that connected to that URL any sooner would find no page.
        """
        return f"http://{self.pages.drivers(None, self.context.clock.patience())[0].browser.connection.endpoint}"

    def examine(
        self,
        wanted: ScreenCriteria,
        patience: float,
        *,
        start_by: float = 0,
        sought: str = "healthy",
        crashes_since: float = math.inf,
        terminal: bool | None = None,
        is_final: "Callable[[Assessment], bool] | None" = None,
    ) -> "Diagnosis":
        """Diagnose the app's windows, allowing a blank or unresponsive window `patience` seconds to recover.

        An app that has never been GREEN is still starting: it has until the time `start_by` to paint, and `patience`
        counts from its first paint. `sought` is the diagnosis that the caller expects; once the window shows it, that
        extra time is not used.

        A renderer crash after the time `crashes_since` counts even if the page has been reloaded. `terminal` says
        whether to judge the app's terminal instead of a window; with None, that is detected. `is_final` decides when
        to stop waiting; by default, that is when the engine calls its diagnosis settled.
        """
        start_by = 0 if self._has_been_green else start_by
        diagnosis = self.examiner.examine(wanted, patience, start_by, sought, crashes_since, terminal, is_final)
        self._has_been_green |= diagnosis.cause == "healthy"
        self.latest, self._latest_at = diagnosis, time.monotonic()
        self.endpoints.history.note(diagnosis)
        return diagnosis

    def snapshot(self, name: str) -> None:
        context, may_need = self.context, self.context.blueprint.needs.may_have
        self.heaps[name] = {}
        if name == "crash":  # Use the time of the crash itself, because the app may have reloaded a window since.
            events = context.evidence.result.events
            self.moments[name] = context.clock.began + events[-1].at if events else 0
            return
        is_up = self.browser or (self._expected and context.processes.living(Role.APP))
        wants_counts = any(map(may_need, (PAGE_HEAPS, PAGE_LOADS, PAGE_ERRORS)))
        wants_pictures = name != "start" and may_need(PAGE_PICTURES)
        if is_up and (wants_counts or wants_pictures):
            if not self.endpoints.is_about_pages and is_native_app(context, self.endpoints):
                if wants_pictures and (shown := self.examiner.look_at_native_windows()).cause == "healthy":
                    self.pictures[name] = tuple(("", each.screenshot) for each in shown.pictured if each.screenshot)
            else:
                if wants_counts and not self.is_only_node():
                    self.heaps[name] = self.pages.measure(errors=may_need(PAGE_ERRORS), heaps=may_need(PAGE_HEAPS))
                if wants_pictures:
                    self.pictures[name] = self.pages.screenshots()
        self.moments[name] = time.monotonic()

    def is_only_node(self) -> bool:
        """Return whether the app has Node's inspector but no Chromium debugging port, and so will never have pages."""
        commands = [list(each.child.command.argv) for each in self.context.processes.living(Role.APP)]
        if any(map(launching.has_debugging_port, commands)) or not self.context.observers.of(NodeHeaps).inspectors():
            return False
        self.endpoints.seek_at_once()
        browser, deadline = self.browser, self.context.clock.patience()
        while browser and not (browser.ready or browser.connection.lost) and time.monotonic() < deadline:
            self.endpoints.pause(deadline)  # The server on $cdp_port may turn out to be Node's inspector.
        return not browser or bool(browser.connection.lost)

    def explain_failure(self) -> None:
        context = self.context
        if self._lacks_display:
            context.evidence.result.notes.append(_NO_XVFB)
        if obstacle := self.endpoints.obstacle():
            context.evidence.doubts.append(Doubt(FailureCause.MACHINE, instead=obstacle))
        if self.latest and time.monotonic() - self._latest_at < _STILL_FRESH:
            self.examiner.save_with_main_error(self.latest)
        elif (browser := self.browser) and not browser.is_aside:
            if diagnosis := self.examiner.look_at_pages(browser):
                self.examiner.save_with_main_error(diagnosis)
        elif (self._expected or (context.app and context.app.display)) and is_native_app(context, self.endpoints):
            self.examiner.save(self.examiner.look_at_native_windows())
