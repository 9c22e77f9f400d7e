"""Enforces a deadline on code that never checks the clock, such as a backtracking regex or a slow parser.

Only a signal can interrupt such code. Our timer counts CPU time, so it interrupts no system call, and a busy machine
alone never sets it off. Python delivers signals only to the main thread, so other threads have no such limit. Neither
has Windows, which lacks the timer.
"""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType

from harness.errors import Unknown
from harness.runtime.clock import Clock

_TICK = 0.1
"""The CPU seconds between two signals of the timer."""
_STUCK_AFTER = 0.5
"""A call counts as stuck after this many CPU seconds. We chose a value far above the cost of a normal search."""
_LEAST_WORK = 2.0
"""The CPU seconds that the harness's own work always gets, however short the step's timeout is."""


@cache
def _ticks() -> list[Callable[[FrameType], None]]:
    """Install the signal handler once, and return its stack of callbacks. Only the last callback is called.

    The handler is never removed, because a last signal may still be on its way.
    """
    ticks: list[Callable[[FrameType], None]] = []
    signal.signal(signal.SIGVTALRM, lambda _, frame: ticks[-1](frame) if ticks and frame else None)
    return ticks


@contextmanager
def _ticking(tick: Callable[[FrameType], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "setitimer"):
        yield
        return
    _ticks().append(tick)
    timer = signal.setitimer(signal.ITIMER_VIRTUAL, _TICK, _TICK)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
        _ticks().pop()


@contextmanager
def no_endless_search(clock: Clock) -> Iterator[None]:
    """Raise UNKNOWN if a single call in this block is still stuck after the step's deadline.

    Code that makes progress is not interrupted.
    """
    where: list[object] = []
    instruction, since = -1, 0.0

    def tick(frame: FrameType) -> None:
        nonlocal where, instruction, since
        now = [frame, *frame.f_locals.values()]
        if frame.f_lasti != instruction or list(map(id, now)) != list(map(id, where)):
            where, instruction, since = now, frame.f_lasti, time.thread_time()
        elif time.thread_time() - since > _STUCK_AFTER and time.monotonic() > clock.deadline:
            since = time.thread_time()
            raise Unknown(
                r"ran out of time in one search: a regex with nested repetition, such as (\w+\s*)+, "
                "can backtrack for ever on a line that it does not match"
            )

    with _ticking(tick):
        yield


@contextmanager
def within_deadline(clock: Clock, doing: str) -> Iterator[None]:
    """Raise UNKNOWN if this block runs past the step's deadline. Use it only for code that is safe to interrupt."""
    began = time.thread_time()

    def tick(_: FrameType) -> None:
        if time.monotonic() > clock.deadline and time.thread_time() - began > _LEAST_WORK:
            raise Unknown(f"ran out of time {doing}; raise the step's timeout")

    with _ticking(tick):
        yield
