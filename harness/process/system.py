"""The interface between the harness and an operating system. `host.py` chooses the implementation.

The default methods here use psutil or do nothing, and each system overrides the methods that it can implement better.
psutil is imported inside the methods, because `probe` loads this file and usually has no use for psutil.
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
from harness.process.file_watcher import FileWatcher

if TYPE_CHECKING:
    import psutil

T = TypeVar("T")
PORTABLE_SETTING = "CRASH_HARNESS_PORTABLE"
_REST = 0.02
"""The seconds for which `are_at_rest` watches. This is longer than the 10 ms tick in which CPU time is counted."""


class Reading(NamedTuple):
    """The resources that one process uses at one moment."""

    name: str
    parent: int
    memory: int
    """The resident bytes. On Linux this includes the bytes that are swapped out."""
    peak_memory: int
    """The highest `memory` since the process began, on Linux. On other systems it equals `memory`."""
    cpu: float
    """The seconds of CPU time that the process has used."""
    children_cpu: float
    """The seconds of CPU time used by the children that the process has waited for."""
    open_files: int | None
    """The number of open descriptors, or None if the system does not tell."""


class ExitStatus:
    """Reads the exit status of a process that is not our child. This base class never finds one."""

    def read(self) -> int | None:
        return None

    def close(self) -> None: ...


class Connections:
    """Records how a group of processes has used sockets. The caller may clear the set `called`."""

    def __init__(self) -> None:
        self.called: set[str] = set()
        """The addresses that were connected or sent to, as `System.is_any_served` takes them."""
        self.has_listened = False
        """Whether a fixed port or an abstract name was bound."""
        self.has_unread = False
        """Whether the address of some call could not be read."""


class System:
    name = ""
    can_fork = False
    """Whether the system has `fork`. Without it there are no workers, and tasks run one after another."""
    has_terminals = False
    has_links = False
    """Whether every user may create symbolic links."""
    has_execute_bits = True
    """Whether a file's mode says if the file may be executed."""
    reuses_inodes = False
    """Whether a new file may get the inode number of a deleted file."""
    open_files_are_in_the_way = False
    """Whether the app may fail to replace a file while the harness has that file open."""
    has_tracer = False
    can_confine = False
    """Whether the kernel may have a way to refuse a command's writes outside its sandbox."""
    can_move_clock = False
    """Whether `harness.process.sleeping` works here."""
    uses_x11 = False
    tells_running_from_sleeping = False
    """Whether a process's status shows that it sleeps. If not, psutil reports nearly every process as running."""
    shortcut_modifier = "control"
    """The key that is held down for shortcuts such as copy and paste."""
    output_encoding: str | None = None
    """The encoding for the harness's own output, or None to use the locale's encoding."""
    tool_homes: Mapping[str, str] = {}
    """Maps each extra variable that points a tool to its folder in the real HOME to that folder's path in HOME."""
    home_variables: Mapping[str, str] = {}
    """The variables other than HOME and XDG's that locate a user's data, each with its folder below the home."""
    temp_variables: Sequence[str] = ("TMPDIR",)
    chromium_switches: Sequence[str] = ()
    """The switches that make a Chromium app leave the user's keychain alone, and paint while its window is covered."""
    needs_switches_before_urls = False
    """Whether Electron refuses to start if any argument follows a URL."""
    home_moves_profile = False
    """Whether Electron has been seen to keep its profile under the private HOME on this system."""

    def is_portable(self) -> bool:
        """Return whether processes are followed with psutil alone, without the features that only Linux has."""
        return True

    def describe(self, *, with_release: bool = False) -> str:
        return " ".join([platform.system(), *([platform.release()] if with_release else []), platform.machine()])

    def processor(self) -> str:
        return platform.machine().lower()

    def cores(self) -> int:
        """Return the number of cores that this process may use."""
        return os.cpu_count() or 1

    def is_root(self) -> bool:
        return False

    def lock(self, descriptor: int) -> None:
        """Lock the file until the descriptor is closed. Do nothing if the file system has no locks."""

    def is_locked(self, path: os.PathLike[str]) -> bool:
        return False

    # Other processes.

    def own_age(self) -> float:
        """Return the seconds since this process began."""
        return time.process_time()

    def birthmark(self, pid: int) -> str | None:
        """Return a text that identifies the process even if its pid is reused later, or None if it is not alive."""
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                return f"{platform.node()} {process.create_time()}"
        return None

    def main_thread_times(self, pid: int) -> tuple[float, float] | None:
        """Return the seconds that the process's main thread has run and has waited for a core, or None if not known."""
        return None

    def measure(self, pid: int) -> Reading | None:
        """Return the resources that the process uses now, or None if it has ended."""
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
        """Return whether all these processes are alive and are not using a processor."""

        def times() -> list[float | None]:
            return [reading and reading.cpu for reading in map(self.measure, pids)]

        before = times()
        time.sleep(_REST if pids else 0)
        return None not in before and times() == before

    def thread_states(self, pid: int) -> set[str]:
        """Return the states that the process's threads are in, as the letters that `ps` shows.

        R is running or runnable, T is stopped, D is blocked in the kernel, and S is any other state.
        """
        import psutil

        letters = {psutil.STATUS_STOPPED: "T", psutil.STATUS_DISK_SLEEP: "D"}
        with suppress(psutil.Error):
            return {letters.get(psutil.Process(pid).status(), "S")}
        return set()

    def is_reading_terminal(self, pid: int) -> bool:
        """Return whether the process is known to be blocked in a read from a terminal."""
        return False

    def environment_of(self, pid: int) -> dict[str, str]:
        """Return the environment that the process started with, or an empty one if it cannot be read."""
        return {}

    def search_memory(self, pid: int, pattern: re.Pattern[bytes]) -> list[bytes]:
        """Return every match in the process's heap, or nothing where the system does not let us read it."""
        return []

    def mapped_code(self, pids: list[int]) -> set[str]:
        """Return the paths of the programs and libraries that these processes have loaded now."""
        return set()

    def shared_memory(self, pid: int, name: str) -> dict[int, bool] | None:
        """Return the blocks of shared memory with this name that the process has mapped, or None if we cannot tell.

        The result maps the inode of each block to whether the process can write to that block.
        """
        return None

    def files_open_to_change(self, pids: list[int]) -> dict[str, bool]:
        """Return the files on disk that these processes may be rewriting now, or nothing if we cannot tell.

        Each path maps to whether the file is open only for writing. Files that are only appended to, deleted files and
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
        """Return an object that can later read the process's exit status. Call this while the process is alive."""
        return ExitStatus()

    def can_place_strangers(self) -> bool:
        """Return whether `run_among_strangers` works on this machine."""
        return False

    def run_among_strangers(self, pids: Collection[int], action: Callable[[], T]) -> T:
        """Call `action` in a forked process that sees these pids as taken by another user's processes."""
        raise Unknown(f"simulating a reused pid needs a pid namespace, and {self.name} has none")

    # Commands.

    def await_readable(self, descriptors: list[int], seconds: float) -> list[int]:
        """Wait for at most `seconds` until a descriptor is readable, and return those that are."""
        poller = select.poll()
        for descriptor in descriptors:
            poller.register(descriptor, select.POLLIN)
        return [descriptor for descriptor, _ in poller.poll(seconds * 1000)]

    def split_command(self, text: str) -> list[str]:
        return shlex.split(text)

    def shell_command(self, script: str, scratch: os.PathLike[str]) -> list[str]:
        """Return the arguments of a command that runs the script and stops at the first line that fails."""
        return ["/bin/sh", "-ec", script]

    def why_no_window(self) -> str | None:
        """Return advice on why an app that was killed before may show no window on this system, or None."""
        return None

    # Methods for files. The app can still rename or delete a file that these methods have opened.

    def open_file(self, path: str | os.PathLike[str], flags: int, mode: int = 0o600) -> int:
        """Open a file in binary mode, without blocking on a FIFO. With O_APPEND, two writes never interleave."""
        return os.open(path, flags | os.O_NONBLOCK, mode)

    def read_at(self, descriptor: int, length: int, offset: int) -> bytes:
        return os.pread(descriptor, length, offset)

    def write_at(self, descriptor: int, data: bytes, offset: int) -> int:
        return os.pwrite(descriptor, data, offset)

    def spare_descriptors(self) -> int:
        """Return how many files one job may hold open."""
        return 0

    def skip_hole(self, descriptor: int, offset: int) -> int | None:
        """Return the offset of the next data at or after `offset` in a sparse file, or None if no data follows."""
        try:
            return os.lseek(descriptor, offset, os.SEEK_DATA)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            return None

    def system_folders(self) -> list[str]:
        """Return the folders of Windows's own programs and libraries, the main one first. Other systems return none."""
        return []

    def temp_folder(self) -> str:
        return "/tmp"

    def mount_points_in(self, folder: os.PathLike[str]) -> list[str]:
        """Return each mount point that is this folder or lies in it, or nothing if we cannot tell."""
        return []

    def force_remove(self, folder: os.PathLike[str]) -> None:
        """Remove a folder that `shutil.rmtree` could not remove, without following symbolic links."""
        raise NotImplementedError

    def stamps_mapped_stores(self, folder: os.PathLike[str]) -> bool:
        """Return whether a write through a new memory mapping always updates a file's time in this folder."""
        return False

    def file_watcher(self) -> FileWatcher:
        return FileWatcher()

    def scratch_disk(self, kind: str, folder: os.PathLike[str]) -> ScratchDisk:
        """Return a disk with a file system of this kind, stored in `folder`. Raise Unknown if that is not possible."""
        raise NotImplementedError

    def can_have_private_mounts(self, trial_folder: os.PathLike[str]) -> bool:
        return False

    def use_private_mounts(self, temp_folders: dict[str, list[str]] | None = None) -> None:
        """Make this process's later mounts visible only to it and its children. It must have a single thread.

        In each of the `temp_folders`, only the listed entries stay shared with other processes.
        """
        raise OSError(f"{self.name} has no mount namespaces")

    def is_any_served(self, addresses: Collection[str], sandbox: os.PathLike[str]) -> bool:
        """Return whether a server outside the sandbox may answer at any of these socket addresses.

        Call this after the traced run that used the addresses has ended, so that the run's own servers are gone.
        """
        return bool(addresses)

    def watch_connections(self) -> Connections:
        """List the addresses that this process and its descendants use from now on. Call `use_private_mounts` first.

        Raise OSError if that is not possible. The process may then be unable to use sockets.
        """
        raise OSError(f"{self.name} cannot watch connections")

    def can_have_private_network(self, trial_folder: os.PathLike[str]) -> bool:
        return False

    def use_private_network(self) -> Callable[[], bool]:
        """Move this process into a network of its own. Call `use_private_mounts` first.

        Return a function that gives True as long as no program has tried to reach something outside that network.
        """
        raise NotImplementedError

    def bind_mount(self, folder: os.PathLike[str], at: os.PathLike[str]) -> None:
        """Make `folder` appear at the path `at`. Call `use_private_mounts` first."""
        raise NotImplementedError

    def unmount(self, path: os.PathLike[str]) -> None:
        raise NotImplementedError
