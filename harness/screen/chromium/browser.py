"""Tracks the windows and processes of one Chromium app, including the windows that open after we attach."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial

from harness.screen.chromium.cdp import Connection
from harness.screen.chromium.dumps import DumpFinder
from harness.screen.chromium.protocol import Endpoint, Json, Reply
from harness.screen.chromium.window import AUTO_ATTACH, Window

_WINDOW_TYPES = ("page", "webview", "app")
_EXITS_WITHIN = 15.0
"""The seconds that a renderer may take to end after it has written its dump. We chose it for a heap of gigabytes."""
_TICK = 0.05
"""The longest time, in seconds, that `Browser.pause` sleeps. The value is our own choice."""


class Browser:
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
        self._by_target: dict[str, Window] = {}
        self._by_session: dict[str, Window] = {}
        self._listeners: dict[str, Callable[[Json], None]] = {}
        self._on_console = on_console
        self._window_question = Reply()
        self._news = threading.Event()
        self.tell_news = on_news or self._news.set
        self.connection = Connection(endpoint, self._begin, self._hear, self.tell_news)
        self.connection.open()

    def close(self) -> None:
        self.connection.close()

    @property
    def is_embedded(self) -> bool:
        """Return whether Chromium is embedded in an app such as Electron, rather than being a web browser.

        An embedded Chromium lacks the DevTools commands for windows. The user agent is no guide, because apps change
        it.
        """
        return "wasn't found" in (self._window_question.error or "")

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

    def _list_guests(self) -> list[Window]:
        return [each for each in self.windows() if each.is_guest and each.session]

    def list_processes(self) -> Reply:
        """Ask Chromium for its list of processes. The answer is also stored in `processes`."""
        return self.connection.call("SystemInfo.getProcessInfo", then=self._note_processes)

    def refresh_titles(self) -> Reply:
        """Ask for the windows' current titles, because Chromium sends no event when only a title changes."""
        return self.connection.call("Target.getTargets", then=self._note_targets)

    def pids(self, kind: str) -> list[int]:
        return [each["id"] for each in self.processes if each["type"].lower() == kind]

    def listen(self, method: str, listener: Callable[[Json], None]) -> None:
        """Call `listener` for each DevTools event named `method`, replacing any earlier listener for that event."""
        self._listeners[method] = listener

    def _note_processes(self, result: Json) -> None:
        self.processes = result["processInfo"]
        self.seen_pids.update(each["id"] for each in self.processes)

    def _begin(self) -> None:
        self.list_processes()
        self._window_question = self.connection.call("Browser.getWindowForTarget")
        self.connection.call("Target.setDiscoverTargets", {"discover": True})
        self.connection.call("Target.getTargets", {"filter": [{"type": "tab"}]}, then=self._reveal_dead_pages)

    def _reveal_dead_pages(self, result: Json) -> None:
        """Make Electron list the pages whose renderer died before we connected.

        Electron lists only the tabs of such pages, with no URL. Attaching to the tab makes the page a DevTools target
        again.
        """
        tabs = [each["targetId"] for each in result["targetInfos"] if each["type"] == "tab" and not each["url"]]
        if not tabs:
            self._become_ready()
            return

        def reveal(attached: Json) -> None:
            self.connection.call("Target.setAutoAttach", AUTO_ATTACH, attached["sessionId"])
            self.connection.call("Target.detachFromTarget", attached)

        for tab in tabs:
            self.connection.call("Target.attachToTarget", {"targetId": tab, "flatten": True}, then=reveal)
        # Answers come in order. After two more rounds the pages are listed, even if a tab has closed meanwhile.
        second_round = partial(self.connection.call, "Browser.getVersion", then=lambda _: self._become_ready())
        self.connection.call("Browser.getVersion", then=lambda _: second_round())

    def _become_ready(self) -> None:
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
                out_of_memory = event["status"] == "crashed" and self._has_dumped_for_lack_of_memory()
                window.note_crash(event["status"], event["errorCode"], out_of_memory=out_of_memory)
            elif method == "Target.targetDestroyed" and window in self.every_window:
                window.closed = True

    def _has_dumped_for_lack_of_memory(self) -> bool:
        """Return whether the renderers that have just crashed wrote minidumps, and all of those blame a lack of memory.

        A process waits until its dump is written, so the dump is there by the time that Chromium reports the crash.
        """
        dumps = [each for main in self.pids("browser") for each in DumpFinder(main).find(self.seen_pids)]
        fresh = [e.dump for e in dumps if e.dump.role == "renderer" and e.written > time.time() - _EXITS_WITHIN]
        return bool(fresh) and all(each.out_of_memory for each in fresh)

    def _note_frame(self, host: Window, target: Json, session: str) -> None:
        if target["type"] == "iframe":
            frame = Window(self.connection, target, self._on_console)
            if earlier := host.frames.get(frame.id):
                frame.errors.history = earlier.errors.history
            frame.has_devtools_open = host.has_devtools_open
            host.frames[frame.id] = self._by_target[frame.id] = self._by_session[session] = frame
            frame.begin(session, resident=self.resident)

    def _note_targets(self, result: Json) -> None:
        for target in result["targetInfos"]:
            if target["targetId"] in self._by_target:
                self._note_target(target)

    def _note_target(self, target: Json) -> None:
        self.has_devtools_open |= target["url"].startswith("devtools://")
        if known := self._by_target.get(target["targetId"]):
            # The page of a <webview> is announced as an ordinary one, before it is put into its host.
            known.url, known.title, known.is_guest = target["url"], target["title"], target["type"] == "webview"
            return
        window = Window(self.connection, target, self._on_console)
        if target["type"] not in _WINDOW_TYPES or target.get("subtype") or not window.is_the_apps:
            return

        def begin(result: Json) -> None:
            self._by_session[result["sessionId"]] = window
            window.begin(result["sessionId"], resident=self.resident)

        self._by_target[window.id], window.list_guests = window, self._list_guests
        window.has_devtools_open = lambda: self.has_devtools_open
        self.every_window.append(window)
        self.connection.call("Target.attachToTarget", {"targetId": window.id, "flatten": True}, then=begin)
