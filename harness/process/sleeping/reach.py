"""Checks that the processes of a run see the moved clock, which is the real clock plus the simulated sleeps.

A process sees that clock if two things hold. First, it has mapped the file that lists the sleeps, which only our
library does. Second, its program does not look up the kernel's own clock function in the vDSO, as Go's runtime does
even when it loads the C library. A program needs that function's name to look it up, so we search the program's file
for the name.

A short-lived program may end before we see its process, so the library lists the programs started after a sleep.
"""

import mmap
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from harness.process.linux import procfs

_VDSO_CLOCKS = (b"__vdso_clock_gettime", b"__kernel_clock_gettime")
"""The function's names on x86-64 and on arm64, from vdso(7)."""
_START_OF_STACK = 25
"""The position in `procfs.stat_fields` of an address that changes whenever the process runs a new program."""
_LONGEST_LOADING = 1.0
"""After this many seconds of CPU time, a program is assumed to have loaded its libraries. It is an estimate."""
_NOT_LOADED = "did not load our library: its LD_PRELOAD was removed or ignored, or it does not use glibc"
_HIDDEN = "hides its libraries from us, so there is no proof that it loaded ours"
_START = re.compile(rb"([^\0]*)\0" * 4)
"""Matches one record that `note_start` in moved_clock.c writes.

The fields are the working folder, the search path, the program, and whether the program is given our library.
"""
_UPTIME_FILES = ("/proc/uptime", "/memfd:uptime (deleted)")
"""The kernel's file, and the copy that the library hands out after a sleep. Neither follows the moved clock."""

Image = tuple[int, bytes]
"""A pid, and a value that changes whenever that process runs a new program."""


class Reach:
    def __init__(self, sleeps_file: Path, starts_file: Path) -> None:
        self.missed: dict[str, None] = {}
        """Each key names a program that does not see the moved clock, and gives the reason."""
        self._sleeps_file = bytes(sleeps_file)
        self._starts_file, self._starts_read = starts_file, 0
        self._judged: set[Image] = set()
        self._loading_since: dict[Image, float] = {}
        self._obstacles: dict[tuple[int, int, int], str | None] = {}

    def examine(self, pids: list[int]) -> list[int]:
        """Add to `missed` the processes that do not see the moved clock. Return the pids of any still loading."""
        images = set(filter(None, map(_image_of, pids)))
        self._judged = {each for each in images if each in self._judged or self._judge(each)}
        self._loading_since = {each: used for each, used in self._loading_since.items() if each in images}
        return [pid for pid, _ in images - self._judged]

    def examine_program(self, path: str) -> None:
        """Add a program to `missed` if its file shows that it cannot see the moved clock. It need not be running."""
        if obstacle := self._obstacle_in(path):
            self.missed[f"{os.path.basename(path)} {obstacle}"] = None

    def examine_starts(self) -> None:
        """Examine the programs that the run's own processes have started since the last call."""
        with self._starts_file.open("rb") as file:
            file.seek(self._starts_read)
            starts = list(_START.finditer(file.read()))
        self._starts_read += starts[-1].end() if starts else 0
        for fields in dict.fromkeys(each.groups() for each in starts):
            folder, search, program, is_preloaded = map(os.fsdecode, fields)
            places = [""] if "/" in program else search.split(":")
            if path := next(filter(shutil.which, (os.path.join(folder, each, program) for each in places)), None):
                self.examine_program(path)
                if not is_preloaded:
                    self.missed[f"{os.path.basename(path)} {_NOT_LOADED}"] = None

    def examine_timers(self, pids: list[int]) -> None:
        """Add to `missed` the processes that have set a POSIX timer which a real sleep would make fire earlier."""
        for pid in pids:
            with suppress(OSError):  # The process has ended, or `examine` reports that it is hidden.
                if procfs.read(f"/proc/{procfs.living_thread(pid)}/maps").count(self._sleeps_file) > 1:
                    name = procfs.program_name(pid)
                    self.missed[f"{name} has set a POSIX timer (timer_settime), which we cannot bring forward"] = None

    def examine_open_files(self, pids: list[int]) -> None:
        """Add to `missed` the processes that keep /proc/uptime open, because they would read a wrong uptime."""
        for pid in pids:
            with suppress(OSError):
                folder = Path(f"/proc/{procfs.living_thread(pid)}/fd")
                if any(os.readlink(each) in _UPTIME_FILES for each in list(folder.iterdir())):
                    self.missed[f"{procfs.program_name(pid)} keeps /proc/uptime open"] = None

    def _judge(self, image: Image) -> bool:
        """Add the process to `missed` if it does not see the moved clock. Return False if it is too early to tell."""
        pid = image[0]
        name, folder = procfs.program_name(pid), f"/proc/{procfs.living_thread(pid)}"
        # Read the process's state before its mappings. The dynamic loader never sleeps, so a process that was already
        # sleeping has finished loading its libraries.
        is_past_loading = self._is_past_loading(image)
        try:
            if not (maps := procfs.read(f"{folder}/maps")):
                return False
            name = os.path.basename(os.readlink(f"{folder}/exe"))
            absence = None if self._sleeps_file in maps else _NOT_LOADED
        except PermissionError:
            absence = _HIDDEN
        except (FileNotFoundError, ProcessLookupError):
            return False
        obstacle = self._obstacle_in(f"{folder}/exe")
        if (absence and not obstacle and not is_past_loading) or _image_of(pid) != image:
            return False
        if obstacle or absence:
            self.missed[f"{name} {obstacle or absence}"] = None
        return True

    def _is_past_loading(self, image: Image) -> bool:
        fields = procfs.stat_fields(f"/proc/{image[0]}")
        used = sum(map(int, fields[procfs.OWN_TIMES])) / os.sysconf("SC_CLK_TCK")
        return fields[:1] == [b"S"] or used - self._loading_since.setdefault(image, used) > _LONGEST_LOADING

    def _obstacle_in(self, path: str) -> str | None:
        with suppress(OSError):
            facts = os.stat(path)
            if (key := (facts.st_dev, facts.st_ino, facts.st_ctime_ns)) not in self._obstacles:
                self._obstacles[key] = next(_obstacles_in(path, facts), None)
            return self._obstacles[key]
        return None


def _image_of(pid: int) -> Image | None:
    fields = procfs.stat_fields(f"/proc/{pid}")
    return (pid, fields[_START_OF_STACK]) if procfs.is_alive(fields) else None


def _obstacles_in(path: str, facts: os.stat_result) -> Iterator[str]:
    """Yield the reasons why the program in this file cannot see the moved clock. Yield nothing for a script."""
    with open(path, "rb") as file, suppress(ELFError):
        elf = ELFFile(file)
        if elf.elfclass == 32:
            yield "is a 32-bit program"
        loaders = [each.data() for each in elf.iter_segments("PT_INTERP")]
        if not loaders:
            yield "is linked statically"
        if b"ld-musl" in b"".join(loaders):
            yield "uses musl, and not glibc"
        if facts.st_mode & stat.S_ISUID and facts.st_uid != os.getuid():
            yield "is a setuid program, which ignores LD_PRELOAD"
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            if any(content.find(name) >= 0 for name in _VDSO_CLOCKS):
                yield "reads the kernel's clock directly, as Go programs do"
