"""Starts a release on a changed copy of the sandbox's data, and then puts the data back."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.data.contents import StoredData
from harness.data.files import DATA_FOLDERS
from harness.gate.run.follow_on import run_follow_on
from harness.gate.upgrade.releases import Release, turn_of
from harness.process.ledger import remove_folder
from harness.runner.loading.scenario import Scenario
from harness.runtime.context import RunContext

_MAY_LIST = stat.S_IRUSR | stat.S_IXUSR


def _copy_data(source: Path, target: Path) -> None:
    def copy_file(file: str, to: str) -> None:
        if os.path.isfile(file) and os.access(file, os.R_OK):  # A socket or a pipe holds no data.
            shutil.copy2(file, to)

    def unlock_subfolders(folder: str, names: list[str]) -> list[str]:
        """Make the subfolders readable until the copy is made, and then give them and their copies the old mode."""
        for path in (Path(folder, name) for name in names):
            if stat.S_ISDIR(mode := path.lstat().st_mode) and ~mode & _MAY_LIST:
                path.chmod(mode | _MAY_LIST)
                locking.callback(path.chmod, mode)
                locking.callback((target / path.relative_to(source)).chmod, mode)
        return []

    with ExitStack() as locking:
        for name in DATA_FOLDERS:
            shutil.copytree(
                source / name,
                target / name,
                symlinks=True,
                ignore=unlock_subfolders,
                copy_function=copy_file,
                dirs_exist_ok=True,
            )


def _remove_data(root: Path) -> None:
    """Empty the sandbox's `data` and `home`. A symbolic link is removed, and never followed."""
    for path in [path for name in DATA_FOLDERS for path in (root / name).iterdir()]:
        if path.is_dir():
            remove_folder(path)
        else:
            path.unlink()


class DataCopy:
    """A snapshot of the sandbox's data. Make it only while no process of the app is running."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._root = context, context.sandbox.root
        self._folder = Path(tempfile.mkdtemp(prefix="data-", dir=context.sandbox.scratch))
        _copy_data(self._root, self._folder)

    def restore(self) -> None:
        _remove_data(self._root)
        _copy_data(self._folder, self._root)

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """Put this copy back into the sandbox if the block ends normally, and then delete the copy."""
        yield
        self.restore()
        remove_folder(self._folder)

    def try_release(
        self, release: Release, change: Callable[[Path], object], *, makes_data: bool = False
    ) -> StoredData | None:
        """Restore this copy of the data, apply `change` to it, and then start and stop the release.

        With `makes_data`, the release first performs the user's scenario. Return the data that the release leaves, or
        None if the release failed.
        """
        left = []

        def test(_: Scenario, context: RunContext) -> None:
            with turn_of(release, context) as turn:
                if makes_data and release.user_steps:
                    turn.leave_data()
                    turn.stop()
                left.append(turn.visit()[1])

        with DataCopy(self._context).restoring():
            self.restore()
            change(self._root)
            result = run_follow_on(self._context, release.scenario, test)
        return None if result.failures else left[0]
