"""The engine for native windows, which are judged by their pixels on an X11 display and by their answers to pings."""

from dataclasses import replace
from functools import partial

from harness.runtime.context import RunContext
from harness.runtime.observers.endpoints import NO_ENDPOINT, Endpoints
from harness.runtime.observers.native_windows import display_address, is_native_app
from harness.runtime.observers.window_engines.base import Assessment, Engine
from harness.runtime.processes import Role
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.diagnosis import Diagnosis
from harness.screen.probe.native import NativeExamination
from harness.screen.webkit.processes import WebProcesses
from harness.screen.x11.watching import ScreenWatch

_SET_NATIVE = "to judge the native window that it shows, set app.native: true"


class X11Engine(Engine):
    def __init__(self, context: RunContext, endpoints: Endpoints, wanted: ScreenCriteria) -> None:
        self._context, self._endpoints, self._wanted = context, endpoints, wanted
        self._screen: ScreenWatch | None = None
        self._web = WebProcesses(partial(context.processes.pids, Role.APP))
        self._examination: NativeExamination | None = None

    def applies(self) -> bool:
        """Return True, because this is the last resort. Its diagnosis says so if there is no display to read."""
        return True

    def step(self) -> Assessment | None:
        context = self._context
        if not self._examination:
            pids = partial(context.processes.pids, Role.APP)
            self._screen = ScreenWatch(display_address(context), pids, context.processes.wake)
            env = context.processes.latest().child.command.env
            self._examination = NativeExamination(self._screen, self._wanted, env, pids, launched=True, web=self._web)
        self._web.is_inspected = bool(self._endpoints.browser)
        diagnosis = self._examination.step(NO_ENDPOINT)
        if self._examination.is_settled:
            self._endpoints.seek_at_once()  # An app that has a debugging port opens it before it paints.
        return None if self._endpoints.has_had_devtools else Assessment(diagnosis, self._examination.is_settled)

    def close(self) -> None:
        self._web.close()
        if self._screen:
            self._screen.close()

    def annotate(self, diagnosis: Diagnosis) -> Diagnosis:
        lacks_pages = diagnosis.cause == "no-cdp" and self._endpoints.is_about_pages
        if lacks_pages and is_native_app(self._context, self._endpoints):
            return replace(diagnosis, detail=f"{diagnosis.detail}; {_SET_NATIVE}")
        return diagnosis
