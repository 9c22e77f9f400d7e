"""Implements `probe PORT`, `probe --pid` and plain `probe`, which examine an app that is already running."""

from collections.abc import Callable

from harness.screen.criteria import ScreenCriteria
from harness.screen.pages.protocol import Endpoint
from harness.screen.probe.attaching import AttachedProbe, find_app, has_no_port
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
    watch: Callable[[Endpoint | NativeProbe], ProbeResult] | None,
) -> ProbeResult:
    """Probe the app at `endpoint`, or else the app found by `pid` or in the process table.

    `timeout` counts from `began`. If `watch` is given, the app that was found is handed to it instead.
    """
    found = endpoint or find_app(pid)
    deadline = began + timeout - min(_TIME_TO_EXIT, timeout / 5)
    if not isinstance(found, ProbeResult):
        return watch(found) if watch else AttachedProbe(found, wanted, pid).probe(deadline)
    if not (pid and found.diagnosis.cause == "no-cdp" and has_no_port(pid)):
        return found
    native = NativeProbe.of(pid, wanted)
    return watch(native) if watch else native.probe(deadline)
