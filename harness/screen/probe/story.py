"""Tells an app's history in words: how memory grew, what allocated it, which processes died, and where they crashed."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from harness.record.run import Event
from harness.record.usage import ProcessUsage
from harness.screen.chromium.dumps import FoundDump
from harness.screen.diagnose.details import describe_crash
from harness.screen.diagnose.headlines import headline
from harness.screen.pages.leaks import describe_allocators, name_largest_allocator, read_allocations
from harness.screen.pages.window import Window
from harness.screen.probe.growth import Growth, growth_of, name_of
from harness.screen.probe.history import AppHistory
from harness.signals import Signal, show_status
from harness.units import show_duration, show_size
from harness.wording import plural

# The numbers below are our own choices. No standard or other program fixes them.
LARGE_GROWTH = 256 << 20
"""A rise of this many bytes is told even if it has stopped. A healthy app's start takes less in any one process."""
_DUMP_LIMIT = 3.0
"""The longest wait, in seconds, for a minidump to appear after a crash."""
_MOST_DUMPS = 5
_MOST_TOLD = 20
_MOST_ERRORS = 200


@dataclass(frozen=True)
class Story:
    lines: list[str]
    warnings: list[str]
    events: list[Event]
    """The errors, deaths and other moments for a timeline, in seconds since the history began."""
    usage: list[ProcessUsage]
    dumps: list[FoundDump]
    last_healthy: list[tuple[str, bytes]]
    """A caption and a PNG for each window, from the last look that was GREEN."""
    allocator: str | None
    """The function that allocated most of the largest page's heap, if a page grew or filled its heap."""


def tell(history: AppHistory, since: float = 0, source_maps: str | None = None, *, asks: bool = True) -> Story:
    """Return an account of what happened to the app while it was watched: memory growth, crashes and errors.

    Growth and warnings count only from the monotonic time `since`, to leave out the app's startup. With `asks`, pages
    that have grown are asked for their heap allocations, and the minidump of a recent crash is waited for.
    """
    history.sample()
    usage = history.usage()
    growths = _growths(history, usage, since - history.began)
    page_growth = max((each.size for each in growths if each.role == "renderer"), default=0)
    if asks and any(each.role == "renderer" and each.pid in history.living for each in growths):
        read_allocations(history.windows, history.rest)
    dumps = (_await_dumps(history) if asks else history.dumps())[-_MOST_DUMPS:]
    moments = [Event(each.first.at, "growth", str(each)) for each in growths]
    moments += [Event(at - history.began, kind, text) for at, kind, text in _incidents(history)]
    moments.sort(key=lambda each: each.at)
    lines = [f"at {show_duration(each.at)}, {each.text}" for each in moments[-_MOST_TOLD:]]
    lines += _allocators(history, page_growth, source_maps) if asks else ()
    for found in dumps:
        lines += [f"minidump: {found.dump}", *(f"  {line}" for line in found.dump.details())]
    warnings = [f"memory keeps growing: {each}" for each in growths if each.goes_on] + _replacements(history, since)
    allocator = _largest_allocator(history, page_growth, source_maps) if asks else None
    return Story(lines, warnings, [*moments, *_errors(history)], usage, dumps, _last_healthy(history), allocator)


def _growths(history: AppHistory, usage: list[ProcessUsage], since: float) -> list[Growth]:
    """Return the increases in memory that are worth reporting: steady ones, large ones, and one that filled a heap."""
    found = [growth for each in usage if (growth := growth_of(each, since))]
    renderers = [each for each in found if each.role == "renderer"]
    has_filled = any(each.allocations.limit_reached_at for each in history.windows)
    fatal = max(renderers, key=lambda each: each.size, default=None) if has_filled else None
    return [each for each in found if each.goes_on or each.size >= LARGE_GROWTH or each is fatal]


def _incidents(history: AppHistory) -> Iterator[tuple[float, str, str]]:
    """Yield the monotonic time, the kind and the description of each death, and of each heap that reached its limit."""
    for window in history.windows:
        if at := window.allocations.limit_reached_at:
            yield at, "heap full", f"the JavaScript heap of {str(window)!r} reached its limit"
        for at, crash in window.crashes.items():
            is_reloaded = not window.crashed or at < window.crashed_at
            yield at, "death", f"in {str(window)!r}, {describe_crash(crash)}" + "; the page was reloaded" * is_reloaded
    for track in history.ended:
        if track.has_died or (track.role == "main" and track.status):
            ending = "ended" if track.status is None else show_status(track.status)
            heirs = (each.watch.pid for each in history.tracks if each.kind == track.kind and each.born > track.seen)
            replaced = f", and pid {heir} replaced it" if (heir := next(heirs, None)) else ""
            if heir and track.role == "main" and track.status == -Signal.SIGKILL:
                continue  # This is a scenario's own `crash` and `launch`, which its steps already tell.
            yield track.seen, "death", f"{name_of(track.role)} (pid {track.watch.pid}) {ending}{replaced}"


def _replacements(history: AppHistory, since: float) -> list[str]:
    deaths = Counter(
        track.role
        for track in history.ended
        if track.has_died and track.seen >= since
        if any(each.kind == track.kind and each.born > track.seen for each in history.tracks)
    )
    return [f"{name_of(role)} died {plural(count, 'time')}, and was replaced" for role, count in deaths.items()]


def _errors(history: AppHistory) -> list[Event]:
    """Return the first errors that the pages logged, followed by any other warnings from examining the app."""
    logged = sorted(error for each in history.windows for error in each.errors.history.copy())[:_MOST_ERRORS]
    errors = [Event(at - history.began, "error", headline(text)) for at, text in logged]
    known = tuple(each.text.partition(" at ")[0] for each in errors)
    others = {text: at for text, at in history.warnings.items() if not text.startswith(known)}
    return errors + [Event(at - history.began, "warning", text) for text, at in others.items()]


def _last_healthy(history: AppHistory) -> list[tuple[str, bytes]]:
    if not history.last_healthy:
        return []
    at, diagnosis = history.last_healthy
    when = f"when it was last seen healthy, at {show_duration(at - history.began)}"
    return [(f"{each.title or each.url}, {when}", each.screenshot) for each in diagnosis.pictured if each.screenshot]


def _allocators(history: AppHistory, growth: int, source_maps: str | None) -> list[str]:
    """Return lines that name the functions whose objects fill the pages' heaps, or that say that no function does."""
    described: dict[tuple[str, ...], Window] = {}  # Pages that share a renderer give the same reading.
    read = [each for each in history.windows if each.allocations.largest]
    for window in read:
        is_full = window.allocations.limit_reached_at
        if growth or is_full:
            lines = describe_allocators(
                window.allocations.largest, 0 if is_full else growth, window, source_maps, history.rest
            )
            described.setdefault(tuple(lines), window)
    told = [
        line
        for lines, window in described.items()
        if lines
        for line in (f"in the heap of {str(window)!r}:", *(f"  {each}" for each in lines))
    ]
    if told or not (growth and read):
        return told
    held = show_size(max(each.allocations.largest.total() for each in read))
    return [f"no single function explains the growth; new objects take {held}, not counting buffers, DOM and images"]


def _largest_allocator(history: AppHistory, growth: int, source_maps: str | None) -> str | None:
    window = max(history.windows, key=lambda each: each.allocations.largest.total(), default=None)
    if window and window.allocations.limit_reached_at:
        return name_largest_allocator(window, 0, source_maps, history.rest)
    return name_largest_allocator(window, growth, source_maps, history.rest) if window and growth else None


def _await_dumps(history: AppHistory) -> list[FoundDump]:
    """Return the dumps, once there is one for each recent crash or the time for that is up."""
    crashes = [at for each in history.windows for at, crash in each.crashes.items() if crash.status != "killed"]
    crashes += [e.seen for e in history.ended if e.role == "main" and e.status not in (0, -Signal.SIGKILL)]
    deadline = max(crashes, default=0) + _DUMP_LIMIT
    while len(dumps := history.dumps()) < len(crashes) and history.writes_dumps and time.monotonic() < deadline:
        history.rest(deadline)
    return dumps
