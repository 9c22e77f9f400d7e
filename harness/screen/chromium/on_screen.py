"""Asks the screen whether it shows what the pages paint."""

import weakref
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from harness.screen.chromium.browser import Browser
from harness.screen.chromium.vitals import is_local
from harness.screen.desktop import DesktopSeen
from harness.screen.diagnosis import MAY_BE_A_DIALOG, Diagnosis, diagnose, judge_window
from harness.screen.x11.address import address_in, address_of

if TYPE_CHECKING:
    from harness.screen.x11.watching import ScreenWatch


class ScreenComparison:
    """It costs nothing until the pages are found healthy, and next to nothing where there is no display."""

    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._watch: ScreenWatch | None = None
        self._unreadable: str | None = None

    def add_to(self, diagnosis: Diagnosis) -> Diagnosis | None:
        """None while the screen has yet to be read."""
        app = diagnosis.seen
        if diagnosis.cause in MAY_BE_A_DIALOG and self._browser.processes:
            return diagnose(replace(app, desktop=self._look([])))
        if diagnosis.cause != "healthy":
            return diagnosis
        healthy = [each for each in app.windows if (judge_window(each, app) or ("",))[0] == "healthy"]
        desktop = self._look([(each.title, each.screenshot) for each in healthy if each.screenshot])
        return diagnose(replace(app, desktop=desktop)) if desktop and (desktop.pages or desktop.unreadable) else None

    def _look(self, pages: list[tuple[str, bytes]]) -> DesktopSeen | None:
        if not (self._watch or self._unreadable):
            self._begin()
        return self._watch.advance(pages) if self._watch else DesktopSeen(unreadable=self._unreadable)

    def _begin(self) -> None:
        browser, main = self._browser, self._browser.pids("browser")
        address = address_in(browser.environment) if browser.environment else address_of(main)
        if isinstance(address, str):
            self._unreadable = address
        elif not is_local(browser):
            self._unreadable = "the app's processes cannot be seen from here"
        else:
            from harness.screen.chromium.discovery import family
            from harness.screen.x11.watching import ScreenWatch

            self._watch = ScreenWatch(address, partial(family, main[0]))
            weakref.finalize(self, self._watch.close)
