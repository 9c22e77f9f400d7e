"""Waits for the verdict on an app that `probe -- CMD` has launched, and stops early if the app cannot recover."""

import time
from dataclasses import replace

from harness.runtime.context import RunContext
from harness.runtime.observers.window_engines.base import Assessment
from harness.runtime.observers.window_engines.quiet import QuietFailure
from harness.runtime.observers.windows import Windows
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import PATIENCE
from harness.screen.diagnose.diagnosis import Diagnosis
from harness.screen.pages.freezes import FreezeLog
from harness.steps.sequence import sleep

_SETTLING = 4.0
"""The seconds to wait after the first paint, which often comes before the app's code has run. We chose the value."""


def await_verdict(
    context: RunContext, wanted: ScreenCriteria, timeout: float, *, in_full: bool, settles: bool
) -> Diagnosis:
    """Examine the app until it is GREEN, it has failed in a way that waiting cannot cure, or the timeout is over.

    With `in_full`, the wait goes on even if the app has failed and shows no more activity. With `settles`, a GREEN app
    is examined again a little later, and must still be GREEN.
    """
    windows, deadline = context.observers.of(Windows), time.monotonic() + timeout
    quiet, freezes = QuietFailure(context, windows.endpoints), FreezeLog()

    def is_final(found: Assessment) -> bool:
        is_settled = found.is_settled and found.diagnosis.cause != "load-failed"  # The app may load the page again.
        return is_settled or (not in_full and quiet.is_final(found.diagnosis))

    def ping() -> None:
        # Ping only once there is a window. Before that, an app that does not answer is starting, and not frozen.
        if (browser := windows.browser) and browser.windows():
            freezes.ping(browser)

    context.monitor.watchers.append(ping)
    try:
        diagnosis = windows.examine(wanted, timeout, is_final=is_final)
        if diagnosis.colour == "GREEN" and settles:
            first_paint = time.monotonic()
            sleep(context, _SETTLING)
            patience = max(deadline - time.monotonic(), PATIENCE)
            diagnosis = windows.examine(wanted, patience, crashes_since=first_paint, is_final=is_final)
    finally:
        context.monitor.watchers.remove(ping)
    diagnosis = freezes.add_to(diagnosis)
    if quiet.has_ended_the_wait:
        return replace(diagnosis, detail=f"{diagnosis.detail}; the app then went quiet (--timeout waits longer)")
    return diagnosis
