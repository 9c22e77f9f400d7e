"""Makes and removes temporary folders, and lists what a run made, for clean-up after a SIGKILL."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from harness.process.host import host

FORMAT = 1
LEDGER = "made.jsonl"
PREFIX = "crash-harness-"
_LONGEST_PARENT = 28
"""Chromium puts a Unix socket under TMPDIR, and such a path ends at 104 bytes on macOS."""


class Ledger:
    """One for each stored run. Until `open` it makes folders all the same, and lists nothing."""

    def __init__(self) -> None:
        self._file: int | None = None
        self._supervisors: set[int] = set()

    def open(self, run_folder: Path) -> None:
        """The list is locked while the run is live. Where there are no locks, our pid shows that it is."""
        self._file = host.open_file(run_folder / LEDGER, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        host.lock(self._file)
        self._note(format=FORMAT)
        self.note_process(os.getpid(), "harness")

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _note(self, **entry: object) -> None:
        if self._file is not None:
            with suppress(OSError):  # a full disk must not stop clean-up
                os.write(self._file, json.dumps(entry).encode() + b"\n")

    def note_process(self, pid: int, role: str) -> None:
        if self._file is not None and (born := host.birthmark(pid)):
            self._note(pid=pid, role=role, born=born)

    def note_supervisor(self, pid: int) -> None:
        """Once, however many commands it serves."""
        if pid not in self._supervisors:
            self._supervisors.add(pid)
            self.note_process(pid, "supervisor")

    def make_folder(self, *, short: bool = False) -> Path:
        """A new folder that only the user can enter. With `short`, one that has room for socket paths."""
        parent = temp_folder()
        if short and len(os.fsencode(parent)) > _LONGEST_PARENT:
            parent = Path(host.temp_folder()).resolve()
        return self._make(parent / f"{PREFIX}{secrets.token_hex(5)}")

    def make_folder_at(self, folder: Path) -> None:
        """At a path that an earlier run has listed too. It is locked until we exit, so that `clean` leaves it."""
        host.lock(os.open(self._make(folder), os.O_RDONLY))

    def _make(self, folder: Path) -> Path:
        self._note(folder=str(folder))  # first, so that no moment exists at which it is made but not listed
        folder.mkdir(mode=0o700, parents=True)
        return folder

    @contextmanager
    def temporary_folder(self) -> Iterator[Path]:
        folder = self.make_folder()
        try:
            yield folder
        finally:
            remove_folder(folder)


def temp_folder() -> Path:
    # Not tempfile.gettempdir: it writes a trial file, which a kill at that moment would leave unlisted.
    folder = os.environ.get("TMPDIR", "")
    return Path(folder if os.access(folder, os.W_OK) else host.temp_folder()).resolve()


@contextmanager
def unstored_run() -> Iterator[tuple[Ledger, Path]]:
    """Yield a ledger and a temporary folder that holds it, so that `clean` can tidy up if this command is killed."""
    ledger = Ledger()
    with ledger.temporary_folder() as folder, closing(ledger):
        ledger.open(folder)
        yield ledger, folder


def remove_folder(folder: Path) -> None:
    """Follows no symlink, and gets past folders that the app made read-only or nested too deep for Python."""
    if folder.is_symlink():
        folder.unlink()
        return
    with suppress(OSError, RecursionError):
        shutil.rmtree(folder)
    if os.path.lexists(folder):
        host.force_remove(folder)
