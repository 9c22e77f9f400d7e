"""Finds the minidumps that a running app has left, and leaves those of other apps alone."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from harness.process import table
from harness.screen.chromium.discovery import family
from harness.screen.chromium.minidump import Dump, Unreadable, read_dump

_DATABASE = re.compile(r" --database=(.+?)(?= --|$)")
_HANDLER_STARTS_WITHIN = 10.0


class FoundDump(NamedTuple):
    path: Path
    dump: Dump
    written: float
    """By `time.time`."""


class Dumps:
    """Make it while the app lives: only its processes tell where it keeps them."""

    def __init__(self, main_pid: int) -> None:
        self._profiles = table.chromium_profiles(family(main_pid))
        self._folders = {Path(profile, "Crashpad") for profile in self._profiles}
        self._started = float("inf")
        with suppress(psutil.Error):
            main = psutil.Process(main_pid)
            self._started, origin = main.create_time(), (main.username(), main.cwd())
            # The handler detaches itself, so it is known by when, where and as whom it started.
            for each in psutil.process_iter():
                with suppress(psutil.Error):
                    is_near = 0 <= each.create_time() - self._started < _HANDLER_STARTS_WITHIN
                    if is_near and "crashpad" in each.name() and (each.username(), each.cwd()) == origin:
                        self._folders.update(map(Path, _DATABASE.findall(table.command_line(each.pid))))

    @property
    def are_written(self) -> bool:
        return any(folder.is_dir() for folder in self._folders)

    def newest(self, pids: set[int] | None = None) -> FoundDump | None:
        """Of one of these processes; without them, of any with this app's profile since it started."""
        found = []
        for path in (path for folder in self._folders for path in folder.rglob("*.dmp") if path.parent.name != "new"):
            with suppress(OSError, Unreadable):
                if (written := path.stat().st_mtime) >= self._started - 1:
                    dump = read_dump(path)
                    if self._is_the_apps(path, dump) if pids is None else dump.pid in pids:
                        found.append(FoundDump(path, dump, written))
        return max(found, key=lambda each: each.written, default=None)

    def _is_the_apps(self, path: Path, dump: Dump) -> bool:
        # A dump keeps only the beginning of a long switch.
        return any(path.is_relative_to(each) or each.startswith(dump.profile or "\0") for each in self._profiles)
