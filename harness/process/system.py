"""What the harness asks of an operating system. `host.py` holds the one that it runs on.

The defaults here use psutil or do nothing, and each system overrides what it does better. The probe loads this file,
so psutil is imported only when it is needed.
"""

import errno
import os
import platform
import re
import select
import shlex
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from harness.errors import Unknown
from harness.process.disks import ScratchDisk
from harness.process.doorbell import Doorbell
from harness.process.file_watcher import FileWatcher

if TYPE_CHECKING:
    import psutil

T = TypeVar("T")
PORTABLE_SETTING = "CRASH_HARNESS_PORTABLE"
_REST = 0.02
"""Seconds: longer than the tick in which a system counts processor time."""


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


class ExitStatus:
    """Learns how a process that is not our child ended. This one never does."""

    def read(self) -> int | None:
        return None

    def close(self) -> None: ...


class System:
    name = ""
    can_fork = False
    """Without that there are no workers, and everything runs in turn."""
    has_terminals = False
    has_links = False
    """Any user may make symbolic links."""
    reuses_inodes = False
    open_files_are_in_the_way = False
    """While we have a file open, even to read its times, the app may fail to replace it."""
    has_tracer = False
    can_confine = False
    """The kernel may have a way to refuse a command's writes outside its sandbox."""
    uses_x11 = False
    has_private_network = False
    """This process has called `use_private_network`."""
    tells_running_from_sleeping = False
    """Elsewhere psutil calls nearly every process "running"."""
    shortcut_modifier = "control"
    output_encoding: str | None = None
    """Of our own output, where the locale's will not do."""
    tool_homes: Mapping[str, str] = {}
    """Variables that keep a tool's folder at the real HOME, beyond those that every system has."""
    home_variables: Mapping[str, str] = {}
    """Beside HOME and XDG's: the variables that say where a profile is, each with its folder under the home."""
    temp_variables: Sequence[str] = ("TMPDIR",)
    chromium_switches: Sequence[str] = ()
    """What a Chromium app needs here so as to leave the user's own things alone, and to paint while it is covered."""
    home_moves_profile = False
    """Whether Electron has been seen to keep its profile under the private HOME on this system."""

    def is_portable(self) -> bool:
        """Processes are followed with psutil alone."""
        return True

    def describe(self, *, with_release: bool = False) -> str:
        return " ".join([platform.system(), *([platform.release()] if with_release else []), platform.machine()])

    def processor(self) -> str:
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
                open_files = self.count_open_files(process)
            own, children = times.user + times.system, times.children_user + times.children_system
            return (
                Reading(process.name(), process.ppid(), memory, memory, own, children, open_files) if memory else None
            )
        return None

    def count_open_files(self, process: "psutil.Process") -> int:
        return process.num_fds()

    def are_at_rest(self, pids: list[int]) -> bool:
        """None of them used a processor for a moment."""

        def times() -> list[float | None]:
            return [reading and reading.cpu for reading in map(self.measure, pids)]

        before = times()
        time.sleep(_REST if pids else 0)
        return None not in before and times() == before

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

    def search_memory(self, pid: int, pattern: re.Pattern[bytes]) -> list[bytes]:
        """Return every match in the process's heap, or nothing where the system does not let us read it."""
        return []

    def mapped_code(self, pids: list[int]) -> set[str]:
        """The programs and libraries that these processes hold now."""
        return set()

    def files_open_to_change(self, pids: list[int]) -> dict[str, bool]:
        """Return the stored files that these processes could be in the middle of rewriting; none if we cannot tell.

        The value says whether the file is open only for writing. Files that are only appended to, deleted files and
        shared memory are left out.
        """
        return {}

    def programs_that_hide_files(self, pids: list[int]) -> dict[int, str]:
        """Return the name of each of these processes that does not let us list its open files."""
        return {}

    def handles_signal(self, pid: int, number: int) -> bool:
        """Return whether the process catches or ignores this signal; True if the system does not tell."""
        return True

    def exit_status(self, pid: int) -> ExitStatus:
        """Ask while the process lives."""
        return ExitStatus()

    def can_place_strangers(self) -> bool:
        return False

    def run_among_strangers(self, pids: Collection[int], action: Callable[[], T]) -> T:
        """In a copy of this process, for which these pids are those of another user's processes."""
        raise Unknown(f"this state needs a pid namespace, and {self.name} has none")

    # Commands.

    def doorbell(self) -> Doorbell:
        return Doorbell()

    def await_readable(self, descriptors: list[int], seconds: float) -> list[int]:
        poller = select.poll()
        for descriptor in descriptors:
            poller.register(descriptor, select.POLLIN)
        return [descriptor for descriptor, _ in poller.poll(seconds * 1000)]

    def split_command(self, text: str) -> list[str]:
        return shlex.split(text)

    def shell_command(self, script: str, scratch: os.PathLike[str]) -> list[str]:
        """It runs the script, and fails at the first line that does."""
        return ["/bin/sh", "-ec", script]

    def why_no_window(self) -> str | None:
        """What this system is known to do to an app that was killed before, if it then shows no window."""
        return None

    # Files. The app can rename or delete one that is open through these.

    def open_file(self, path: str | os.PathLike[str], flags: int, mode: int = 0o600) -> int:
        """For bytes. It does not block on a FIFO, and with O_APPEND no two writes interleave."""
        return os.open(path, flags | os.O_NONBLOCK, mode)

    def read_at(self, descriptor: int, length: int, offset: int) -> bytes:
        return os.pread(descriptor, length, offset)

    def write_at(self, descriptor: int, data: bytes, offset: int) -> int:
        return os.pwrite(descriptor, data, offset)

    def spare_descriptors(self) -> int:
        """How many files one job may hold open."""
        return 0

    def skip_hole(self, descriptor: int, offset: int) -> int | None:
        """Where the next data lies, from that offset on. None if there is no more."""
        try:
            return os.lseek(descriptor, offset, os.SEEK_DATA)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            return None

    def system_folder(self) -> str | None:
        """The one folder that holds the system's programs and libraries, where there is such a thing."""
        return None

    def temp_folder(self) -> str:
        return "/tmp"

    def force_remove(self, folder: os.PathLike[str]) -> None:
        """For a folder that `shutil.rmtree` could not remove. Follows no link."""
        raise NotImplementedError

    def stamps_mapped_stores(self, folder: os.PathLike[str]) -> bool:
        """In that folder, a store through a new mapping is sure to change the file's time."""
        return False

    def file_watcher(self) -> FileWatcher:
        return FileWatcher()

    def scratch_disk(self, kind: str, folder: os.PathLike[str]) -> ScratchDisk:
        """UNKNOWN if this user cannot have one here."""
        raise NotImplementedError

    def can_have_private_mounts(self, trial_folder: os.PathLike[str]) -> bool:
        return False

    def use_private_mounts(self) -> None:
        """From here on, only this process and its children see its mounts. It must have a single thread."""
        raise OSError(f"{self.name} has no mount namespaces")

    def is_any_served(self, addresses: Collection[str], sandbox: os.PathLike[str]) -> bool:
        """Of addresses that a traced run called. Once that has ended, what answers there is not its own."""
        return bool(addresses)

    def can_have_private_network(self, trial_folder: os.PathLike[str]) -> bool:
        return False

    def use_private_network(self) -> Callable[[], bool]:
        """Only after `use_private_mounts`. What it returns says whether nothing has missed the real network yet."""
        raise NotImplementedError

    def bind_mount(self, folder: os.PathLike[str], at: os.PathLike[str]) -> None:
        """Only after `use_private_mounts`."""
        raise NotImplementedError

    def unmount(self, path: os.PathLike[str]) -> None:
        raise NotImplementedError
