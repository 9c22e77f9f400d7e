"""Defines `Reader`, the type of a field, and the functions that build new readers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

from harness import units
from harness.syntax.nodes import Collector, Items, Node, Pairs, Scalar, describe, mistake, suggest
from harness.syntax.variables import ValueErrorWithHint, Variables

T = TypeVar("T")
Schema = dict[str, Any]
ANY_SCALAR: Schema = {"type": ["string", "number", "boolean"]}


class Undecided(Exception):
    """Raised when a value cannot be validated during loading, because it uses a variable that only the run knows."""


@dataclass(frozen=True)
class Reader(Generic[T]):
    """A reader is the type of a field. It has a label for messages, a JSON Schema, and a function that reads a node."""

    label: str
    schema: Schema
    read: Callable[[Node, Variables], T]
    nested: bool = False
    """Whether the reader returns steps, checks or `Later` values, whose variables are filled in only on use."""
    choices: tuple[str, ...] = ()
    """The words that are allowed, for a reader that `choice` made."""


def scalar(
    label: str,
    parse: Callable[[str, Variables], T],
    schema: Schema = ANY_SCALAR,
    *,
    may_be_empty: bool = False,
) -> Reader[T]:
    """Return a reader for a single value. `parse` gets the text as typed, and raises ValueError if it is invalid."""

    def read(node: Node, variables: Variables) -> T:
        if not isinstance(node, Scalar) or node.is_blank:
            hint = "put the value in single quotes" if not isinstance(node, Scalar) else None
            raise mistake(node, f"expected {label}, found {describe(node)}", hint)
        if not node.text and not may_be_empty:
            raise mistake(node, f"expected {label}, found empty text")
        try:
            with variables.at(node.place):
                return parse(node.text, variables)
        except ValueError as error:
            raise mistake(node, str(error), error.hint if isinstance(error, ValueErrorWithHint) else None) from None

    return Reader(label, schema, read)


def typed(label: str, parse: Callable[[str], T], schema: Schema = ANY_SCALAR) -> Reader[T]:
    """Return a reader for a single value. `parse` gets the text with its variables filled in."""

    def expand_and_parse(text: str, variables: Variables) -> T:
        before = variables.pending_uses
        expanded = variables.expand(text)
        try:
            return parse(expanded)
        except ValueError:
            if variables.pending_uses > before:
                raise Undecided from None
            raise

    return scalar(label, expand_and_parse, schema)


def or_variable(schema: Schema) -> Schema:
    """Extend a JSON Schema so that it also accepts text that contains a variable."""
    return {"anyOf": [schema, {"type": "string", "pattern": r"\$"}]}


def choice(*names: str) -> Reader[str]:
    """Return a reader that accepts only the given words."""

    def parse(text: str) -> str:
        if text not in names:
            raise ValueErrorWithHint(f"unknown value {text!r}", suggest(text, names, "one of"))
        return text

    return replace(typed(" | ".join(names), parse, or_variable({"enum": list(names)})), choices=names)


def list_of(reader: Reader[T]) -> Reader[list[T]]:
    """Return a reader that accepts one value or a list of values, and always gives a list."""

    def read(node: Node, variables: Variables) -> list[T]:
        collector = Collector()
        values, undecided = [], False
        for item in node.items if isinstance(node, Items) else [node]:
            with collector.catching():
                try:
                    values.append(reader.read(item, variables))
                except Undecided:
                    undecided = True
        collector.finish()
        if undecided:
            raise Undecided
        return values

    schema = {"anyOf": [reader.schema, {"type": "array", "items": reader.schema}]}
    return Reader(f"{reader.label}, or a list", schema, read, reader.nested, reader.choices)


def non_empty(reader: Reader[list[T]], what: str) -> Reader[list[T]]:
    """Return a reader that is like the given one, but refuses an empty list."""

    def read(node: Node, variables: Variables) -> list[T]:
        values = reader.read(node, variables)
        if not values:
            raise mistake(node, f"expected {what}, found none")
        return values

    return replace(reader, read=read)


def mapping_of(reader: Reader[T]) -> Reader[dict[str, T]]:
    """Return a reader for a mapping from names to values, such as environment variables."""

    def read(node: Node, variables: Variables) -> dict[str, T]:
        if not isinstance(node, Pairs):
            raise mistake(node, f"expected names with values, found {describe(node)}", "write NAME: value")
        collector = Collector()
        values = {}
        for key, value in node.pairs:
            if not key.text or "=" in key.text or "\0" in key.text:
                collector.add(key, f"{key.text!r} cannot be a name", "write NAME: value")
            with collector.catching():
                values[key.text] = reader.read(value, variables)
        collector.finish()
        return values

    return Reader("names and values", {"type": "object", "additionalProperties": reader.schema}, read)


@dataclass(frozen=True)
class Later(Generic[T]):
    """Holds a value that its step reads later, once the step has defined more variables, such as `$manifest`."""

    reader: Reader[T]
    node: Node

    def read(self, variables: Variables) -> T:
        return self.reader.read(self.node, variables)


def later(reader: Reader[T]) -> Reader[Later[T]]:
    """Return a reader that validates a value now, but leaves it to the step to read the value."""

    def read(node: Node, variables: Variables) -> Later[T]:
        with suppress(Undecided):
            reader.read(node, variables)
        return Later(reader, node)

    return Reader(reader.label, reader.schema, read, nested=True)


def ranged(label: str, parse: Callable[[str], float]) -> Reader[units.Range]:
    """Return a reader for a range such as `1..3`, in which a single value means exactly that value."""
    return typed(f"{label} or a range", partial(units.parse_range, parse=parse))


def limit(label: str, parse: Callable[[str], float]) -> Reader[units.Range]:
    """Return a reader for a range such as `1..3`, in which a single value means an upper limit."""
    return typed(f"{label} at most, or a range", partial(units.parse_limit, parse=parse))
