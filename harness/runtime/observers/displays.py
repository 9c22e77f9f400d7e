"""Provides a run with its own virtual display and D-Bus session bus. Each is started when it is first needed."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from harness.process.child import Command
from harness.process.display import VirtualDisplay
from harness.process.messages import TraceOrders
from harness.process.session_bus import SessionBus
from harness.runtime.context import RunContext
from harness.runtime.observers.base import RunObserver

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

    def before_command(self, env: dict[str, str]) -> None:
        if not (self.context.app and self.context.app.display):
            return
        self.add_display(env)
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
