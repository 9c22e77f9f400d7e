"""Makes timer descriptors (timerfd) fire earlier, if their clocks would have kept running during a real sleep.

The kernel runs these timers, so the preloaded library cannot change one that was set before the sleep. We duplicate the
stopped process's descriptor and set the timer again. The constants come from linux/time.h and linux/timerfd.h.
"""

import os
import re
import struct
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple

from harness.errors import Unknown
from harness.process.linux import libc, procfs

_PIDFD_GETFD = 438  # From asm/unistd.h.
_WALL_CLOCKS, _BOOT_CLOCKS = (0, 8), (7, 9)
_ABSOLUTE, _CANCEL_ON_SET = 1, 2
_FACTS = re.compile(
    rb"clockid: (\d+)\n.*\nsettime flags: (\d+)\nit_value: \((\d+), (\d+)\)\nit_interval: \((\d+), (\d+)\)"
)
_SECOND = 10**9


class _Timer(NamedTuple):
    """A timer as /proc shows it. `left` is the nanoseconds until it fires."""

    pid: int
    descriptor: int
    clock: int
    flags: int
    left: int
    interval: list[int]

    @property
    def counts_sleep(self) -> bool:
        """Return whether time spent asleep counts towards the timer.

        It does for any timer on the boot clock, and for a wall-clock timer that is set to an absolute time.
        """
        return self.clock in _BOOT_CLOCKS or (self.clock in _WALL_CLOCKS and bool(self.flags & _ABSOLUTE))


def bring_forward(pids: list[int], seconds: float) -> None:
    """Make the timers of these stopped processes fire as they would after a sleep of this length."""
    # Processes may share a timer, so all the timers are read before any is changed.
    for timer in [each for pid in pids for each in _timers_of(pid) if each.left and each.counts_sleep]:
        # A program sets CANCEL_ON_SET in order to be woken when the wall clock jumps.
        left = 0 if timer.flags & _CANCEL_ON_SET else max(timer.left - round(seconds * _SECOND), 0)
        try:
            _set(timer, left)
        except OSError as error:
            name = procfs.program_name(timer.pid)
            raise Unknown(f"a timer of {name} could not be moved with the clock: {error.strerror}") from None


def _timers_of(pid: int) -> list[_Timer]:
    timers = []
    with suppress(OSError):  # The process has ended, or hides its descriptors.
        for name in os.listdir(f"/proc/{pid}/fdinfo"):
            if found := _FACTS.search(procfs.read(f"/proc/{pid}/fdinfo/{name}")):
                clock, flags, seconds, nanoseconds, *every = map(int, found.groups())
                timers.append(_Timer(pid, int(name), clock, flags, seconds * _SECOND + nanoseconds, every))
    return timers


def _set(timer: _Timer, left: int) -> None:
    start = time.clock_gettime_ns(time.CLOCK_REALTIME if timer.clock in _WALL_CLOCKS else time.CLOCK_BOOTTIME)
    setting = struct.pack("4q", *timer.interval, *divmod(start + left, _SECOND))
    with ExitStack() as stack:
        stack.callback(os.close, process := libc.open_pidfd(timer.pid))
        stack.callback(os.close, borrowed := libc.system_call(_PIDFD_GETFD, process, timer.descriptor, 0))
        libc.check(libc.calls.timerfd_settime(borrowed, timer.flags | _ABSOLUTE, setting, None))
