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
"""The longest TMPDIR, in bytes, that leaves room for the Unix socket that Chromium creates below it. On macOS, the path
of a socket may have at most 104 bytes.
"""


class Ledger:
    """Lists the folders and processes of one run in a file, so that `clean` can remove them if the harness is killed.

    Before `open` is called, a ledger can make folders, but lists nothing.
    """

    def __init__(self) -> None:
        self._file: int | None = None
        self._supervisors: set[int] = set()

    def open(self, run_folder: Path) -> None:
        """Create the ledger's file, and lock it to show that the run is active.

        The harness's own pid is listed too, so that an active run can be recognised on a file system that has no locks.
        """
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
            with suppress(OSError):  # A full disk must not stop the clean-up.
                os.write(self._file, json.dumps(entry).encode() + b"\n")

    def note_process(self, pid: int, role: str) -> None:
        if self._file is not None and (born := host.birthmark(pid)):
            self._note(pid=pid, role=role, born=born)

    def note_supervisor(self, pid: int) -> None:
        """List a supervisor, unless it is already listed for an earlier command."""
        if pid not in self._supervisors:
            self._supervisors.add(pid)
            self.note_process(pid, "supervisor")

    def make_folder(self, *, short: bool = False) -> Path:
        """Make a temporary folder that only the user can enter.

        With `short`, the folder's path is short enough for a Unix socket to be created below it.
        """
        parent = temp_folder()
        if short and len(os.fsencode(parent)) > _LONGEST_PARENT:
            parent = Path(host.temp_folder()).resolve()
        return self._make(parent / f"{PREFIX}{secrets.token_hex(5)}")

    def make_folder_at(self, folder: Path) -> None:
        """Make a folder at a path that an earlier run also used.

        The folder stays locked until the harness exits, so that `clean` does not remove it as a leftover of that run.
        """
        host.lock(os.open(self._make(folder), os.O_RDONLY))

    def _make(self, folder: Path) -> Path:
        # List the folder before making it, so that a kill between the two cannot leave an unlisted folder.
        self._note(folder=str(folder))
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
    # `tempfile.gettempdir` writes a trial file, and a kill at that moment would leave the file behind, unlisted.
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
    """Remove a folder without following symbolic links, even if parts of it are read-only or very deeply nested.

    Raise OSError and remove nothing if something is mounted in the folder, because the files there are not ours.
    """
    if folder.is_symlink():
        folder.unlink()
        return
    if places := host.mount_points_in(folder):
        raise OSError(f"cannot remove {folder}: something is mounted at {places[0]}; unmount it first")
    with suppress(OSError, RecursionError):
        shutil.rmtree(folder)
    if os.path.lexists(folder):
        host.force_remove(folder)
