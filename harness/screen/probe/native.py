"""Probes an app that has no debugging port, by reading its windows from the X11 display."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from harness.process.table import family, is_gone
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose
from harness.screen.diagnose.observations import AppSeen
from harness.screen.diagnose.pixels import Picture, lost_part
from harness.screen.probe.outcome import ProbeResult
from harness.screen.x11.address import Address, address_of
from harness.screen.x11.watching import ScreenWatch

# The seconds between two readings of the display. The value is our own choice.
_TICK = 0.05


def examine_native(screen: ScreenWatch, wanted: ScreenCriteria, why_no_pages: str, *, launched: bool) -> Diagnosis:
    """Diagnose the latest reading of the display, without waiting. `why_no_pages` says why DevTools is not used."""
    picked = wanted.window.pattern if wanted.window else None
    app = AppSeen(unreachable=why_no_pages, desktop=screen.advance(), picked=picked, launched=launched)
    diagnosis = diagnose(app := replace(app, strict=wanted.strict, allowed=wanted.allowed))
    if not app.desktop:
        return replace(diagnosis, detail=f"{why_no_pages}; and the screen was not read in the time given")
    if diagnosis.cause == "healthy" and wanted.like and diagnosis.window and (png := diagnosis.window.screenshot):
        diagnosis = diagnose(replace(app, lost=lost_part(Picture(wanted.like[0][1]), Picture(png))))
    if diagnosis.cause == "healthy" and (wanted.shows or wanted.text):
        why = "its window paints, but text and selectors can be looked for only in a page"
        return replace(diagnosis, cause="no-cdp", detail=f"{why}: {why_no_pages}")
    return diagnosis


class NativeProbe:
    """Examines an app's native windows. `pids` is a function that returns the app's current processes."""

    def __init__(self, pids: Callable[[], list[int]], wanted: ScreenCriteria, *, launched: bool = False) -> None:
        self.pids, self._wanted, self._launched = pids, wanted, launched

    @classmethod
    def of(cls, pid: int, wanted: ScreenCriteria) -> "NativeProbe":
        return cls(lambda: [] if is_gone(pid) else family(pid), wanted)

    def probe(self, deadline: float, address: Address | str | None = None) -> ProbeResult:
        news = threading.Event()
        with closing(ScreenWatch(address or address_of(self.pids()), self.pids, news.set)) as screen:
            while pids := self.pids():
                why = f"neither process {pids[0]} nor one that it started has a debugging port"
                diagnosis = examine_native(screen, self._wanted, why, launched=self._launched)
                is_settled = diagnosis.cause in ("healthy", "no-cdp") and diagnosis.seen.desktop
                if is_settled or time.monotonic() >= deadline:
                    return ProbeResult(diagnosis)
                news.wait(min(deadline - time.monotonic(), _TICK))
                news.clear()
        return ProbeResult.exited("the app's processes are gone")
