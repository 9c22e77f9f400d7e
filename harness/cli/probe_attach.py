"""Implements `probe PORT`, `probe --pid` and plain `probe`, which examine an app that is already running."""

import time
from contextlib import closing

from harness.screen.chromium.browser import Browser
from harness.screen.chromium.protocol import Endpoint
from harness.screen.criteria import ScreenCriteria
from harness.screen.probe.attaching import AttachedProbe, find_app, has_no_port
from harness.screen.probe.flight_recorder import FlightRecorder
from harness.screen.probe.native import NativeProbe
from harness.screen.probe.outcome import ProbeResult

# This many seconds of the timeout are reserved for printing and exiting. It is a judgement, made for a busy machine.
_TIME_TO_EXIT = 0.3


def attach_and_probe(
    endpoint: Endpoint | None,
    wanted: ScreenCriteria,
    pid: int | None,
    began: float,
    timeout: float,
    watch: float | None,
) -> ProbeResult:
    """Probe the app at `endpoint`, or else the app found by `pid` or in the process table.

    `timeout` counts from `began`. With `watch`, stay attached for that many seconds or until the first RED.
    """
    found = endpoint or find_app(pid)
    deadline = began + timeout - min(_TIME_TO_EXIT, timeout / 5)
    if isinstance(found, ProbeResult):
        if not (pid and found.diagnosis.cause == "no-cdp" and has_no_port(pid)):
            return found
        native = NativeProbe.of(pid, wanted)
        return native.watch(watch, timeout) if watch else native.probe(deadline)
    if not watch:
        return AttachedProbe(found, wanted, pid).probe(deadline)
    with closing(Browser(found, resident=True)) as browser:
        outcome = FlightRecorder(browser, wanted, launched=False, patience=timeout).record(watch)
    if browser.ready or outcome.journal:
        return outcome
    # The watch never reached the app. An ordinary probe can tell why.
    outcome = AttachedProbe(found, wanted, pid).probe(time.monotonic() + timeout)
    if outcome.diagnosis.colour == "GREEN":
        return ProbeResult.unreachable(f"{found} answered too late to be watched")
    return outcome
