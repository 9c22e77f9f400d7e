"""Node's inspector, which is also that of Electron's main process."""

import json
import socket
from contextlib import closing
from typing import Any

from websocket import WebSocketException, WebSocketTimeoutException

from harness.errors import NoAnswer, Unknown
from harness.screen.chromium.transport import open_web_socket, receive_json

_MEASURE = "(({heapUsed, external}) => heapUsed + external)(process.memoryUsage())"


def heap_size(connection: socket.socket, url: str) -> int:
    """With its buffers, after a forced collection. It hangs up afterwards: Node will not exit while it is inspected."""

    def call(method: str, **params: object) -> Any:
        web_socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while "id" not in (reply := receive_json(web_socket)):
            pass
        return reply["result"]

    try:
        with closing(connection):
            web_socket = open_web_socket(connection, url)
            call("Runtime.discardConsoleEntries")  # the inspector keeps whatever was logged
            for _ in range(2):  # buffers are freed only some time after the collection that finds them
                call("HeapProfiler.collectGarbage")
            return int(call("Runtime.evaluate", expression=_MEASURE)["result"]["value"])
    except (TimeoutError, WebSocketTimeoutException):
        raise NoAnswer("Node does not answer on its inspector") from None
    except (OSError, WebSocketException, ValueError, LookupError, TypeError) as error:
        raise Unknown(f"Node's inspector did not give the size of its heap: {error!r}") from None
