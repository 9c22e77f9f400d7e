"""Probes an app that has no debugging port, by reading its windows from the X11 display."""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import replace

from harness.errors import Unknown
from harness.process.table import family, is_gone
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.desktop import DesktopSeen
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose
from harness.screen.diagnose.observations import AppSeen
from harness.screen.diagnose.pixels import Picture, lost_part
from harness.screen.probe.outcome import ProbeResult
from harness.screen.webkit.processes import WebProcesses
from harness.screen.webkit.unattached import ViewWatch
from harness.screen.x11.address import Address, address_of, environment_of
from harness.screen.x11.watching import ScreenWatch

# The seconds between two readings of the display. The value is our own choice.
_TICK = 0.05


class NativeExamination:
    """Diagnoses an app's native windows again and again. `env` is the app's environment."""

    def __init__(
        self,
        screen: ScreenWatch,
        wanted: ScreenCriteria,
        env: Mapping[str, str],
        pids: Callable[[], Collection[int]],
        *,
        launched: bool,
        web: WebProcesses,
    ) -> None:
        self._screen, self._wanted, self._launched = screen, wanted, launched
        self._views = ViewWatch(web)
        if wanted.text:
            from harness.screen.accessibility.search import NativeText  # Only --text needs its D-Bus library.

            self._text = NativeText(env, pids)
        self._latest: Diagnosis | None = None
        self.is_settled = False
        """Whether waiting longer cannot improve the latest diagnosis."""

    def step(self, why_no_pages: str) -> Diagnosis:
        """Diagnose the latest reading of the display. `why_no_pages` says why DevTools is not used."""
        desktop = self._screen.advance()
        if not self._latest or desktop is not self._latest.seen.desktop:
            self._latest = self._diagnose(desktop, why_no_pages)
        return self._latest

    def _diagnose(self, desktop: DesktopSeen | None, why_no_pages: str) -> Diagnosis:
        wanted, self.is_settled = self._wanted, False
        picked = wanted.window.pattern if wanted.window else None
        app = AppSeen(unreachable=why_no_pages, desktop=desktop, picked=picked, launched=self._launched)
        diagnosis = diagnose(app := self._views.add_to(replace(app, strict=wanted.strict, allowed=wanted.allowed)))
        if diagnosis.cause == "renderer-crashed":  # Give the app a moment to load its page again.
            self.is_settled = bool(desktop and desktop.watched_for >= SHORTEST_HANG)
            return diagnosis
        if not desktop:
            return replace(diagnosis, detail=f"{why_no_pages}; and the screen was not read in the time given")
        if diagnosis.cause == "healthy" and wanted.like and diagnosis.window and (png := diagnosis.window.screenshot):
            diagnosis = diagnose(replace(app, lost=lost_part(Picture(wanted.like[0][1]), Picture(png))))
        if diagnosis.cause != "healthy":
            return diagnosis
        if wanted.shows:
            why = "its window paints, but a selector can be looked for only in a page"
            return replace(diagnosis, cause="no-cdp", detail=f"{why}: {why_no_pages}")
        try:
            if wanted.text and (missing := self._text.why_missing(wanted.text, desktop, picked)):
                return replace(diagnosis, cause="content-missing", detail=f"the text {wanted.text!r} {missing}")
        except Unknown as doubt:
            self.is_settled = doubt.final
            detail = f"its window paints, but whether it shows {wanted.text!r} is not known: {doubt.message}"
            return replace(diagnosis, cause="text-unseen", detail=detail)
        self.is_settled = True
        return diagnosis


class NativeProbe:
    """Examines an app's native windows. `pids` is a function that returns the app's current processes."""

    def __init__(self, pids: Callable[[], list[int]], wanted: ScreenCriteria, *, launched: bool = False) -> None:
        self.pids, self._wanted, self._launched = pids, wanted, launched
        self._web = WebProcesses(pids)

    @classmethod
    def of(cls, pid: int, wanted: ScreenCriteria) -> "NativeProbe":
        return cls(lambda: [] if is_gone(pid) else family(pid), wanted)

    def probe(self, deadline: float, address: Address | str | None = None) -> ProbeResult:
        news = threading.Event()
        with closing(ScreenWatch(address or address_of(self.pids()), self.pids, news.set)) as screen:
            env = environment_of(self.pids()) if self._wanted.text else {}
            examination = NativeExamination(
                screen, self._wanted, env, self.pids, launched=self._launched, web=self._web
            )
            while pids := self.pids():
                diagnosis = examination.step(f"neither process {pids[0]} nor one that it started has a debugging port")
                is_settled = examination.is_settled or (diagnosis.cause == "no-cdp" and diagnosis.seen.desktop)
                if is_settled or time.monotonic() >= deadline:
                    return ProbeResult(diagnosis)
                news.wait(min(deadline - time.monotonic(), _TICK))
                news.clear()
        return ProbeResult.exited("the app's processes are gone")
