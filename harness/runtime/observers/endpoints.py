"""Finds each launch's debugging port and attaches to it, so that the pages' console lines join the app's output."""

import itertools
import re
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from harness.errors import Failed, NoAnswer, Unknown
from harness.process import ports, wire
from harness.process.host import host
from harness.runtime import port_owners
from harness.runtime.context import RunContext
from harness.runtime.observers import obstacles
from harness.runtime.processes import Started
from harness.screen.chromium import discovery, launching
from harness.screen.pages.protocol import Endpoint
from harness.screen.webkit import inspector

if TYPE_CHECKING:
    from harness.screen.pages.browser import Browser
    from harness.screen.pages.window import Window
    from harness.screen.probe.history import AppHistory

_ANNOUNCEMENT = re.compile(rb"DevTools listening on ws://\[?([^\s/\]]+)\]?:(\d{1,5})/")
# The numbers below are our own choices. No standard or other program fixes them.
_LONGEST_ANNOUNCEMENT = 100
"""This many bytes of output are kept between reads, in case the line that names the port is split."""
_INTERVAL = 0.05
_LONGEST_BACK_OFF = 0.5
"""The longest pause, in seconds, after a slow search. A longer pause would miss windows on a busy machine."""
_DIAL_LIMIT = 1.0
_SEARCHED_AT_ONCE = 1 << 20
NO_ENDPOINT = (
    "the app printed no `DevTools listening on` line, and does not listen on $cdp_port; "
    "start it with --remote-debugging-port=0"
)


class Endpoints:
    """The DevTools connections of all the launches in one run."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._finders: list[PortFinder] = []
        """The finders of the running launches, and of the ended launches that had a connection."""
        self._seeking: list[PortFinder] = []
        """The finders of the launches that were still running when the latest launch began."""
        self._resources = ExitStack()

    @cached_property
    def history(self) -> "AppHistory":
        # A run without windows should not load the DevTools client.
        from harness.screen.probe.history import AppHistory

        return self._resources.enter_context(closing(AppHistory(self._context.clock.began)))

    def open_inspector(self, env: dict[str, str]) -> None:
        """Have a WebKitGTK app open its inspector on loopback, unless the user has set a variable for one.

        Each running launch needs a port of its own.
        """
        if not host.uses_x11 or inspector.VARIABLE in env or inspector.OTHER_VARIABLE in env:
            return
        taken = [
            each.launch.child.command.env.get(inspector.VARIABLE)
            for each in self._seeking
            if not each.launch.child.gone
        ]
        addresses = (
            f"{ports.LOOPBACK}:{self._context.variables.hidden_port(f'inspector {each}')}" for each in itertools.count()
        )
        env[inspector.VARIABLE] = next(each for each in addresses if each not in taken)

    def add(self, launch: Started, *, expected: bool) -> None:
        self._finders = [each for each in self._finders if each.browsers or not each.launch.child.gone]
        self._finders.append(PortFinder(self._context, launch, expected=expected))
        self._seeking = [each for each in self._finders if not each.launch.child.gone]

    def seek(self) -> None:
        """Search for the debugging port of each running launch whose next search is due, and update `history`."""
        for finder in self._seeking:
            if not finder.launch.child.gone:
                finder.seek()
        if (browser := self.browser) and not self._context.mode.is_one_of_many:
            self.history.follow(browser)

    def seek_at_once(self) -> None:
        self._context.processes.refresh()
        for finder in self._seeking:
            finder.seek(at_once=True)

    def pause(self, until: float) -> None:
        """Wait briefly, and then search for debugging ports.

        The search is needed here because the run's monitor does not search while a `watch` step runs its checks.
        """
        self._context.monitor.pause(until)
        self.seek()

    def reconnect_after_sleep(self) -> None:
        """Connect again to each Chromium that closed our connection when it heard that the machine would sleep.

        The run's monitor does not run meanwhile, since it would take the loss for a restart of the app.
        """
        deadline, processes = self._context.clock.patience(), self._context.processes

        def wait(is_done: Callable[[], object]) -> None:
            while not is_done() and time.monotonic() < deadline:
                processes.await_news(_INTERVAL, output=False)

        for finder in self._seeking:
            if finder.browsers and not finder.launch.child.gone:
                finder.browsers[-1].reconnect_if_dropped(wait)

    def close(self) -> None:
        for finder in self._finders:
            finder.close()
        self._resources.close()

    @property
    def browser(self) -> "Browser | None":
        """Return the DevTools connection of the newest running launch that has one.

        A launch has none if it only passes its arguments to an instance that is already running.
        """
        running = (each for each in reversed(self._seeking) if not each.launch.child.gone)
        return next((each.browser for each in running if each.browser), None)

    def wait_for_browser(self, deadline: float) -> "Browser":
        """Return the connection once it has listed the app's windows, or raise a problem that says why it has not."""
        while not ((browser := self.browser) and browser.ready):
            if ending := obstacles.how_app_ended(self._context):
                raise Unknown(f"there is no window: {ending}")
            if browser and time.monotonic() >= deadline:
                raise NoAnswer("the app's main process does not answer on its DevTools port")
            if not browser and (self.refusal or time.monotonic() >= deadline):
                raise Unknown(self.why_unreachable())
            self.pause(deadline)
        return browser

    @property
    def has_had_devtools(self) -> bool:
        """Return whether a debugging port was found for a running launch or, if none runs, for the latest launch."""
        return not self._is_aside and any(each.browsers or each.refusal for each in self._seeking or self._finders[-1:])

    @property
    def _is_aside(self) -> bool:
        return bool((browser := self.browser) and browser.is_aside)

    @property
    def has_had_port(self) -> bool:
        """Return whether the latest launch has opened a debugging port, even if it ended before we could attach."""
        return self._finders[-1].has_had_port

    @property
    def is_about_pages(self) -> bool:
        """Return whether the app has, or was told to open, a debugging port.

        Such an app is judged by its pages. A native window that appears before them is only a splash screen.
        """
        context, launch = self._context, self._context.processes.latest_launch
        if self.has_had_devtools:
            return True
        if not launch or self._is_aside or (context.app and context.app.native):
            return False
        command = launch.child.command
        return (
            "cdp_port" in context.variables.values
            or launching.has_debugging_port(command.argv)
            or any(name in command.env for name in launching.ENVIRONMENT)
        )

    @property
    def refusal(self) -> str | None:
        """Return the reason why a debugging port that was found may not be used, if there is such a port."""
        return next((each.refusal for each in self._seeking if each.refusal), None)

    def why_unreachable(self) -> str:
        browsers = self._finders[-1].browsers
        return self.refusal or (browsers[-1].connection.lost if browsers else None) or NO_ENDPOINT

    def every_window(self) -> "list[Window]":
        """Return the app's windows from all launches, including the windows that have closed."""
        browsers = [browser for finder in self._finders for browser in finder.browsers]
        return [window for browser in browsers for window in browser.every_window if window.is_the_apps]

    def obstacle(self) -> str | None:
        """Return why the latest launch has ended, if the cause is this machine and not the app."""
        context, launch = self._context, self._context.processes.latest_launch
        if not (launch and self._finders and obstacles.how_app_ended(context)) or launch.asked:
            return None
        if any(browser.every_window for browser in self._finders[-1].browsers):
            return None
        has_quit_early = self._finders[-1].expected and launch.main_status == 0
        return obstacles.refused_sandbox(context) or (obstacles.other_copy(context) if has_quit_early else None)


class PortFinder:
    """Searches for the debugging port of one launch.

    If `expected` is false, the app is not expected to have a window, and only the start of its output is searched.
    """

    def __init__(self, context: RunContext, launch: Started, *, expected: bool) -> None:
        self.launch = launch
        self.browsers: list[Browser] = []
        """The connections made to this launch, oldest first. There are several if the app restarts itself."""
        self.refusal: str | None = None
        """The reason why a debugging port that was found may not be used."""
        self._context, self.expected = context, expected
        self._position, self._tail = launch.start, b""
        self._announced: tuple[str, int] | None = None
        self._due = time.monotonic() + _INTERVAL

    @property
    def browser(self) -> "Browser | None":
        return self.browsers[-1] if self.browsers and not self.browsers[-1].connection.lost else None

    def seek(self, *, at_once: bool = False) -> None:
        """Look for the port and attach to it, if there is no connection and a search is due or `at_once` is set."""
        began = time.monotonic()
        if (began < self._due and not at_once) or self.browser:
            return
        self._scan_output()
        port = self._context.variables.values.get("cdp_port")
        try:
            if self._announced:
                self._attach_if_ours(*self._announced)
            if isinstance(port, int) and not self.browser:
                self._attach_if_ours(ports.LOOPBACK, port)
            elif self._announced and not self.browser:
                self._follow_restart()
            if not (self.browser or self._announced):
                self._attach_to_webkit()
        except Unknown as refusal:
            self.refusal = refusal.message
        now = time.monotonic()
        self._due = now + max(_INTERVAL * (1 + len(self.browsers)), min(10 * (now - began), _LONGEST_BACK_OFF))

    @property
    def has_had_port(self) -> bool:
        """Return whether the launch has opened a debugging port, even if it ended before we could attach."""
        self._scan_output()
        return bool(self.browsers or self.refusal or self._announced)

    def _follow_restart(self) -> None:
        """Find the port of an app that has restarted itself. Electron discards the output that would name that port."""
        for each in discovery.candidates(self.launch.child.members())[-1:]:
            self._attach_if_ours(*each.endpoint)

    def _scan_output(self) -> None:
        """Search the launch's new output for the line in which Chromium names its debugging port."""
        journal, start = self._context.output.journal, self._position
        if not (self.expected or self.browsers) and start > self.launch.start + _SEARCHED_AT_ONCE:
            return
        for frame in journal.frames(start, journal.now()):
            self._position = frame.end
            if frame.source == self.launch.source and frame.stream != wire.CONSOLE:
                text = self._tail + frame.data
                self._tail = text[-_LONGEST_ANNOUNCEMENT:]
                for found in _ANNOUNCEMENT.finditer(text):
                    self._announced = found[1].decode(errors="replace"), int(found[2])
            if frame.end > start + _SEARCHED_AT_ONCE:
                return

    def _attach_if_ours(self, name: str, port: int) -> None:
        """Attach to the port if a process of this launch listens on it.

        Raise `Unknown` if an unrelated process does.
        """
        if port_owners.is_refused(name, port, _DIAL_LIMIT):  # This is cheaper than listing every process's sockets.
            return
        if not (address := port_owners.address_served_by(self.launch.child.members(), name, port, _DIAL_LIMIT)):
            with suppress(Failed):  # This raises Unknown only if the listener does not belong to this run.
                port_owners.connect(self._context, name, port, _DIAL_LIMIT).close()
            return
        self._attach(Endpoint(address, port))

    def _attach_to_webkit(self) -> None:
        """Attach to WebKit's inspector, if a process of this launch serves it and nobody else is using it."""
        port = inspector.port_in(self.launch.child.command.env.get(inspector.VARIABLE, "")) if self.expected else None
        if not port or port_owners.is_refused("localhost", port, _DIAL_LIMIT):
            return
        for found in inspector.free_inspectors(self.launch.child.members())[:1]:
            self._attach(found)

    def _attach(self, app: Endpoint | inspector.Inspector) -> None:
        # An app that has no debugging port never needs the DevTools client.
        from harness.screen.probe.connecting import connect

        browser = connect(app, resident=True, on_console=self._print, on_news=self._context.processes.wake)
        browser.environment, browser.find_processes = self.launch.child.command.env, self.launch.child.members
        self.refusal = None
        self.browsers.append(browser)

    def _print(self, line: str) -> None:
        self._context.output.journal.append(self.launch.source, wire.CONSOLE, line.encode(errors="replace") + b"\n")

    def close(self) -> None:
        for browser in self.browsers:
            browser.close()
