"""Notices the freezes from which an app recovers, and finds the child process for which a frozen app may be waiting."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import psutil

from harness.process import table
from harness.record import secrets
from harness.record.masking import Masker
from harness.screen.diagnose.causes import PATIENCE, SHORTEST_HANG
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose
from harness.screen.pages.browser import Browser
from harness.screen.pages.protocol import Json, Reply
from harness.screen.pages.window import Window
from harness.units import show_duration
from harness.wording import clip

_INTERVAL = 0.25
"""The seconds between two pings. A freeze may be measured as up to this much too short. We chose the value."""


def newest_child(browser: Browser) -> str | None:
    """Describe the newest running child of the main process that is not one of Chromium's own, if there is one."""
    if browser.find_processes:
        main = table.chromium_browser(browser.find_processes())
    else:
        main = browser.pids("browser")[0] if browser.is_local else None
    with suppress(psutil.Error):
        children = psutil.Process(main).children() if main else []
        own = [each for each in children if table.command_line(each.pid) and not table.is_chromium_helper(each.pid)]
        if newest := max(own, key=psutil.Process.create_time, default=None):
            masker = Masker(secrets.of_command_text(command := table.command_line(newest.pid)))
            return f"its newest child was `{clip(masker.text(command), 200)}` (pid {newest.pid})"
    return None


class FreezeLog:
    """Pings the main process and each page, and describes every silence of `PATIENCE` seconds or more that ended."""

    def __init__(self) -> None:
        self._freezes: tuple[str, ...] = ()
        self._pings: dict[Browser | Window, Reply] = {}
        self._child: str | None = None
        """The description of the main process's newest child, once its current silence has lasted for a while."""
        self._main_froze_until = 0.0

    def ping(self, browser: Browser) -> None:
        """Send the pings that are due. Call this often; it never waits."""
        now = time.monotonic()
        if self._is_due(browser):
            self._pings[browser] = browser.connection.call("Browser.getVersion", then=partial(self._note_main, now))
        elif self._pings[browser].waited > SHORTEST_HANG and self._child is None:
            self._child = newest_child(browser) or ""
        for window in browser.windows():
            if window.session and window.visible and not window.navigating and self._is_due(window):
                note = partial(self._note_page, window, window.generation, now)
                self._pings[window] = window.call("Runtime.evaluate", note, expression="0")

    def add_to(self, diagnosis: Diagnosis) -> Diagnosis:
        """Return the diagnosis with a warning for each freeze that has ended."""
        return diagnose(replace(diagnosis.seen, freezes=self._freezes)) if self._freezes else diagnosis

    def _is_due(self, party: Browser | Window) -> bool:
        ping = self._pings.get(party)
        return not ping or (ping.done and time.monotonic() > ping.sent + _INTERVAL)

    def _note_main(self, sent: float, _answer: Json) -> None:
        now, child, self._child = time.monotonic(), self._child, None
        if now - sent >= PATIENCE:
            self._main_froze_until = now
            freeze = f"the main process froze for {show_duration(now - sent)}"
            self._freezes += ("; ".join(filter(None, [freeze, child])),)

    def _note_page(self, window: Window, generation: int, sent: float, _answer: Json) -> None:
        """Record a page's freeze, unless its answer was only held up by a navigation or by a frozen main process."""
        silence = time.monotonic() - max(sent, self._main_froze_until, window.timers.searched_until)
        if silence >= PATIENCE and generation == window.generation:
            self._freezes += (f"the page {str(window)!r} froze for {show_duration(silence)}",)
