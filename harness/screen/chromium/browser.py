"""Follows the windows of one Chromium app through the events of its debugging port."""

import time
from collections.abc import Callable
from functools import partial

from harness.process import table
from harness.screen.chromium.dumps import DumpFinder
from harness.screen.pages.browser import Browser
from harness.screen.pages.cdp import Connection
from harness.screen.pages.protocol import Endpoint, Json, Reply
from harness.screen.pages.window import AUTO_ATTACH, Window

_WINDOW_TYPES = ("page", "webview", "app")
_EXITS_WITHIN = 15.0
"""The seconds that a renderer may take to end after it has written its dump. We chose it for a heap of gigabytes."""


class ChromiumBrowser(Browser):
    def _prepare_connection(self, endpoint: Endpoint) -> Connection:
        self._by_target: dict[str, Window] = {}
        self._by_session: dict[str, Window] = {}
        self._detached: set[str] | None = None
        """After a reconnection, the IDs of the earlier windows that the app has not listed again."""
        self._window_question = Reply()
        return Connection(endpoint, self._begin, self._hear, self.tell_news)

    @property
    def is_local(self) -> bool:
        main = self.pids("browser")
        others = [each["id"] for each in self.processes if each["id"] not in main]
        return bool(main) and any(main[0] in table.ancestors(pid) and table.is_chromium_helper(pid) for pid in others)

    def reconnect_if_dropped(self, wait: Callable[[Callable[[], object]], None]) -> None:
        # A call passes through Chromium's network thread and then its main thread. After two calls, both threads have
        # done what was queued before, which includes closing the connection.
        for _ in range(2):
            wait(partial(getattr, self.connection.call("Browser.getVersion"), "done"))
        if not self.connection.lost:
            return
        self.ready, self._by_session = False, {}
        self.connection = Connection(self.connection.endpoint, self._begin, self._hear, self.tell_news)
        self._detached = {each.id for each in self.every_window if not each.closed}
        for window in self.every_window:
            window.move_to(self.connection)
        self.connection.open()
        wait(lambda: self.connection.lost or (self.ready and all(each.session for each in self.windows())))

    @property
    def is_embedded(self) -> bool:
        """Return whether Chromium is embedded in an app such as Electron, rather than being a web browser.

        An embedded Chromium lacks the DevTools commands for windows. The user agent is no guide, because apps change
        it.
        """
        return "wasn't found" in (self._window_question.error or "")

    def _list_guests(self) -> list[Window]:
        return [each for each in self.windows() if each.is_guest and each.session]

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
        if self._detached is None:
            # Chromium lists them in no fixed order, and "the first window" must mean the same in every run.
            self.every_window = sorted(self.every_window, key=lambda each: each.url)
        while self._detached:
            self._by_target[self._detached.pop()].closed = True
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
                frame.errors.history, frame.heard_until = earlier.errors.history, earlier.heard_until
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
            if self._detached and known.id in self._detached:
                self._detached.remove(known.id)
                self._attach(known)
            return
        window = Window(self.connection, target, self._on_console)
        if target["type"] not in _WINDOW_TYPES or target.get("subtype") or not window.is_the_apps:
            return
        self._by_target[window.id], window.list_guests = window, self._list_guests
        window.has_devtools_open = lambda: self.has_devtools_open
        self.every_window.append(window)
        self._attach(window)

    def _attach(self, window: Window) -> None:
        def begin(result: Json) -> None:
            self._by_session[result["sessionId"]] = window
            window.begin(result["sessionId"], resident=self.resident)

        self.connection.call("Target.attachToTarget", {"targetId": window.id, "flatten": True}, then=begin)
