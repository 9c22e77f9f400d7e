"""The `System` for Linux. With `CRASH_HARNESS_PORTABLE=1`, it follows and measures processes as on macOS."""

import mmap
import os
import re
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache

from harness.errors import Unknown
from harness.process.disks import ScratchDisk
from harness.process.file_watcher import FileWatcher
from harness.process.linux import confining, mounts, namespaces, procfs, reused_pids, sockets
from harness.process.linux.inotify import InotifyWatcher
from harness.process.linux.pidfd import PidfdExitStatus
from harness.process.linux.private_network import PrivateNetwork
from harness.process.posix.system import Posix
from harness.process.system import PORTABLE_SETTING, Connections, ExitStatus, Reading, T

_MEMORY = rb"(?m)^Vm(HWM|RSS|Swap):\s+(\d+)"
_HEAP = rb"(?m)^([0-9a-f]+)-([0-9a-f]+) rw-p \S+ \S+ 0 "
"""Matches a line of /proc/PID/maps for private, writable memory that belongs to no file."""
_READ_CALLS = {"x86_64": b"0", "aarch64": b"63"}
"""The number of the system call `read`, from the kernel's tables."""
_LARGEST_READ = 64 << 20
"""The most bytes that `search_memory` reads of one block of memory. The short strings it seeks are in small blocks."""
_NOT_STORED = r"/(dev|proc|sys)/|/tmp/hsperfdata_[^/]+/\d+$"
"""Matches paths that hold no stored data: devices, shared memory, kernel settings and Java's counters."""


@cache
def _pid_space() -> str:
    """Return a text that identifies this boot and pid namespace. Pids and start times are unique only within those."""
    try:
        return f"{procfs.read('/proc/sys/kernel/random/boot_id').decode().strip()} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return os.uname().nodename


def _seconds(ticks: list[bytes]) -> float:
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def _name_on_disk(thread: int, path: str, *, has_own_mounts: bool) -> str | None:
    """Return the path by which the user knows a file that the thread has open, or None if no disk holds that file."""
    name = mounts.our_path(thread, path) if has_own_mounts else path
    if name is None:
        # Only the thread's mount namespace has that file system, so the thread's path is the file's only name.
        return path if mounts.is_stored(thread, path) else None
    return name if os.path.isfile(name) else None


class Linux(Posix):
    name = "Linux"
    has_tracer = can_confine = can_move_clock = uses_x11 = tells_running_from_sleeping = True
    tool_homes = {"PYTHONUSERBASE": ".local"}
    home_moves_profile = True

    def is_portable(self) -> bool:
        return os.environ.get(PORTABLE_SETTING, "") not in ("", "0")

    def cores(self) -> int:
        return len(os.sched_getaffinity(0))

    def own_age(self) -> float:
        if fields := procfs.stat_fields("/proc/self"):
            return max(time.clock_gettime(time.CLOCK_BOOTTIME) - _seconds([fields[procfs.START_TIME]]), 0)
        return super().own_age()

    def birthmark(self, pid: int) -> str | None:
        """Identify the process by its start time in ticks since boot, which stays the same when the clock is set.

        psutil's start time would change.
        """
        with suppress(OSError):
            if procfs.is_alive(fields := procfs.stat_fields(f"/proc/{pid}")):
                return f"{_pid_space()} {int(fields[procfs.START_TIME])}"
        return None

    def main_thread_times(self, pid: int) -> tuple[float, float] | None:
        with suppress(OSError, ValueError):
            ran, waited, _turns = map(int, procfs.read(f"/proc/{pid}/task/{pid}/schedstat").split())
            return (ran / 1e9, waited / 1e9) if ran else None  # A kernel that does not count them reports zeros.
        return None

    def measure(self, pid: int) -> Reading | None:
        """Read the process's resources from /proc.

        psutil reports no peak of memory, and cannot count the open files of Chromium's sandboxed helpers.
        """
        if self.is_portable():
            return super().measure(pid)
        with suppress(OSError):
            name, fields = procfs.stat(f"/proc/{pid}")
            sizes = {kind: int(size) << 10 for kind, size in re.findall(_MEMORY, procfs.read(f"/proc/{pid}/status"))}
            memory, open_files = sizes.get(b"RSS", 0) + sizes.get(b"Swap", 0), None
            with suppress(PermissionError):  # Since Linux 6.2, the folder's size is the number of descriptors.
                open_files = os.stat(f"/proc/{pid}/fd").st_size or len(os.listdir(f"/proc/{pid}/fd"))
            if fields and memory:
                own, children = _seconds(fields[procfs.OWN_TIMES]), _seconds(fields[procfs.CHILDREN_TIMES])
                peak = max(memory, sizes.get(b"HWM", 0))
                return Reading(os.fsdecode(name), int(fields[procfs.PARENT]), memory, peak, own, children, open_files)
        return None

    def are_at_rest(self, pids: list[int]) -> bool:
        if self.is_portable():
            return super().are_at_rest(pids)
        return all(procfs.stat_fields(f"/proc/{pid}")[:1] in ([b"S"], [b"T"], [b"I"]) for pid in pids)

    def thread_states(self, pid: int) -> set[str]:
        if self.is_portable():
            return super().thread_states(pid)
        return {state.decode() for _, state in procfs.thread_states(pid)}

    def is_reading_terminal(self, pid: int) -> bool:
        with suppress(OSError, ValueError):
            call, descriptor, *_ = procfs.read(f"/proc/{pid}/syscall").split()
            if call == _READ_CALLS.get(os.uname().machine):
                return os.readlink(f"/proc/{pid}/fd/{int(descriptor, 16)}").startswith(("/dev/pts/", "/dev/tty"))
        return False

    def environment_of(self, pid: int) -> dict[str, str]:
        with suppress(OSError):
            entries = os.fsdecode(procfs.read(f"/proc/{pid}/environ")).split("\0")
            return dict(each.split("=", 1) for each in entries if "=" in each)
        return {}

    def search_memory(self, pid: int, pattern: re.Pattern[bytes]) -> list[bytes]:
        found: list[bytes] = []
        with suppress(OSError), open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            for edges in re.findall(_HEAP, procfs.read(f"/proc/{pid}/maps")):
                start, end = (int(each, 16) for each in edges)
                with suppress(OSError):  # The block may have been unmapped since.
                    found += pattern.findall(os.pread(memory.fileno(), min(end - start, _LARGEST_READ), start))
        return found

    def mapped_code(self, pids: list[int]) -> set[str]:
        found: set[str] = set()
        for pid in pids:
            with suppress(PermissionError):
                found |= procfs.mapped_code(pid)
        return found

    def shared_memory(self, pid: int, name: str) -> dict[int, bool] | None:
        with suppress(PermissionError):
            return procfs.shared_memory(pid, name)
        return None

    def files_open_to_change(self, pids: list[int]) -> dict[str, bool]:
        found: dict[str, bool] = {}
        for thread in map(procfs.living_thread, pids):
            with suppress(OSError):  # The process has ended, or hides its files.
                mapped = [(path, os.O_RDWR) for path in procfs.mapped_for_writing(thread)]
                has_own_mounts = mounts.has_own_mounts(thread)
                for path, flags in procfs.open_for_writing(thread) + mapped:
                    name = None if flags & os.O_APPEND else _name_on_disk(thread, path, has_own_mounts=has_own_mounts)
                    if name and not re.match(_NOT_STORED, name):
                        found[name] = found.get(name) or bool(flags & os.O_WRONLY)
        return found

    def programs_that_hide_files(self, pids: list[int]) -> dict[int, str]:
        return {pid: procfs.program_name(pid) for pid in pids if procfs.is_hidden(procfs.living_thread(pid))}

    def handles_signal(self, pid: int, number: int) -> bool:
        masks = re.findall(rb"(?m)^Sig(?:Cgt|Ign):\s+(\w+)", procfs.read(f"/proc/{pid}/status"))
        return any(int(mask, 16) >> (number - 1) & 1 for mask in masks)

    def exit_status(self, pid: int) -> ExitStatus:
        return super().exit_status(pid) if self.is_portable() else PidfdExitStatus(pid)

    def stamps_mapped_stores(self, folder: os.PathLike[str]) -> bool:
        """Return whether a write through a memory mapping updates a file's time, by trying it on a temporary file.

        The page is read before it is written, because tmpfs does not update the time in that case.
        """
        try:
            with open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600), "r+b", buffering=0) as file:
                file.write(b"\0")
                os.utime(file.fileno(), ns=(1, 1))
                with mmap.mmap(file.fileno(), 1) as mapped:
                    before = mapped[0], os.fstat(file.fileno()).st_mtime_ns
                    mapped[0] = 1
                return before == (0, 1) and os.fstat(file.fileno()).st_mtime_ns != 1
        except OSError:
            return False

    def file_watcher(self) -> FileWatcher:
        return InotifyWatcher()

    def scratch_disk(self, kind: str, folder: os.PathLike[str]) -> ScratchDisk:
        from harness.process.linux.loop import LoopDisk  # This is slow to load, and only `--fs` needs it.

        return LoopDisk(kind, folder)

    def can_have_private_mounts(self, trial_folder: os.PathLike[str]) -> bool:
        return not self.is_portable() and namespaces.is_possible(trial_folder)

    def is_any_served(self, addresses: Collection[str], sandbox: os.PathLike[str]) -> bool:
        return sockets.is_any_served(addresses, os.fspath(sandbox))

    def watch_connections(self) -> Connections:
        from harness.process.linux.connections import watch_connections  # Only a sweep's workers need this.

        return watch_connections()

    def can_have_private_network(self, trial_folder: os.PathLike[str]) -> bool:
        return not self.is_portable() and namespaces.is_possible(trial_folder, self.use_private_network)

    def use_private_network(self) -> Callable[[], bool]:
        return PrivateNetwork().was_enough

    def can_place_strangers(self) -> bool:
        with suppress(Unknown):
            return self.is_root() and not self.is_portable() and self.run_among_strangers([100], lambda: True)
        return False

    def run_among_strangers(self, pids: Collection[int], action: Callable[[], T]) -> T:
        def inside() -> T:
            _pid_space.cache_clear()
            return action()

        return reused_pids.run_among(pids, inside)

    def use_private_mounts(self, temp_folders: dict[str, list[str]] | None = None) -> None:
        namespaces.unshare_mounts()
        for folder, shared in (temp_folders or {}).items():
            confining.keep_new_entries_private(folder, shared)

    def bind_mount(self, folder: os.PathLike[str], at: os.PathLike[str]) -> None:
        namespaces.bind_mount(folder, at)

    def mount_points_in(self, folder: os.PathLike[str]) -> list[str]:
        return mounts.mount_points_in(os.path.realpath(folder))

    def unmount(self, path: os.PathLike[str]) -> None:
        namespaces.unmount(path)
