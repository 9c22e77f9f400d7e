"""Finds out whether a page still has work under way: a request that is not answered, or a timer that is set."""

import math
import time
from collections.abc import Callable

from harness.screen.pages.protocol import Json, Reply
from harness.screen.pages.tasks import CallRefused, Questions, answer
from harness.wording import clip

AWAITED = ("Script", "Stylesheet", "StyleSheet", "XHR", "Fetch")
"""The resource types that a page may have to wait for before it shows its content, in either engine's spelling."""
MOST_UNEXAMINED = 1000
"""The most network events that are handled for a document that is not being examined.

The value is our own choice, and amounts to about 200 requests.
"""
_TIMER = '"DOMTimer"'
"""The name that a heap snapshot gives to the object behind a `setTimeout` or `setInterval` that has yet to fire."""


def ask_instances(call: Callable[..., Reply], kind: str, question: str, **context: int) -> Questions[Json]:
    """Search a page's heap for the objects of the class `kind`, which costs the page a garbage collection.

    `question` is a JavaScript expression in which `this` is the array of those objects. Return DevTools' result of it.
    """
    try:
        found = yield from answer(call("Runtime.evaluate", expression=f"{kind}.prototype", objectGroup=kind, **context))
        prototype = found["result"].get("objectId")
        found = yield from answer(call("Runtime.queryObjects", prototypeObjectId=prototype, objectGroup=kind))
        array, function = found["objects"]["objectId"], f"function () {{ return {question} }}"
        asking = call("Runtime.callFunctionOn", objectId=array, functionDeclaration=function, returnByValue=True)
        result: Json = (yield from answer(asking))["result"]
    except CallRefused:
        result = {}
    call("Runtime.releaseObjectGroup", objectGroup=kind)  # Otherwise we would keep the objects alive.
    return result


class RequestLog:
    """Tracks the requests of one page that have no answer yet.

    Requests are followed only until the document has started and is healthy, because the network events would slow a
    busy app down. That starts over with each new document. Chromium cannot list a document's requests afterwards, so in
    Chromium we resume following as soon as the new document's HTML is parsed. Unless `follow` is also called for the
    new document, we give up after `MOST_UNEXAMINED` events, because `stop` may never be called.
    """

    def __init__(self, call: Callable[..., Reply]) -> None:
        self.pending: dict[str, str] = {}
        """The URL of each request, keyed by its ID. The dictionary is replaced, so other threads may iterate it."""
        self.count = 0
        self.busy_frames: set[str] = set()
        """The IDs of the frames whose documents have had a request under way ever since their HTML was parsed.

        Chromium tells this even to a client that attaches late. Such a client cannot learn the URL of the request, and
        learns nothing of a request that began after a moment with none.
        """
        self.has_ended = False
        """Whether `stop` was called for the current document."""
        self._is_following = self._was_ever_stopped = self._must_resume = False
        self._events_left = math.inf
        self._call = call

    def follow(self, most_events: float = math.inf) -> None:
        self._events_left = most_events
        if not (self._is_following or self.has_ended):
            self._is_following = True
            self._call("Network.enable", maxTotalBufferSize=1, maxResourceBufferSize=1)

    def stop(self) -> None:
        self.has_ended = self._was_ever_stopped = True
        self._give_up()

    def _give_up(self) -> None:
        if self._is_following:
            self._call("Network.disable")
        self._is_following, self.pending = False, {}

    def note_document(self) -> None:
        self.has_ended, self._must_resume = False, self._was_ever_stopped

    def hear_lifecycle(self, event: Json) -> None:
        if event["name"] == "DOMContentLoaded":
            self.busy_frames.add(event["frameId"])
            is_examined = self._is_following and self._events_left == math.inf
            if self._must_resume and not is_examined:
                self.follow(MOST_UNEXAMINED)
            self._must_resume = False
        elif event["name"] == "networkIdle":
            self.busy_frames.discard(event["frameId"])

    def hear(self, method: str, event: Json) -> None:
        self._events_left -= 1
        if self._events_left < 0:
            self._give_up()
        elif method in ("Network.responseReceived", "Network.loadingFailed"):
            self.pending = {key: url for key, url in self.pending.items() if key != event["requestId"]}
        elif method == "Network.requestWillBeSent" and self._is_following and _is_awaited(event):
            self.count += 1
            self.pending = self.pending | {event["requestId"]: clip(event["request"]["url"], 200)}


def _is_awaited(request: Json) -> bool:
    return request.get("type") in AWAITED and bool(request["loaderId"])  # A worker has no loader.


class TimerSearch:
    """Searches a page's heap for a timer that is set. DevTools has no command that lists timers."""

    def __init__(self, call: Callable[..., Reply]) -> None:
        self.has_found = False
        self._call = call
        self._snapshot: Reply | None = None
        self._ended = 0.0
        self._tail = ""

    def start(self) -> None:
        def note_end(_: Json) -> None:
            self._ended = time.monotonic()

        self.has_found = False
        self._snapshot = self._call("HeapProfiler.takeHeapSnapshot", note_end)

    @property
    def is_running(self) -> bool:
        return bool(self._snapshot and not self._snapshot.done)

    @property
    def has_found_none(self) -> bool:
        return bool(self._snapshot and self._snapshot.ok and not self.has_found)

    @property
    def searched_until(self) -> float:
        """Return the monotonic time at which the latest search stopped holding up the page."""
        return math.inf if self.is_running else self._ended

    def read(self, chunk: str) -> None:
        self.has_found |= _TIMER in self._tail + chunk
        self._tail = chunk[-len(_TIMER) :]
