"""Finds the minidumps that a running app has written, and ignores those of other apps."""

import re
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from harness.process import table
from harness.screen.chromium.minidump import Dump, UnreadableDump, read_dump

_DATABASE = re.compile(r" --database=(.+?)(?= --|$)")
_HANDLER_STARTS_WITHIN = 10.0
"""A Crashpad handler must start within this many seconds of the app to count as the app's. We chose the value."""


class FoundDump(NamedTuple):
    path: Path
    dump: Dump
    written: float
    """The time when the dump was written, in seconds since the Unix epoch."""
    content: bytes
    """The whole file. It is read at once, because Crashpad moves its dumps and a sandbox is removed with the app."""


class DumpFinder:
    """Searches an app's dump folders. Create it while the app runs, because only its processes reveal the folders."""

    def __init__(self, main_pid: int) -> None:
        self._profiles = table.chromium_profiles(table.family(main_pid))
        self._folders = {Path(profile, "Crashpad") for profile in self._profiles}
        self._started = float("inf")
        with suppress(psutil.Error):
            main = psutil.Process(main_pid)
            self._started, origin = main.create_time(), (main.username(), main.cwd())
            # Crashpad's handler is not a child of the app. Recognise it by its start time, user and working folder.
            for each in psutil.process_iter():
                with suppress(psutil.Error):
                    is_near = 0 <= each.create_time() - self._started < _HANDLER_STARTS_WITHIN
                    if is_near and "crashpad" in each.name() and (each.username(), each.cwd()) == origin:
                        self._folders.update(map(Path, _DATABASE.findall(table.command_line(each.pid))))

    @property
    def are_written(self) -> bool:
        """Return whether the app has a dump folder, which shows that its crash reporter is on."""
        return any(folder.is_dir() for folder in self._folders)

    def find(self, pids: Container[int] | None = None) -> list[FoundDump]:
        """Return the dumps of `pids`, oldest first. Without `pids`, return every dump made with the app's profile."""
        found = []
        for path in (path for folder in self._folders for path in folder.rglob("*.dmp") if path.parent.name != "new"):
            with suppress(OSError, UnreadableDump):
                if (written := path.stat().st_mtime) >= self._started - 1:
                    dump = read_dump(path)
                    if self._is_the_apps(path, dump) if pids is None else dump.pid in pids:
                        found.append(FoundDump(path, dump, written, path.read_bytes()))
        return sorted(found, key=lambda each: each.written)

    def _is_the_apps(self, path: Path, dump: Dump) -> bool:
        # A dump truncates long command-line switches, so it may hold only the start of the profile's path.
        return any(path.is_relative_to(each) or each.startswith(dump.profile or "\0") for each in self._profiles)
