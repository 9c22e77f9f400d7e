"""A Chromium profile outside the sandbox may be the user's own, so an app that insists on one is never killed."""

import time

from harness.errors import Unknown
from harness.live.processes import Processes, Role
from harness.process import table
from harness.sandbox.folders import Sandbox
from harness.signals import Signal

_QUIT_LIMIT = 30.0


def spare_real_profile(processes: Processes, sandbox: Sandbox) -> None:
    """Before anything that would crash the app."""
    if why := quit_if_on_real_profile(processes, sandbox):
        raise Unknown(f"not crashed: {why}; move it into $home, or say home: real")


def quit_if_on_real_profile(processes: Processes, sandbox: Sandbox) -> str | None:
    """Returns why the app was asked to quit, if it was."""
    if sandbox.has_real_home or not (launches := processes.living(Role.APP)):
        return None
    outside = sorted(each for each in table.chromium_profiles(processes.pids(Role.APP)) if not sandbox.holds(each))
    if not outside:
        return None
    for each in launches:
        each.follow_main()
        each.asked = True
        each.child.signal(Signal.SIGCONT)
        each.child.signal(Signal.SIGTERM, [each.main_pid])
    deadline = time.monotonic() + _QUIT_LIMIT
    while processes.pids(Role.APP) and time.monotonic() < deadline:
        processes.await_news(0.02, output=False)
    why = f"its Chromium profile {outside[0]} lies outside the sandbox and may be someone's real one"
    return (
        f"{why}; it did not quit within {_QUIT_LIMIT:.0f}s, and had to be killed" if processes.pids(Role.APP) else why
    )
