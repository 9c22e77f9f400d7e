"""A connection that speaks the Chrome DevTools Protocol (CDP) over one WebSocket.

The caller never waits for the app. One thread connects and reads, another thread writes, and each call returns a
`Reply` that is filled in later. An app that hangs, or that answers very slowly, therefore cannot delay a deadline.
"""

import itertools
import json
import queue
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from urllib.parse import urlsplit

from websocket import WebSocket, WebSocketException

from harness.screen.pages.protocol import Endpoint, Json, Reply
from harness.screen.pages.transport import fetch_version, open_web_socket, receive_json
from harness.wording import clip

_LOST = "the connection is lost"


class Connection:
    """Sends calls to a debugging port, and delivers the replies and events.

    `on_open`, `on_event` and a call's `then` run on the reading thread. `on_news` is called after every message, and
    when the connection is lost, so that a waiting thread can wake up. A callback can end the connection by raising
    `ConnectionAbortedError`. `path` is the WebSocket's path; without it, the browser is asked for its own.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        on_open: Callable[[], None],
        on_event: Callable[[str | None, str, Json], None],
        on_news: Callable[[], None],
        path: str | None = None,
    ) -> None:
        self.endpoint, self._path = endpoint, path
        self.accepted = False
        """Whether some server has accepted the TCP connection."""
        self.product: str | None = None
        """The browser's name and version. It is None until the server has shown that it speaks CDP."""
        self.lost: str | None = None
        """The reason why the connection has ended or could not be made, or None while it is usable."""
        self._on_open, self._on_event, self._on_news = on_open, on_event, on_news
        self._serials = itertools.count(1)
        self._pending: dict[int, Reply] = {}
        self._outbox: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._socket: socket.socket | None = None
        self._closed = False
        self._callback_lock = threading.Lock()

    def open(self) -> None:
        """Start to connect in the background, and return at once."""
        threading.Thread(target=self._run, name="cdp-reader", daemon=True).start()

    def call(
        self, method: str, params: Json | None = None, session: str = "", then: Callable[[Json], object] | None = None
    ) -> Reply:
        """Queue a call to the browser, or to the page that `session` names. Calls are sent in order."""
        reply, serial = Reply(then), next(self._serials)
        self._pending[serial] = reply
        if self.lost:
            self._pending.pop(serial, None)
            reply.settle({}, _LOST)
        else:
            message = {"id": serial, "method": method, "params": params or {}}
            self._outbox.put(json.dumps(message | ({"sessionId": session} if session else {})))
        return reply

    def close(self) -> None:
        """Disconnect, after which no callback runs. The closing handshake is skipped: a hung app would not answer."""
        with self._callback_lock:
            self._closed = True
        self._shut_down_socket()

    def _shut_down_socket(self) -> None:
        """Shut the socket down, which also wakes the threads that are blocked on it."""
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _converse(self) -> None:
        """Connect, and then deliver messages until an exception ends the connection."""
        web_socket = self._connect()
        threading.Thread(target=self._write, args=[web_socket], name="cdp-writer", daemon=True).start()
        self._read(web_socket)

    def _run(self) -> None:
        try:
            self._converse()
        except ConnectionRefusedError:
            lost = f"nothing listens on {self.endpoint}"
        except (OSError, WebSocketException) as error:
            lost = f"the connection to {self.endpoint} " + ("dropped" if self.accepted else f"failed: {error}")
        except (HTTPException, ValueError, LookupError, TypeError, AttributeError) as error:
            lost = f"{self.endpoint} does not speak Chromium's DevTools protocol ({clip(str(error).strip(), 100)})"
        with self._callback_lock:
            self.lost = self.lost or lost
            while self._pending:
                self._pending.popitem()[1].settle({}, _LOST)
            if not self._closed:
                self._on_news()
        self._outbox.put(None)
        self._shut_down_socket()
        if self._socket:
            self._socket.close()

    def _open_socket(self) -> socket.socket:
        # A test suite that uses our API may have set a default timeout, which would end a connection that is only idle.
        self._socket = connected = socket.create_connection(self.endpoint, timeout=None)
        self.accepted = True
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._closed:
            raise ConnectionAbortedError
        return connected

    def _connect(self) -> WebSocket:
        if self._path:
            return open_web_socket(self._open_socket(), f"ws://{self.endpoint}{self._path}")
        with self._open_socket() as connected:
            # Chromium refuses a Host header that holds a name, so the requests use the numeric address.
            peer = Endpoint(*connected.getpeername()[:2])
            version = fetch_version(connected, peer)
        if "webSocketDebuggerUrl" not in version:
            name = version.get("Browser", "none")
            raise ValueError(f"the server offers no WebSocket for debugging (its product name: {name})")
        self.product = str(version.get("Browser", ""))
        return open_web_socket(self._open_socket(), f"ws://{peer}{urlsplit(version['webSocketDebuggerUrl']).path}")

    def _write(self, web_socket: WebSocket) -> None:
        try:
            while message := self._outbox.get():
                web_socket.send(message)
        except (OSError, WebSocketException):
            self._shut_down_socket()  # The reading thread then reports the loss.

    def _read(self, web_socket: WebSocket) -> None:
        self._on_open()
        while True:
            message = receive_json(web_socket)
            with self._callback_lock:
                if self._closed:
                    raise ConnectionAbortedError
                if "id" not in message:
                    self._on_event(message.get("sessionId"), message["method"], message.get("params", {}))
                elif reply := self._pending.pop(message["id"], None):
                    reply.settle(message.get("result", {}), message.get("error", {}).get("message"))
                self._on_news()
