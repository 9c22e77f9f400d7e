"""Reads the X11 display to learn where an app's pages are, whether they are displayed, and whether a dialog is open."""

import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from harness.process.table import family
from harness.screen.diagnose.desktop import DesktopSeen, PagePicture
from harness.screen.diagnose.desktop_rules import compare_with_pages, may_hide_a_page
from harness.screen.diagnose.diagnosis import MAY_BE_A_DIALOG, Diagnosis, diagnose
from harness.screen.diagnose.observations import WindowSeen
from harness.screen.diagnose.page_rules import cause_of
from harness.screen.diagnose.pixels import pixel_count
from harness.screen.diagnose.placement import locate
from harness.screen.main_errors import error_in_dialog
from harness.screen.pages.browser import Browser
from harness.screen.pages.window import Window
from harness.screen.x11.address import address_in, address_of
from harness.screen.x11.watching import ScreenWatch


class ScreenComparison:
    """Checks the pages' own reports against the display, which is read only when that can affect the verdict."""

    def __init__(self, browser: Browser) -> None:
        self.is_pending = False
        """Whether the latest call of `locate` needed a reading of the display that has not arrived yet."""
        self._browser = browser
        self._healthy_pages: list[tuple[str, bytes]] = []
        self._errors_in_dialogs: dict[int, str | None] = {}

    def locate(self, pages: Sequence[WindowSeen]) -> tuple[WindowSeen, ...]:
        """Return the pages, with `why_unseen` set on each page that a user cannot see."""
        if not self._browser.is_embedded:  # In a web browser, a page reports its visibility correctly.
            return tuple(pages)
        is_in_doubt = len(pages) > 1 or any(each.visible is False or each.frameless_for for each in pages)
        is_needed = is_in_doubt or "_watch" in vars(self)
        desktop = self._look() if is_needed else None
        self.is_pending = is_needed and not desktop
        return locate(pages, desktop)

    def add_to(self, diagnosis: Diagnosis) -> Diagnosis | None:
        """Return the diagnosis revised by what the display shows, or None if the display has not been read yet."""
        app, self._healthy_pages = diagnosis.seen, []
        if diagnosis.cause in MAY_BE_A_DIALOG and (self._browser.processes or self._browser.find_processes):
            return self._with_dialog_text(diagnose(replace(app, desktop=self._look())))
        if diagnosis.cause != "healthy":
            return diagnosis
        healthy = [each for each in app.windows if cause_of(each, app) == "healthy"]
        self._healthy_pages = [(each.title, each.screenshot) for each in healthy if each.screenshot]
        desktop = self._look()
        if desktop and not desktop.pages:
            desktop = _confirming(desktop, self._healthy_pages) or desktop
        return diagnose(replace(app, desktop=desktop)) if desktop and (desktop.pages or desktop.unreadable) else None

    def _with_dialog_text(self, diagnosis: Diagnosis) -> Diagnosis:
        if diagnosis.cause != "error-dialog" or not diagnosis.seen.desktop:
            return diagnosis
        dialog = [each for each in diagnosis.seen.desktop.windows if each.kind == "dialog"][-1]
        if dialog.id not in self._errors_in_dialogs:
            self._errors_in_dialogs[dialog.id] = error_in_dialog(dialog.pid)
        return diagnose(replace(diagnosis.seen, main_error=self._errors_in_dialogs[dialog.id]))

    def _look(self) -> DesktopSeen | None:
        watch = self._watch
        return DesktopSeen(unreadable=watch) if isinstance(watch, str) else watch.advance(self._healthy_pages)

    @cached_property
    def _watch(self) -> "ScreenWatch | str":
        """Return the reader of the app's display, or the reason why the display cannot be read."""
        browser = self._browser
        main = browser.pids("browser") or (browser.find_processes() if browser.find_processes else [])
        address = address_in(browser.environment) if browser.environment else address_of(main)
        if isinstance(address, str):
            return address
        if not (browser.find_processes or browser.is_local):
            return "the app's processes cannot be seen from here"
        watch = ScreenWatch(address, browser.find_processes or partial(family, main[0]), browser.tell_news)
        weakref.finalize(self, watch.close)
        return watch


def _confirming(desktop: DesktopSeen, pages: Sequence[tuple[str, bytes]]) -> DesktopSeen | None:
    """Return `desktop` with the pages added if it confirms that they are on screen, and otherwise None.

    `desktop` is a reading of the display from before the pages were found healthy, so a blank window in it may only
    mean that the reading is out of date. After None, a new reading has to decide.
    """
    desktop = replace(desktop, pages=tuple(PagePicture(title, pixel_count(png)) for title, png in pages))
    is_confirmed = not any(map(may_hide_a_page, desktop.windows)) and compare_with_pages(desktop).cause == "healthy"
    return desktop if is_confirmed else None


def in_view(browser: Browser, windows: Sequence[Window], limit: float, pause: Callable[[float], None]) -> list[Window]:
    """Return the pages that a user can see and work in. Wait until the time `limit` for there to be at least one."""
    windows = [each for each in windows if not each.is_guest] or windows
    screen, answers = ScreenComparison(browser), [each.ask_whereabouts() for each in windows]
    while True:
        pages = screen.locate([WindowSeen(title=e.title, visible=e.visible, geometry=e.geometry) for e in windows])
        found = {
            w: page for w, page in zip(windows, pages, strict=True) if page.visible is not False or page.is_covered
        }
        found = {w: page for w, page in found.items() if not _is_only_a_backdrop(page, pages)}
        have_answered = all(a.done or w.crashed or w.dialog for a, w in zip(answers, windows, strict=True))
        if (found and have_answered and not screen.is_pending) or time.monotonic() >= limit:
            return list(found)
        pause(limit)
        if have_answered and not found:
            answers = [each.ask_whereabouts() for each in windows]


def _is_only_a_backdrop(page: WindowSeen, pages: Sequence[WindowSeen]) -> bool:
    """Return whether the page can be ignored, because it has painted nothing while another visible page has painted.

    The page must also be hidden, or have the same position and size as a page that has painted.
    """
    if not page.geometry or page.geometry.has_painted:
        return False
    painted = [each.geometry.box for each in pages if each.geometry and each.geometry.has_painted and each.visible]
    return bool(painted) and (page.may_be_unshown or page.geometry.box in painted)
