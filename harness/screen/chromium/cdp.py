"""The DevTools protocol over one WebSocket.

Nothing here blocks the caller on the app: a thread connects and reads, and a call is a `Reply` that
may fill in later. That is what lets every deadline hold against a peer that hangs or drips.
"""

import itertools
import json
import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from harness.screen.chromium.web_socket import WebSocket
from harness.wording import clip

Json = dict[str, Any]
_SEND_LIMIT = 5.0
_LONGEST_GREETING = 1 << 16


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Reply:
    def __init__(self, then: Callable[[Json], object] | None = None) -> None:
        self.sent = time.monotonic()
        self.done = False
        self.result: Json = {}
        self.error: str | None = None
        self._then = then

    @property
    def ok(self) -> bool:
        return self.done and self.error is None

    @property
    def value(self) -> Any:
        """Of an evaluation."""
        return self.result.get("result", {}).get("value")

    @property
    def waited(self) -> float:
        return 0 if self.done else time.monotonic() - self.sent

    def settle(self, result: Json, error: str | None = None) -> None:
        self.result, self.error = result, error
        if self._then and error is None:
            self._then(result)
        self.done = True


def _get_version(greeter: socket.socket, peer: Endpoint) -> Any:
    """Loading http.client for this one request would add a tenth to a probe."""
    greeter.sendall(f"GET /json/version HTTP/1.1\r\nHost: {peer}\r\n\r\n".encode())
    with greeter.makefile("rb") as answer:
        if not (status := answer.readline(200)):
            raise ConnectionResetError
        if not re.match(rb"HTTP/1\.. 200", status):
            raise ValueError(f"/json/version answers {status.decode(errors='replace')}")
        head = b"\n".join(itertools.islice(iter(lambda: answer.readline(_LONGEST_GREETING).strip(), b""), 100))
        length = re.search(rb"(?i)content-length: *(\d{1,9})", head)
        return json.loads(answer.read(min(int(length[1]), _LONGEST_GREETING) if length else _LONGEST_GREETING))


class Connection:
    """`on_open`, `on_event` and a call's `then` run on the reading thread; `on_news` follows each of them."""

    def __init__(
        self,
        endpoint: Endpoint,
        on_open: Callable[[], None],
        on_event: Callable[[str | None, str, Json], None],
        on_news: Callable[[], None],
    ) -> None:
        self.endpoint = endpoint
        self.accepted = False
        """Something took the TCP connection."""
        self.product: str | None = None
        """Known once the peer has shown that it speaks the protocol."""
        self.lost: str | None = None
        """Why nothing more will come."""
        self._on_open, self._on_event, self._on_news = on_open, on_event, on_news
        self._serials = itertools.count(1)
        self._pending: dict[int, Reply] = {}
        self._socket: socket.socket | None = None
        self._web_socket: WebSocket | None = None
        self._closed = False
        self._news_lock, self._send_lock = threading.Lock(), threading.Lock()

    def open(self) -> None:
        threading.Thread(target=self._run, name="cdp", daemon=True).start()

    def call(
        self, method: str, params: Json | None = None, session: str = "", then: Callable[[Json], object] | None = None
    ) -> Reply:
        reply, serial = Reply(then), next(self._serials)
        self._pending[serial] = reply
        message = {"id": serial, "method": method, "params": params or {}} | ({"sessionId": session} if session else {})
        try:
            if self.lost or not self._web_socket:
                raise ConnectionError
            with self._send_lock:
                self._web_socket.send(json.dumps(message))
        except OSError:
            self._pending.pop(serial, None)
            reply.settle({}, "the connection is lost")
            self._hang_up()
        return reply

    def close(self) -> None:
        """No callback runs after this. There is no closing handshake, which a hung app would not answer."""
        with self._news_lock:
            self._closed = True
        self._hang_up()

    def _hang_up(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _run(self) -> None:
        try:
            self._read(self._connect())
        except ConnectionRefusedError:
            lost = f"nothing listens on {self.endpoint}"
        except OSError as error:
            lost = f"the connection to {self.endpoint} " + ("dropped" if self.accepted else f"failed: {error}")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            lost = f"{self.endpoint} does not speak Chromium's DevTools protocol ({clip(str(error).strip(), 100)})"
        with self._news_lock:
            self.lost = lost
            while self._pending:
                self._pending.popitem()[1].settle({}, "the connection is lost")
            if not self._closed:
                self._on_news()
        if self._socket:
            self._socket.close()

    def _dial(self) -> socket.socket:
        """Sockets of our own, so that no proxy setting applies."""
        host, port = self.endpoint
        # A name in bytes spares loading the codec for international ones.
        address: Any = host.encode() if host.isascii() else host, port
        self._socket = dialled = socket.create_connection(address)
        self.accepted = True
        dialled.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._closed:
            raise ConnectionAbortedError
        return dialled

    def _connect(self) -> WebSocket:
        with self._dial() as greeter:
            peer = Endpoint(*greeter.getpeername()[:2])  # Chromium refuses a Host that is a name
            version = _get_version(greeter, peer)
        if "webSocketDebuggerUrl" not in version:
            raise ValueError(f"it calls itself {version.get('Browser', 'nothing')}")
        self.product = str(version.get("Browser", ""))
        dialled = self._dial()
        web_socket = WebSocket(dialled, str(peer), urlsplit(version["webSocketDebuggerUrl"]).path)
        dialled.settimeout(_SEND_LIMIT)
        self._web_socket = web_socket
        return web_socket

    def _read(self, web_socket: WebSocket) -> None:
        self._on_open()
        while True:
            try:
                data = web_socket.receive()
            except TimeoutError:
                continue
            with self._news_lock:
                if self._closed:
                    raise ConnectionAbortedError
                message = json.loads(data.decode(errors="replace"))
                if "id" not in message:
                    self._on_event(message.get("sessionId"), message["method"], message.get("params", {}))
                elif reply := self._pending.pop(message["id"], None):
                    reply.settle(message.get("result", {}), message.get("error", {}).get("message"))
                self._on_news()
