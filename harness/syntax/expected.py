"""Compares a value with the `equals` option of a check.

The type of the actual value decides how `equals` is read. For example, `1.10` may be text or a number.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal, InvalidOperation

from harness.syntax.nodes import Items, Node, Pairs, Scalar, show
from harness.syntax.readers import TEXT
from harness.syntax.reading import Reader
from harness.syntax.variables import Variables
from harness.units import parse_number, parse_range
from harness.wording import clip

_MAX_SHOWN_CHARACTERS = 300
"""A message shows this much of a value, which is about three lines of a terminal."""


@dataclass(frozen=True)
class Expected:
    """Holds the value of an `equals` option as it was typed, with its variables filled in."""

    node: Node

    def __str__(self) -> str:
        quoted = isinstance(self.node, Scalar) and not self.node.plain
        return clip(show_value(self.node.text) if quoted and isinstance(self.node, Scalar) else show(self.node))

    def accepts(self, actual: object) -> bool:
        return _accepts(self.node, actual)

    def accepts_printed(self, text: str) -> bool:
        """Return whether printed text equals the expected value.

        Printed text has no type, so it is also tried as a number within a range, as JSON, and as a list of lines.
        """
        with suppress(ValueError):
            if isinstance(self.node, Scalar) and ".." in self.node.text and self.accepts(parse_number(text)):
                return True
        if isinstance(self.node, Scalar):
            return self.node.text.strip() == text
        with suppress(ValueError, RecursionError):
            if self.accepts(json.loads(text)):
                return True
        return self.accepts(text.splitlines())


def show_value(value: object) -> str:
    """Return the beginning of a value as JSON. The rest is never encoded, as YAML aliases can make a value endless."""
    text = ""
    encoder = json.JSONEncoder(ensure_ascii=False, default=str, check_circular=False, skipkeys=True)
    for piece in encoder.iterencode(value):
        if len(text := text + piece) > _MAX_SHOWN_CHARACTERS:
            break
    return clip(text, _MAX_SHOWN_CHARACTERS)


def _accepts(node: Node, actual: object) -> bool:
    if isinstance(node, Items):
        return (
            isinstance(actual, list | tuple)
            and len(actual) == len(node.items)
            and all(map(_accepts, node.items, actual))
        )
    if isinstance(node, Pairs):
        return (
            isinstance(actual, dict)
            and actual.keys() == {key.text for key, _ in node.pairs}
            and all(_accepts(value, actual[key.text]) for key, value in node.pairs)
        )
    if isinstance(actual, str):
        return node.text == actual
    # TOML has types for dates and times.
    if isinstance(actual, date | time):
        with suppress(ValueError):
            return type(actual).fromisoformat(node.text) == actual
    if not node.plain:
        return False
    if actual is None:
        return node.text.lower() in ("null", "~")
    if isinstance(actual, bool):
        return node.text.lower() == str(actual).lower()
    if isinstance(actual, int | float):
        with suppress(ValueError, InvalidOperation):
            if ".." in node.text:
                return actual in parse_range(node.text, parse_number)
            # Decimal compares exactly, whereas a float would round a 64-bit id.
            return Decimal(node.text) == Decimal(str(actual))
    return False


def _expand(node: Node, variables: Variables) -> Node:
    if isinstance(node, Items):
        return Items([_expand(item, variables) for item in node.items], node.place)
    if isinstance(node, Pairs):
        return Pairs([(key, _expand(value, variables)) for key, value in node.pairs], node.place)
    before = variables.uses
    text = TEXT.read(node, variables)
    # Quotes mean "this is text", unless YAML merely needed them around a variable or a range.
    return Scalar(text, node.place, node.plain or variables.uses > before or ".." in text)


EXPECTED = Reader("any value", {}, lambda node, variables: Expected(_expand(node, variables)))
