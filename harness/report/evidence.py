"""Finds and copies the files that a run's record names.

A record may come from anywhere, so a path in it is used only if it stays inside the run's folder.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import force_setattr

from harness.record.run import Attachment, Failure, Run
from harness.record.sweep import Finding

PRIVATE = "private"


def inside(folder: Path, relative: str) -> Path | None:
    """Return the real path of `relative` in the folder, or None if it does not exist or leads outside the folder."""
    try:
        path = (folder / relative).resolve(strict=True)
    except (OSError, RuntimeError, ValueError):
        return None
    return path if folder.resolve() in path.parents else None


def locate(folder: Path, attachment: Attachment) -> Path | None:
    """Return the attachment's file, or None if it is missing or may hold private data that a report must not show."""
    path = inside(folder, attachment.path)
    if not path or not path.is_file() or attachment.private or attachment.kind == "dump":
        return None
    return None if PRIVATE in path.relative_to(folder.resolve()).parts else path


def _case_holders(run: Run) -> Iterator[Failure | Finding]:
    """Yield the failures and findings, each of which may name a saved state in its `case`."""
    for result in run.scenarios:
        yield from result.failures + result.expected_failures
        yield from result.sweep.findings if result.sweep else []


def _saved_state(run: Run, folder: Path, case: str) -> Path | None:
    """Return the path of a saved state relative to the run's folder, or None if it is not there.

    `case` is the path at which the state was first saved, perhaps on another machine.
    """
    state = inside(folder, case.rpartition(f"{run.id}/")[2])
    return state.relative_to(folder.resolve()) if state and state.is_dir() else None


def follow_move(run: Run, folder: Path) -> None:
    """Update the paths of the record's saved states, in case the run's folder has been moved."""
    for holder in _case_holders(run):
        state = _saved_state(run, folder, holder.case) if holder.case else None
        if state and holder.case and os.path.realpath(holder.case) != os.path.realpath(folder / state):
            force_setattr(holder, "case", str(folder / state))


def transfer(run: Run, source: Path, target: Path, part: str) -> None:
    """Copy the files that the record names from `source` into `target / part`, and make the record name the copies."""
    root = source.resolve()

    def place_for(relative: Path) -> Path:
        for parent in reversed(Path(part, relative).parents):
            (target / parent).mkdir(mode=0o700 if parent.name == PRIVATE else 0o777, exist_ok=True)
        return target / part / relative

    def copy_file(path: str) -> str:
        file = inside(source, path)
        if not file or not file.is_file():
            return f"{part}/missing/{Path(path).name}"
        shutil.copyfile(file, place_for(file.relative_to(root)))
        return str(part / file.relative_to(root))

    for result in run.scenarios:
        for attachment in result.attachments:
            attachment.path = copy_file(attachment.path)
    for row in run.gate.gates if run.gate else []:
        row.files = [copy_file(path) for path in row.files]
    for holder in _case_holders(run):
        state = _saved_state(run, source, holder.case) if holder.case else None
        if state and root / state not in target.resolve().parents:
            if not (copy := place_for(state)).exists():
                shutil.copytree(root / state, copy, symlinks=True, ignore=_special_files)
            force_setattr(holder, "case", str(copy))


def _special_files(folder: str, names: list[str]) -> list[str]:
    """Return the names of pipes, sockets and devices, which are not copied because reading them might never end."""
    paths = (Path(folder, name) for name in names)
    return [path.name for path in paths if not (path.is_symlink() or path.is_dir() or path.is_file())]
