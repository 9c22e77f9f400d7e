"""Follows the heaps of the app's Node processes, through the inspector addresses that they print."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from harness.errors import Failed, NoAnswer, Problem, Unknown
from harness.runtime import port_owners
from harness.runtime.context import RunContext
from harness.runtime.journal.file import LineReader
from harness.runtime.observers.base import RunObserver
from harness.runtime.processes import Role, Started
from harness.screen.pages.allocations import Heap, Stacks
from harness.screen.pages.protocol import Endpoint
from harness.syntax.needs import Need

if TYPE_CHECKING:
    from harness.screen.chromium.node_inspector import NodeInspector

NODE_HEAPS = Need("the size of each inspected Node's heap at each snapshot")
_ANNOUNCEMENT = re.compile(r"Debugger listening on (ws://\[?([^\s/\]]+)\]?:(\d{1,5})/[\w-]+)")
_SWITCH = re.compile(r"(?<!\S)--inspect(=|\s|$)")
# The numbers below are our own choices. No standard or other program fixes them.
_SEARCH_INTERVAL = 0.25
_LARGE_HEAP = 32 << 20
"""After a failure, a living Node's allocators are named if it holds this many bytes more than when we attached."""
_READING_LIMIT = 10.0


class HeapChange(NamedTuple):
    """The growth of one heap since a snapshot."""

    size: int
    describe_allocators: Callable[[], list[str]]

    @classmethod
    def between(cls, before: Heap, now: Heap, describe: Callable[[Stacks, int], list[str]]) -> "HeapChange":
        return cls(size := now.size - before.size, partial(describe, now.stacks - before.stacks, size))


class Inspector(NamedTuple):
    url: str
    """The inspector's WebSocket URL. It contains an ID that is unique to one process."""
    host: str
    port: int

    def __str__(self) -> str:
        return f"Node (inspector on port {self.port})"


class NodeHeaps(RunObserver):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._readers: dict[Started, LineReader] = {}
        self._announced: dict[Started, dict[int, Inspector]] = {}
        """The inspectors of each launch, keyed by port, so that a restarted process replaces the one before it."""
        self._sizes: dict[str, dict[Inspector, Heap | Problem]] = {}
        self._attached: dict[Inspector, NodeInspector | None] = {}
        """The connection to each inspector, or None if its process was gone before we could attach."""
        self._is_expected = self._was_compared = False
        self._due = 0.0

    def launched(self, launch: Started) -> None:
        self._is_expected = self._is_awaited() and not self.context.mode.is_one_of_many

    def tick(self) -> None:
        """Attach to each new inspector, so that the allocations are known if its process runs out of memory."""
        if self._is_expected and time.monotonic() >= self._due:
            with suppress(Problem):
                for inspector in self.inspectors():
                    self._attach(inspector, time.monotonic())
            self._due = time.monotonic() + _SEARCH_INTERVAL

    def catch_up(self) -> None:
        """Do nothing, because this observer adds no output to the journal."""

    def close(self) -> None:
        for node in filter(None, self._attached.values()):
            node.connection.close()

    def inspectors(self) -> list[Inspector]:
        """Return the inspectors that the running launches have announced in their output."""
        context = self.context
        context.processes.refresh()
        launches = context.processes.living(Role.APP)
        for launch in launches:
            reader = self._readers.setdefault(launch, LineReader(context.output.journal, launch.start, {launch.source}))
            announced = self._announced.setdefault(launch, {})
            for printed in reader.read(context.output.end(), context.clock.patience()):
                for url, host, port in _ANNOUNCEMENT.findall("\n".join(printed.lines)):
                    announced[int(port)] = Inspector(url, host, int(port))
        return [each for launch in launches for each in self._announced[launch].values()]

    def _is_awaited(self) -> bool:
        """Return whether a running launch was started with `--inspect`, and so will announce an inspector."""
        commands = [each.child.command for each in self.context.processes.living(Role.APP)]
        return any(_SWITCH.search(" ".join([*each.argv, each.env.get("NODE_OPTIONS", "")])) for each in commands)

    def _attach(self, inspector: Inspector, deadline: float) -> "NodeInspector | None":
        # Every run imports this module, and few need the WebSocket client.
        from harness.screen.chromium.node_inspector import NodeInspector

        if inspector not in self._attached:
            try:
                with port_owners.connect(self.context, inspector.host, inspector.port, _left(deadline)) as ours:
                    endpoint = Endpoint(*ours.getpeername()[:2])
                self._attached[inspector] = NodeInspector(endpoint, urlsplit(inspector.url).path)
            except NoAnswer:
                raise
            except Failed:
                self._attached[inspector] = None
        return self._attached[inspector]

    def _size(self, inspector: Inspector, deadline: float) -> Heap | None:
        """Measure the inspected process's heap, or return None if the process is gone."""
        node = self._attach(inspector, deadline)
        return node.measure(time.monotonic() + _left(deadline)) if node else None

    def snapshot(self, name: str) -> None:
        context = self.context
        sizes = self._sizes[name] = {}
        if name == "crash" or not context.blueprint.needs.may_have(NODE_HEAPS):
            return
        deadline = context.clock.patience()
        while NODE_HEAPS in context.blueprint.needs and self._is_awaited() and not self.inspectors():
            if time.monotonic() > deadline:
                return
            context.monitor.pause(deadline)
        for inspector in self.inspectors():
            try:
                if size := self._size(inspector, deadline):
                    sizes[inspector] = size
            except Problem as problem:  # The problem is reported only if a check needs this size.
                sizes[inspector] = problem

    def growths(self, since: str) -> dict[str, HeapChange]:
        """Return how each Node process's heap has grown since the snapshot.

        Raise `Unknown` if any process cannot be compared, because that process may be the one that leaks.
        """
        before, growths, self._was_compared = self._sizes.get(since, {}), {}, True
        for inspector in dict.fromkeys([*before, *self.inspectors()]):
            earlier = before.get(inspector)
            if isinstance(earlier, Problem):
                raise Unknown(f"{inspector} was not measured at {since!r}: {earlier.message}")
            is_current = inspector in self.inspectors()
            size = self._size(inspector, self.context.clock.deadline) if is_current else None
            if earlier and size and (node := self._attached[inspector]):
                growths[str(inspector)] = HeapChange.between(earlier, size, node.describe)
            elif earlier:
                raise Unknown(f"{inspector} has ended since {since!r}, so its heap cannot be measured")
            elif size:
                raise Unknown(f"{inspector} was not running at {since!r}; take a snapshot once it is")
        return growths

    def describe_leaks(self) -> list[str]:
        """Return a note on the allocators of each Node process that ran out of memory or holds a large heap."""
        notes = []
        for inspector, node in self._attached.items():
            if not node:
                continue
            if not self._was_compared:  # Otherwise `heap_growth` has named them.
                with suppress(Problem):
                    node.measure(time.monotonic() + _READING_LIMIT)
            stacks, is_full = node.allocations.largest, node.allocations.limit_reached_at
            if is_full or (stacks.total() >= _LARGE_HEAP and not self._was_compared):
                heading = f"{inspector} " + ("reached the limit of its heap" if is_full else "has a large heap")
                notes.append("\n  ".join([heading, *node.describe(stacks, 0)]))
        return notes

    def explain_failure(self) -> None:
        self.context.evidence.result.notes += self.describe_leaks()


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 1)
