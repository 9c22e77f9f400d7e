"""Finds out whether a WebKit page has a timer set, from the records of the inspector's timeline."""

import math
import time
from collections.abc import Callable

from harness.screen.pages.activity import TimerSearch
from harness.screen.pages.protocol import Json, Reply

_RECORDS_COME_WITHIN = 0.8
"""We wait this many seconds for the records, which WebKit sends with the page's next frame. We chose the value."""


class TimerLog(TimerSearch):
    """Tracks the timers that a document has set. That works only if recording began before the document did."""

    def __init__(self, call: Callable[..., Reply]) -> None:
        super().__init__(call)
        self.is_recording = False
        self._repeats: dict[tuple[str, int], bool] | None = None
        """Whether each timer that is set repeats, keyed by its frame and its ID. It is None if that is not known."""
        self._last_fired: int | None = None
        self._control, self._started = Reply(), -math.inf

    def note_document(self) -> None:
        self._repeats = {} if self.is_recording else None

    def note_record(self, record: Json) -> None:
        if self._repeats is not None and record["type"].startswith("Timer"):
            key = record.get("frameId", ""), record["data"]["timerId"]
            if record["type"] == "TimerInstall":
                self._repeats[key] = not record["data"]["singleShot"]
            elif record["type"] == "TimerRemove" or not self._repeats.get(key):
                self._repeats.pop(key, None)
                self._last_fired = key[1]
        for each in record.get("children", ()):
            self.note_record(each)

    def start(self) -> None:
        """Set a timer of our own. Records come late, and that timer's record shows that the earlier ones have come."""
        self._control = self._call("Runtime.evaluate", expression="setTimeout(() => {})")
        self._started = time.monotonic()

    @property
    def is_running(self) -> bool:
        return time.monotonic() < self._started + _RECORDS_COME_WITHIN

    @property
    def has_found_none(self) -> bool:
        return (
            self.is_recording and self._repeats == {} and self._control.ok and self._last_fired == self._control.value
        )

    @property
    def searched_until(self) -> float:
        """Return 0, because reading the records does not hold up the page."""
        return 0
