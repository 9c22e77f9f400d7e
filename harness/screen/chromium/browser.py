"""An app that we are attached to, and all its windows, those that open later included."""

import re
import threading
import time
from collections.abc import Callable, Mapping

from harness.screen.chromium.cdp import Connection, Endpoint, Json, Reply
from harness.screen.chromium.window import Window

_WINDOW_TYPES = ("page", "webview", "app")
_TICK = 0.05


class Browser:
    """Connects in the background. A `resident` client stays for long, and gets ready to take a hang's stack.

    An `eager` one asks for screenshots as it attaches, so that Chromium works while the caller is still loading.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        *,
        resident: bool = False,
        eager: bool = False,
        on_console: Callable[[str], None] | None = None,
        on_news: Callable[[], None] | None = None,
    ) -> None:
        self.began = time.monotonic()
        self.ready = False
        """The windows that it had when we came are listed."""
        self.every_window: list[Window] = []
        """The closed ones too, oldest first."""
        self.processes: list[Json] = []
        self.resident, self._eager = resident, eager
        self.environment: Mapping[str, str] | None = None
        """The app's, if we launched it."""
        self._by_target: dict[str, Window] = {}
        self._by_session: dict[str, Window] = {}
        self._listeners: dict[str, Callable[[Json], None]] = {}
        self._on_console = on_console
        self._news = threading.Event()
        self.connection = Connection(endpoint, self._begin, self._hear, on_news or self._news.set)
        self.connection.open()

    def close(self) -> None:
        self.connection.close()

    def pause(self, until: float) -> None:
        """Sleep for a tick at most, less if there is news and no `on_news` takes it."""
        self._news.wait(min(until - time.monotonic(), _TICK))
        self._news.clear()

    def windows(self, pattern: re.Pattern[str] | None = None) -> list[Window]:
        return [each for each in self.every_window if not each.closed and each.is_the_apps and each.matches(pattern)]

    def list_processes(self) -> Reply:
        """Also fills in `processes`."""
        return self.connection.call("SystemInfo.getProcessInfo", then=self._note_processes)

    def refresh_titles(self) -> Reply:
        """No event tells of a change of title alone."""
        return self.connection.call("Target.getTargets", then=self._note_targets)

    def pids(self, kind: str) -> list[int]:
        return [each["id"] for each in self.processes if each["type"].lower() == kind]

    def listen(self, method: str, listener: Callable[[Json], None]) -> None:
        """In place of any earlier listener to that event."""
        self._listeners[method] = listener

    def _note_processes(self, result: Json) -> None:
        self.processes = result["processInfo"]

    def _begin(self) -> None:
        self.list_processes()
        self.connection.call("Target.setDiscoverTargets", {"discover": True}, then=self._become_ready)

    def _become_ready(self, _: Json) -> None:
        # Chromium lists them in no fixed order, and "the first window" must mean the same in every run.
        self.every_window = sorted(self.every_window, key=lambda each: each.url)
        self.ready = True

    def _hear(self, session: str | None, method: str, event: Json) -> None:
        if listener := self._listeners.get(method):
            listener(event)
        elif session:
            if not (window := self._by_session.get(session)):
                return
            if method == "Target.attachedToTarget":
                self._note_frame(window, event["targetInfo"], event["sessionId"])
            elif method == "Target.detachedFromTarget" and (frame := self._by_session.pop(event["sessionId"], None)):
                frame.closed = True
            else:
                window.hear(method, event)
        elif method in ("Target.targetCreated", "Target.targetInfoChanged"):
            self._note_target(event["targetInfo"])
        elif window := self._by_target.get(event.get("targetId", "")):
            if method == "Target.targetCrashed":
                window.note_crash(event["status"], event["errorCode"])
            elif method == "Target.targetDestroyed" and window in self.every_window:
                window.closed = True

    def _note_frame(self, host: Window, target: Json, session: str) -> None:
        if target["type"] == "iframe":
            frame = Window(self.connection, target, self._on_console)
            if earlier := host.frames.get(frame.id):
                frame.errors.history = earlier.errors.history
            host.frames[frame.id] = self._by_target[frame.id] = self._by_session[session] = frame
            frame.begin(session, resident=self.resident)

    def _note_targets(self, result: Json) -> None:
        for target in result["targetInfos"]:
            if target["targetId"] in self._by_target:
                self._note_target(target)

    def _note_target(self, target: Json) -> None:
        if known := self._by_target.get(target["targetId"]):
            known.url, known.title = target["url"], target["title"]
            return
        window = Window(self.connection, target, self._on_console)
        if target["type"] not in _WINDOW_TYPES or target.get("subtype") or not window.is_the_apps:
            return

        def begin(result: Json) -> None:
            self._by_session[result["sessionId"]] = window
            window.begin(result["sessionId"], resident=self.resident, eager=self._eager)

        self._by_target[window.id] = window
        self.every_window.append(window)
        self.connection.call("Target.attachToTarget", {"targetId": window.id, "flatten": True}, then=begin)
