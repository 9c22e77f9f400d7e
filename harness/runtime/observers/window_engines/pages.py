"""The engine for web pages, which are reached through Chromium's debugging port or WebKit's inspector."""

from dataclasses import replace

from harness.runtime.context import RunContext
from harness.runtime.observers.endpoints import Endpoints
from harness.runtime.observers.window_engines.base import Assessment, Engine
from harness.runtime.transcript import last_error, last_lines
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose
from harness.screen.diagnose.observations import AppSeen
from harness.screen.main_errors import error_in_output
from harness.screen.pages.browser import Browser
from harness.screen.pages.examine import Examination

# This many of the last lines of output are searched for an exception. It is a judgement that keeps the search quick.
_LINES_SEARCHED = 1000


class PageEngine(Engine):
    def __init__(self, context: RunContext, endpoints: Endpoints, wanted: ScreenCriteria, crashes_since: float) -> None:
        self._context, self._endpoints, self._wanted, self._crashes_since = context, endpoints, wanted, crashes_since
        self._browser: Browser | None = None
        self._examination: Examination | None = None

    def applies(self) -> bool:
        return self._endpoints.is_about_pages

    def step(self) -> Assessment | None:
        if not (browser := self._endpoints.browser):
            seen = AppSeen(unreachable=self._endpoints.why_unreachable(), launched=True)
            return Assessment(diagnose(seen), is_settled=bool(self._endpoints.refusal))
        if browser is not self._browser or not self._examination:  # An app that restarts gets a new connection.
            self._browser = browser
            self._examination = Examination(browser, self._wanted, launched=True, crashes_since=self._crashes_since)
        diagnosis = self._examination.step()
        return None if browser.is_aside else Assessment(diagnosis, self._examination.is_settled)

    def annotate(self, diagnosis: Diagnosis) -> Diagnosis:
        if not self._examination or (self._browser and self._browser.is_aside):
            return diagnosis
        return with_main_error(self._context, self._examination.with_stack(diagnosis, self._endpoints.pause))


def with_main_error(context: RunContext, diagnosis: Diagnosis) -> Diagnosis:
    """Return the diagnosis with the uncaught exception that Electron's main process printed, or else its last error."""
    printed = last_lines(context, {context.processes.latest().source}, _LINES_SEARCHED)
    error = diagnosis.seen.main_error or error_in_output(printed)
    said = None if diagnosis.cause == "healthy" else last_error(context, {context.processes.latest().source})
    return diagnose(replace(diagnosis.seen, main_error=error, last_error=said)) if error or said else diagnosis
