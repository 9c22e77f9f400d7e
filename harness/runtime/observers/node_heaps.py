"""Measures the heaps of the app's Node processes, through the inspector addresses that they print."""

import re
import time
from typing import NamedTuple

from harness.errors import Failed, NoAnswer, Problem, Unknown
from harness.runtime import port_owners
from harness.runtime.context import RunContext
from harness.runtime.journal.file import LineReader
from harness.runtime.observers.base import RunObserver
from harness.runtime.processes import Role, Started
from harness.syntax.needs import Need

NODE_HEAPS = Need("the size of each inspected Node's heap at each snapshot")
_ANNOUNCEMENT = re.compile(r"Debugger listening on (ws://\[?([^\s/\]]+)\]?:(\d{1,5})/[\w-]+)")
_SWITCH = re.compile(r"(?<!\S)--inspect(=|\s|$)")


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
        self._sizes: dict[str, dict[Inspector, int | Problem]] = {}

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

    def _size(self, inspector: Inspector, deadline: float) -> int | None:
        """Return the size in bytes of the inspected process's heap, or None if the process is gone."""
        # Every run imports this module, and few need the WebSocket client.
        from harness.screen.chromium.node_inspector import heap_size

        try:
            connection = port_owners.connect(self.context, inspector.host, inspector.port, _left(deadline))
        except NoAnswer:
            raise
        except Failed:
            return None
        return heap_size(connection, inspector.url)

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

    def growths(self, since: str) -> dict[str, int]:
        """Return by how many bytes each Node process's heap has grown since the snapshot.

        Raise `Unknown` if any process cannot be compared, because that process may be the one that leaks.
        """
        before, growths = self._sizes.get(since, {}), {}
        for inspector in dict.fromkeys([*before, *self.inspectors()]):
            earlier = before.get(inspector)
            if isinstance(earlier, Problem):
                raise Unknown(f"{inspector} was not measured at {since!r}: {earlier.message}")
            is_current = inspector in self.inspectors()
            size = self._size(inspector, self.context.clock.deadline) if is_current else None
            if earlier and size:
                growths[str(inspector)] = size - earlier
            elif earlier:
                raise Unknown(f"{inspector} has ended since {since!r}, so its heap cannot be measured")
            elif size:
                raise Unknown(f"{inspector} was not running at {since!r}; take a snapshot once it is")
        return growths


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 1)
