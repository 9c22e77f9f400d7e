"""Recognises a failed first start that does not prove a fault in the build."""

import os
import re

from harness.errors import FailureCause
from harness.gate.build import Build
from harness.gate.run.app import AppUnderTest
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt
from harness.runtime.observers.windows import Windows
from harness.runtime.transcript import last_lines
from harness.signals import show_status

_HOW_TO_TELL = "If it has no window, say how it shows that it has started: --ready REGEX or --ready-port PORT"


def excuse_failed_start(app: AppUnderTest, build: Build, context: RunContext) -> None:
    """Make a failed first start UNKNOWN if the app may only need arguments or installation, or may have no window."""
    launch, printed = context.processes.latest(), last_lines(context, most=200)
    if _may_have_no_window(app, context, printed):
        ending = "" if launch.main_status is None else f", and {show_status(launch.main_status)}"
        doubt = Doubt(FailureCause.COULD_NOT_START, instead=f"it showed no window{ending}. {_HOW_TO_TELL}")
    elif path := _path_that_needs_installation(build, printed):
        hint = f". It looks for {path}, which is there only once the package is installed"
        doubt = Doubt(FailureCause.COULD_NOT_START, after=hint)
    else:
        return
    launch.examined = True
    context.evidence.doubts.append(doubt)


def _may_have_no_window(app: AppUnderTest, context: RunContext, printed: list[str]) -> bool:
    """Return whether the gate only assumed that the app has a window, and the app behaved like one that has none."""
    if app.is_electron or app.window is not None or app.ready or app.ready_port:
        return False
    launch, diagnosis = context.processes.latest(), context.observers.of(Windows).latest
    if status := launch.main_status:
        return status > 0 and any(re.match(r"(?i)\W*usage\b", line) for line in printed)
    return launch.child.gone or bool(diagnosis and diagnosis.cause in ("no-window", "no-cdp"))


def _path_that_needs_installation(build: Build, printed: list[str]) -> str | None:
    """Return an absolute path that the app printed, which its package holds and this machine does not have."""
    paths = re.findall(r"(?<![\w./-])/(?:usr|opt|etc|var)/[\w./+-]*\w", "\n".join(printed))
    own = [path for path in paths if os.path.exists(f"{build.unpacked.root}{path}") and not os.path.exists(path)]
    return own[0] if own and build.unpacked.package else None
