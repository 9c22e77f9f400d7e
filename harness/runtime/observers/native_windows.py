"""The app's windows on an X11 display, whatever drew them. Nothing is loaded until one is asked for."""

import re
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from harness.errors import Unknown
from harness.runtime.context import RunContext
from harness.runtime.observers.displays import Displays
from harness.runtime.processes import Role
from harness.screen.x11.address import Address, address_in

if TYPE_CHECKING:
    from harness.screen.diagnose.diagnosis import Diagnosis
    from harness.screen.x11.driving import NativeDriver
    from harness.screen.x11.tree import Toplevel
    from harness.screen.x11.watching import ScreenWatch

_NOT_OURS = "keys and clicks go to a native window only on the run's own display; set app.display: true"


def _address(context: RunContext) -> Address | str:
    return address_in(context.processes.latest().child.command.env)


def watch_screen(context: RunContext) -> "ScreenWatch":
    from harness.screen.x11.watching import ScreenWatch

    return ScreenWatch(_address(context), partial(context.processes.pids, Role.APP), context.processes.wake)


def look_at_screen(context: RunContext, patience: float) -> "Diagnosis":
    """With nothing else going on meanwhile."""
    from harness.screen.chromium.look import Wanted
    from harness.screen.probe.native import NativeProbe

    probe = NativeProbe(partial(context.processes.pids, Role.APP), Wanted(), launched=True)
    return probe.probe(time.monotonic() + patience, _address(context)).diagnosis


def is_on_own_display(context: RunContext) -> bool:
    address = _address(context)
    return isinstance(address, Address) and context.observers.of(Displays).is_own(address.display)


class NativeTarget:
    """A window to send keys and clicks to."""

    def __init__(self, address: Address, window: "Toplevel", *, may_be_driven: bool) -> None:
        self._address, self._window, self._may_be_driven = address, window, may_be_driven

    @classmethod
    def find(cls, context: RunContext, pattern: re.Pattern[str] | None, *, dialogs_only: bool) -> "NativeTarget | None":
        if isinstance(address := _address(context), str):
            return None
        from harness.screen.x11.driving import find_window

        window = find_window(address, context.processes.pids(Role.APP), pattern, dialogs_only=dialogs_only)
        return cls(address, window, may_be_driven=is_on_own_display(context)) if window else None

    def press(self, strokes: Iterable[tuple[Sequence[str], str]]) -> None:
        with closing(self._driver()) as driver:
            driver.press(strokes)

    def click(self, at: tuple[float, float], button: str, count: int) -> None:
        with closing(self._driver()) as driver:
            driver.click(at, button, count)

    def _driver(self) -> "NativeDriver":
        from harness.screen.x11.driving import NativeDriver

        if not self._may_be_driven:
            raise Unknown(_NOT_OURS)
        return NativeDriver(self._address, self._window)
