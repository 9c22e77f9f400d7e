"""Copies the user's folder into the sandbox, and keeps the command away from the original.

If the folder is too large, each virtual environment and `node_modules` gets a symlink instead of a copy. Confinement
blocks writes through those links. If `--allow-write` covers the user's folder, nothing would block them, so the folder
is then rejected as too large.
"""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import Misuse
from harness.process import ledger
from harness.syntax.globs import Glob
from harness.syntax.variables import literal
from harness.units import show_size
from harness.wording import some

_PER_NAME = 512
"""One file may be copied for each this many bytes of `--max-copy`, so that a million empty files are refused too."""


class Selection(NamedTuple):
    skipped: list[Path]
    lent: list[Path]
    """The skipped folders of dependencies that the copy has symlinks to."""


def _contents(folder: Path, is_skipped: Callable[[os.DirEntry[str]], bool]) -> Iterator[os.DirEntry[str]]:
    folders = [str(folder)]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in list(entries):
                if re.fullmatch(rf"{ledger.PREFIX}[0-9a-f]{{10}}", entry.name) or is_skipped(entry):
                    continue
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)


def _holds_dependencies(entry: os.DirEntry[str]) -> bool:
    is_folder = entry.is_dir(follow_symlinks=False)
    return is_folder and (entry.name == "node_modules" or os.path.exists(f"{entry.path}/pyvenv.cfg"))


def _leads_outside(entry: os.DirEntry[str], folder: Path) -> bool:
    return entry.is_symlink() and not Path(os.path.realpath(entry.path)).is_relative_to(folder)


def _repository_elsewhere(git_file: Path, folder: Path) -> str | None:
    """Return the repository that a `.git` file points to, unless a copy of the folder would have its own copy of it."""
    label, _, target = os.fsdecode(git_file.read_bytes()).strip().partition(": ")
    repository = os.path.normpath(git_file.parent / target)
    return (
        repository
        if label == "gitdir" and (os.path.isabs(target) or not Path(repository).is_relative_to(folder))
        else None
    )


def _is_interpreter(link: str) -> bool:
    """Return whether the symlink leads to a program and lies in `bin`, as a virtual environment's Python does."""
    return Path(link).parent.name == "bin" and os.path.isfile(link) and os.access(link, os.X_OK)


def select(
    folder: Path, out: Path, excluded: Sequence[str], ignored: Sequence[str], most: int, *, may_lend: bool
) -> Selection:
    """Decide what to leave out of the copy.

    Raise `Misuse` if the folder is too large, or if a command in the copy could still reach the original files.
    """
    if Path.home().resolve().is_relative_to(folder):
        what = "the root of the file system" if folder == folder.parent else "your home folder, or holds it"
        raise Misuse(f"refusing to copy {folder}: it is {what}; name a smaller one with --from")
    exclude, ignore = ([Glob(each).covering(folder) for each in globs] for globs in (excluded, ignored))

    def attempt(*, lending: bool) -> Selection | None:
        found = Selection([out], [])

        def is_skipped(entry: os.DirEntry[str]) -> bool:
            path = Path(entry.path)
            if path == out or any(glob.match(entry.path) for glob in exclude):
                found.skipped.append(path)
            elif lending and _holds_dependencies(entry):
                found.skipped.append(path)
                found.lent.append(path)
            elif entry.name == ".git" and entry.is_file() and (repository := _repository_elsewhere(path, folder)):
                raise Misuse(
                    f"refusing to copy {folder}: {path.parent} is a git worktree or submodule, and its copy would "
                    f"still use the real repository in {repository}. Sweep a clone of it; or, if the command needs no "
                    f"git, add --exclude {shlex.quote(path.relative_to(folder).as_posix())}"
                )
            elif _leads_outside(entry, folder) and not _is_interpreter(entry.path):
                if not any(glob.match(entry.path) for glob in ignore):
                    raise Misuse(
                        f"refusing to copy {folder}: the link {path} leads outside it, to {os.path.realpath(path)}; "
                        "leave it out with --exclude"
                    )
                found.skipped.append(path)
            return found.skipped[-1] == path

        size = 0
        for names, entry in enumerate(_contents(folder, is_skipped), 1):
            size += entry.stat().st_size if entry.is_file(follow_symlinks=False) else 0
            if size > most or names > max(most // _PER_NAME, 10_000):
                return None
        return found

    try:
        whole = attempt(lending=False)
        lean = None if whole else attempt(lending=True)
    except OSError as error:
        raise Misuse(f"cannot read {error.filename}: {error.strerror}") from None
    if found := whole or (lean if may_lend else None):
        return found
    large = some([str(path.relative_to(folder)) for path in lean.lent]) if lean else "some of it"
    raise Misuse(
        f"refusing to copy {folder}: it holds more than {show_size(most)}; "
        f"name a smaller one with --from, leave out {large} with --exclude, or raise --max-copy"
    )


def copy_in(folder: Path, skipped: Collection[Path], lent: Collection[Path], data: Path) -> None:
    """Copy the folder into `data`, with its modes, times and links. Sockets, FIFOs and devices are left out."""
    copies: dict[tuple[int, int], Path] = {}
    folders, left_out = [], set(map(str, skipped))
    for entry in _contents(folder, lambda entry: entry.path in left_out):
        copy, info = data / Path(entry.path).relative_to(folder), entry.stat(follow_symlinks=False)
        if stat.S_ISDIR(info.st_mode):
            copy.mkdir()
            folders.append((entry.path, copy))
        elif stat.S_ISLNK(info.st_mode):
            target, real = os.readlink(entry.path), Path(os.path.realpath(entry.path))
            # A link that is absolute, or that leaves the folder on its way, would lead to the original.
            if os.path.isabs(target) or not Path(os.path.normpath(copy.parent / target)).is_relative_to(data):
                target = str(data / real.relative_to(folder) if real.is_relative_to(folder) else real)
            copy.symlink_to(target)
        elif twin := copies.get((info.st_dev, info.st_ino)):
            copy.hardlink_to(twin)
        elif stat.S_ISREG(info.st_mode):
            copies[info.st_dev, info.st_ino] = Path(shutil.copy2(entry.path, copy))
    for path in lent:
        (data / path.relative_to(folder)).symlink_to(path)
    for original, copy in reversed(folders):
        shutil.copystat(original, copy)


def redirected(word: str, spellings: Sequence[str]) -> str:
    """Escape a word of the command for use in a scenario, and point any path into the user's folder at the copy."""
    return "${data}".join(map(literal, split_at_folder(word, spellings)))


def split_at_folder(text: str, spellings: Sequence[str]) -> list[str]:
    """Return the parts of the text that lie around each mention of the user's folder, in any of its spellings."""
    names = "|".join(re.escape(spelling) for spelling in sorted(spellings, key=len, reverse=True))
    return re.split(rf"(?<![\w./-])(?:{names})(?=/|$|[\s'\";])", text)
