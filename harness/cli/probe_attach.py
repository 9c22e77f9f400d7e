"""Implements `probe PORT`, `probe --pid` and plain `probe`, which examine an app that is already running."""

from collections.abc import Callable

from harness.screen.criteria import ScreenCriteria
from harness.screen.pages.protocol import Endpoint
from harness.screen.probe.attaching import AttachedProbe, find_app, has_no_port, inspector_at
from harness.screen.probe.native import NativeProbe
from harness.screen.probe.outcome import ProbeResult
from harness.screen.webkit.inspector import Inspector

# This many seconds of the timeout are reserved for printing and exiting. It is a judgement, made for a busy machine.
_TIME_TO_EXIT = 0.3


def attach_and_probe(
    endpoint: Endpoint | None,
    wanted: ScreenCriteria,
    pid: int | None,
    began: float,
    timeout: float,
    watch: Callable[[Endpoint | Inspector | NativeProbe], ProbeResult] | None,
) -> ProbeResult:
    """Probe the app at `endpoint`, or else the app found by `pid` or in the process table.

    `timeout` counts from `began`. If `watch` is given, call that function with the app instead of probing once.
    """
    deadline = began + timeout - min(_TIME_TO_EXIT, timeout / 5)

    def examine(app: Endpoint | Inspector | NativeProbe) -> ProbeResult:
        if watch:
            return watch(app)
        return (app if isinstance(app, NativeProbe) else AttachedProbe(app, wanted, pid)).probe(deadline)

    found = endpoint or find_app(pid)
    outcome = found if isinstance(found, ProbeResult) else examine(found)
    if outcome.diagnosis.cause == "no-cdp" and endpoint and (inspector := inspector_at(endpoint)):
        outcome = examine(found := inspector)
    # Fall back to the native windows if a WebKit app's pages cannot be reached, or are not its main content.
    native = found.pid if isinstance(found, Inspector) else pid if isinstance(found, ProbeResult) else None
    if outcome.diagnosis.cause == "no-cdp" and native and has_no_port(native):
        return examine(NativeProbe.of(native, wanted))
    return outcome
