"""The run's own display and session bus. Each is started when something first needs it."""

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
"""Toolkits find a Wayland session even when no variable names it."""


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
        """Apart from the harness's other files, since `app.user` has to reach into it."""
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
        """Have the tracer record the changes of the bus's services, so that crash states hold them.

        With None the recording is over, and the bus and its services are ended.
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
