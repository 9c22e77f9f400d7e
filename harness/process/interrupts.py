"""Turns Ctrl-C, SIGTERM and SIGHUP into an exception, and delays that exception while clean-up code runs."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_RESEND_AFTER = 0.01
"""The seconds to wait before a lost interrupt is sent again, so that the code that lost it can finish."""


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


class _InterruptState:
    shields = 0
    """How many `shielded` blocks the main thread is in."""
    pending: int | None = None
    raised = False


def _handle(number: int, _frame: FrameType | None) -> None:
    if _InterruptState.raised:
        return  # The harness is already shutting down, and each part of that has its own time limit.
    _InterruptState.pending = number
    _raise_if_due()


def _raise_if_due() -> None:
    if _InterruptState.pending is not None and not _InterruptState.shields:
        number, _InterruptState.pending, _InterruptState.raised = _InterruptState.pending, None, True
        raise Interrupted(number)


def _on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
    """Send an interrupt again if Python discarded it, as it does in a finalizer or in the callback of an import."""
    if isinstance(unraisable.exc_value, Interrupted):
        again = threading.Timer(_RESEND_AFTER, _resend, [unraisable.exc_value.number])
        again.daemon = True
        again.start()
    else:
        sys.__unraisablehook__(unraisable)


def _resend(number: int) -> None:
    _InterruptState.raised = False
    _thread.interrupt_main(signal.Signals(number))


def install() -> None:
    """Install the signal handlers. SIGHUP stays ignored if the harness was started with `nohup`."""
    sys.unraisablehook = _on_unraisable
    for number in SIGNALS:
        under_nohup = number.name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, _handle)


def number_of(interrupt: KeyboardInterrupt) -> int:
    """Return the number of the signal that caused the interrupt."""
    return interrupt.number if isinstance(interrupt, Interrupted) else signal.SIGINT.value


@contextmanager
def shielded() -> Iterator[None]:
    """Delay any interrupt until this block ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _InterruptState.shields += 1
    try:
        yield
    finally:
        _InterruptState.shields -= 1
        _raise_if_due()


def unshield() -> None:
    """Allow interrupts again in a forked child, which never leaves the `shielded` blocks in which it was forked."""
    _InterruptState.shields = 0
    _raise_if_due()
