"""Finds and removes the processes and folders that a finished run has left behind, using only the run's ledger.

A process is identified by its pid, its start time and the machine's boot, so a process that reuses a pid is never
killed by mistake. If the run's supervisor was killed too, a daemon that had left both its parent and its session cannot
be linked to the run, and keeps running.
"""

import os
import re
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

from harness.errors import Unknown
from harness.process import ledger
from harness.process.host import host
from harness.wording import some

_KILL_LIMIT = 10.0
"""The seconds to wait for processes to stop, and then again for them to die. It equals a supervisor's `KILL_LIMIT`."""
_FOLDER_NAME = re.compile(rf"{ledger.PREFIX}[0-9a-f]{{10}}")


class _LedgerEntry(msgspec.Struct):
    format: int = ledger.FORMAT
    folder: str = ""
    pid: int = 0
    role: str = ""
    born: str = ""

    @property
    def is_alive(self) -> bool:
        return self.pid > 1 and host.birthmark(self.pid) == self.born


@dataclass(frozen=True)
class Leftovers:
    entries: list[_LedgerEntry]

    @classmethod
    def of(cls, run_folder: Path) -> "Leftovers | None":
        """Read the ledger in the run's folder. Return None if the run is still active."""
        path = run_folder / ledger.LEDGER
        if not path.is_file():
            return cls([])
        entries = []
        with path.open("rb") as file:
            if not _is_own(os.fstat(file.fileno())):
                raise Unknown(f"{path} belongs to another user")
            if host.is_locked(path):
                return None
            for line in file:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):  # A kill can cut the last line short.
                    entries.append(msgspec.json.decode(line.decode("utf-8-sig"), type=_LedgerEntry))
        if any(entry.format != ledger.FORMAT for entry in entries):
            raise Unknown(f"{path} is of a later format than this version reads")
        # A copy of an active run's folder is not locked, so also check whether the run's harness is alive.
        return None if any(entry.role == "harness" and entry.is_alive for entry in entries) else cls(entries)

    def folders(self) -> list[Path]:
        """Return the listed folders that are safe to remove.

        Each must still be a real folder, belong to this user, have a name of the kind that we make, and not be locked.
        """
        found = []
        for folder in dict.fromkeys(Path(entry.folder) for entry in self.entries if entry.folder):
            with suppress(OSError, ValueError):
                status = folder.lstat()
                is_named_so = _FOLDER_NAME.fullmatch(folder.name) and folder == folder.resolve()
                is_ours = stat.S_ISDIR(status.st_mode) and _is_own(status)
                if is_named_so and is_ours and not host.is_locked(folder):
                    found.append(folder)
        return found

    def processes(self) -> list[psutil.Process]:
        """Return the listed processes that still live, those in a dead supervisor's session, and their descendants."""
        listed = {entry.pid for entry in self.entries if entry.is_alive}
        sessions = {entry.pid for entry in self.entries if entry.role == "supervisor"}
        sandboxes = {Path(entry.folder) for entry in self.entries if entry.folder}
        found: dict[int, psutil.Process] = {}
        for pid in psutil.pids() if sessions or listed else []:
            with suppress(psutil.Error, OSError):
                # An unrelated session may have been given the same id since. So a member of the session counts only if
                # its TMPDIR is in one of this run's sandboxes.
                if pid in listed or (sessions and os.getsid(pid) in sessions and _sandbox_of(pid) in sandboxes):
                    process = psutil.Process(pid)
                    found |= {each.pid: each for each in (process, *process.children(recursive=True))}
        return [process for pid, process in found.items() if pid != os.getpid() and host.birthmark(pid)]

    def kill(self) -> None:
        """Kill the leftover processes.

        They are all stopped first, so that none can start a new process when its parent dies.
        """
        deadline = time.monotonic() + _KILL_LIMIT
        stopped: set[psutil.Process] = set()
        while time.monotonic() < deadline and (new := set(self.processes()) - stopped):
            _each(new, psutil.Process.suspend)
            stopped |= new
        _each(stopped, psutil.Process.kill)
        deadline = time.monotonic() + _KILL_LIMIT
        while living := [str(each.pid) for each in stopped if each.is_running() and host.birthmark(each.pid)]:
            if time.monotonic() > deadline:
                raise Unknown(f"SIGKILL did not end pid {some(living)}")
            time.sleep(0.005)


def unstored_runs() -> list[Path]:
    """Return the temporary folders in which this user's `probe`, `init` and `doctor` keep their ledgers."""
    folders = (each for each in ledger.temp_folder().glob(f"{ledger.PREFIX}*") if _FOLDER_NAME.fullmatch(each.name))
    found = []
    for folder in folders:
        with suppress(OSError):  # The folder belongs to another user, or its run has just removed it.
            # A ledger that is still empty belongs to a run that is about to lock it.
            if not folder.is_symlink() and _is_own(folder.lstat()) and (folder / ledger.LEDGER).stat().st_size:
                found.append(folder)
    return found


def _sandbox_of(pid: int) -> Path:
    return Path(psutil.Process(pid).environ().get("TMPDIR", "")).parent


def _is_own(status: os.stat_result) -> bool:
    # On Windows, each user has a separate folder for temporary files.
    return sys.platform == "win32" or status.st_uid == os.geteuid()


def _each(processes: set[psutil.Process], act: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            act(process)  # psutil raises an error if the pid now belongs to another process.
