"""Notices the end of a process that is not our child, such as the browser that `npm start` starts."""

from contextlib import suppress
from typing import TYPE_CHECKING

import psutil

from harness.process.host import host

if TYPE_CHECKING:
    from harness.process.child import Child


class ProcessWatch:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._process: psutil.Process | None = None
        with suppress(psutil.Error, OSError):
            self._process = psutil.Process(pid)
        self._exit = host.exit_status(pid)

    def is_alive(self) -> bool:
        process = self._process
        try:
            if not process or not process.is_running():
                return False
            return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        except psutil.Error:
            return False

    def status(self) -> int | None:
        """Return the exit status, or None if the process is alive or the system does not tell."""
        return self._exit.read()

    def status_within(self, command: "Child") -> int | None:
        """Return the exit status of this process, which belongs to `command`.

        If the system cannot tell, ask the command's supervisor.
        """
        if self.pid == command.pid and command.status is not None:
            return command.status
        status = self.status()
        return command.orphan_status(self.pid) if status is None else status

    def close(self) -> None:
        self._exit.close()
