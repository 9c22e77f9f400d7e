"""Runs V8's sampling heap profiler in a page or in Node, to learn which stacks allocated the objects that are alive."""

import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from harness.screen.pages.protocol import Json, Reply
from harness.wording import clip

Stacks: TypeAlias = Counter[tuple[str, ...]]
"""The bytes that are still alive, keyed by the stack that allocated them. The innermost frame comes first."""

_BYTES_PER_SAMPLE = 512 << 10
"""This is 16 times V8's default. It lowers the cost, and a leak of ten megabytes still gives twenty samples."""
_MOST_FRAMES = 6
"""We chose this depth. One frame is too few, because it is often a built-in function or an anonymous callback."""


class Heap(NamedTuple):
    """One measurement of a JavaScript heap, taken after a forced garbage collection."""

    size: int
    stacks: Stacks


class AllocationSampler:
    """Samples the allocations of one page or one Node process. `call` sends a DevTools call to it."""

    def __init__(self, call: Callable[..., Reply]) -> None:
        self.latest: Stacks = Counter()
        self.largest: Stacks = Counter()
        """The largest reading so far. It outlasts the page, which may die or be reloaded."""
        self.limit_reached_at: float | None = None
        """The monotonic time at which the heap last reached V8's limit."""
        self._call = call
        self._reading: Reply | None = None

    @property
    def is_reading(self) -> bool:
        return bool(self._reading and not self._reading.done)

    def start(self) -> None:
        self._call("HeapProfiler.startSampling", samplingInterval=_BYTES_PER_SAMPLE)

    def read(self) -> Reply:
        """Ask for a reading, which fills in `latest`. It costs the app a full garbage collection."""
        self._reading = self._call("HeapProfiler.getSamplingProfile", self._note)
        return self._reading

    def read_at_limit(self) -> None:
        """Read the allocations once more while V8 is paused at its heap limit, then let the app run out of memory.

        When a debugger is attached, V8 pauses at the limit and quadruples it. Disabling the debugger restores the limit
        and ends the pause. Both DevTools calls are sent at once, so the app needs nothing more from us. A lost
        connection ends the pause too.
        """
        self.limit_reached_at = time.monotonic()
        self.read()
        self._call("Debugger.disable")

    def _note(self, result: Json) -> None:
        self.latest = stacks_in(result["profile"])
        self.largest = max(self.largest, self.latest, key=Counter.total)


def stacks_in(profile: Json) -> Stacks:
    """Flatten a sampling heap profile, which is a tree of calls."""
    stacks: Stacks = Counter()
    pending: list[tuple[Json, tuple[str, ...]]] = [(each, ()) for each in profile["head"]["children"]]
    while pending:
        node, callers = pending.pop()
        stack = (_describe(node["callFrame"]), *callers)[:_MOST_FRAMES]
        stacks[stack] += int(node["selfSize"])
        pending += [(each, stack) for each in node["children"]]
    return +stacks


def _describe(frame: Json) -> str:
    """Return a function's name and the place where it begins. The profiler does not record the line that allocated."""
    name, url = frame["functionName"] or "(anonymous)", clip(frame["url"], 200)
    url = f"file://{url}" if url.startswith("/") else url  # Node names a CommonJS script by its path.
    return f"{name} ({url}:{frame['lineNumber'] + 1}:{frame['columnNumber'] + 1})" if url else name
