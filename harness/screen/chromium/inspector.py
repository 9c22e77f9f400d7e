"""Node's inspector, which is also that of Electron's main process."""

import json
import socket
from contextlib import closing
from typing import Any

import websocket

from harness.errors import NoAnswer, Unknown

_MEASURE = "(({heapUsed, external}) => heapUsed + external)(process.memoryUsage())"


def heap_size(connection: socket.socket, url: str) -> int:
    """With its buffers, after a forced collection. It hangs up afterwards: Node will not exit while it is inspected."""
    web_socket = websocket.WebSocket()

    def call(method: str, **params: object) -> Any:
        web_socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while "id" not in (reply := json.loads(web_socket.recv())):
            pass
        return reply["result"]

    try:
        with closing(connection):
            web_socket.connect(url, socket=connection, suppress_origin=True, redirect_limit=0)  # type: ignore[no-untyped-call]
            call("Runtime.discardConsoleEntries")  # the inspector keeps whatever was logged
            for _ in range(2):  # buffers are freed only some time after the collection that finds them
                call("HeapProfiler.collectGarbage")
            return int(call("Runtime.evaluate", expression=_MEASURE)["result"]["value"])
    except (TimeoutError, websocket.WebSocketTimeoutException):
        raise NoAnswer("Node does not answer on its inspector") from None
    except (OSError, websocket.WebSocketException, ValueError, LookupError, TypeError) as error:
        raise Unknown(f"Node's inspector did not give the size of its heap: {error!r}") from None
