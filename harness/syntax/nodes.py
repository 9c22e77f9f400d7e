"""Represents a scenario as a tree of nodes that know their place in the file, and reports mistakes at those places."""

import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from harness.errors import Misuse
from harness.record.secrets import hidden_in_yaml, without_typed_in_yaml
from harness.wording import clip, plural

_LOOK_ALIKES = {
    "\u00a0": "a no-break space, which YAML does not take for a space",
    "\u3000": "a full-width space, which YAML does not take for a space",
    "\uff1a": "a full-width colon, which YAML does not take for a colon",
    "\u2013": "an en dash, which YAML does not take for a hyphen",
}


@dataclass(frozen=True)
class Source:
    """Holds the name and the lines of a scenario file, so that messages can quote them."""

    name: str
    lines: tuple[str, ...] = field(default=(), compare=False, repr=False)
    is_saved: bool = field(default=False, compare=False)
    """Whether the text comes from a saved crash state."""
    folder: Path | None = field(default=None, compare=False)
    """The value of `$here` in a file that the scenario extends. This is None for the scenario's own file."""


@dataclass(frozen=True)
class Place:
    """Identifies a line and column in a scenario."""

    source: Source
    line: int = 0
    """Lines count from 1. The line is 0 for a value that came from Python code."""
    column: int = 0

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}" if self.line else self.source.name

    @property
    def extended_file(self) -> str | None:
        """Return the name of this place's file if the scenario extends that file. For its own file, return None."""
        return self.source.name if self.source.folder else None

    @property
    def text(self) -> str | None:
        """Return the line for a message to quote. Text that a step types is left out, as it may be a password."""
        lines = self.source.lines
        return without_typed_in_yaml(lines[self.line - 1]) if 0 < self.line <= len(lines) else None


@dataclass(frozen=True)
class Scalar:
    """Represents a single YAML value as text. The type of its field decides later what the text means."""

    text: str
    place: Place
    plain: bool = True
    """Whether the value was written without quotes."""

    @property
    def is_blank(self) -> bool:
        return self.plain and not self.text


@dataclass(frozen=True)
class Items:
    """Represents a YAML list."""

    items: list["Node"]
    place: Place


@dataclass(frozen=True)
class Pairs:
    """Represents a YAML mapping."""

    pairs: list[tuple[Scalar, "Node"]]
    place: Place
    flow: bool = False
    """Whether the mapping was written in braces, where a comma ends a value."""

    def get(self, name: str) -> "Node | None":
        return next((value for key, value in self.pairs if key.text == name), None)


Node: TypeAlias = Scalar | Items | Pairs


def from_value(value: object, place: Place) -> Node:
    """Convert Python data to the nodes that the same data would give in a YAML file."""
    if isinstance(value, Mapping):
        return Pairs([(Scalar(str(key), place), from_value(item, place)) for key, item in value.items()], place)
    if isinstance(value, list | tuple):
        return Items([from_value(item, place) for item in value], place)
    if isinstance(value, str | os.PathLike):
        return Scalar(str(value), place, plain=False)
    return Scalar("" if value is None else str(value).lower(), place)


def show(node: Node) -> str:
    """Format a node on one line, much as it was typed."""
    if isinstance(node, Scalar):
        return node.text.strip().replace("\n", "⏎")
    if isinstance(node, Items):
        return f"[{', '.join(map(show, node.items))}]"
    return "{" + ", ".join(f"{key.text}: {show(value)}" for key, value in node.pairs) + "}"


def describe(node: Node) -> str:
    """Return a few words that name a node in an error message, such as "a list"."""
    if isinstance(node, Scalar):
        return "nothing" if node.is_blank else repr(clip(node.text, 60))
    return "a list" if isinstance(node, Items) else "a mapping"


@dataclass(frozen=True)
class Mistake:
    place: Place
    message: str
    hint: str | None = None

    def __str__(self) -> str:
        lines = [f"{self.place}: {self.message}"]
        if (text := self.place.text) is not None:
            lines.append(f"{self.place.line:>5} | {clip(hidden_in_yaml(text), 200)}")
            if self.place.column < 200:
                lines.append(f"      | {' ' * self.place.column}^")
            for character, name in _LOOK_ALIKES.items():
                if character in text:
                    lines.append(f"      note: this line holds {name} (U+{ord(character):04X})")
        if self.hint:
            lines.append(f"      hint: {self.hint}")
        return "\n".join(lines)


class Mistakes(Misuse):
    """Reports every mistake that was found, so that the user can fix them all at once."""

    def __init__(self, found: Iterable[Mistake]) -> None:
        self.found = sorted(dict.fromkeys(found), key=lambda each: (each.place.source.name, each.place.line))
        count = f"\n\n{plural(len(self.found), 'mistake')}" if len(self.found) > 1 else ""
        super().__init__("\n\n".join(map(str, self.found)) + count)

    def listed(self) -> list[dict[str, object]]:
        return [
            {
                "file": each.place.source.name,
                "line": each.place.line or None,
                "message": each.message,
                "hint": each.hint,
            }
            for each in self.found
        ]


def mistake(at: Node, message: str, hint: str | None = None) -> Mistakes:
    """Return the exception that reports one mistake at a node."""
    return Mistakes([Mistake(at.place, message, hint)])


class Collector:
    """Collects mistakes so that validation can continue after each, and raises them together at the end."""

    def __init__(self) -> None:
        self.found: list[Mistake] = []

    def add(self, at: Node, message: str, hint: str | None = None) -> None:
        self.found.append(Mistake(at.place, message, hint))

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except Mistakes as mistakes:
            self.found += mistakes.found

    def finish(self) -> None:
        if self.found:
            raise Mistakes(self.found)


def closest(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that `word` is most likely a misspelling of, or None."""
    return next(iter(difflib.get_close_matches(word[:100].lower(), list(known), n=1, cutoff=0.7)), None)


def suggest(word: str, known: Iterable[str], what: str) -> str:
    """Return a hint for an unknown word: the closest known word, or else the list of all known words."""
    names = sorted(known)
    close = closest(word, names)
    return f"did you mean {close!r}?" if close else f"{what}: {', '.join(names)}"
