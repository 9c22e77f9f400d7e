"""Gives steps and checks a driver for each of the app's pages."""

import re
import time
from contextlib import suppress

from harness.errors import Failed, NoAnswer, Unknown
from harness.runtime.context import RunContext
from harness.runtime.monitor import TICK
from harness.runtime.observers.endpoints import Endpoints
from harness.runtime.observers.native_windows import display_address, is_on_own_display
from harness.screen.criteria import ScreenCriteria
from harness.screen.pages.allocations import Heap
from harness.screen.pages.browser import Browser
from harness.screen.pages.driving import Driver
from harness.screen.pages.input import PageInput
from harness.screen.pages.on_screen import in_view
from harness.screen.pages.window import Window
from harness.wording import some

# The seconds to wait for one of several windows to become visible, before a hidden one is used. We chose the value.
_VISIBILITY_TIMEOUT = 2.0
_NOT_OURS = "keys and clicks go to a WebKit page only on the run's own display; set app.display: true"


class Pages:
    """Finds the pages of one run's app. A `pattern` selects windows by URL or title, and None selects all."""

    def __init__(self, context: RunContext, endpoints: Endpoints) -> None:
        self._context, self._endpoints = context, endpoints

    def drivers(self, pattern: re.Pattern[str] | None, deadline: float | None = None) -> list[Driver]:
        """Wait until a matching window has loaded a page, and then return a driver for each matching window."""
        deadline, pause = deadline or self._context.clock.deadline, self._endpoints.pause
        while True:
            browser, is_last = self._endpoints.wait_for_browser(deadline), time.monotonic() >= deadline
            titles = browser.refresh_titles() if pattern else None
            while titles and not titles.done and time.monotonic() < deadline:
                pause(deadline)
            windows = [each for each in browser.windows(pattern) if each.session]
            if any(each.has_page for each in windows) or (windows and is_last):
                return [self._driver(browser, each, deadline) for each in windows]
            if is_last:
                others = some([f"{each} ({each.url})" for each in browser.windows()])
                message = f"no window matches /{pattern.pattern}/" if pattern else "the app has no window"
                raise NoAnswer(message, actual=others or None)
            retry = time.monotonic() + TICK
            while time.monotonic() < retry:  # Any message from the app ends a pause early.
                pause(retry)

    def _driver(self, browser: Browser, window: Window, deadline: float) -> Driver:
        if not window.renderer_program:
            return Driver(browser, window, deadline, self._endpoints.pause)
        # Only WebKit's driver needs python-xlib, which is slow to load.
        from harness.screen.webkit.driving import WebKitDriver

        display = display_address(self._context) if is_on_own_display(self._context) else _NOT_OURS
        return WebKitDriver(browser, window, deadline, self._endpoints.pause, display)

    def driver(self, pattern: re.Pattern[str] | None) -> Driver:
        """Return the driver of the oldest matching window, preferring the windows that are on screen."""
        drivers = self.drivers(pattern)
        return (self._in_view(drivers) or drivers)[0]

    def on_screen(self) -> list[Driver]:
        """Return the drivers of the windows that are on screen."""
        return self._in_view(self.drivers(None))

    def page_input(self, pattern: re.Pattern[str] | None) -> PageInput:
        """Return the mouse and keyboard of the window that `driver` chooses."""
        return PageInput(self.driver(pattern))

    def _in_view(self, drivers: list[Driver]) -> list[Driver]:
        if len(drivers) == 1:
            return drivers
        limit = time.monotonic() + _VISIBILITY_TIMEOUT
        shown = in_view(drivers[0].browser, [each.window for each in drivers], limit, self._endpoints.pause)
        return [each for each in drivers if each.window in shown]

    def screenshots(self) -> tuple[tuple[str, bytes], ...]:
        """Return the URL and a PNG of each page that is on screen, or nothing if the pages do not answer."""
        try:
            drivers = self._in_view(self.drivers(None, self._context.clock.patience()))
            seen = [(each.window.url, each.look(ScreenCriteria()).seen) for each in drivers]
        except (Failed, Unknown):
            return ()
        return tuple((url, each.screenshot) for url, each in seen if each and each.screenshot)

    def measure(self, *, errors: bool, heaps: bool) -> dict[str, Heap]:
        """Wait for the pages to load. With `errors`, also wait until the errors that they logged have arrived.

        With `heaps`, return each page's heap by window ID. A page that cannot be measured is left out, so a check
        on it is UNKNOWN.
        """
        sizes = {}
        with suppress(Failed, Unknown):
            for driver in self.drivers(None, self._context.clock.patience()):
                window = driver.window
                if errors and not (window.crashed or window.dialog):
                    driver.catch_up()
                if heaps and not (window.crashed or window.dialog):
                    sizes[window.id] = driver.measure_heap()
        return sizes
