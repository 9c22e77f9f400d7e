"""Follows the heap of a Node process, such as Electron's main process, through Node's inspector."""

import time
from collections.abc import Callable

from harness.errors import NoAnswer, Unknown
from harness.screen.pages.allocations import AllocationSampler, Heap, Stacks
from harness.screen.pages.cdp import Connection
from harness.screen.pages.leaks import describe_allocators
from harness.screen.pages.protocol import Endpoint, Json, Reply

_MEASURE = "(({heapUsed, external}) => heapUsed + external)(process.memoryUsage())"
_TICK = 0.005
"""The seconds between two looks at a pending answer. The value is our own choice."""


class NodeInspector:
    """A lasting connection to one Node process, whose allocations are sampled from then on.

    Node does not exit while a client is connected, so the connection ends itself as soon as Node wants to exit.
    """

    def __init__(self, endpoint: Endpoint, path: str) -> None:
        self.connection = Connection(endpoint, lambda: None, self._hear, self._leave_if_late, path)
        self.allocations = AllocationSampler(self._call)
        self._call("NodeRuntime.notifyWhenWaitingForDisconnect", enabled=True)
        self._pulse = self._call("Runtime.evaluate", expression="0")
        self._call("Debugger.setSkipAllPauses", skip=True)  # V8 still pauses at the heap's limit.
        self._call("Debugger.enable", maxScriptsCacheSize=0)
        self.allocations.start()
        self.connection.open()

    def _call(self, method: str, then: Callable[[Json], None] | None = None, **params: object) -> Reply:
        return self.connection.call(method, params, then=then)

    def _hear(self, _session: str | None, method: str, event: Json) -> None:
        if method == "NodeRuntime.waitingForDisconnect":
            raise ConnectionAbortedError
        if method == "Debugger.paused" and event["reason"] == "OOM":
            self.allocations.read_at_limit()

    def _leave_if_late(self) -> None:
        """Disconnect if Node had already begun to exit before we subscribed to its exit notification.

        The sign of that is that Node refuses to evaluate expressions.
        """
        if self._pulse.error and not self.connection.lost:
            raise ConnectionAbortedError

    def measure(self, deadline: float) -> Heap | None:
        """Return the bytes in the heap and its buffers, and who allocated them, or None if the process is gone."""
        self._call("Runtime.discardConsoleEntries")  # The inspector keeps every logged object alive.
        for _ in range(2):  # Buffers are freed only some time after the first collection finds them unused.
            self._await(self._call("HeapProfiler.collectGarbage"), deadline)
        size = self._await(self._call("Runtime.evaluate", expression=_MEASURE), deadline)
        self._await(self.allocations.read(), deadline)
        if self.connection.lost:
            return None
        if not isinstance(size.value, int):
            raise Unknown(f"Node's inspector did not give the size of its heap: {size.error or size.result}")
        return Heap(size.value, self.allocations.latest)

    def _await(self, reply: Reply, deadline: float) -> Reply:
        while not reply.done:
            if time.monotonic() > deadline:
                raise NoAnswer("Node does not answer on its inspector")
            time.sleep(_TICK)
        return reply

    def describe(self, stacks: Stacks, growth: int) -> list[str]:
        """Return lines that name the largest allocators. Node's source maps are files, so nothing is waited for."""
        return describe_allocators(stacks, growth, None, None, lambda _until: None)
