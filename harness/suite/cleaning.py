"""Implements `clean`: removes the processes and folders that runs left behind, and deletes old stored runs."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from harness.errors import Misuse, Unknown
from harness.process import ledger
from harness.process.leftovers import Leftovers, unstored_runs
from harness.record import store

_STARTING = 60.0
"""An unfinished run with no ledger is left alone for this many seconds, because it may only just have started."""


@dataclass(frozen=True)
class _RunFolder:
    folder: Path
    began: float
    finished: bool
    saved: float


def _stored_runs(out: Path, tell: Callable[[str], None]) -> list[_RunFolder]:
    """Return the stored runs, newest first.

    A folder counts only if it is not a symbolic link, and the id in its `run.json` equals the folder's name.
    """
    runs = []
    for folder in out.iterdir():
        record = folder / store.RECORD
        if (named := store.RUN_NAME.fullmatch(folder.name)) and not folder.is_symlink() and record.is_file():
            try:
                began = datetime.strptime(named[1], "%Y%m%d-%H%M%S").replace(tzinfo=UTC).timestamp()
                if (run := store.load(record)).id == folder.name:
                    runs.append(_RunFolder(folder, began, run.finished, record.stat().st_mtime))
            except (Misuse, ValueError, OSError) as error:
                tell(f"left alone {folder}: {error}")
    return sorted(runs, key=lambda run: (run.began, run.saved), reverse=True)


def _prune(folder: Path) -> None:
    """Delete a stored run, and the link `latest` if it points to that run.

    `run.json` is deleted last, so that a later `clean` can finish the job if this one is killed.
    """
    latest = folder.with_name(store.LATEST)
    if latest.is_symlink() and latest.readlink().name == folder.name:
        latest.unlink()
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name == store.RECORD):
        ledger.remove_folder(entry) if entry.is_dir() else entry.unlink()
    folder.rmdir()


@dataclass(kw_only=True)
class Cleaner:
    tell: Callable[[str], None]
    dry_run: bool = False
    keep_last: int | None = None
    older_than: float | None = None
    actions: int = 0
    problems: list[str] = field(default_factory=list)

    def clean(self, out: Path) -> None:
        runs = _stored_runs(out, self.tell) if out.is_dir() else []
        latest = out / store.LATEST
        had_latest = os.path.lexists(latest)
        for rank, run in enumerate(runs):
            try:
                self._clean_run(run, prune=self._is_old(run, rank))
            except (Unknown, OSError) as error:
                self.problems.append(f"could not clean up after {run.folder}: {error}")
        for folder in unstored_runs():
            try:
                if leftovers := Leftovers.of(folder):
                    self._remove(leftovers, folder)
                    self._do("remove", "removed", str(folder), partial(ledger.remove_folder, folder))
            except FileNotFoundError:
                continue  # The run has just ended and removed its own folder.
            except (Unknown, OSError) as error:
                self.problems.append(f"could not clean up after {folder}: {error}")
        newest = next((run.folder for run in runs if run.folder.exists()), None)
        if newest and had_latest and not os.path.lexists(latest):
            latest.symlink_to(newest.name)

    def _is_old(self, run: _RunFolder, rank: int) -> bool:
        """Return whether to delete the run. A run stays if either `--keep-last` or `--older-than` would keep it."""
        if self.keep_last is None and self.older_than is None:
            return False
        return rank >= (self.keep_last or 0) and time.time() - run.began >= (self.older_than or 0)

    def _clean_run(self, run: _RunFolder, *, prune: bool) -> None:
        leftovers = Leftovers.of(run.folder)
        if leftovers is None or not (leftovers.entries or run.finished or time.time() > run.began + _STARTING):
            self.tell(f"left alone {run.folder}: it is still running")
            return
        self._remove(leftovers, run.folder)
        if prune:
            self._do("remove", "removed", str(run.folder), partial(_prune, run.folder))

    def _remove(self, leftovers: Leftovers, run_folder: Path) -> None:
        if processes := leftovers.processes():
            pids = ", ".join(str(process.pid) for process in processes)
            self._do("kill", "killed", f"pid {pids} of {run_folder}", leftovers.kill)
        for folder in leftovers.folders():
            self._do("remove", "removed", str(folder), partial(ledger.remove_folder, folder))

    def _do(self, verb: str, done: str, what: str, action: Callable[[], None]) -> None:
        self.actions += 1
        if not self.dry_run:
            action()
        self.tell(f"would {verb} {what}" if self.dry_run else f"{done} {what}")
