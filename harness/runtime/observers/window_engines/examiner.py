"""Chooses an engine for the app's windows, and runs it until the diagnosis is settled or time is up."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter

from harness.errors import Problem
from harness.runtime.context import RunContext
from harness.runtime.observers.endpoints import Endpoints
from harness.runtime.observers.native_windows import display_address
from harness.runtime.observers.obstacles import how_app_ended
from harness.runtime.observers.terminal_apps import TerminalApps
from harness.runtime.observers.window_engines.base import Assessment, Engine
from harness.runtime.observers.window_engines.pages import PageEngine, with_main_error
from harness.runtime.observers.window_engines.terminal import TerminalEngine
from harness.runtime.observers.window_engines.x11 import X11Engine
from harness.runtime.processes import Role
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import PATIENCE
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose
from harness.screen.diagnose.explain import as_data, explanation
from harness.screen.diagnose.observations import AppSeen
from harness.screen.pages.browser import Browser
from harness.screen.pages.examine import Examination
from harness.screen.probe.native import NativeProbe

_STARTING = ("no-cdp", "main-unresponsive", "no-window", "window-unseen", "window-stale", "loading")
"""A healthy app may show these causes while it is still starting."""


class Examiner:
    """Diagnoses the windows of one run's app, and saves the evidence."""

    def __init__(self, context: RunContext, endpoints: Endpoints) -> None:
        self._context, self._endpoints = context, endpoints
        self._terminal_apps = TerminalApps(context)

    def examine(
        self,
        wanted: ScreenCriteria,
        patience: float,
        start_by: float,
        sought: str,
        crashes_since: float,
        terminal: bool | None,
        is_final: Callable[[Assessment], bool] | None,
    ) -> Diagnosis:
        """Return the diagnosis of the app's windows. `Windows.examine` describes the arguments."""
        context, endpoints = self._context, self._endpoints
        context.processes.refresh()
        engines = [
            TerminalEngine(context, endpoints, wanted, self._terminal_apps, terminal),
            PageEngine(context, endpoints, wanted, crashes_since),
            X11Engine(context, endpoints, wanted),
        ]
        try:
            diagnosis = self._run(engines, patience, start_by, sought, is_final or attrgetter("is_settled"))
        finally:
            for engine in engines:
                engine.close()
        for engine in engines:
            diagnosis = engine.annotate(diagnosis)
        return diagnosis

    def _run(
        self,
        engines: list[Engine],
        patience: float,
        start_by: float,
        sought: str,
        is_final: Callable[[Assessment], bool],
    ) -> Diagnosis:
        began = time.monotonic()
        deadline, was_starting = began + patience, False
        while not how_app_ended(self._context):
            progress = next(each for each in engines if each.applies()).step()
            if not progress:
                continue
            diagnosis, now = progress.diagnosis, time.monotonic()
            is_starting = diagnosis.cause in _STARTING
            if is_starting and diagnosis.cause == sought and now >= began + patience:
                return diagnosis
            if is_starting and not was_starting and now < start_by:
                deadline, was_starting = max(deadline, start_by), True
            elif was_starting and not is_starting and _has_painted(diagnosis):
                deadline, start_by, was_starting = min(deadline, now + patience), 0, False
            if is_final(progress) or now >= deadline:
                return diagnosis
            self._endpoints.pause(deadline)
        return self.diagnose_ending()

    def diagnose_ending(self) -> Diagnosis:
        """Return the diagnosis of an app that has ended: UNKNOWN if this machine is the cause, otherwise RED."""
        if obstacle := self._endpoints.obstacle():
            return diagnose(AppSeen(unreachable=obstacle, launched=True))
        ending = how_app_ended(self._context) or "the app has ended"
        return with_main_error(self._context, diagnose(AppSeen(exited=ending, launched=True)))

    def look_at_native_windows(self) -> Diagnosis:
        """Diagnose the app's X11 windows. The run's monitor does not run during this call."""
        probe = NativeProbe(partial(self._context.processes.pids, Role.APP), ScreenCriteria(), launched=True)
        return probe.probe(time.monotonic() + PATIENCE, display_address(self._context)).diagnosis

    def look_at_pages(self, browser: Browser) -> Diagnosis | None:
        """Diagnose the app's pages after the last step, without running the run's monitor. Return None on failure."""
        with suppress(Problem):
            examination = Examination(browser, ScreenCriteria(), launched=True)
            return examination.run(time.monotonic() + PATIENCE, lambda _until: time.sleep(0.01))
        return None

    def save_with_main_error(self, diagnosis: Diagnosis) -> None:
        self.save(with_main_error(self._context, diagnosis))

    def save(self, diagnosis: Diagnosis) -> None:
        """Add the diagnosis and its screenshots to the run's result."""
        evidence = self._context.evidence
        evidence.result.notes.append("The screen: " + "\n".join(explanation(diagnosis)))
        text = evidence.masker().text(json.dumps(as_data(diagnosis), indent=1))
        evidence.attach("diagnosis", "Diagnosis of the screen", "diagnosis.json").write_text(text, encoding="utf-8")
        for window in diagnosis.pictured:
            if window.screenshot:
                path = evidence.attach("screenshot", window.title or window.url, "screenshot.png")
                path.write_bytes(window.screenshot)


def _has_painted(diagnosis: Diagnosis) -> bool:
    window = diagnosis.window
    return bool(diagnosis.seen.terminal or (window and (window.pixels or diagnosis.by_screen)))
