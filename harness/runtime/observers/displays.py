"""Provides a run with its own virtual display and D-Bus session bus. Each is started when it is first needed."""

import shutil
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from harness.process import display
from harness.process.child import Command
from harness.process.display import VirtualDisplay
from harness.process.host import host
from harness.process.messages import TraceOrders
from harness.process.session_bus import BUS_PROGRAM, SessionBus
from harness.runtime.context import RunContext
from harness.runtime.observers.base import RunObserver
from harness.screen.chromium import launching
from harness.syntax.needs import Need

NATIVE_TEXT = Need("accessibility, through which the text of native windows is read")
PASSWORD_FIELDS = Need("accessibility, which tells whether text is typed into a native password field")
_ACCESSIBILITY_OFF = ("NO_AT_BRIDGE", "GTK_A11Y")
"""The variables by which accessibility is switched off in GTK 3 and in GTK 4."""
_ONLY_X11 = {"XDG_SESSION_TYPE": "x11", "GDK_BACKEND": "x11", "QT_QPA_PLATFORM": "xcb", "SDL_VIDEODRIVER": "x11"}
"""The variables that make toolkits use X11. Without them, a toolkit may find the user's Wayland session."""


class Displays(RunObserver):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._display: VirtualDisplay | None = None
        self._bus: SessionBus | None = None
        self._recording: TraceOrders | None = None
        self._servers = ExitStack()
        self._user = context.app.other_user() if context.app else None

    @cached_property
    def _folder(self) -> Path:
        """Return a folder for the servers' files.

        It is separate from our other files, because `app.user` needs access.
        """
        return self._servers.enter_context(self.context.sandbox.ledger.temporary_folder())

    def before_launch(self, argv: list[str], env: dict[str, str]) -> None:
        self.before_command(env)
        needs, app = self.context.blueprint.needs, self.context.app
        if host.uses_x11 and (needs.may_have(NATIVE_TEXT) or (PASSWORD_FIELDS in needs and app and app.display)):
            self._switch_on_accessibility(argv, env)

    def _switch_on_accessibility(self, argv: list[str], env: dict[str, str]) -> None:
        """Make the app's toolkit describe its widgets through the accessibility bus.

        An app on the run's own display uses the run's own bus. An app on the user's desktop keeps the desktop's bus,
        because a second accessibility bus there would announce itself on the display, and replace the first for every
        program.
        """
        for name in _ACCESSIBILITY_OFF:
            env.pop(name, None)
        env["QT_LINUX_ACCESSIBILITY_ALWAYS_ON"] = "1"
        may_be_native = (self.context.app and self.context.app.native) or not launching.has_debugging_port(argv)
        if launching.is_headless(argv) or not may_be_native:
            return
        is_asked = NATIVE_TEXT in self.context.blueprint.needs
        if is_asked and display.is_needed(env) and display.is_installed() and shutil.which(BUS_PROGRAM):
            self._add_desktop(env)
        if self._bus and env.get("DBUS_SESSION_BUS_ADDRESS") == self._bus.environment()["DBUS_SESSION_BUS_ADDRESS"]:
            # Few runs need jeepney.
            from harness.screen.accessibility import bus

            bus.start(env["DBUS_SESSION_BUS_ADDRESS"])

    def before_command(self, env: dict[str, str]) -> None:
        if self.context.app and self.context.app.display:
            self._add_desktop(env)

    def _add_desktop(self, env: dict[str, str]) -> None:
        self.add_display(env)
        env.pop("AT_SPI_BUS_ADDRESS", None)  # This names the accessibility bus of the user's desktop.
        if not self._bus:
            sandbox, traced = self.context.sandbox, self.context.mode.traced or bool(self._recording)
            template = Command(
                [],
                self._folder,
                dict(env),
                user=self._user,
                traced=traced,
                recording=self._recording,
                confinement=sandbox.confinement,
            )
            self._bus = SessionBus(template, sandbox.scratch / f"{self._folder.name}-bus.log", sandbox.ledger)
        env.update(self._bus.environment())

    def record(self, orders: TraceOrders | None) -> None:
        """Record the file changes that the D-Bus session's services make, so that a sweep's crash states include them.

        Passing None ends the recording, and stops the bus and its services.
        """
        self._recording = orders
        if self._bus and orders:
            self._bus.record(orders)
        else:
            self._close_bus()

    def _close_bus(self) -> None:
        bus, self._bus = self._bus, None
        if bus:
            bus.close()

    def add_display(self, env: dict[str, str]) -> None:
        """Start the virtual display if it is not running yet, and point the environment `env` at it."""
        if not self._display:
            self._display = VirtualDisplay(self._folder, self.context.sandbox.ledger, self._user)
            self._servers.callback(self._display.close)
        env.update(self._display.environment())
        if env.pop("WAYLAND_DISPLAY", None):
            env.update(_ONLY_X11)

    def is_own(self, name: str) -> bool:
        return bool(self._display and self._display.environment()["DISPLAY"] == name)

    def close(self) -> None:
        with self._servers:
            self._close_bus()
