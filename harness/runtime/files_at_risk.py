"""Finds the user's real files that a kill could damage, and follows the processes that have them open.

A file is at risk if it lies outside the sandbox, and is open or mapped for writing. Appending does not count, nor do
deleted files, shared memory, or new files directly in /tmp. A Chromium profile counts as a whole. If the app has mounts
of its own, a file is judged by its path outside those mounts.

On macOS and before Linux 6.15, only a parent learns how a process ended. So behind a shell it may stay unknown whether
the app closed the file or died first.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import filterfalse
from pathlib import PurePath
from typing import NamedTuple

from harness.process import table
from harness.process.child import Child
from harness.process.fence import EVERYWHERE
from harness.process.host import host
from harness.process.watch import ProcessWatch
from harness.runtime.confining import options_to_allow
from harness.runtime.sandbox.folders import Sandbox
from harness.wording import some

_PAGE_STORAGE_LOCK = "/Local Storage/leveldb/LOCK"
"""Chromium always holds this file open, so it shows where the pages' storage is. Electron apps can move that folder."""


class AtRisk(NamedTuple):
    """The files and Chromium profiles outside the sandbox that a kill could damage."""

    open_files: list[str]
    profiles: list[str]
    is_saving: bool = False
    """Whether a file outside every profile is open only for writing, as it is during a save."""
    hiding: tuple[str, ...] = ()
    """The programs that do not show their open files. Any of them may be in the middle of a save."""

    def __bool__(self) -> bool:
        return self.may_be_writing or bool(self.profiles)

    @property
    def may_be_writing(self) -> bool:
        return bool(self.open_files or self.hiding)

    @property
    def named(self) -> str:
        """The paths at risk, as a phrase for a message."""
        return some(self.open_files or self.profiles, 3) or f"any file that {self.hiding[0]} was writing"

    def stamps(self) -> dict[str, tuple[int, int]]:
        """Return the time of the last change and the size of each open file.

        A profile's files are left out, because Chromium closes them in good order when it is asked to quit.
        """
        found = {}
        for path in _outside(self.profiles, self.open_files):
            with suppress(OSError):  # The file was removed, or only the app's own mounts show it.
                info = os.stat(path)
                found[path] = info.st_ctime_ns, info.st_size
        return found

    def told_of(self, subject: str) -> str:
        """Return a clause that describes the risk. `subject` names the program, as in "the app"."""
        if self.profiles:
            return f"{subject} keeps Chromium's data in {self.profiles[0]}, outside the sandbox"
        if not self.open_files:
            return f"{subject} may have had a real file open, since its process {self.hiding[0]} hides its files"
        return f"{subject} had {some(self.open_files, 3)} open for writing, outside the sandbox"

    @property
    def way_out(self) -> str:
        """Advice on how to remove the risk or to accept it."""
        if not (self.open_files or self.profiles):
            return (
                "Run this as root, to see those files; or, to accept that a kill can damage them, add --allow-write /"
            )
        options = options_to_allow([*self.profiles, *self.open_files])
        reading = "" if self.profiles or self.is_saving else ", or make it open the file only for reading"
        return f"Point it at $data or $home{reading}; or, to accept that a kill can damage what is there, add {options}"


def at_risk(pids: list[int], sandbox: Sandbox) -> AtRisk:
    """Return what a kill of these processes could damage. The answer holds only while they are frozen."""
    if not pids or sandbox.confinement or sandbox.fence.allows(EVERYWHERE):
        return AtRisk([], [])
    is_write_only = host.files_open_to_change(pids)
    files = sorted(path for path in is_write_only if not sandbox.fence.allows(path))
    storages = (path.removesuffix(_PAGE_STORAGE_LOCK) for path in files if path.endswith(_PAGE_STORAGE_LOCK))
    profiles = sorted({*map(os.path.realpath, table.chromium_profiles(pids)), *storages})
    if sandbox.has_real_home:
        files, profiles = _outside([os.path.realpath(os.path.expanduser("~")), *profiles], files), []
    is_saving = any(is_write_only[path] for path in _outside(profiles, files))
    # Chromium's setuid sandbox hides its helpers. They only get files from the browser's process, which we can see.
    hiding = (name for pid, name in host.programs_that_hide_files(pids).items() if not table.is_chromium_helper(pid))
    return AtRisk(files, [path for path in profiles if not sandbox.fence.allows(path)], is_saving, tuple(hiding))


def _outside(folders: list[str], paths: list[str]) -> list[str]:
    return [path for path in paths if not any(map(PurePath(path).is_relative_to, folders))]


class Writers:
    """Tracks the processes that had a file outside the sandbox open when last seen alive. Close it when done."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._followed: dict[int, tuple[Child, ProcessWatch, AtRisk]] = {}

    def look(self, frozen: Mapping[Child, list[int]]) -> None:
        """Track each of these processes that may be writing outside the sandbox, and forget each that no longer is."""
        for child, pids in frozen.items():
            for pid in filterfalse(table.is_chromium_helper, pids):  # Chromium ends its helpers by signals.
                if (risk := at_risk([pid], self._sandbox)).may_be_writing:
                    watch = self._followed[pid][1] if pid in self._followed else ProcessWatch(pid)
                    self._followed[pid] = child, watch, risk
                elif pid in self._followed and table.is_frozen(pid):
                    # A dying process also has no open files, so trust only a frozen one.
                    self._followed.pop(pid)[1].close()

    def endings(self) -> list[tuple[int | None, AtRisk]]:
        """Return each followed process's exit status, or None if that is unknown, and the files that it had open."""
        return [(watch.status_within(child), risk) for child, watch, risk in self._followed.values()]

    def close(self) -> None:
        for _, watch, _ in self._followed.values():
            watch.close()
