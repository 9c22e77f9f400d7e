"""Detects whether an app's only window is its terminal, so that `screen` can judge it and `press` can type in it."""

import time
from itertools import islice

from harness.process import table, wire
from harness.process.host import host
from harness.runtime.context import Context
from harness.runtime.observers.terminals import Terminals
from harness.runtime.processes import Started
from harness.screen.chromium import launching

# The numbers below are our own choices. No standard or other program fixes them.
_ALONE_FOR = 0.5
"""A full-screen program counts as a terminal app once it has run for this many seconds without starting another."""
_FIRST_WRITES = 100
"""The number of writes at the start of the app's output that are searched for escape sequences."""


class TerminalApps:
    """Distinguishes a terminal app from a launcher that fills the terminal while it starts a graphical app."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._alone_since: dict[Started, float] = {}
        self._have_children: set[Started] = set()
        self._evident: set[Started] = set()

    def is_evident(self) -> bool:
        """Return whether the app is a single program that has filled the terminal and has started no other program."""
        context, launch = self._context, self._context.processes.latest()
        command = launch.child.command
        if launch in self._evident:
            return True
        if not command.terminal or launch in self._have_children:
            return False
        if "cdp_port" in context.variables.values or launching.has_debugging_port(list(command.argv)):
            return False
        if sum(not table.is_shell(pid) for pid in launch.child.members()) > 1:
            self._have_children.add(launch)
            return False
        if launch not in self._alone_since:
            if not self.controls_terminal(launch):
                return False
            if not context.observers.of(Terminals).look(launch).view().is_alternate:
                return False
            self._alone_since[launch] = time.monotonic()
        if time.monotonic() - self._alone_since[launch] >= _ALONE_FOR:
            self._evident.add(launch)
        return launch in self._evident

    def takes_keys(self) -> bool:
        """Return whether keys are meant for the terminal of an app that has shown no window so far.

        They are if the app is waiting for keys there. A launcher may do that while it starts a graphical app, so an app
        of several programs gets the keys only if the scenario also looks at its terminal.
        """
        context, launch = self._context, self._context.processes.latest()
        if not launch.child.command.terminal:
            return False
        members = launch.child.members()
        is_waiting = launch.child.changed_modes & wire.LINE_MODE or any(map(host.is_reading_terminal, members))
        is_alone = sum(not table.is_shell(pid) for pid in members) <= 1
        return bool(is_waiting) and (is_alone or context.observers.of(Terminals).is_looked_at(launch))

    def controls_terminal(self, launch: Started) -> bool:
        """Return whether the launch has changed the terminal's modes, as a full-screen program does."""
        return bool(launch.child.changed_modes) or self._has_escapes(launch)

    def _has_escapes(self, launch: Started) -> bool:
        """Return whether the launch's first output sets a terminal mode. This test avoids loading the emulator."""
        journal = self._context.output.journal
        frames = journal.frames(launch.start, journal.now())
        return any(b"\x1b[?" in frame.data for frame in islice(frames, _FIRST_WRITES))
