"""A sweep with no scenario: one command, in a copy of a folder."""

import os
import random
import re
import shutil
import stat
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from harness import trace
from harness.errors import Misuse, Unknown
from harness.process import ledger
from harness.record.verdict import Verdict
from harness.sweep.disk.blocks import FileStore
from harness.sweep.model.content import EMPTY
from harness.sweep.model.history import Survey
from harness.sweep.model.image import Entry, Image
from harness.sweep.record.recorder import Recording
from harness.sweep.recover.recovery import Recovery
from harness.syntax.variables import literal
from harness.units import show_size, some

_PER_NAME = 512
"""What a name counts for against `--max-copy`, so that a million empty files are refused too."""


def _contents(folder: Path, skipped: Collection[Path]) -> Iterator[os.DirEntry[str]]:
    folders = [str(folder)]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in list(entries):
                if Path(entry.path) in skipped or re.fullmatch(rf"{ledger.PREFIX}[0-9a-f]{{10}}", entry.name):
                    continue
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)


def vet(folder: Path, skipped: Collection[Path], most: int) -> None:
    """Refuse a folder that a copy would not keep the command away from, or that is too large to copy."""
    if Path.home().resolve().is_relative_to(folder):
        what = "the root of the file system" if folder == folder.parent else "your home folder, or holds it"
        raise Misuse(f"refusing to copy {folder}: it is {what}; name a smaller one with --from")
    size = names = 0
    try:
        for entry in _contents(folder, skipped):
            if entry.is_symlink() and not Path(target := os.path.realpath(entry.path)).is_relative_to(folder):
                raise Misuse(f"refusing to copy {folder}: the link {entry.path} leads outside it, to {target}")
            size, names = size + (entry.stat().st_size if entry.is_file(follow_symlinks=False) else 0), names + 1
            if size > most or names > max(most // _PER_NAME, 10_000):
                raise Misuse(
                    f"refusing to copy {folder}: it holds more than {show_size(most)}; "
                    "name a smaller one with --from, or raise --max-copy"
                )
    except OSError as error:
        raise Misuse(f"cannot read {error.filename}: {error.strerror}") from None


def copy_in(folder: Path, skipped: Collection[Path], data: Path) -> None:
    """With modes, times and links. Sockets, FIFOs and devices are left out."""
    copies: dict[tuple[int, int], Path] = {}
    folders = []
    for entry in _contents(folder, skipped):
        copy, info = data / Path(entry.path).relative_to(folder), entry.stat(follow_symlinks=False)
        if stat.S_ISDIR(info.st_mode):
            copy.mkdir()
            folders.append((entry.path, copy))
        elif stat.S_ISLNK(info.st_mode):
            target, real = os.readlink(entry.path), Path(os.path.realpath(entry.path))
            # One that leaves the folder on its way, as an absolute one does, would lead to the original.
            strays = os.path.isabs(target) or not Path(os.path.normpath(copy.parent / target)).is_relative_to(data)
            copy.symlink_to(data / real.relative_to(folder) if strays else target)
        elif twin := copies.get((info.st_dev, info.st_ino)):
            copy.hardlink_to(twin)
        elif stat.S_ISREG(info.st_mode):
            copies[info.st_dev, info.st_ino] = Path(shutil.copy2(entry.path, copy))
    for original, copy in reversed(folders):
        shutil.copystat(original, copy)


def redirected(word: str, spellings: Sequence[str]) -> str:
    """A word of the command as a scenario has it: text, but for paths into the folder, which lead into the copy."""
    names = "|".join(re.escape(spelling) for spelling in sorted(spellings, key=len, reverse=True))
    parts = re.split(rf"(?<![\w./-])(?:{names})(?=/|$|[\s'\";])", word)
    return "${data}".join(map(literal, parts))


def require_check_can_fail(check: Recovery, work: Recording, found: Survey, store: FileStore) -> None:
    """A check that holds whatever became of the files that the work changed proves nothing about them."""
    changed = {
        path for each in work.history.operations if each.kind != trace.SYNC for path in (each.path, each.subject)
    }
    files = [
        path
        for path in sorted(changed | work.history.start.changed(found.end))
        if "/" in path
        and found.end.get(path.rpartition("/")[0])
        and ((entry := found.end.get(path)) is None or entry.is_file)
    ]
    garbage = store.write(EMPTY, 0, 4096, lambda length, offset: random.Random(offset).randbytes(length))
    for content in (EMPTY, garbage, None):
        wreck: Image = found.end
        for number, path in enumerate(files):
            like = found.end.get(path) or Entry(0, stat.S_IFREG | 0o644, 0)
            wreck = wreck.put(path, content and like._replace(node=-2 - number, content=content))
        if check.run(wreck, work.past, work.past.end).verdict is Verdict.FAIL:
            return
    names = some([check.blueprint.sandbox.show(f"{check.restorer.root}/{path}") for path in files], 3)
    raise Unknown(f"--check proves nothing: it also passes with {names} emptied, overwritten with garbage, or deleted")
