"""Names and parses signals. Windows has no real signals, so only the four that the harness imitates exist there."""

import signal
from enum import IntEnum
from typing import TYPE_CHECKING

__all__ = ["ARE_REAL", "Signal", "parse_signal"]

ARE_REAL = hasattr(signal, "SIGKILL")
"""Whether this system has POSIX signals."""

if TYPE_CHECKING:
    from signal import Signals as Signal
else:
    Signal = (
        signal.Signals if ARE_REAL else IntEnum("Signal", {"SIGKILL": 9, "SIGTERM": 15, "SIGCONT": 18, "SIGSTOP": 19})
    )


def parse_signal(text: str) -> Signal:
    """Return the signal for a name such as `TERM` or `SIGTERM`, or for a number. Raise ValueError if there is none."""
    name = text.strip().upper()
    try:
        return Signal(int(name)) if name.isdigit() else Signal["SIG" + name.removeprefix("SIG")]
    except (KeyError, ValueError):
        if ARE_REAL:
            raise ValueError(f"{text!r} is not a signal, such as SIGTERM or SIGKILL") from None
        raise ValueError(
            f"Windows has no {text}: there is only SIGKILL, which ends a process, and SIGTERM, which asks it to end"
        ) from None


def show_status(status: int) -> str:
    """Say how a process ended. A negative status is the number of a signal, as in `subprocess`."""
    if status >= 0:
        return f"exited with status {status}"
    names = {member.value: member.name for member in Signal}
    return f"was killed by {names.get(-status, f'signal {-status}')}"


def shell_status(status: int) -> int:
    """Return the status as a shell reports it, where death by a signal is 128 plus the signal's number."""
    return status if status >= 0 else 128 - status
