"""The files that a record names. A record is input, so what it names is believed only inside its folder."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import force_setattr

from harness.record.run import Attachment, Failure, Run
from harness.record.sweep import Finding

PRIVATE = "private"


def inside(folder: Path, relative: str) -> Path | None:
    """The real path, if it exists and no `..` or link leads out of the folder."""
    try:
        path = (folder / relative).resolve(strict=True)
    except (OSError, RuntimeError, ValueError):
        return None
    return path if folder.resolve() in path.parents else None


def locate(folder: Path, attachment: Attachment) -> Path | None:
    """The file, if a report may show what it holds."""
    path = inside(folder, attachment.path)
    if not path or not path.is_file() or attachment.private or attachment.kind == "dump":
        return None
    return None if PRIVATE in path.relative_to(folder.resolve()).parts else path


def _case_holders(run: Run) -> Iterator[Failure | Finding]:
    for result in run.scenarios:
        yield from result.failures + result.expected_failures
        yield from result.sweep.findings if result.sweep else []


def _saved_state(run: Run, folder: Path, case: str) -> Path | None:
    """Relative to the run's folder. The record has the path where it was saved, maybe on another machine."""
    state = inside(folder, case.rpartition(f"{run.id}/")[2])
    return state.relative_to(folder.resolve()) if state and state.is_dir() else None


def follow_move(run: Run, folder: Path) -> None:
    """Make the record's saved states point at where its folder now is."""
    for holder in _case_holders(run):
        state = _saved_state(run, folder, holder.case) if holder.case else None
        if state and holder.case and os.path.realpath(holder.case) != os.path.realpath(folder / state):
            force_setattr(holder, "case", str(folder / state))


def transfer(run: Run, source: Path, target: Path, part: str) -> None:
    """Copy what the record names into `part` of another run's folder, and make the record name the copies."""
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
    """Reading a pipe or a device might never end."""
    paths = (Path(folder, name) for name in names)
    return [path.name for path in paths if not (path.is_symlink() or path.is_dir() or path.is_file())]
