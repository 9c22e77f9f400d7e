"""`screen` for an app whose only window is its terminal."""

import time
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from harness.errors import Unknown
from harness.process import table
from harness.runtime.context import Context
from harness.runtime.observers.terminals import Terminals
from harness.runtime.processes import Started
from harness.screen.chromium import launching
from harness.wording import plural

if TYPE_CHECKING:
    from harness.screen.chromium.look import Wanted
    from harness.screen.diagnose.diagnosis import Diagnosis

_ALONE_FOR = 0.5
_FIRST_WRITES = 100


class TerminalApps:
    """Tells a terminal app from the launcher of a window, which may have a full-screen display of its own."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._alone_since: dict[Started, float] = {}
        self._have_children: set[Started] = set()
        self._evident: set[Started] = set()

    def is_evident(self) -> bool:
        """It is one program, it has taken the whole terminal, and for a while it has started no other."""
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
            if not (launch.child.changed_modes or self._has_escapes(launch)):
                return False
            if not context.observers.of(Terminals).look(launch).view().is_alternate:
                return False
            self._alone_since[launch] = time.monotonic()
        if time.monotonic() - self._alone_since[launch] >= _ALONE_FOR:
            self._evident.add(launch)
        return launch in self._evident

    def with_hint(self, diagnosis: "Diagnosis") -> "Diagnosis":
        launch = self._context.processes.latest()
        if diagnosis.cause in ("no-window", "no-cdp") and (launch.child.changed_modes or self._has_escapes(launch)):
            return replace(diagnosis, detail=f"{diagnosis.detail}; if its terminal is its screen, say terminal: true")
        return diagnosis

    def _has_escapes(self, launch: Started) -> bool:
        """So that no emulator is loaded for an app that only logs."""
        journal = self._context.output.journal
        frames = journal.frames(launch.start, journal.now())
        return any(b"\x1b[?" in frame.data for frame in islice(frames, _FIRST_WRITES))

    def examine(self, wanted: "Wanted") -> "Diagnosis":
        from harness.screen.diagnose.diagnosis import Diagnosis
        from harness.screen.diagnose.observations import AppSeen

        if wanted.shows or wanted.window or wanted.like or wanted.strict:
            raise Unknown("the app's screen is its terminal, where shows, window, like and strict mean nothing")
        launch = self._context.processes.latest()
        screen = self._context.observers.of(Terminals).look(launch)
        view = screen.view()
        if table.is_stopped(launch.main_pid):
            cause, detail = "window-hung", "the app is stopped"
        elif not screen.painted_at:
            cause, detail = "loading", "nothing has been written to the terminal"
        elif view.is_blank:
            cause, detail = "window-blank", "the terminal shows no text"
        elif wanted.text and " ".join(wanted.text.split()) not in " ".join(" ".join(view.rows).split()):
            cause, detail = "content-missing", f"the terminal does not show {wanted.text!r}"
        else:
            rows = plural(sum(map(bool, view.rows)), "row")
            cause, detail = "healthy", f"the terminal shows {rows}; whether the app answers keys was not tested"
        return Diagnosis(cause, detail, AppSeen(launched=True))
