"""Defines the steps that write, copy, damage and take snapshots of files. They change nothing outside the sandbox."""

import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import FailureCause, Misuse, SawNothing, Unknown
from harness.process.ledger import remove_folder
from harness.record.run import StepResult
from harness.runtime.context import RunContext
from harness.steps.base import NEVER_WAITS, Pace, Step
from harness.syntax.forms import option, required
from harness.syntax.globs import walk
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.readers import FLAG, GLOB, NAME, PATH, SIZE, TEXT
from harness.syntax.reading import choice, list_of, non_empty
from harness.syntax.variables import Variables
from harness.wording import some

_BLOCK = 1 << 20


def _destination(path: Path | str, context: RunContext) -> Path:
    """Return the real path of a file that is safe to write, after creating its parent folders."""
    real = context.sandbox.writable(path)
    if real.exists() and not real.is_file():
        raise Unknown(f"cannot write {context.sandbox.show(real)}: it is not a regular file")
    real.parent.mkdir(parents=True, exist_ok=True)
    _refuse_outside_hard_link(real, context)
    return real


def _removable(path: Path, context: RunContext) -> Path:
    """Return the path to delete, if that is safe. A link in the sandbox is deleted itself, wherever it leads."""
    if context.sandbox.holds(path.parent) and path.is_symlink():
        context.sandbox.refuse_mounted(path.parent.resolve())
        return path
    return context.sandbox.writable(path)


def _refuse_outside_hard_link(path: Path, context: RunContext) -> None:
    """Raise Misuse if the file has a hard link outside the sandbox, because a write would change that file too."""
    if path.exists() and (info := path.stat()).st_nlink > 1:
        inside = sum(entry.inode() == info.st_ino for entry in walk(str(context.sandbox.root)))
        if inside < info.st_nlink:
            raise Misuse(
                f"refusing to change {context.sandbox.show(path)}: it is a hard link to a file outside the sandbox"
            )


@contextmanager
def _temporarily_writable(path: Path) -> Iterator[None]:
    """Make a file writable during the block. Real disk damage also hits read-only files, such as git's objects."""
    mode = path.stat().st_mode
    path.chmod(mode | stat.S_IRUSR | stat.S_IWUSR)
    try:
        yield
    finally:
        path.chmod(mode)


class Write(Step):
    """Writes a file, and creates its parent folders."""

    gives_time = False
    changes_files = True
    pace = Pace.WORKS_ON_HELD_APP
    ignores = (NEVER_WAITS,)

    write = argument(PATH)
    text = option(TEXT, "The file's content. Default: empty.", "")

    def perform(self, context: RunContext, record: StepResult) -> None:
        _destination(self.write, context).write_bytes(self.text.encode(errors="surrogateescape"))


class Copy(Step):
    """Copies a file or a folder into the sandbox. Links inside a folder stay links."""

    gives_time = False
    changes_files = True
    pace = Pace.WORKS_ON_HELD_APP
    ignores = (NEVER_WAITS,)

    copy = argument(PATH)
    to = option(
        PATH,
        "The destination. If it is a folder or ends in `/`, a file is copied into it. A folder is merged with an "
        "existing one. Default: the source's name, in `$data`.",
    )

    def perform(self, context: RunContext, record: StepResult) -> None:
        source = context.path(self.copy)
        target = context.path(self.to or source.name)
        if source.is_dir():
            if context.sandbox.writable(target).is_relative_to(source.resolve()):
                raise Misuse(f"cannot copy {context.sandbox.show(source)} into itself")
            _copy_folder(source, target, context)
        elif source.is_file():
            into_folder = target.is_dir() or (self.to or "").endswith("/")
            _copy_file(source, target / source.name if into_folder else target, context)
        else:
            raise Unknown(f"there is no file or folder {context.sandbox.show(source)} to copy")


def _copy_file(source: Path, target: Path, context: RunContext) -> None:
    real = _destination(target, context)
    context.meanwhile()
    shutil.copy2(source, real)
    # The source is often read-only, but the app expects to be able to write its own files.
    real.chmod(real.stat().st_mode | stat.S_IWUSR)


def _copy_folder(source: Path, target: Path, context: RunContext) -> None:
    context.sandbox.writable(target).mkdir(parents=True, exist_ok=True)
    for entry in walk(str(source)):
        copy = target / Path(entry.path).relative_to(source)
        if entry.is_symlink():
            link = context.sandbox.writable(copy.parent) / copy.name
            link.unlink(missing_ok=True)
            link.symlink_to(os.readlink(entry.path))
        elif entry.is_dir():
            context.sandbox.writable(copy).mkdir(exist_ok=True)
        elif entry.is_file():
            _copy_file(Path(entry.path), copy, context)


class Damage(Step):
    """Damages files, as a crash or a bad disk might. Each glob must find something to damage."""

    gives_time = False
    changes_files = True

    damage = argument(non_empty(list_of(GLOB), "a glob"))
    how = required(
        choice("empty", "truncate", "zero", "garbage", "delete"),
        "The kind of damage. `zero` and `garbage` keep the file's length.",
    )
    bytes_ = option(SIZE, "How much `truncate` takes off the end. Default: half.")
    any_ = option(FLAG, "Allows some of the globs to find nothing to damage.", False)

    ignores = (
        Ignored("bytes", when=lambda step: step.how != "truncate", why="`bytes` goes only with `how: truncate`"),
        Ignored(
            "timeout",
            when=lambda step: step.how != "garbage",
            depends_on="how",
            why="only `how: garbage` has a time limit; remove `timeout`",
        ),
        Ignored("any", when=lambda step: len(step.damage) < 2, why="`any` goes only with several globs"),
    )

    def validate(self) -> None:
        if self.bytes_ == 0:
            raise ValueError("`bytes` must be at least 1, or nothing would be damaged")

    def perform(self, context: RunContext, record: StepResult) -> None:
        sandbox = context.sandbox
        found = {sandbox.show(str(glob)): glob.find(sandbox.data) for glob in self.damage}
        paths = [path for matches in found.values() for path in matches]
        # All paths are validated before any file is damaged.
        if self.how == "delete":
            paths = [_removable(path, context) for path in paths]
        else:
            paths = [_destination(path, context) for path in paths if path.is_file()]
        if not paths:
            raise _nothing_to_damage(f"no file matches {some(list(found), 3)}")
        if self.how != "delete" and not any(path.stat().st_size for path in paths):
            raise _nothing_to_damage(f"every matching file is empty: {some([sandbox.show(path) for path in paths], 3)}")
        idle = [glob for glob, matches in found.items() if not any(map(self._can_damage, matches))]
        # In a sweep or a `repeat`, it is enough for each glob to find something once.
        for glob in [] if self.any_ else found:
            complaint = f"nothing to damage: {glob} matched no file with content; to allow that, add any: true"
            context.coverage.need(self.place, complaint, seen=glob not in idle)
        for path in reversed(dict.fromkeys(paths)):
            self._damage(path, context)
        record.detail = some([sandbox.show(path) for path in dict.fromkeys(paths)], 3)
        if idle:
            record.detail += f"; nothing matches {some(idle, 3)}"

    def _can_damage(self, path: Path) -> bool:
        return self.how == "delete" or (path.is_file() and path.stat().st_size > 0)

    def _damage(self, path: Path, context: RunContext) -> None:
        if self.how == "delete":
            if path.is_dir() and not path.is_symlink():
                remove_folder(path)
            else:
                path.unlink(missing_ok=True)
            return
        size = path.stat().st_size
        with _temporarily_writable(path), path.open("r+b") as file:
            if self.how == "truncate":
                file.truncate(size // 2 if self.bytes_ is None else max(size - self.bytes_, 0))
            elif self.how == "garbage":
                deadline = context.clock.patience()
                for at in range(0, size, _BLOCK):
                    if time.monotonic() > deadline:
                        raise Unknown(f"ran out of time overwriting {context.sandbox.show(path)}")
                    context.meanwhile()
                    file.write(context.random.randbytes(min(_BLOCK, size - at)))
            else:
                file.truncate(0)
                file.truncate(size if self.how == "zero" else 0)


class Snapshot(Step):
    """Records the sandbox's files, the app's memory and the page's heap, for a later check to compare with `since`.

    Two snapshots are taken automatically: `start` after `setup`, and `crash` at the latest crash.
    """

    gives_time = False
    pace = Pace.ONLY_LOOKS

    snapshot = argument(NAME)

    def rehearse(self, variables: Variables) -> None:
        if self.snapshot in ("start", "crash"):
            raise ValueError(f"the snapshot {self.snapshot!r} is taken automatically; choose another name")
        variables.snapshots.add(self.snapshot)

    def perform(self, context: RunContext, record: StepResult) -> None:
        context.snapshots.take(self.snapshot)


def _nothing_to_damage(why: str) -> SawNothing:
    return SawNothing(f"nothing to damage: {why}", cause=FailureCause.NOTHING_TO_DAMAGE)
