"""The value of an `equals`. What was found decides how it is read: `1.10` may be text or a number."""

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

_SHOWN = 300


@dataclass(frozen=True)
class Expected:
    node: Node

    def __str__(self) -> str:
        quoted = isinstance(self.node, Scalar) and not self.node.plain
        return clip(show_value(self.node.text) if quoted and isinstance(self.node, Scalar) else show(self.node))

    def accepts(self, actual: object) -> bool:
        return _accepts(self.node, actual)

    def accepts_printed(self, text: str) -> bool:
        """Printed text has no type, so it may also be the number that a range asks for, or JSON."""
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
    """Only its beginning is spelled out: YAML's aliases can make a value endless."""
    text = ""
    encoder = json.JSONEncoder(ensure_ascii=False, default=str, check_circular=False, skipkeys=True)
    for piece in encoder.iterencode(value):
        if len(text := text + piece) > _SHOWN:
            break
    return clip(text, _SHOWN)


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
    if isinstance(actual, date | time):  # from TOML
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
            return Decimal(node.text) == Decimal(str(actual))  # exact, even for 64-bit ids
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
