"""Measures the heap of a Node process, such as Electron's main process, through Node's inspector."""

import json
import socket
from contextlib import closing
from typing import Any

from websocket import WebSocketException, WebSocketTimeoutException

from harness.errors import NoAnswer, Unknown
from harness.screen.chromium.transport import open_web_socket, receive_json

_MEASURE = "(({heapUsed, external}) => heapUsed + external)(process.memoryUsage())"


def heap_size(connection: socket.socket, url: str) -> int:
    """Return the bytes in the process's heap and buffers, after a forced garbage collection.

    The connection is closed afterwards, because Node does not exit while an inspector client is connected.
    """

    def call(method: str, **params: object) -> Any:
        web_socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while "id" not in (reply := receive_json(web_socket)):
            pass
        return reply["result"]

    try:
        with closing(connection):
            web_socket = open_web_socket(connection, url)
            call("Runtime.discardConsoleEntries")  # The inspector keeps every logged object alive.
            for _ in range(2):  # Buffers are freed only some time after the first collection finds them unused.
                call("HeapProfiler.collectGarbage")
            return int(call("Runtime.evaluate", expression=_MEASURE)["result"]["value"])
    except (TimeoutError, WebSocketTimeoutException):
        raise NoAnswer("Node does not answer on its inspector") from None
    except (OSError, WebSocketException, ValueError, LookupError, TypeError) as error:
        raise Unknown(f"Node's inspector did not give the size of its heap: {error!r}") from None
