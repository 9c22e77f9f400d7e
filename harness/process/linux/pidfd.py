"""Reads the exit status of a process that is not our child.

/proc shows the status until the parent reaps the process. Since Linux 6.15, a pidfd still gives it afterwards. The
constants come from linux/pidfd.h.
"""

import fcntl
import os
import struct
from contextlib import suppress

from harness.process.linux import libc, procfs
from harness.process.system import ExitStatus

_PIDFD_GET_INFO = 0xC040FF0B
_PIDFD_INFO_EXIT = 1 << 3
_PIDFD_INFO = struct.Struct("=Q52xi")


class PidfdExitStatus(ExitStatus):
    def __init__(self, pid: int) -> None:
        self._pid, self._pidfd = pid, -1
        with suppress(OSError):
            self._pidfd = libc.open_pidfd(pid)

    def read(self) -> int | None:
        if self._pidfd < 0:
            return None
        fields = procfs.stat_fields(f"/proc/{self._pid}")
        if fields and fields[procfs.STATE] == b"Z":
            return os.waitstatus_to_exitcode(int(fields[procfs.EXIT_CODE]))
        with suppress(OSError):
            answer = fcntl.ioctl(self._pidfd, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
            known, status = _PIDFD_INFO.unpack(answer)
            if known & _PIDFD_INFO_EXIT:
                return os.waitstatus_to_exitcode(status)
        return None

    def close(self) -> None:
        if self._pidfd >= 0:
            os.close(self._pidfd)
            self._pidfd = -1
