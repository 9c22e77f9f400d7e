"""What a run that is over has left behind, going by its ledger alone."""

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
_FOLDER_NAME = re.compile(rf"{ledger.PREFIX}[0-9a-f]{{10}}")


class _Entry(msgspec.Struct):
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
    entries: list[_Entry]

    @classmethod
    def of(cls, run_folder: Path) -> "Leftovers | None":
        """None while the run is live."""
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
                with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a kill can cut the last line short
                    entries.append(msgspec.json.decode(line.decode("utf-8-sig"), type=_Entry))
        if any(entry.format != ledger.FORMAT for entry in entries):
            raise Unknown(f"{path} is of a later format than this version reads")
        # The lock does not travel with a copy of the folder.
        return None if any(entry.role == "harness" and entry.is_alive for entry in entries) else cls(entries)

    def folders(self) -> list[Path]:
        """Those that are still there, and are still what the run made: the user's own folder, by our name."""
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
        """Those listed, those that a dead supervisor left in its session, and their descendants."""
        listed = {entry.pid for entry in self.entries if entry.is_alive}
        sessions = {entry.pid for entry in self.entries if entry.role == "supervisor"}
        sandboxes = {Path(entry.folder) for entry in self.entries if entry.folder}
        found: dict[int, psutil.Process] = {}
        for pid in psutil.pids() if sessions or listed else []:
            with suppress(psutil.Error, OSError):
                # A session's number can be recycled too, but not together with one of our sandboxes.
                if pid in listed or (sessions and os.getsid(pid) in sessions and _sandbox_of(pid) in sandboxes):
                    process = psutil.Process(pid)
                    found |= {each.pid: each for each in (process, *process.children(recursive=True))}
        return [process for pid, process in found.items() if pid != os.getpid() and host.birthmark(pid)]

    def kill(self) -> None:
        """All are stopped first, so that none can start another as its parent dies."""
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
        with suppress(OSError):  # It is another user's, or its run has just removed it.
            # A ledger that is still empty belongs to a run that is about to lock it.
            if not folder.is_symlink() and _is_own(folder.lstat()) and (folder / ledger.LEDGER).stat().st_size:
                found.append(folder)
    return found


def _sandbox_of(pid: int) -> Path:
    return Path(psutil.Process(pid).environ().get("TMPDIR", "")).parent


def _is_own(status: os.stat_result) -> bool:
    return sys.platform == "win32" or status.st_uid == os.geteuid()  # Windows keeps each user's temporary files apart


def _each(processes: set[psutil.Process], act: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            act(process)  # psutil refuses a pid that has changed hands
