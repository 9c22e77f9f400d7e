"""Reads the pages' allocations, and describes the stacks that hold most of a heap in terms of the original source."""

import re
import time
from collections import defaultdict
from collections.abc import Callable

from harness.screen.diagnose.observations import WindowSeen
from harness.screen.pages.allocations import Stacks
from harness.screen.pages.sources import SourceMapper
from harness.screen.pages.window import Window
from harness.units import show_size

_HAS_PLACE = re.compile(r":\d+:\d+\)$")
# The numbers below are our own choices. No standard or other program fixes them.
_READING_LIMIT = 15.0
"""The longest wait, in seconds, for a page's allocations. Reading them collects the garbage of the whole heap."""
_BUSY_AFTER = 0.5
_MOST_SHOWN = 3
_SMALLEST_SHARE = 0.1
"""A function that holds less than this share of the growth is not shown, because it does not explain that growth."""
_SOURCES_LIMIT = 2.0
"""The longest wait, in seconds, for source maps."""


def read_allocations(windows: list[Window], pause: Callable[[float], None]) -> None:
    """Ask each open page for its sampled heap allocations, and wait for the answers.

    A page that is too busy to answer is paused briefly in the debugger, and resumes by itself.
    """
    began = time.monotonic()
    pending = {each: each.allocations.read() for each in windows if each.session and not (each.closed or each.crashed)}
    unpaused = set(pending)
    while pending and time.monotonic() < began + _READING_LIMIT:
        pause(began + _READING_LIMIT)
        pending = {e: reply for e, reply in pending.items() if not (reply.done or e.crashed or e.closed or e.dialog)}
        if time.monotonic() > began + _BUSY_AFTER:
            for window in unpaused.intersection(pending):
                window.sample_stack()
            unpaused.clear()


def _function_of(stack: tuple[str, ...]) -> str:
    """Return the stack's innermost function that has a source. If none has, return its innermost function."""
    return next(filter(_HAS_PLACE.search, stack), stack[0])


def largest_allocators(stacks: Stacks, growth: int) -> list[tuple[int, tuple[str, ...]]]:
    """Return the bytes and the heaviest stack of each function that explains a fair share of `growth` bytes.

    Stacks are grouped by their innermost function that has a source, because a leak may have many callers.
    """
    groups: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for stack, _ in stacks.most_common():
        groups[_function_of(stack)].append(stack)
    totals = sorted(((sum(stacks[each] for each in group), group[0]) for group in groups.values()), reverse=True)
    return [each for each in totals[:_MOST_SHOWN] if each[0] >= _SMALLEST_SHARE * max(growth, stacks.total())]


def describe_allocators(
    stacks: Stacks, growth: int, window: Window | None, source_maps: str | None, pause: Callable[[float], None]
) -> list[str]:
    """Return lines that say which functions allocated the live objects. For Node, `window` is None."""
    lines = [
        line
        for size, stack in largest_allocators(stacks, growth)
        for line in (f"{show_size(size)} still alive, allocated", *(f"  at {frame}" for frame in stack))
    ]
    return _in_source_terms(lines, window, source_maps, pause)


def name_largest_allocator(
    window: Window, growth: int, source_maps: str | None, pause: Callable[[float], None]
) -> str | None:
    """Return the function that allocated most of the page's heap, or None if none explains `growth` bytes."""
    largest = [_function_of(stack) for _, stack in largest_allocators(window.allocations.largest, growth)[:1]]
    return next(iter(_in_source_terms(largest, window, source_maps, pause)), None)


def _in_source_terms(
    lines: list[str], window: Window | None, source_maps: str | None, pause: Callable[[float], None]
) -> list[str]:
    seen, mapper, deadline = WindowSeen(stack=tuple(lines)), SourceMapper(source_maps), time.monotonic()
    while not mapper.request(window, seen) and time.monotonic() < deadline + _SOURCES_LIMIT:
        pause(deadline + _SOURCES_LIMIT)
    return list(mapper.translate(seen).stack)
