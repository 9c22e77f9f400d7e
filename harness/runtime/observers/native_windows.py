"""Finds the app's native windows on an X11 display, and sends keys and clicks to them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from harness.errors import Unknown
from harness.record.secrets import SHORTEST_SECRET
from harness.runtime.context import RunContext
from harness.runtime.observers.displays import Displays
from harness.runtime.observers.endpoints import Endpoints
from harness.runtime.processes import Role
from harness.screen.x11.address import Address, address_in

if TYPE_CHECKING:
    from harness.screen.x11.driving import NativeDriver

_NOT_OURS = "keys and clicks go to a native window only on the run's own display; set app.display: true"


def display_address(context: RunContext) -> Address | str:
    """Return the X11 display of the latest launch, or the reason why it has no display that can be read."""
    return address_in(context.processes.latest().child.command.env)


def is_on_own_display(context: RunContext) -> bool:
    """Return whether the app runs on a virtual display that this run started, rather than on the user's desktop."""
    address = display_address(context)
    return isinstance(address, Address) and context.observers.of(Displays).is_own(address.display)


def is_native_app(context: RunContext, endpoints: Endpoints) -> bool:
    """Return whether the app shows an X11 window and has no debugging port."""
    if endpoints.has_had_devtools or not context.processes.living(Role.APP):
        return False
    if not NativeTarget.find(context, None, dialogs_only=False):
        return False
    endpoints.seek_at_once()
    return not endpoints.has_had_devtools


def mask_if_password(context: RunContext, text: str) -> None:
    """Keep text that is about to be typed out of the reports, if the app shows a password field.

    A key in the text may move the focus, so it does not matter which field has the focus now.
    """
    if len(text) >= SHORTEST_SECRET and is_on_own_display(context):
        from harness.screen.accessibility.passwords import shows_password_field  # Few runs need jeepney.

        if shows_password_field(context.processes.latest().child.command.env, context.processes.pids(Role.APP)):
            context.variables.secrets.update(text.split("\t"))


class NativeTarget:
    """A native window that a step can send keys and clicks to."""

    def __init__(self, connect: Callable[[], "NativeDriver"], title: str, *, may_be_driven: bool) -> None:
        self._connect, self.title, self._may_be_driven = connect, title, may_be_driven

    @classmethod
    def find(
        cls, context: RunContext, pattern: re.Pattern[str] | None, *, dialogs_only: bool, window_id: int | None = None
    ) -> "NativeTarget | None":
        """Return the app's topmost visible window whose title matches the pattern, if there is one."""
        return next(cls.find_all(context, pattern, dialogs_only=dialogs_only, window_id=window_id), None)

    @classmethod
    def find_all(
        cls, context: RunContext, pattern: re.Pattern[str] | None, *, dialogs_only: bool, window_id: int | None = None
    ) -> Iterator["NativeTarget"]:
        if isinstance(address := display_address(context), str):
            return
        # Every run imports this module, and few need python-xlib.
        from harness.screen.x11.driving import NativeDriver, find_windows

        for each in find_windows(address, context.processes.pids(Role.APP), pattern, dialogs_only=dialogs_only):
            if window_id in (None, each.outline.id):
                connect = partial(NativeDriver, address, each)
                yield cls(connect, each.outline.title, may_be_driven=is_on_own_display(context))

    def ask_to_close(self) -> None:
        with closing(self._driver()) as driver:
            driver.ask_to_close()

    def press(self, strokes: Iterable[tuple[Sequence[str], str]]) -> None:
        with closing(self._driver()) as driver:
            driver.press(strokes)

    def click(self, at: tuple[float, float], button: str, count: int) -> None:
        with closing(self._driver()) as driver:
            driver.click(at, button, count)

    def _driver(self) -> "NativeDriver":
        if not self._may_be_driven:
            raise Unknown(_NOT_OURS)
        return self._connect()
