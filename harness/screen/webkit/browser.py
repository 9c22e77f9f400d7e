"""Follows the pages and processes of one WebKitGTK app, by polling: the inspector does not say when they change."""

import queue
import re
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection

from harness.process import table
from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.content import LARGE
from harness.screen.pages.browser import Browser
from harness.screen.pages.cdp import Connection
from harness.screen.pages.protocol import Endpoint, Json, Reply
from harness.screen.webkit.inspector import Inspector
from harness.screen.webkit.processes import Death, WebProcesses
from harness.screen.webkit.window import WebKitWindow

_ROW = re.compile(
    r'"targetname">(.*?)</div><div class="targeturl">(.*?)</div>.*?\'(/socket/\d+/\d+/(\w+))\'', re.DOTALL
)
"""One row of the HTML page that lists what can be inspected: a title, a URL, a WebSocket's path and a kind."""
# The numbers below are our own choices. No standard or other program fixes them.
_LIST_INTERVAL = 0.05
"""The seconds between two requests for the list. It is short, because what a page logs before we attach is lost."""
_PROCESS_INTERVAL = 0.25


class _PageList(Connection):
    """Asks the app's main process for its list of pages, again and again.

    `on_list` is called with each list, and with whether a call is waiting for an answer. What it returns becomes the
    answer to all those calls. So a call stays unanswered for as long as the main process hangs, as in Chromium.
    """

    def __init__(self, endpoint: Endpoint, on_list: Callable[[str, bool], Json], on_news: Callable[[], None]) -> None:
        super().__init__(endpoint, lambda: None, lambda *_: None, on_news)
        self.product, self._on_list = "WebKitGTK", on_list

    def _converse(self) -> None:
        with closing(HTTPConnection(*self.endpoint)) as http:
            http.sock, http.auto_open = self._open_socket(), False
            while True:
                waiting = [*self._pending]
                http.request("GET", "/")
                listed = http.getresponse().read().decode(errors="replace")
                with self._callback_lock:
                    if self._closed:
                        raise ConnectionAbortedError
                    result = self._on_list(listed, bool(waiting))
                    for serial in waiting:
                        self._pending.pop(serial).settle(result)
                    self._on_news()
                with suppress(queue.Empty):
                    self._outbox.get(timeout=_LIST_INTERVAL)


class WebKitBrowser(Browser):
    def __init__(
        self,
        inspector: Inspector,
        *,
        resident: bool = False,
        on_console: Callable[[str], None] | None = None,
        on_news: Callable[[], None] | None = None,
    ) -> None:
        self._inspector = inspector
        self._web = WebProcesses(partial(table.family, inspector.pid))
        self._pages: dict[str, WebKitWindow] = {}
        self._pulses: dict[WebKitWindow, Reply] = {}
        self._refreshed = 0.0
        self._listing: list[Json] = []
        super().__init__(inspector.endpoint, resident=resident, on_console=on_console, on_news=on_news)
        self.find_processes = partial(table.family, inspector.pid)

    def _prepare_connection(self, endpoint: Endpoint) -> Connection:
        return _PageList(endpoint, self._note_list, self.tell_news)

    def close(self) -> None:
        super().close()
        self._web.close()
        for page in self._pages.values():
            page.target.connection.close()

    @property
    def is_local(self) -> bool:
        return bool(self.pids("browser"))

    @property
    def is_aside(self) -> bool:
        return self.ready and all(_is_aside(each) for each in self._pages.copy().values() if not each.is_unused)

    def _note_targets(self, result: Json) -> None:
        """Do nothing, because every list updates the titles."""

    def _note_list(self, html: str, is_asked: bool) -> Json:
        listed = {path: (title, url) for title, url, path, kind in _ROW.findall(html) if kind == "WebPage"}
        for path in self._pages.keys() - listed:
            page = self._pages.pop(path)
            page.closed = True
            page.target.connection.close()
        for path, (title, url) in listed.items():
            if path not in self._pages:
                entry = {"targetId": path, "type": "page", "title": title, "url": url}
                self._pages[path] = WebKitWindow(self._inspector.endpoint, entry, self._on_console, self.tell_news)
                self.every_window.append(self._pages[path])
            self._pages[path].title, self._pages[path].url = title, url
        if time.monotonic() > self._refreshed + (_LIST_INTERVAL if is_asked else _PROCESS_INTERVAL):
            self._check_pages()
        self.ready = True
        return {"processInfo": self._listing}

    def _check_pages(self) -> None:
        """Find the pages whose web process has died. WebKit does not say which process draws which page."""
        web, self._refreshed = self._web, time.monotonic()
        web.refresh()
        self._listing, death = web.listing(), web.death
        are_all_dead = bool(self._pages) and web.are_all_dead
        for page in [each for each in self._pages.values() if each.session]:
            if not (pulse := self._pulses.get(page)) or (
                pulse.done and self._refreshed > pulse.sent + _PROCESS_INTERVAL
            ):
                pulse = self._pulses[page] = page.ask_whereabouts()
            if pulse.waited > SHORTEST_HANG / 2 and self._inspector.count_clients() > 1 + len(self._pages):
                self.connection.lost = "another client has taken over WebKit's inspector, which serves only one"
                raise ConnectionAbortedError
            if page.crashed:
                continue
            died_earlier = not page.contexts and pulse.waited > SHORTEST_HANG and web.has_lost_a_view is not False
            if are_all_dead or died_earlier or _is_death_of(page, death, pulse):
                crash = web.crash()
                page.note_crash(crash.status, crash.code)
                page.call("Runtime.evaluate", page.note_recovery, expression="0")


def _is_death_of(page: WebKitWindow, death: Death | None, pulse: Reply) -> bool:
    """Return whether the process that died was this page's, because the page fell silent or got a new process then.

    `pulse` is the reply to the latest question that the page was asked.
    """
    if not death:
        return False
    fell_silent = pulse.waited > SHORTEST_HANG and abs(pulse.sent - death.noticed) < SHORTEST_HANG
    was_reloaded = death.status and abs(page.moved_at - death.noticed) < SHORTEST_HANG
    return page.crashed_at < death.noticed and bool(fell_silent or was_reloaded)


def _is_aside(page: WebKitWindow) -> bool:
    size = page.geometry
    is_small = size and size.inner_width * size.inner_height < LARGE * size.width * size.height
    return not page.crashed and (page.visible is False or bool(is_small))
