"""Gathers facts about a WebKit app's web processes when there is no inspector to ask.

The last frame of a dead, stopped or spinning web process stays on screen, and GTK goes on answering pings. So the
window alone looks healthy.
"""

import time
from dataclasses import replace

from harness.process import table
from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.desktop import DesktopSeen
from harness.screen.diagnose.observations import AppSeen
from harness.screen.pages.process_sampler import ProcessStates
from harness.screen.webkit.processes import WebProcesses


class ViewWatch:
    """Samples the web processes during one examination of an app's native windows."""

    def __init__(self, processes: WebProcesses) -> None:
        self._processes, self._states = processes, ProcessStates()
        self._pixels: list[bytes | None] = []
        self._changes = 0
        """How often the windows' pixels have changed. The first reading counts as a change."""
        self._still_since = time.monotonic()

    def add_to(self, app: AppSeen) -> AppSeen:
        """Take a sample, and return the observations with the app's WebKit processes added, if it has any."""
        web = self._processes
        web.refresh()
        for each in (listing := web.listing()):
            self._states.add(each, time.monotonic(), table.status(each["id"]))
        sampled = map(self._states.seen, listing)
        processes = tuple(replace(each, state="stopped") if table.is_stopped(each.pid) else each for each in sampled)
        was_killed = web.death and (web.death.status or 0) < 0 and not web.is_replaced
        is_lost = was_killed or (not web.is_inspected and web.has_lost_a_view)
        if all(each.state == "idle" for each in processes if each.role == "renderer"):
            self._still_since = time.monotonic()
        app = replace(app, lost_view=web.crash() if is_lost else None, may_have_lost_view=is_lost is None)
        return replace(app, processes=processes, still_for=self._still_for(app.desktop))

    def _still_for(self, desktop: DesktopSeen | None) -> float | None:
        pixels = [each.screenshot for each in desktop.windows] if desktop else []
        if pixels != self._pixels:
            self._pixels, self._changes, self._still_since = pixels, self._changes + 1, time.monotonic()
        still_for = time.monotonic() - self._still_since
        # The first change after the first reading may only be the last frame that the process made.
        is_moving = self._changes > 2 and still_for < SHORTEST_HANG
        return None if is_moving or not any(pixels) else still_for
