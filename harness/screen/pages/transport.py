"""Speaks HTTP and WebSocket to a debugging port, over a socket that the caller has connected.

Because the libraries never open a socket themselves, no proxy setting in the environment can apply.
"""

import json
import socket
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from typing import Any

from websocket import ABNF, WebSocket

from harness.screen.pages.protocol import Endpoint

# Chromium's answer is under 1 KiB. The limit stops another kind of server from sending without end.
_MAX_VERSION_BYTES = 1 << 16


def fetch_version(connected: socket.socket, peer: Endpoint) -> Any:
    """Return the JSON that the server gives for /json/version, which holds the URL of its WebSocket."""
    with closing(HTTPConnection(*peer)) as http:
        http.sock = connected
        http.request("GET", "/json/version")
        with http.getresponse() as response:
            if response.status != HTTPStatus.OK:
                raise ValueError(f"/json/version answers {response.status} {response.reason}")
            return json.loads(response.read(_MAX_VERSION_BYTES))


def open_web_socket(connected: socket.socket, url: str) -> WebSocket:
    """Perform the WebSocket handshake on the socket, and keep the socket's timeout."""
    # The library checks UTF-8 in pure Python, which is slow on a screenshot. `receive_json` decodes the text anyway.
    web_socket = WebSocket(skip_utf8_validation=True)
    # Chromium refuses a request that has an Origin header. A redirect could lead to another host, or to a proxy.
    web_socket.connect(url, socket=connected, suppress_origin=True, redirect_limit=0)  # type: ignore[no-untyped-call]
    return web_socket


def receive_json(web_socket: WebSocket) -> Any:
    """Wait for the next message, and return it parsed. Raise an OSError if the peer closes the WebSocket."""
    opcode, data = web_socket.recv_data()
    if opcode == ABNF.OPCODE_CLOSE:
        raise ConnectionAbortedError
    return json.loads(data.decode(errors="replace"))
