"""Recognises a failed first start that does not prove a fault in the build."""

import re

from harness.errors import FailureCause
from harness.gate.run.app import AppUnderTest
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt
from harness.runtime.observers.windows import Windows
from harness.runtime.transcript import last_lines
from harness.signals import show_status

_HOW_TO_TELL = "If it has no window, say how it shows that it has started: --ready REGEX or --ready-port PORT"


def excuse_failed_start(app: AppUnderTest, context: RunContext) -> None:
    """Make a failed first start UNKNOWN if the app may only need arguments, or may have no window."""
    launch = context.processes.latest()
    if _may_have_no_window(app, context, last_lines(context, most=200)):
        ending = "" if launch.main_status is None else f", and {show_status(launch.main_status)}"
        launch.examined = True
        message = f"it showed no window{ending}. {_HOW_TO_TELL}"
        context.evidence.doubts.append(Doubt(FailureCause.COULD_NOT_START, instead=message))


def _may_have_no_window(app: AppUnderTest, context: RunContext, printed: list[str]) -> bool:
    """Return whether the app may have no window at all, although the gate assumed one for lack of any option.

    That is so if the app printed a usage message and failed, exited without an error, or showed no window.
    """
    if app.is_electron or app.screen or app.ready or app.ready_port:
        return False
    launch, diagnosis = context.processes.latest(), context.observers.of(Windows).latest
    if status := launch.main_status:
        return status > 0 and any(re.match(r"(?i)\W*usage\b", line) for line in printed)
    return launch.child.gone or bool(diagnosis and diagnosis.cause in ("no-window", "no-cdp"))
