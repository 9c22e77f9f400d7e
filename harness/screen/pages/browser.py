"""Tracks the windows and processes of one app, including the windows that open after we attach."""

import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from harness.screen.pages.cdp import Connection
from harness.screen.pages.protocol import Endpoint, Json, Reply
from harness.screen.pages.window import Window

_TICK = 0.05
"""The longest time, in seconds, that `Browser.pause` sleeps. The value is our own choice."""


class Browser(ABC):
    """A DevTools connection to one app. The constructor connects in the background and returns at once.

    Pass `resident=True` for a connection that stays open for long. It enables each page's debugger, so that the stack
    of a later hang can be taken. `on_console` receives each console line, and `on_news` is called after each message.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        *,
        resident: bool = False,
        on_console: Callable[[str], None] | None = None,
        on_news: Callable[[], None] | None = None,
    ) -> None:
        self.began = time.monotonic()
        self.ready = False
        """Whether all the windows that existed when we connected have been listed."""
        self.every_window: list[Window] = []
        """All windows seen so far, including the closed ones, oldest first."""
        self.processes: list[Json] = []
        self.seen_pids: set[int] = set()
        """The pids of all the processes that the app has ever listed."""
        self.resident = resident
        self.environment: Mapping[str, str] | None = None
        """The app's environment variables. They are known only if we launched the app."""
        self.find_processes: Callable[[], list[int]] | None = None
        """Lists the app's processes without asking the app, which cannot answer while it shows a dialog."""
        self.has_devtools_open = False
        self._listeners: dict[str, Callable[[Json], None]] = {}
        self._on_console = on_console
        self._news = threading.Event()
        self.tell_news = on_news or self._news.set
        self.connection = self._prepare_connection(endpoint)
        self.connection.open()

    @abstractmethod
    def _prepare_connection(self, endpoint: Endpoint) -> Connection:
        """Return the connection to the app, not yet opened. The connection's events keep `every_window` up to date."""

    @abstractmethod
    def _note_targets(self, result: Json) -> None:
        """Update the windows from an answer to `Target.getTargets`."""

    @property
    @abstractmethod
    def is_local(self) -> bool:
        """Return whether the pids in `processes` are valid here. Those of a remote app or a container are not."""

    @property
    def is_embedded(self) -> bool:
        """Return whether this is a Chromium inside an app such as Electron, whose pages misreport their visibility."""
        return False

    def reconnect_if_dropped(self, wait: Callable[[Callable[[], object]], None]) -> None:  # noqa: B027
        """Replace the connection if the app has dropped it, and keep all that is known about the windows.

        `wait` returns when the function that it is given returns a true value, or when time is up. Only Chromium
        drops its connections, before a sleep of the machine.
        """

    def close(self) -> None:
        self.connection.close()

    @property
    def is_aside(self) -> bool:
        """Return whether to judge the app as native for now, because each page is hidden or small in its window."""
        return False

    def pause(self, until: float) -> None:
        """Sleep briefly, and not past the time `until`.

        Without an `on_news` callback, a message ends the sleep early.
        """
        self._news.wait(min(until - time.monotonic(), _TICK))
        self._news.clear()

    def windows(self, pattern: re.Pattern[str] | None = None) -> list[Window]:
        """Return the app's open windows whose URL or title matches the pattern."""
        in_use = (each for each in self.every_window if not (each.closed or each.is_unused))
        return [each for each in in_use if each.is_the_apps and each.matches(pattern)]

    def list_processes(self) -> Reply:
        """Ask the app for its list of processes. The answer is also stored in `processes`."""
        return self.connection.call("SystemInfo.getProcessInfo", then=self._note_processes)

    def refresh_titles(self) -> Reply:
        """Ask for the windows' current titles, because no event comes when only a title changes."""
        return self.connection.call("Target.getTargets", then=self._note_targets)

    def pids(self, kind: str) -> list[int]:
        return [each["id"] for each in self.processes if each["type"].lower() == kind]

    def listen(self, method: str, listener: Callable[[Json], None]) -> None:
        """Call `listener` for each DevTools event named `method`, replacing any earlier listener for that event."""
        self._listeners[method] = listener

    def _note_processes(self, result: Json) -> None:
        self.processes = result["processInfo"]
        self.seen_pids.update(each["id"] for each in self.processes)
