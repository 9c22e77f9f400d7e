"""Stores a run in its folder. `run.json` is always complete, and `latest` always points to a run that has one."""

import filecmp
import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from harness import __version__
from harness.errors import Misuse
from harness.process.host import host
from harness.process.ledger import Ledger
from harness.record.run import FORMAT, Run
from harness.wording import plural

RECORD = "run.json"
LATEST = "latest"
SEEDS = 1_000_000
"""Random seeds are below this number, so that they are short enough to type."""
_SAVE_INTERVAL = 2.0
"""The least number of seconds between saves of a run in progress, so that a large suite does not slow down."""
RUN_NAME = re.compile(r"(\d{8}-\d{6})-[0-9a-f]{6}")


def encode(run: Run) -> bytes:
    return msgspec.json.encode(run) + b"\n"


def write_whole(path: Path, content: bytes) -> None:
    """Write the file atomically. If the writer dies, `path` holds either the old content or the new."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _this_machine() -> str:
    return f"{host.describe(with_release=True)}, {plural(os.cpu_count() or 1, 'core')}"


class RunStore:
    """Creates the folder of a new run, and saves `run` in it. Without a seed, it picks one at random."""

    def __init__(self, out: Path, seed: int | None) -> None:
        seed = secrets.randbelow(SEEDS) if seed is None else seed
        now = datetime.now(UTC)
        name = f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        self.run = Run(id=name, seed=seed, version=__version__, started=now.isoformat(timespec="seconds"))
        self.run.machines = [_this_machine()]
        self.folder = out / name
        self.ledger = Ledger()
        self._began = time.monotonic()
        try:
            self.folder.mkdir(parents=True)
            self.save()
            self.make_latest()
        except OSError as error:
            raise Misuse(f"cannot store the run in {out}: {error.strerror}") from None

    def save(self) -> None:
        self.run.seconds = round(time.monotonic() - self._began, 3)
        self.run.judge()
        write_whole(self.folder / RECORD, encode(self.run))

    def save_now_and_then(self) -> None:
        if time.monotonic() - self._began > self.run.seconds + _SAVE_INTERVAL:
            self.save()

    def make_latest(self) -> None:
        latest = self.folder.with_name(LATEST)
        _make_room(latest)
        if not host.has_links:
            return
        draft = self.folder / ".latest.draft"
        draft.symlink_to(self.folder.name)
        draft.replace(latest)


def copy_to_latest(folder: Path) -> None:
    """Copy the finished run to `latest`, on systems where making a symbolic link needs a privilege."""
    latest = folder.with_name(LATEST)
    if not host.has_links and RUN_NAME.fullmatch(folder.name) and not latest.exists():
        draft = folder.with_name(f".{folder.name}.draft")
        with suppress(OSError):  # Another run may have done this first.
            os.rename(shutil.copytree(folder, draft), latest)
        shutil.rmtree(draft, ignore_errors=True)


def without_latest(path: Path) -> Path:
    """Return the path that a file under `latest` will have once `latest` is removed or put aside."""
    for folder in path.parents:
        if folder.name == LATEST and (folder / RECORD).is_file():
            return folder.with_name(load(folder).id) / path.relative_to(folder)
    return path


def forget_latest(out: Path) -> None:
    """Remove `latest`, so that nobody takes the previous run for the one that is about to start."""
    latest = out / LATEST
    try:
        _make_room(latest)
        latest.unlink(missing_ok=True)
    except OSError as error:
        raise Misuse(f"cannot store the run in {out}: {error.strerror}") from None


def _make_room(latest: Path) -> None:
    """Prepare for replacing `latest`. Raise `Misuse` if that would destroy something that the harness did not make."""
    with suppress(FileNotFoundError):  # `latest` does not exist, or another run has just removed it.
        if latest.is_symlink():
            is_ours = bool(RUN_NAME.fullmatch(latest.readlink().name))
        elif os.listdir(latest) if latest.is_dir() else latest.stat().st_size:
            is_ours = latest.is_dir() and _put_copy_aside(latest)
        else:
            latest.rmdir() if latest.is_dir() else latest.unlink()  # The folder or file is empty.
            return
        if not is_ours and os.path.lexists(latest):
            raise Misuse(f"--out would replace {latest}, which crash-harness did not make; name another folder")


def _put_copy_aside(latest: Path) -> bool:
    """If `latest` is a folder and not a link, move it away without losing the run in it.

    A CI cache or an archive can turn the link into such a folder. Return False if the folder holds no run.
    """
    try:
        name = load(latest).id
    except Misuse:
        return False
    original = latest.with_name(name if RUN_NAME.fullmatch(name) else "earlier")
    with suppress(FileNotFoundError):  # Another run may have done this first.
        if not os.path.lexists(original):
            latest.rename(original)
        elif not original.is_symlink() and _is_copy(latest, original):
            shutil.rmtree(latest)
        else:
            latest.rename(f"{original}-copy-{secrets.token_hex(3)}")
    return True


def _is_copy(folder: Path, original: Path) -> bool:
    names = [str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()]
    return filecmp.cmpfiles(folder, original, names, shallow=False)[0] == names


def load(path: Path) -> Run:
    """Read a run from its folder or its `run.json`."""
    file = path / RECORD if path.is_dir() else path
    try:
        content = msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=dict)
        if isinstance(later := content.get("format"), int) and later > FORMAT:
            raise Misuse(f"{file} has format {later}, and this version reads format {FORMAT}; upgrade crash-harness")
        if content.get("format") != FORMAT or not content.keys() >= {"verdict", "scenarios"}:
            raise Misuse(f"{file} is not a stored run: crash-harness did not write it")
        return msgspec.convert(content, Run)
    except OSError as error:
        raise Misuse(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Misuse(f"{file} is not a stored run: it is not UTF-8 text; if it is an archive, unpack it") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise Misuse(f"{file} is not a stored run: {error}") from None
