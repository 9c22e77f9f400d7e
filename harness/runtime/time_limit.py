"""Holds a deadline against work that never looks at the clock: a regex that backtracks, a slow parser.

Only a signal reaches into those. The timer counts CPU time, so it interrupts no system call, and a crowded machine
alone never trips it. Python delivers signals to the main thread only; other threads go unguarded, as does Windows.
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
_STUCK_AFTER = 0.5
"""CPU seconds inside one call."""
_LEAST_WORK = 2.0
"""CPU seconds that the harness's own work gets, however short the step's timeout."""


@cache
def _ticks() -> list[Callable[[FrameType], None]]:
    """The innermost hears the timer. The handler stays for good, since a last tick may always be on its way."""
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
    """Past the step's deadline, ends a single call that goes on and on. Work that moves on is left alone."""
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
                r"ran out of time in one search: a regex that repeats a repetition, such as (\w+\s*)+, "
                "can backtrack for ever on a line that it does not match"
            )

    with _ticking(tick):
        yield


@contextmanager
def within_deadline(clock: Clock, doing: str) -> Iterator[None]:
    """For pure computing, which is safe to break off anywhere."""
    began = time.thread_time()

    def tick(_: FrameType) -> None:
        if time.monotonic() > clock.deadline and time.thread_time() - began > _LEAST_WORK:
            raise Unknown(f"ran out of time {doing}; raise the step's timeout")

    with _ticking(tick):
        yield
