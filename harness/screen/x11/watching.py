"""Reads the display in a background thread, so that a stopped or grabbed X server cannot block the caller."""

import queue
import threading
import time
from collections.abc import Callable, Collection, Sequence

from harness.screen.diagnose.desktop import DesktopSeen
from harness.screen.x11.address import Address

_LOOK_INTERVAL = 0.15
"""The shortest pause, in seconds, between two readings of the display. The value is our own choice."""
Pages = Sequence[tuple[str, bytes]]


class ScreenWatch:
    """Keeps the latest reading of an app's display. The background thread calls `on_news` after each reading.

    `address` is the display, or a string that says why there is no display to read.
    """

    def __init__(
        self, address: Address | str, pids: Callable[[], Collection[int]], on_news: Callable[[], None] = lambda: None
    ) -> None:
        self._latest = DesktopSeen(unreadable=address) if isinstance(address, str) else None
        self._address, self._pids, self._on_news = address, pids, on_news
        self._requests: queue.SimpleQueue[tuple[Collection[int], Pages] | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._due: float | None = 0.0
        """The monotonic time at which the next reading may start, or None while a reading is in progress."""
        self._has_compared = False
        self._bug: Exception | None = None
        self._telling = threading.Lock()

    def advance(self, pages: Pages = ()) -> DesktopSeen | None:
        """Return the latest complete reading, if there is one, and start the next reading if it is due."""
        if self._bug:
            raise self._bug
        # The interval only spaces out repeats. The first comparison with pages is a new question, and does not wait.
        is_first_comparison = bool(pages) and not self._has_compared
        is_due = self._due is not None and (is_first_comparison or time.monotonic() >= self._due)
        if isinstance(self._address, Address) and is_due:
            self._due = None
            self._has_compared |= bool(pages)
            self._requests.put((self._pids(), pages))
            if not self._thread:
                self._thread = threading.Thread(target=self._serve, args=[self._address], daemon=True)
                self._thread.start()
        return self._latest

    def close(self) -> None:
        with self._telling:
            self._on_news = lambda: None
        self._requests.put(None)

    def _serve(self, address: Address) -> None:
        try:
            # python-xlib is slow to load, and is needed only once there is an X11 display to read.
            from harness.screen.x11.reading import DisplayReader

            reader = DisplayReader(address)
            while request := self._requests.get():
                self._latest = reader.look(*request)
                self._due = time.monotonic() + _LOOK_INTERVAL
                with self._telling:
                    self._on_news()
            reader.close()
        except Exception as bug:
            self._bug = bug
