"""Converts Python values into the nodes that a scenario file would give, each placed at the caller's line."""

import inspect
import itertools
import linecache
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from types import FrameType

from harness.syntax.nodes import Items, Mistake, Mistakes, Node, Pairs, Place, Scalar, Source
from harness.syntax.variables import literal

_MACHINERY = ("harness", "crash_harness_pytest", "contextlib")
_serials = itertools.count()


@dataclass(frozen=True)
class _UniquePlace(Place):
    """A position in the caller's source code that compares unequal to every other.

    The run identifies each step by its position, and one line of Python can run many steps.
    """

    serial: int = field(default_factory=_serials.__next__)


def _callers() -> list[FrameType]:
    frames, frame = [], inspect.currentframe()
    while frame:
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _MACHINERY:
            frames.append(frame)
        frame = frame.f_back
    return frames


def calling_file() -> str:
    return _callers()[0].f_code.co_filename


def read_source(file: str) -> Source:
    return Source(file, tuple(line.rstrip("\n") for line in linecache.getlines(file)))


def calling_place(source: Source) -> Place:
    """Return the line of `source` from which the current call came, or line 0 if it came from elsewhere."""
    line = next((frame.f_lineno for frame in _callers() if frame.f_code.co_filename == source.name), 0)
    text = Place(source, line).text or ""
    return _UniquePlace(source, line, len(text) - len(text.lstrip()))


def to_node(value: object, at: Place, *, none: str = "") -> Node:
    """Convert a Python value into a scenario node at this place. `none` is the text that stands for None.

    The keys `from_`, `for_` and `not_` lose their underscore, which only Python needs.
    """
    place = _UniquePlace(at.source, at.line, at.column)
    match value:
        case Mapping():
            pairs = [
                (Scalar(_key(key), place), to_node(item, at, none="null" if key == "equals" else none))
                for key, item in value.items()
            ]
            return Pairs(pairs, place)
        case list() | tuple():
            return Items([to_node(item, at, none=none) for item in value], place)
        case str():
            return Scalar(value, place, plain=False)
        case os.PathLike():
            return Scalar(literal(os.fsdecode(value)), place, plain=False)
        case re.Pattern(pattern=str(pattern)):
            return Scalar(_inline_flags(value.flags) + pattern, place, plain=False)
        case timedelta():
            return Scalar(f"{value.total_seconds()}s", place)
        case int() | float():
            return Scalar(str(value).lower(), place)
        case None:
            return Scalar(none, place)
    message = f"a value of type {type(value).__name__} cannot be part of a step"
    raise Mistakes([Mistake(place, message, "use text, numbers, paths, lists and dicts")])


def _key(key: object) -> str:
    return str(key).removesuffix("_") if key in ("from_", "for_", "not_") else str(key)


def _inline_flags(flags: int) -> str:
    known = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
    letters = "".join(letter for letter, flag in known.items() if flags & flag)
    return f"(?{letters})" if letters else ""
