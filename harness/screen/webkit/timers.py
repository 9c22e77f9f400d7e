"""Finds out whether a WebKit page has a timer set, from the records of the inspector's timeline."""

import math
import time
from collections.abc import Callable

from harness.screen.diagnose.causes import PATIENCE
from harness.screen.pages.activity import TimerSearch
from harness.screen.pages.protocol import Json, Reply

_CONTROL = "[setTimeout(() => {}), document.querySelectorAll('iframe, frame').length]"
"""Sets a timer, and gives its number and the count of frames. Each frame numbers its timers by itself."""


class TimerLog(TimerSearch):
    """Tracks the timers that a document has set.

    Recording may begin after the document did. But a document numbers its timers from 1, so the number of a timer that
    we set tells whether any was missed.
    """

    def __init__(self, call: Callable[..., Reply]) -> None:
        super().__init__(call)
        self.is_recording = False
        self._repeats: dict[tuple[str, int], bool] = {}
        """Whether each timer that is set repeats, keyed by its frame and its ID."""
        self._installed: set[int] = set()
        self._fired: set[int] = set()
        self._has_recorded_from_start = False
        self._control, self._started = Reply(), -math.inf

    def note_document(self) -> None:
        self._repeats, self._installed, self._fired = {}, set(), set()
        self._has_recorded_from_start = self.is_recording

    def note_record(self, record: Json) -> None:
        if record["type"].startswith("Timer"):
            key = record.get("frameId", ""), record["data"]["timerId"]
            if record["type"] == "TimerInstall":
                self._repeats[key] = not record["data"]["singleShot"]
                self._installed.add(key[1])
            elif record["type"] == "TimerRemove" or not self._repeats.get(key):
                self._repeats.pop(key, None)
                self._fired.add(key[1])
        for each in record.get("children", ()):
            self.note_record(each)

    def start(self) -> None:
        """Set a timer of our own. WebKit sends records late but in order, so all earlier ones arrive before ours."""
        self._control = self._call("Runtime.evaluate", expression=_CONTROL, returnByValue=True)
        self._started = time.monotonic()

    @property
    def is_running(self) -> bool:
        """Return whether the record of our own timer is still awaited. WebKit sends it with the page's next frame."""
        return not self._has_caught_up and time.monotonic() < self._started + PATIENCE

    @property
    def _has_caught_up(self) -> bool:
        return isinstance(self._control.value, list) and self._control.value[0] in self._fired

    @property
    def has_found_none(self) -> bool:
        if not (self.is_recording and self._has_caught_up):
            return False
        number, frames = self._control.value
        has_missed_none = self._has_recorded_from_start or (
            not frames and self._installed.issuperset(range(1, number + 1))
        )
        return has_missed_none and not self._repeats

    @property
    def searched_until(self) -> float:
        """Return 0, because reading the records does not hold up the page."""
        return 0
