"""Starts background threads that run for the rest of the process's life."""

import signal
import threading
from collections.abc import Callable


def start_thread(serve: Callable[[], None]) -> None:
    """Start a daemon thread that blocks all signals, so that they keep going to the main thread."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    threading.Thread(target=serve, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
