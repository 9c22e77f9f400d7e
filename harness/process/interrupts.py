"""Ctrl-C and SIGTERM as an exception, held back while clean-up runs."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_RESEND_AFTER = 0.01


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


class _State:
    shields = 0
    pending: int | None = None
    raised = False


def _handle(number: int, _frame: FrameType | None) -> None:
    if _State.raised:
        return  # already winding down, and that has deadlines of its own
    _State.pending = number
    _raise_if_due()


def _raise_if_due() -> None:
    if _State.pending is not None and not _State.shields:
        number, _State.pending, _State.raised = _State.pending, None, True
        raise Interrupted(number)


def _on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised in a finalizer, or in the callback that ends an import. So it is sent again."""
    if isinstance(unraisable.exc_value, Interrupted):
        again = threading.Timer(_RESEND_AFTER, _resend, [unraisable.exc_value.number])
        again.daemon = True
        again.start()
    else:
        sys.__unraisablehook__(unraisable)


def _resend(number: int) -> None:
    _State.raised = False
    _thread.interrupt_main(signal.Signals(number))


def install() -> None:
    sys.unraisablehook = _on_unraisable
    for number in SIGNALS:
        under_nohup = number.name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, _handle)


def number_of(interrupt: KeyboardInterrupt) -> int:
    return interrupt.number if isinstance(interrupt, Interrupted) else signal.SIGINT.value


@contextmanager
def shielded() -> Iterator[None]:
    """Deliver an interrupt after this block, not in it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _State.shields += 1
    try:
        yield
    finally:
        _State.shields -= 1
        _raise_if_due()


def unshield() -> None:
    """For a forked child, which will never leave the `shielded` blocks that it was born in."""
    _State.shields = 0
    _raise_if_due()
