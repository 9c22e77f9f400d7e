"""The app's windows, as steps and checks see them. No client is loaded until there is one."""

import json
import math
import re
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.errors import Failed, FailureCause, NoAnswer, Problem, Unknown
from harness.process import display
from harness.runtime.context import RunContext
from harness.runtime.failures import Doubt
from harness.runtime.monitor import TICK
from harness.runtime.observers import obstacles
from harness.runtime.observers.base import RunObserver
from harness.runtime.observers.displays import Displays
from harness.runtime.observers.endpoints import Seeker
from harness.runtime.observers.native_windows import NativeTarget, look_at_screen, watch_screen
from harness.runtime.observers.node_heaps import NodeHeaps
from harness.runtime.observers.terminal_apps import TerminalApps
from harness.runtime.processes import Role, Started
from harness.runtime.transcript import last_lines
from harness.screen.chromium import launching
from harness.screen.diagnose.causes import PATIENCE
from harness.signals import show_status
from harness.syntax.needs import Need
from harness.wording import some

if TYPE_CHECKING:
    from harness.screen.chromium.browser import Browser
    from harness.screen.chromium.driving import Driver
    from harness.screen.chromium.expectations import Wanted
    from harness.screen.chromium.window import Window
    from harness.screen.diagnose.diagnosis import Diagnosis
    from harness.screen.x11.watching import ScreenWatch

DISPLAY = Need("a display for the app's windows")
PAGE_LOADS = Need("a count of page loads from each snapshot on")
PAGE_ERRORS = Need("a count of the errors that pages log, from each snapshot on")
PAGE_HEAPS = Need("the size of each page's heap at each snapshot")
PAGE_PICTURES = Need("a screenshot of each window at each snapshot")
_NO_ENDPOINT = (
    "the app printed no `DevTools listening on` line, and does not listen on $cdp_port; "
    "start it with --remote-debugging-port=0"
)
_SAY_NATIVE = "to judge the native window that it shows, set app.native: true"
_NO_XVFB = "There is no display, and no Xvfb to make one. If the app needs one, install it (Debian: xvfb)."
_STARTING = ("no-cdp", "main-unresponsive", "no-window", "window-unseen", "loading")
_STILL_FRESH = 0.5
_VISIBILITY_LIMIT = 2.0
_MOST_LINES = 1000


class Windows(RunObserver):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self.moments: dict[str, float] = {}
        """When each snapshot was taken."""
        self.heaps: dict[str, dict[str, int]] = {}
        """By snapshot and window."""
        self.pictures: dict[str, tuple[tuple[str, bytes], ...]] = {}
        """By snapshot: each window's URL and screenshot."""
        self.latest: Diagnosis | None = None
        self._latest_at = 0.0
        self._seekers: list[Seeker] = []
        self._seeking: list[Seeker] = []
        self._expected = False
        self._has_been_green = False
        self._lacks_display = False
        context.variables.find_cdp_url = self._cdp_url
        self._terminal_apps = TerminalApps(context)
        self._screen: ScreenWatch | None = None

    def before_launch(self, argv: list[str], env: dict[str, str]) -> None:
        context = self.context
        self._expected = (
            DISPLAY in context.blueprint.needs
            or "cdp_port" in context.variables.values
            or launching.has_debugging_port(argv)
        )
        if self._expected and display.is_needed(env) and not launching.is_headless(argv):
            self._lacks_display = not display.is_installed()
            if not self._lacks_display:
                context.observers.of(Displays).add_display(env)

    def launched(self, launch: Started) -> None:
        self._seekers = [each for each in self._seekers if each.browsers or not each.launch.child.gone]
        self._seekers.append(Seeker(self.context, launch, expected=self._expected))
        self._seeking = [each for each in self._seekers if not each.launch.child.gone]
        self._has_been_green = False

    def tick(self) -> None:
        for seeker in self._seeking:
            if not seeker.launch.child.gone:
                seeker.seek()

    def catch_up(self) -> None:
        """Console lines are appended as they come, and a marker must not wait for a search."""

    def close(self) -> None:
        for seeker in self._seekers:
            seeker.close()
        self._stop_watching()

    def _stop_watching(self) -> None:
        if self._screen:
            self._screen.close()
        self._screen = None

    # Finding a window.

    @property
    def browser(self) -> "Browser | None":
        """The latest launch's. A second launch that only hands over to the first has none of its own."""
        return next(
            (each.browser for each in reversed(self._seeking) if not each.launch.child.gone and each.browser), None
        )

    @property
    def has_had_devtools(self) -> bool:
        """Any launch that still runs, or else the latest."""
        return any(each.browsers or each.refusal for each in self._seeking or self._seekers[-1:])

    @property
    def is_about_pages(self) -> bool:
        """It has a debugging port, or was given one: a native window that comes first is only a splash."""
        context, launch = self.context, self.context.processes.latest_launch
        if self.has_had_devtools:
            return True
        if not launch or (context.app and context.app.native):
            return False
        command = launch.child.command
        return (
            "cdp_port" in context.variables.values
            or launching.has_debugging_port(command.argv)
            or any(name in command.env for name in launching.ENVIRONMENT)
        )

    def every_window(self) -> "list[Window]":
        """Of all launches, the closed ones too."""
        browsers = [browser for seeker in self._seekers for browser in seeker.browsers]
        return [window for browser in browsers for window in browser.every_window if window.is_the_apps]

    def how_it_ended(self) -> str | None:
        latest = self.context.processes.latest()
        living = self.context.processes.living(Role.APP)
        # A launcher that ends well may have left the real app behind.
        if any(not (each.main_ended and (each.asked or each.main_status)) for each in living):
            return None
        return "the app " + ("has ended" if latest.main_status is None else show_status(latest.main_status))

    @property
    def has_had_port(self) -> bool:
        return self._seekers[-1].has_had_port

    def obstacle(self) -> str | None:
        """Return why the latest launch has ended, if the cause is this machine and not the app."""
        launch = self.context.processes.latest_launch
        if not (launch and self._seekers and self.how_it_ended()) or launch.asked:
            return None
        if any(browser.every_window for browser in self._seekers[-1].browsers):
            return None
        has_left = self._expected and launch.main_status == 0
        return obstacles.refused_sandbox(self.context) or (obstacles.other_copy(self.context) if has_left else None)

    def diagnose_ending(self) -> "Diagnosis":
        from harness.screen.diagnose.diagnosis import diagnose
        from harness.screen.diagnose.observations import AppSeen

        if obstacle := self.obstacle():
            return diagnose(AppSeen(unreachable=obstacle, launched=True))
        return self._with_main_error(
            diagnose(AppSeen(exited=self.how_it_ended() or "the app has ended", launched=True))
        )

    def _with_main_error(self, diagnosis: "Diagnosis") -> "Diagnosis":
        from harness.screen.diagnose.diagnosis import diagnose
        from harness.screen.main_errors import error_in_output

        printed = last_lines(self.context, {self.context.processes.latest().source}, _MOST_LINES)
        error = diagnosis.seen.main_error or error_in_output(printed)
        return diagnose(replace(diagnosis.seen, main_error=error)) if error else diagnosis

    def _refusal(self) -> str | None:
        return next((each.refusal for each in self._seeking if each.refusal), None)

    def _why_unreachable(self) -> str:
        browsers = self._seekers[-1].browsers
        return self._refusal() or (browsers[-1].connection.lost if browsers else None) or _NO_ENDPOINT

    def attached(self, deadline: float) -> "Browser":
        while not ((browser := self.browser) and browser.ready):
            if ending := self.how_it_ended():
                raise Unknown(f"there is no window: {ending}")
            if browser and time.monotonic() >= deadline:
                raise NoAnswer("the app's main process does not answer on its DevTools port")
            if not browser and (self._refusal() or time.monotonic() >= deadline):
                raise Unknown(self._why_unreachable())
            self._pause(deadline)
        return browser

    def _cdp_url(self) -> str:
        """Once there is a page, since a client that comes sooner finds none."""
        deadline = self.context.clock.patience()
        return f"http://{self.drivers(None, deadline)[0].browser.connection.endpoint}"

    def drivers(self, pattern: re.Pattern[str] | None, deadline: float | None = None) -> "list[Driver]":
        """One for each window that matches, once there is one that has a page of its own."""
        from harness.screen.chromium.driving import Driver

        deadline = deadline or self.context.clock.deadline
        while True:
            browser, is_last = self.attached(deadline), time.monotonic() >= deadline
            titles = browser.refresh_titles() if pattern else None
            while titles and not titles.done and time.monotonic() < deadline:
                self._pause(deadline)
            windows = [each for each in browser.windows(pattern) if each.session]
            if any(each.has_page for each in windows) or (windows and is_last):
                return [Driver(browser, each, deadline, self._pause) for each in windows]
            if is_last:
                others = some([f"{each} ({each.url})" for each in browser.windows()])
                message = f"no window matches /{pattern.pattern}/" if pattern else "the app has no window"
                raise NoAnswer(message, actual=others or None)
            retry = time.monotonic() + TICK
            while time.monotonic() < retry:  # each answer above ends a pause
                self._pause(retry)

    def driver(self, pattern: re.Pattern[str] | None) -> "Driver":
        """Return the driver of the first window to have opened, among those that are on screen."""
        drivers = self.drivers(pattern)
        return (self._in_view(drivers) or drivers)[0]

    def _in_view(self, drivers: "list[Driver]") -> "list[Driver]":
        if len(drivers) == 1:
            return drivers
        from harness.screen.chromium.on_screen import in_view

        limit = time.monotonic() + _VISIBILITY_LIMIT
        shown = in_view(drivers[0].browser, [each.window for each in drivers], limit, self._pause)
        return [each for each in drivers if each.window in shown]

    def _pause(self, until: float) -> None:
        self.context.monitor.pause(until)
        self.tick()  # inside a `watch`, the context does not

    # Judging.

    def examine(
        self,
        wanted: "Wanted",
        patience: float,
        *,
        start_by: float = 0,
        sought: str = "healthy",
        crashes_since: float = math.inf,
        terminal: bool | None = None,
    ) -> "Diagnosis":
        """Until its first GREEN, a launch has until `start_by` to bring up a page; `patience` counts from then."""
        from harness.screen.chromium.examine import Examination
        from harness.screen.diagnose.diagnosis import diagnose
        from harness.screen.diagnose.observations import AppSeen

        context = self.context
        context.processes.refresh()
        began = time.monotonic()
        deadline, start_by = began + patience, 0 if self._has_been_green else start_by
        examined, examination, was_starting = None, None, False
        while True:
            if self.how_it_ended():
                diagnosis = self.diagnose_ending()
                break
            if terminal is None and not self.has_had_devtools and self._terminal_apps.is_evident():
                terminal = True
            if terminal:
                diagnosis = self._terminal_apps.examine(wanted)
                is_settled = diagnosis.cause == "healthy"
            elif browser := self.browser:
                if browser is not examined or not examination:
                    examined, examination = (
                        browser,
                        Examination(browser, wanted, launched=True, crashes_since=crashes_since),
                    )
                diagnosis, is_settled = examination.step(), examination.is_settled
            elif not self.is_about_pages:
                diagnosis = self._examine_native(wanted)
                if self.browser:
                    continue
                is_settled = diagnosis.cause == "healthy"
            else:
                diagnosis = diagnose(AppSeen(unreachable=self._why_unreachable(), launched=True))
                is_settled = bool(self._refusal())
            now, is_starting = time.monotonic(), diagnosis.cause in _STARTING
            if is_starting and diagnosis.cause == sought and now >= began + patience:
                break
            if is_starting and not was_starting and now < start_by:
                deadline, was_starting = max(deadline, start_by), True
            elif was_starting and not is_starting and (terminal or _has_pixels(diagnosis)):
                deadline, start_by, was_starting = min(deadline, now + patience), 0, False
            if is_settled or now >= deadline:
                break
            self._pause(deadline)
        self._stop_watching()
        if examination:
            diagnosis = self._with_main_error(examination.with_stack(diagnosis, self._pause))
        elif terminal is None and not self.has_had_devtools:
            diagnosis = self._terminal_apps.with_hint(diagnosis)
            if self.is_about_pages and diagnosis.cause == "no-cdp" and self._is_native():
                diagnosis = replace(diagnosis, detail=f"{diagnosis.detail}; {_SAY_NATIVE}")
        self._has_been_green |= diagnosis.cause == "healthy"
        self.latest, self._latest_at = diagnosis, time.monotonic()
        return diagnosis

    def _examine_native(self, wanted: "Wanted") -> "Diagnosis":
        from harness.screen.probe.native import examine_native

        self._screen = self._screen or watch_screen(self.context)
        diagnosis = examine_native(self._screen, wanted, _NO_ENDPOINT, launched=True)
        if diagnosis.cause == "healthy":  # an app that has a debugging port opens it before it paints
            self.seek_at_once()
        return diagnosis

    def seek_at_once(self) -> None:
        self.context.processes.refresh()
        for seeker in self._seeking:
            seeker.seek(at_once=True)

    def snapshot(self, name: str) -> None:
        context = self.context
        self.heaps[name] = {}
        if name == "crash":  # the app may have reloaded a window already
            self.moments[name] = (
                context.clock.began + context.evidence.result.events[-1].at if context.evidence.result.events else 0
            )
            return
        is_up = self.browser or (self._expected and context.processes.living(Role.APP))
        is_asked = any(map(context.blueprint.needs.may_have, (PAGE_HEAPS, PAGE_LOADS, PAGE_ERRORS)))
        wants_pictures = name != "start" and context.blueprint.needs.may_have(PAGE_PICTURES)
        if is_up and (is_asked or wants_pictures) and not self.is_about_pages and self._is_native():
            shown = look_at_screen(context, PATIENCE) if wants_pictures else None
            if shown and shown.cause == "healthy":
                self.pictures[name] = tuple(("", each.screenshot) for each in shown.pictured if each.screenshot)
        elif is_up:
            if is_asked and not self.is_only_node():
                self._measure_pages(self.heaps[name])
            if wants_pictures:
                self.pictures[name] = self._photograph()
        self.moments[name] = time.monotonic()

    def _is_native(self) -> bool:
        """It shows a window, and has no DevTools."""
        if self.has_had_devtools or not self.context.processes.living(Role.APP):
            return False
        if not NativeTarget.find(self.context, None, dialogs_only=False):
            return False
        self.seek_at_once()
        return not self.has_had_devtools

    def _photograph(self) -> tuple[tuple[str, bytes], ...]:
        from harness.screen.chromium.expectations import Wanted

        try:
            drivers = self._in_view(self.drivers(None, self.context.clock.patience()))
            seen = [(each.window.url, each.look(Wanted()).seen) for each in drivers]
        except (Failed, Unknown):
            return ()
        return tuple((url, each.screenshot) for url, each in seen if each and each.screenshot)

    def is_only_node(self) -> bool:
        """It has Node's inspector and no DevTools, so there are no pages to wait for."""
        commands = [list(each.child.command.argv) for each in self.context.processes.living(Role.APP)]
        if any(map(launching.has_debugging_port, commands)) or not self.context.observers.of(NodeHeaps).inspectors():
            return False
        self.seek_at_once()
        browser, deadline = self.browser, self.context.clock.patience()
        while browser and not (browser.ready or browser.connection.lost) and time.monotonic() < deadline:
            self._pause(deadline)  # on $cdp_port, it may yet turn out to be Node
        return not browser or bool(browser.connection.lost)

    def _measure_pages(self, heaps: dict[str, int]) -> None:
        """A page that cannot be measured is left out, which makes a check on it UNKNOWN."""
        try:
            for driver in self.drivers(None, self.context.clock.patience()):
                if self.context.blueprint.needs.may_have(PAGE_ERRORS) and not (
                    driver.window.crashed or driver.window.dialog
                ):
                    driver.catch_up()
                if self.context.blueprint.needs.may_have(PAGE_HEAPS) and not (
                    driver.window.crashed or driver.window.dialog
                ):
                    heaps[driver.window.id] = driver.heap_size()
        except (Failed, Unknown):
            return

    def explain_failure(self) -> None:
        context = self.context
        if self._lacks_display:
            context.evidence.result.notes.append(_NO_XVFB)
        if obstacle := self.obstacle():
            context.evidence.doubts.append(Doubt(FailureCause.MACHINE, instead=obstacle))
        diagnosis, browser = self.latest, self.browser
        if not (diagnosis and time.monotonic() - self._latest_at < _STILL_FRESH):
            if not browser:
                if (self._expected or (context.app and context.app.display)) and self._is_native():
                    self.keep(look_at_screen(context, PATIENCE))
                return
            from harness.screen.chromium.examine import Examination
            from harness.screen.chromium.expectations import Wanted

            try:
                diagnosis = Examination(browser, Wanted(), launched=True).run(time.monotonic() + PATIENCE, _doze)
            except Problem:
                return
        self.keep(self._with_main_error(diagnosis))

    def keep(self, diagnosis: "Diagnosis") -> None:
        """Add the diagnosis and the screenshots to the result."""
        from harness.screen.diagnose.explain import as_data, explanation

        context = self.context
        context.evidence.result.notes.append("The screen: " + "\n".join(explanation(diagnosis)))
        text = context.evidence.masker().text(json.dumps(as_data(diagnosis), indent=1))
        context.evidence.attach("diagnosis", "Diagnosis of the screen", "diagnosis.json").write_text(
            text, encoding="utf-8"
        )
        for window in diagnosis.pictured:
            if window.screenshot:
                context.evidence.attach("screenshot", window.title or window.url, "screenshot.png").write_bytes(
                    window.screenshot
                )


def _has_pixels(diagnosis: "Diagnosis") -> bool:
    return bool(diagnosis.window and (diagnosis.window.pixels or diagnosis.by_screen))


def _doze(_until: float) -> None:
    """The steps are over, so there is no watch to keep."""
    time.sleep(0.01)
