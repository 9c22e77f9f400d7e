"""Recognises when an app ended because of the machine that it ran on, and not because of a fault of its own."""

import os
import re
from contextlib import suppress

import psutil

from harness.process import table
from harness.process.host import host
from harness.runtime.context import RunContext
from harness.runtime.processes import Role
from harness.runtime.transcript import last_lines
from harness.screen.chromium.discovery import own_processes
from harness.signals import show_status

_AS_ROOT = "Running as root without --no-sandbox is not supported"
_NO_SANDBOX = re.compile(
    r"SUID sandbox helper binary was found|No usable sandbox|setuid sandbox is not running as root"
    r"|Failed to move to new namespace: PID namespaces supported"
)
_WAY_ROUND = "or else start the app with --no-sandbox (or ELECTRON_DISABLE_SANDBOX=1)"
_MOST_LINES = 200
"""This many of the app's last lines are searched for Chromium's sandbox errors. The value is our own choice."""


def how_app_ended(context: RunContext) -> str | None:
    """Return a phrase such as "the app exited with status 1", or None if the app may still be running."""
    latest = context.processes.latest()
    # A launcher that exits with status 0 may have left the real app running.
    if any(not (each.main_ended and (each.asked or each.main_status)) for each in context.processes.living(Role.APP)):
        return None
    return "the app " + ("has ended" if latest.main_status is None else show_status(latest.main_status))


def refused_sandbox(context: RunContext) -> str | None:
    """Return advice for the user if the latest launch printed that Chromium could not set up its sandbox."""
    printed = "\n".join(last_lines(context, {context.processes.latest().source}, _MOST_LINES))
    if _AS_ROOT in printed:
        return f"Chromium does not run as root in its sandbox. Run as an ordinary user, {_WAY_ROUND}"
    if _NO_SANDBOX.search(printed):
        return (
            "Chromium could not start its sandbox. It needs user namespaces, or else a setuid chrome-sandbox, which "
            "works neither in a copy nor under a tracer or confinement. Allow user namespaces (on Ubuntu 24.04: "
            f"sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0), {_WAY_ROUND}"
        )
    return None


def other_copy(context: RunContext) -> str | None:
    """Return advice for the user if a copy of the app outside this run holds the single-instance lock."""
    ours = context.processes.pids()
    others = (pid for pid in own_processes() if pid not in ours)
    renderers = [pid for pid in others if table.chromium_role(table.command_line(pid)) == "renderer"]
    for pid in renderers:
        with suppress(psutil.Error):
            profiles = table.profiles_named_by(pid)
            if _is_same_app(pid, context) and any(_is_lock_in_reach(each, context) for each in profiles):
                return f"it left at once, and another copy of it is running (see pid {pid}). Quit that one first"
    return None


def _is_same_app(renderer: int, context: RunContext) -> bool:
    command, program = context.processes.latest().child.command, os.path.basename(psutil.Process(renderer).exe())
    if not program.lower().startswith("electron"):
        return program.startswith(os.path.basename(command.argv[0]))  # On macOS, helper names start with the app's.
    # In development every app's program is called electron, so there the app's folder tells them apart.
    folders = {os.path.abspath(os.path.join(command.cwd, word)) for word in [".", *command.argv[1:]]}
    return any(f" --app-path={each} " in table.command_line(renderer) for each in folders)


def _is_lock_in_reach(profile: str, context: RunContext) -> bool:
    """Return whether the profile holds a single-instance lock that our launch would find.

    A launch with a private HOME does not find a lock in the user's usual configuration folder.
    """
    usual = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    is_apart = host.home_moves_profile and not context.sandbox.has_real_home and os.path.dirname(profile) == usual
    return not is_apart and any(os.path.lexists(os.path.join(profile, name)) for name in ("SingletonLock", "lockfile"))
