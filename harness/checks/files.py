"""The `file` check tests the number and the content of files. Other checks on files share its helpers."""

import hashlib
import os
import re
import string
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import filterfalse
from pathlib import Path

from harness.checks import formats
from harness.checks.base import Check, turn_round
from harness.checks.queries import Queried
from harness.errors import Aspect, Failed, Inconclusive, SawNothing, Unknown
from harness.runtime.context import Context
from harness.runtime.decoding import doubting_absence
from harness.runtime.sandbox.listing import digest
from harness.runtime.time_limit import within_deadline
from harness.syntax.forms import option
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, GLOB, PATH, SIZES, SOME_TEXT
from harness.syntax.reading import choice, typed
from harness.units import AT_LEAST_ONE, show_size
from harness.wording import clip, plural, some

PARSE_LIMIT = 256 << 20
"""Larger files are not parsed, because parsing holds a whole file in memory."""
_BLOCK = 1 << 20
_ABOUT_CONTENT = ("size", "sha256", "contains", "same_as", "parses", "query", "equals")


def _sha256(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise ValueError("a SHA-256 is 64 hexadecimal digits")
    return text.lower()


def is_dead_link(path: Path) -> bool:
    return path.is_symlink() and not os.path.exists(path)


def require_regular(path: Path, name: str) -> None:
    """Fail unless the path is a regular file. Call this before opening a path, as opening a FIFO would block."""
    if not path.is_file():
        what = "is a folder" if path.is_dir() else "is not a regular file" if path.exists() else "is missing"
        raise Failed(f"{name} {what}" + (": it is a link to nothing" if is_dead_link(path) else ""))


def judge_each(paths: list[Path], context: Context, judge: Callable[[Path, str], object]) -> None:
    """Call `judge` for each file. Raise the first file's failure, and name the other failing files in its message.

    A file that cannot be judged makes the result UNKNOWN only if no other file fails.
    """
    faults: list[tuple[Path, Failed]] = []
    doubts: list[Unknown] = []
    for path in paths:
        name = context.sandbox.show(path)
        try:
            judge(path, name)
        except FileNotFoundError:
            faults.append((path, Inconclusive(f"{name} vanished while it was being read")))
        except Failed as fault:
            faults.append((path, fault))
        except Unknown as doubt:
            if doubt.final:
                raise
            doubts.append(doubt)
    if faults:
        (_, first), *others = faults
        also = f" (also bad: {some([context.sandbox.show(path) for path, _ in others])})" if others else ""
        parts = [
            Aspect("", message, os.path.relpath(path, context.sandbox.root), key)
            if context.mode.is_one_of_many
            else Aspect(f"{context.sandbox.show(path)} {key}", message)
            for path, fault in faults
            for key, message, *_ in fault.parts or [Aspect("", fault.message)]
        ]
        raise type(first)(first.message + also, expected=first.expected, actual=first.actual, parts=parts)
    if doubts:
        raise doubts[0]


def refute_each(paths: list[Path], context: Context, judge: Callable[[Path, str], object], title: str) -> str:
    """Require that `judge` fails for every one of the files, as `not` needs."""
    judge_each(paths, context, lambda path, name: turn_round(partial(judge, path, name), f"{title} holds of {name}"))
    return f"of none of {plural(len(paths), 'file')}"


def _blocks(path: Path, name: str, context: Context) -> Iterator[bytes]:
    """Yield a file's content in blocks, and raise Unknown if the step's time runs out."""
    deadline = context.clock.patience()
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            if time.monotonic() > deadline:
                raise Unknown(f"ran out of time reading {name}; raise the step's timeout")
            yield block
            context.meanwhile()


class File(Check, Queried):
    """Passes if the expected number of paths match the glob, and each file is as the options describe.

    `parses` sees only the damage that a format can show. Padding after the end of most binary files, for example,
    leaves them valid. It refuses NaN in JSON and a repeated key in YAML, and is UNKNOWN if it meets only empty files in
    a format that allows those. A dead link fails every option about content.
    """

    only_reads_files = True
    keeps_nothing = True

    file = argument(GLOB)
    count = option(COUNTS, "How many paths must match. Default: `1..`. Use 0 for none.", AT_LEAST_ONE)
    size = option(SIZES, "The size of each file.")
    sha256 = option(typed("a SHA-256", _sha256), "The SHA-256 digest of each file.")
    contains = option(SOME_TEXT, "Text that each file must contain.")
    same_as = option(PATH, "Another file, which must have the same bytes as each file that matches.")
    parses = option(
        choice(*formats.PARSERS),
        "Each file must be complete and valid in this format. Give it to make `query` read YAML or TOML.",
    )

    ignores = (
        Ignored(
            *_ABOUT_CONTENT,
            when=lambda check: not check.count.high,
            why="with `count: 0` there is no file; to forbid content, use the `not` check",
        ),
    )

    def validate(self) -> None:
        if (self.query or self.equals) and self.parses not in (None, *formats.DATA_FORMATS):
            raise ValueError(f"`query` and `equals` do not work on the format {self.parses}")

    def is_about(self, path: str, context: Context) -> bool:
        return bool(self.file.covering(context.sandbox.data).match(path))

    def judge(self, context: Context) -> str:
        paths, questions = self._find(context), self._questions()

        def judge_one(path: Path, name: str) -> None:
            require_regular(path, name)
            for number, question in enumerate(questions):
                try:
                    question(path, name, context)
                except Failed as fault:
                    # The key is a letter, because numbers may be left out when a failure's id is computed.
                    fault.parts = [Aspect(string.ascii_letters[number], fault.message)]
                    raise

        if questions:
            judge_each(paths, context, judge_one)
        # JSON Lines and TOML allow an empty file, which is also what a crash most often leaves.
        if questions == [self._judge_format] and paths and not any(path.stat().st_size for path in paths):
            raise SawNothing(
                f"nothing to parse: {context.sandbox.show(paths[0])} is empty; if it may be, add size: 0.."
            )
        return plural(len(paths), "file")

    def refute(self, context: Context, title: str) -> str:
        if not (questions := self._questions()):
            return super().refute(context, title)
        # `not` negates `size` or `parses` only if no other content option is given. Otherwise they must still pass.
        asked = [each for each in questions if each not in (self._judge_size, self._judge_format)] or questions[-1:]

        def require_the_rest(path: Path, name: str) -> None:
            require_regular(path, name)
            for question in questions:
                if question not in asked:
                    question(path, name, context)

        paths = self._find(context)
        judge_each(paths, context, require_the_rest)
        for question in asked:
            seen = refute_each(paths, context, partial(question, context=context), title)
        return seen

    def _find(self, context: Context) -> list[Path]:
        paths = self.file.find(context.sandbox.data)
        # A broken symlink does not count as a file that must exist, but it does make `count: 0` fail. It is returned in
        # both cases, because an option about the content of each file must fail for a broken symlink.
        counted = list(filterfalse(is_dead_link, paths)) if self.count.low > 0 else paths
        if len(counted) not in self.count:
            names = [context.sandbox.show(path) for path in counted]
            message = f"{plural(len(counted), 'file matches', 'files match')} {context.sandbox.show(str(self.file))}"
            raise Failed(
                message,
                parts=[Aspect("count", message)],
                expected=str(self.count),
                actual=some(names) or "none",
            )
        return paths

    def _questions(self) -> list[Callable[..., None]]:
        """Return the methods that test the content options which the scenario gives."""
        queried = self.query or self.equals
        asked = [
            (self.size, self._judge_size),
            (self.sha256, self._judge_digest),
            (self.contains, self._judge_contains),
            (self.same_as, self._judge_sameness),
            (self.parses and not queried, self._judge_format),
            (queried, self._judge_value),
        ]
        return [question for wanted, question in asked if wanted]

    def _judge_size(self, path: Path, name: str, context: Context) -> None:
        if self.size and (size := path.stat().st_size) not in self.size:
            raise Failed(f"{name} has {plural(size, 'byte')}", expected=str(self.size), actual=show_size(size))

    def _judge_digest(self, path: Path, name: str, context: Context) -> None:
        hasher = hashlib.sha256()
        for block in _blocks(path, name, context):
            hasher.update(block)
        if hasher.hexdigest() != self.sha256:
            raise Failed(f"{name} has another SHA-256", expected=self.sha256, actual=hasher.hexdigest())

    def _judge_contains(self, path: Path, name: str, context: Context) -> None:
        text = str(self.contains)
        if not _contains(_blocks(path, name, context), text.encode(errors="surrogateescape")):
            beginning = next(_blocks(path, name, context), b"")[:300].decode(errors="replace")
            with doubting_absence(name, _blocks(path, name, context), text):
                raise Failed(f"{name} lacks {clip(text, 80)!r}", expected=text, actual=repr(beginning))

    def _judge_sameness(self, path: Path, name: str, context: Context) -> None:
        other = context.path(str(self.same_as))
        other_name = context.sandbox.show(other)
        if not other.is_file():
            raise Unknown(f"there is no file {other_name} to compare {name} with", final=False)
        if path == other and self.file.find(context.sandbox.data) == [path]:
            raise Unknown(f"`same_as` compares {name} with itself")
        ours, theirs = path.stat().st_size, other.stat().st_size
        deadline = context.clock.patience()
        if ours != theirs or digest(str(path), ours, deadline) != digest(str(other), theirs, deadline):
            actual = "other bytes" if ours == theirs else plural(ours, "byte")
            raise Failed(f"{name} differs from {other_name}", expected=plural(theirs, "byte"), actual=actual)

    def _judge_format(self, path: Path, name: str, context: Context) -> None:
        with _parsing(path, name, context):
            self._parse(path, name, context, Failed)

    def _judge_value(self, path: Path, name: str, context: Context) -> None:
        with _parsing(path, name, context):
            if self.parses:
                self.judge_data(name, self._parse(path, name, context, Inconclusive))
            else:
                self.judge_text(name, path.read_bytes())

    def _parse(self, path: Path, name: str, context: Context, if_broken: type[Failed]) -> object:
        blocks = _blocks(path, name, context) if self.parses in formats.TEXT_FORMATS else ()
        with formats.parser_errors(name, str(self.parses), blocks, if_broken):
            return formats.PARSERS[str(self.parses)](path)


def _parsing(path: Path, name: str, context: Context) -> AbstractContextManager[None]:
    """Refuse a file that is too large to parse, and return a context manager that limits the time for parsing."""
    if path.stat().st_size > PARSE_LIMIT:
        raise Unknown(f"{name} is past the limit of {show_size(PARSE_LIMIT)} for parsing")
    return within_deadline(context.clock, f"parsing {name}")


def _contains(blocks: Iterator[bytes], wanted: bytes) -> bool:
    """Return whether the blocks contain the wanted bytes, even if the match spans two blocks."""
    carried = b""
    for block in blocks:
        if wanted in carried + block:
            return True
        carried = (carried + block)[-len(wanted) :]
    return False
