"""Tells when an app ended because of the machine that it ran on, which says nothing about the app."""

import os
import re
from contextlib import suppress

import psutil

from harness.live.context import RunContext
from harness.live.transcript import last_lines
from harness.process import table

_AS_ROOT = "Running as root without --no-sandbox is not supported"
_NO_SANDBOX = re.compile(
    r"FATAL.*(The SUID sandbox helper binary was found, but is not configured correctly|No usable sandbox!)"
    r"|Failed to move to new namespace: PID namespaces supported"
)
_WAY_ROUND = "give it --no-sandbox, or set ELECTRON_DISABLE_SANDBOX=1"
_MOST_LINES = 200


def refused_sandbox(context: RunContext) -> str | None:
    """Return what to do about it, if the latest launch says that Chromium could not set up its sandbox."""
    printed = "\n".join(last_lines(context, {context.processes.latest().source}, _MOST_LINES))
    if _AS_ROOT in printed:
        return f"Chromium does not run as root in its sandbox. Run as an ordinary user, {_WAY_ROUND}"
    if _NO_SANDBOX.search(printed):
        allow = "on Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        return f"this machine forbids Chromium's sandbox. Allow user namespaces ({allow}), {_WAY_ROUND}"
    return None


def other_copy(context: RunContext) -> str | None:
    """Return what to do about it, if the same app runs outside this run. A second copy usually leaves at once."""
    from harness.screen.chromium.discovery import own_processes

    command = context.processes.latest().child.command
    name, ours = os.path.basename(command.argv[0]), context.processes.pids()
    helpers = set(filter(table.is_chromium_helper, own_processes()))
    for pid in sorted(filter(None, {*map(table.parent_of, helpers)} - helpers - set(ours))):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            program = os.path.basename(process.exe())
            # In development every app's program is called electron, so there the project's folder tells them apart.
            if process.cwd() == str(command.cwd) if program.lower().startswith("electron") else program == name:
                return f"it left at once, and another copy of it is running (pid {pid}). Quit that one, and try again"
    return None
