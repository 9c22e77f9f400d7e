"""Implements `probe --watch` for an app that is already running."""

import time
from contextlib import closing
from functools import partial

from harness.cli.probe_evidence import ProbeEvidence
from harness.screen.chromium import discovery
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.diagnosis import Diagnosis
from harness.screen.pages.browser import Browser
from harness.screen.pages.examine import Examination
from harness.screen.pages.protocol import Endpoint
from harness.screen.probe.attaching import AttachedProbe
from harness.screen.probe.connecting import connect
from harness.screen.probe.flight_recorder import FlightRecorder
from harness.screen.probe.history import AppHistory
from harness.screen.probe.native import NativeProbe
from harness.screen.probe.outcome import ProbeResult
from harness.screen.webkit.inspector import Inspector
from harness.signals import show_status

# The numbers below are our own choices. No standard or other program fixes them.
_TICK = 0.05
_EXIT_LIMIT = 3.0
"""The most seconds to wait for the main process to end once its connection drops, and then for the app to restart."""


def recorder_into(evidence: ProbeEvidence, duration: float, wanted: ScreenCriteria) -> FlightRecorder:
    return FlightRecorder(duration, wanted.source_maps, evidence.save)


def watch_app(
    wanted: ScreenCriteria,
    pid: int | None,
    patience: float,
    recorder: FlightRecorder,
    app: Endpoint | Inspector | NativeProbe,
) -> ProbeResult:
    """Watch an app over time, either through its debugging port or through its native windows.

    Each single examination of the app may take up to `patience` seconds.
    """
    with closing(AppHistory(time.monotonic())) as history, recorder.kept_if_interrupted(history):
        if isinstance(app, NativeProbe):
            return _watch_native(app, history, patience, recorder)
        with closing(connect(app, resident=True)) as browser:
            outcome = _watch_pages(browser, history, wanted, patience, recorder)
    if browser.ready or outcome.diagnosis.colour == "RED":
        return outcome
    # The watch never reached the app. An ordinary probe can tell why.
    outcome = AttachedProbe(app, wanted, pid).probe(time.monotonic() + patience)
    if outcome.diagnosis.colour == "GREEN":
        return ProbeResult.unreachable(f"{app} answered too late to be watched")
    return outcome


def _watch_native(app: NativeProbe, history: AppHistory, patience: float, recorder: FlightRecorder) -> ProbeResult:
    def pause(_until: float) -> None:
        history.follow(None, app.pids)
        time.sleep(_TICK)

    diagnosis = recorder.watch(history, lambda: app.probe(time.monotonic() + patience).diagnosis, pause)
    return recorder.conclude(history, diagnosis)


def _watch_pages(
    browser: Browser, history: AppHistory, wanted: ScreenCriteria, patience: float, recorder: FlightRecorder
) -> ProbeResult:
    started: discovery.Invocation | None = None

    def pause(until: float) -> None:
        nonlocal started
        history.follow(browser)
        started = started or (discovery.invocation_of(history.main.watch.pid) if history.main else None)
        browser.pause(until)

    def look() -> Diagnosis:
        return examination().run(time.monotonic() + patience, pause)

    examination = partial(Examination, browser, wanted, launched=False, crashes_since=history.began)
    earlier = set(discovery.own_processes())
    diagnosis = recorder.watch(history, look, pause)
    if browser.connection.lost and (main := history.main):
        deadline = time.monotonic() + _EXIT_LIMIT
        while main.watch.pid in history.living and time.monotonic() < deadline:
            pause(deadline)
        if main.watch.pid not in history.living:
            untold = "has ended; this system tells only its parent how"
            ending = untold if main.status is None else show_status(main.status)
            diagnosis = ProbeResult.exited(f"the main process (pid {main.watch.pid}) {ending}").diagnosis
            if not main.status and (heir := _await_restart(started, earlier)):
                news = f"the app has started again, as pid {heir}; to watch that one too, launch it with probe --watch"
                diagnosis = ProbeResult.unreachable(news).diagnosis
    return recorder.conclude(history, diagnosis)


def _await_restart(started: discovery.Invocation | None, earlier: set[int]) -> int | None:
    """Wait briefly for the app to restart, and return the new pid or None.

    A restart is a process that is not among the pids `earlier`, and has the program and the arguments of `started`.
    """
    deadline = time.monotonic() + _EXIT_LIMIT
    while started and time.monotonic() < deadline:
        if heir := next(filter(started.is_repeated_by, set(discovery.own_processes()) - earlier), None):
            return heir
        time.sleep(_TICK)
    return None
