"""The engine for an app whose only window is its terminal."""

from dataclasses import dataclass, replace

from harness.errors import Unknown
from harness.process import table
from harness.runtime.context import RunContext
from harness.runtime.observers.endpoints import Endpoints
from harness.runtime.observers.terminal_apps import TerminalApps
from harness.runtime.observers.terminals import Terminals
from harness.runtime.observers.window_engines.base import Assessment, Engine
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose
from harness.screen.diagnose.observations import AppSeen, TerminalSeen


@dataclass
class TerminalEngine(Engine):
    context: RunContext
    endpoints: Endpoints
    wanted: ScreenCriteria
    apps: TerminalApps
    is_terminal_app: bool | None
    """Whether the terminal is the app's screen. It is None until the scenario or the app's behaviour settles that."""

    @property
    def _is_undecided(self) -> bool:
        return self.is_terminal_app is None and not self.endpoints.has_had_devtools

    def applies(self) -> bool:
        if self._is_undecided and self.apps.is_evident():
            self.is_terminal_app = True
        return bool(self.is_terminal_app)

    def step(self) -> Assessment:
        wanted, launch = self.wanted, self.context.processes.latest()
        if wanted.shows or wanted.window or wanted.like or wanted.strict:
            raise Unknown("the app's screen is its terminal, where `shows`, `window`, `like` and `strict` mean nothing")
        screen = self.context.observers.of(Terminals).look(launch)
        view = screen.view()
        shows_text = " ".join((wanted.text or "").split()) in " ".join(" ".join(view.rows).split())
        seen = TerminalSeen(
            is_stopped=table.is_stopped(launch.main_pid),
            has_written=bool(screen.painted_at),
            is_blank=view.is_blank,
            rows_with_text=sum(map(bool, view.rows)),
            missing_text=None if shows_text else wanted.text,
        )
        diagnosis = diagnose(AppSeen(terminal=seen, launched=True))
        return Assessment(diagnosis, diagnosis.cause == "healthy")

    def annotate(self, diagnosis: Diagnosis) -> Diagnosis:
        lacks_window = self._is_undecided and diagnosis.cause in ("no-window", "no-cdp")
        if lacks_window and self.apps.controls_terminal(self.context.processes.latest()):
            return replace(diagnosis, detail=f"{diagnosis.detail}; if its terminal is its screen, say terminal: true")
        return diagnosis
