"""Checks on files as they are now."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.checks import formats
from harness.checks.base import Check
from harness.checks.queries import Queried
from harness.errors import Failed, Unknown
from harness.live.context import Context
from harness.sandbox.listing import digest
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, GLOB, PATH, SIZES, TEXT, choice, typed
from harness.units import AT_LEAST_ONE, clip, plural, show_size, some

PARSE_LIMIT = 256 << 20
_BLOCK = 1 << 20


def _sha256(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise ValueError("a SHA-256 is 64 hexadecimal digits")
    return text.lower()


def require_regular(path: Path, name: str) -> None:
    """Opening a FIFO would block for ever."""
    if not path.is_file():
        what = "is a folder" if path.is_dir() else "is not a regular file" if path.exists() else "is missing"
        raise Failed(f"{name} {what}")


def judge_each(paths: list[Path], context: Context, judge: Callable[[Path, str], object]) -> None:
    """Fail with the first bad file, and name the other bad ones."""
    faults: list[tuple[str, Failed]] = []
    for path in paths:
        name = context.sandbox.show(path)
        try:
            judge(path, name)
        except FileNotFoundError:
            faults.append((name, Failed(f"{name} vanished while it was being read")))
        except Failed as fault:
            faults.append((name, fault))
    if faults:
        (_, first), *others = faults
        also = f" (also bad: {some([name for name, _ in others])})" if others else ""
        raise type(first)(first.message + also, expected=first.expected, actual=first.actual)


def _blocks(path: Path, name: str, deadline: float) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            if time.monotonic() > deadline:
                raise Unknown(f"ran out of time reading {name}; raise the step's timeout")
            yield block


class File(Check, Queried):
    """That many paths match, and each is as described."""

    file = argument(GLOB)
    count = option(COUNTS, "Default: `1..`; 0 for none.", AT_LEAST_ONE)
    size = option(SIZES, "Its length.")
    sha256 = option(typed("a SHA-256", _sha256), "Its digest.")
    contains = option(TEXT, "Text in it.")
    same_as = option(PATH, "Another file with the same bytes.")
    parses = option(choice(*formats.PARSERS), "It is whole in this format. A `query` reads YAML and TOML too.")

    def validate(self) -> None:
        if (self.query or self.equals) and self.parses not in (None, *formats.DATA_FORMATS):
            raise ValueError(f"query and equals cannot read {self.parses}")

    def judge(self, context: Context) -> str:
        paths = self.file.find(context.sandbox.data)
        if self.count.low > 0:  # a dangling link is no file, yet it is not nothing either
            paths = [path for path in paths if os.path.exists(path)]
        if len(paths) not in self.count:
            names = [context.sandbox.show(path) for path in paths]
            raise Failed(
                f"{plural(len(paths), 'file matches', 'files match')} {context.sandbox.show(str(self.file))}",
                expected=str(self.count),
                actual=some(names) or "none",
            )
        wanted = (self.size, self.sha256, self.contains, self.same_as, self.parses, self.query, self.equals)
        if any(each is not None for each in wanted):
            judge_each(paths, context, lambda path, name: self._judge_one(path, name, context))
        return plural(len(paths), "file")

    def _judge_one(self, path: Path, name: str, context: Context) -> None:
        require_regular(path, name)
        size, deadline = path.stat().st_size, context.clock.patience()
        if self.size and size not in self.size:
            raise Failed(f"{name} has {plural(size, 'byte')}", expected=str(self.size), actual=show_size(size))
        if self.sha256:
            hasher = hashlib.sha256()
            for block in _blocks(path, name, deadline):
                hasher.update(block)
            if hasher.hexdigest() != self.sha256:
                raise Failed(f"{name} has another SHA-256", expected=self.sha256, actual=hasher.hexdigest())
        if self.contains and not _holds(_blocks(path, name, deadline), self.contains.encode(errors="surrogateescape")):
            beginning = next(_blocks(path, name, deadline), b"")[:300].decode(errors="replace")
            raise Failed(f"{name} lacks {clip(self.contains, 80)!r}", expected=self.contains, actual=repr(beginning))
        if self.same_as:
            self._compare(path, name, context.path(self.same_as), context)
        if self.parses or self.query or self.equals:
            if size > PARSE_LIMIT:
                raise Unknown(f"{name} is past the limit of {show_size(PARSE_LIMIT)} for parsing")
            self._parse(path, name)

    def _compare(self, path: Path, name: str, other: Path, context: Context) -> None:
        other_name = context.sandbox.show(other)
        if not other.is_file():
            raise Unknown(f"there is no file {other_name} to compare {name} with", final=False)
        ours, theirs = path.stat().st_size, other.stat().st_size
        deadline = context.clock.patience()
        if ours != theirs or digest(str(path), ours, deadline) != digest(str(other), theirs, deadline):
            actual = "other bytes" if ours == theirs else plural(ours, "byte")
            raise Failed(f"{name} differs from {other_name}", expected=plural(theirs, "byte"), actual=actual)

    def _parse(self, path: Path, name: str) -> None:
        if not self.parses:
            self.judge_text(name, path.read_text(encoding="utf-8-sig", errors="replace"))
            return
        try:
            data = formats.PARSERS[self.parses](path)
        except (PermissionError, MemoryError, ImportError):
            raise
        except Exception as error:  # each library has its own ways of saying "corrupt"
            raise Failed(f"{name} is not valid {self.parses}: {clip(formats.why(error), 160)}") from None
        self.judge_data(name, data)


def _holds(blocks: Iterator[bytes], wanted: bytes) -> bool:
    carried = b""
    for block in blocks:
        if wanted in carried + block:
            return True
        carried = (carried + block)[-len(wanted) :]
    return False
