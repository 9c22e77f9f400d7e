"""What the harness asks of an operating system. `host.py` holds the one that it runs on.

The defaults here use psutil or do nothing, and each system overrides what it does better. The probe loads this file,
so psutil is imported only when it is needed.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from harness.errors import Misuse

PORTABLE_SETTING = "CRASH_HARNESS_PORTABLE"


class Reading(NamedTuple):
    """What one process uses at one moment."""

    name: str
    parent: int
    memory: int
    """Resident bytes, and on Linux those swapped out."""
    peak_memory: int
    """On Linux since the process began, so that a spike between two readings shows."""
    cpu: float
    """Seconds."""
    children_cpu: float
    """Seconds used by the children that it has waited for."""
    open_files: int | None
    """None where the system does not tell."""


class FileEvent(NamedTuple):
    about: str | int
    """The label that `FileWatcher.watch` was given."""
    name: str
    """In a watched folder: the name that came or went."""
    is_gone: bool


class FileWatcher:
    """Reports changes to files. This one reports none, and says so."""

    is_complete = False
    """False once a change may have gone unreported."""

    def watch(self, path: str, about: str | int, *, is_folder: bool) -> None: ...

    def read(self) -> Iterator[FileEvent]:
        return iter(())

    def close(self) -> None: ...


class ExitStatus:
    """Learns how a process that is not our child ended. This one never does."""

    def read(self) -> int | None:
        return None

    def close(self) -> None: ...


class System:
    name = ""
    can_supervise = True
    """It can start apps under a supervisor. Without that, only `probe PORT` and `report` work."""
    has_tracer = False
    uses_x11 = False
    tells_running_from_sleeping = False
    """Elsewhere psutil calls nearly every process "running"."""
    shortcut_modifier = "control"
    tool_homes: Mapping[str, str] = {}
    """Variables that keep a tool's folder at the real HOME, beyond those that every system has."""

    def require_supervisor(self) -> None:
        if not self.can_supervise:
            raise Misuse(f"this needs Linux or macOS; on {self.name}, only `probe PORT` and `report` work")

    def is_portable(self) -> bool:
        """Processes are followed with psutil alone."""
        return True

    def describe(self, *, with_release: bool = False) -> str:
        import platform

        return " ".join([platform.system(), *([platform.release()] if with_release else []), platform.machine()])

    def processor(self) -> str:
        import platform

        return platform.machine().lower()

    def cores(self) -> int:
        """Those that this process may use."""
        return os.cpu_count() or 1

    def is_root(self) -> bool:
        return False

    def lock(self, descriptor: int) -> None:
        """Until the descriptor is closed. Where the file system has no locks, it does nothing."""

    def is_locked(self, path: os.PathLike[str]) -> bool:
        return False

    # Other processes.

    def own_age(self) -> float:
        """Seconds since this process began."""
        return time.process_time()

    def birthmark(self, pid: int) -> str | None:
        """Tells a process from a later one with its pid, here or on another machine. None if it does not live."""
        import platform

        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                return f"{platform.node()} {process.create_time()}"
        return None

    def measure(self, pid: int) -> Reading | None:
        """None once the process has ended."""
        import psutil

        with suppress(psutil.Error, OSError), (process := psutil.Process(pid)).oneshot():
            times, memory, open_files = process.cpu_times(), process.memory_info().rss, None
            with suppress(psutil.AccessDenied):
                open_files = process.num_fds()
            own, children = times.user + times.system, times.children_user + times.children_system
            return (
                Reading(process.name(), process.ppid(), memory, memory, own, children, open_files) if memory else None
            )
        return None

    def thread_states(self, pid: int) -> set[str]:
        """R for running or waiting for a core, T for stopped, D for held in the kernel, S for anything else."""
        import psutil

        letters = {psutil.STATUS_STOPPED: "T", psutil.STATUS_DISK_SLEEP: "D"}
        with suppress(psutil.Error):
            return {letters.get(psutil.Process(pid).status(), "S")}
        return set()

    def environment_of(self, pid: int) -> dict[str, str]:
        """As it was at its start; empty where that cannot be read."""
        return {}

    def mapped_code(self, pids: list[int]) -> set[str]:
        """The programs and libraries that these processes hold now."""
        return set()

    def exit_status(self, pid: int) -> ExitStatus:
        """Ask while the process lives."""
        return ExitStatus()

    # Files.

    def file_watcher(self) -> FileWatcher:
        return FileWatcher()

    def can_have_private_mounts(self, trial_folder: os.PathLike[str]) -> bool:
        return False

    def use_private_mounts(self) -> None:
        """From here on, only this process and its children see its mounts. It must have a single thread."""
        raise OSError(f"{self.name} has no mount namespaces")

    def bind_mount(self, folder: os.PathLike[str], at: os.PathLike[str]) -> None:
        """Only after `use_private_mounts`."""
        raise NotImplementedError

    def unmount(self, path: os.PathLike[str]) -> None:
        raise NotImplementedError
