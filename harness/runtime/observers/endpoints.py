"""Finds a launch's DevTools endpoint and attaches to it, so that its console joins its output."""

import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from harness.errors import Failed, Unknown
from harness.process import ports, wire
from harness.runtime import port_owners
from harness.runtime.context import RunContext
from harness.runtime.processes import Started

if TYPE_CHECKING:
    from harness.screen.chromium.browser import Browser

_ANNOUNCEMENT = re.compile(rb"DevTools listening on ws://\[?([^\s/\]]+)\]?:(\d{1,5})/")
_LONGEST_ANNOUNCEMENT = 100
_INTERVAL = 0.05
_LONGEST_BACK_OFF = 0.5
"""A search is slow when the machine is busy, which is no reason to miss a window for seconds."""
_DIAL_LIMIT = 1.0
_SEARCHED_AT_ONCE = 1 << 20


class Seeker:
    """One for each launch. If no window is `expected`, it reads only the start of the output."""

    def __init__(self, context: RunContext, launch: Started, *, expected: bool) -> None:
        self.launch = launch
        self.browsers: list[Browser] = []
        """A launch has several in turn if the app restarts itself."""
        self.refusal: str | None = None
        """Why an endpoint that was found is not used."""
        self._context, self._expected = context, expected
        self._position, self._tail = launch.start, b""
        self._announced: tuple[str, int] | None = None
        self._due = time.monotonic() + _INTERVAL

    @property
    def browser(self) -> "Browser | None":
        return self.browsers[-1] if self.browsers and not self.browsers[-1].connection.lost else None

    def seek(self, *, at_once: bool = False) -> None:
        began = time.monotonic()
        if (began < self._due and not at_once) or self.browser:
            return
        self._read_on()
        port = self._context.variables.values.get("cdp_port")
        try:
            if self._announced:
                self._attach_if_ours(*self._announced)
            if isinstance(port, int) and not self.browser:
                self._attach_if_ours(ports.LOOPBACK, port)
            elif self._announced and not self.browser:
                self._follow_restart()
        except Unknown as refusal:
            self.refusal = refusal.message
        now = time.monotonic()
        self._due = now + max(_INTERVAL * (1 + len(self.browsers)), min(10 * (now - began), _LONGEST_BACK_OFF))

    @property
    def has_had_port(self) -> bool:
        """Return whether the launch has opened a debugging port, even if it ended before we could attach."""
        self._read_on()
        return bool(self.browsers or self.refusal or self._announced)

    def _follow_restart(self) -> None:
        """Find the port of an app that has started itself again. Electron throws the new process's output away."""
        from harness.screen.chromium import discovery

        for each in discovery.candidates(self.launch.child.members())[-1:]:
            self._attach_if_ours(*each.endpoint)

    def _read_on(self) -> None:
        journal, start = self._context.output.journal, self._position
        if not (self._expected or self.browsers) and start > self.launch.start + _SEARCHED_AT_ONCE:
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

    def _attach_if_ours(self, host: str, port: int) -> None:
        if port_owners.is_refused(host, port, _DIAL_LIMIT):  # far cheaper than asking every process for its sockets
            return
        if not (address := port_owners.address_served_by(self.launch.child.members(), host, port, _DIAL_LIMIT)):
            with suppress(Failed):  # it raises Unknown for a stranger's listener; another launch's is that one's
                port_owners.connect(self._context, host, port, _DIAL_LIMIT).close()
            return
        from harness.screen.chromium.browser import Browser
        from harness.screen.chromium.cdp import Endpoint

        self.refusal = None
        self.browsers.append(
            Browser(
                Endpoint(address, port), resident=True, on_console=self._print, on_news=self._context.processes.wake
            )
        )
        self.browsers[-1].environment = self.launch.child.command.env
        self.browsers[-1].find_processes = self.launch.child.members

    def _print(self, line: str) -> None:
        self._context.output.journal.append(self.launch.source, wire.CONSOLE, line.encode(errors="replace") + b"\n")

    def close(self) -> None:
        for browser in self.browsers:
            browser.close()
