"""As much of a WebSocket client as DevTools needs. Loading a library for it would add a seventh to a probe."""

import socket

_HANDSHAKE = (
    "GET {path} HTTP/1.1\r\nHost: {host}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Key: Y3Jhc2gtaGFybmVzcy1jZA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)
_LONGEST_HEAD, _CHUNK = 1 << 16, 1 << 18
_LAST, _MASKED, _TEXT, _CLOSE, _PING, _PONG = 0x80, 0x80, 1, 8, 9, 10
_LONG_LENGTHS = {126: 2, 127: 8}


class WebSocket:
    """Every failure is an OSError. After a timeout, `receive` goes on where it was."""

    def __init__(self, connection: socket.socket, host: str, path: str) -> None:
        self._connection, self._unread, self._message = connection, bytearray(), bytearray()
        connection.sendall(_HANDSHAKE.format(host=host, path=path).encode())
        while (end := self._unread.find(b"\r\n\r\n")) < 0 and len(self._unread) < _LONGEST_HEAD:
            self._fill(len(self._unread) + 1)
        if end < 0 or not self._unread.startswith(b"HTTP/1.1 101"):
            raise ConnectionError("it refuses a WebSocket")
        del self._unread[: end + 4]

    def send(self, text: str) -> None:
        """Not from two threads at once."""
        self._send(_TEXT, text.encode())

    def _send(self, kind: int, data: bytes) -> None:
        short = len(data) if len(data) < 126 else 126 if len(data) < 1 << 16 else 127
        length = len(data).to_bytes(_LONG_LENGTHS[short]) if short in _LONG_LENGTHS else b""
        # A mask protects proxies from web pages, and there is neither here. One of zeros changes no byte.
        self._connection.sendall(bytes([_LAST | kind, _MASKED | short]) + length + bytes(4) + data)

    def receive(self) -> bytes:
        while True:
            self._fill(2)
            first, short = self._unread[0], self._unread[1] & ~_MASKED
            self._fill(start := 2 + _LONG_LENGTHS.get(short, 0))
            self._fill(end := start + (int.from_bytes(self._unread[2:start]) if short in _LONG_LENGTHS else short))
            data = self._unread[start:end]
            del self._unread[:end]
            if first & ~_LAST == _CLOSE:
                raise ConnectionAbortedError
            if first & ~_LAST not in (_PING, _PONG):  # neither Chromium nor Node waits for a pong
                self._message += data
                if first & _LAST:
                    message, self._message = self._message, bytearray()
                    return bytes(message)

    def _fill(self, length: int) -> None:
        while len(self._unread) < length:
            if not (more := self._connection.recv(_CHUNK)):
                raise ConnectionResetError
            self._unread += more
