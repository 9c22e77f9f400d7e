"""Defines `Reader`, the type of a field, and the functions that build new readers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

from harness import units
from harness.syntax.nodes import Collector, Items, Node, Pairs, Scalar, describe, mistake, suggest
from harness.syntax.variables import UnknownName, Variables

T = TypeVar("T")
Schema = dict[str, Any]
ANY_SCALAR: Schema = {"type": ["string", "number", "boolean"]}


class Undecided(Exception):
    """In a rehearsal: the field's type cannot read the stand-in, which proves nothing."""


@dataclass(frozen=True)
class Reader(Generic[T]):
    label: str
    schema: Schema
    read: Callable[[Node, Variables], T]
    nested: bool = False
    """It gives steps, checks or `Later` values, whose variables are filled in when they are used."""
    choices: tuple[str, ...] = ()
    """The words that are allowed, for a reader that `choice` made."""


def scalar(
    label: str,
    parse: Callable[[str, Variables], T],
    schema: Schema = ANY_SCALAR,
    *,
    may_be_empty: bool = False,
) -> Reader[T]:
    """`parse` gets the text as typed, and raises ValueError for what it cannot read."""

    def read(node: Node, variables: Variables) -> T:
        if not isinstance(node, Scalar) or node.is_blank:
            hint = "put the value in single quotes" if not isinstance(node, Scalar) else None
            raise mistake(node, f"expected {label}, found {describe(node)}", hint)
        if not node.text and not may_be_empty:
            raise mistake(node, f"expected {label}, found empty text")
        try:
            return parse(node.text, variables)
        except ValueError as error:
            raise mistake(node, str(error), error.hint if isinstance(error, UnknownName) else None) from None

    return Reader(label, schema, read)


def typed(label: str, parse: Callable[[str], T], schema: Schema = ANY_SCALAR) -> Reader[T]:
    """A value that is parsed after its variables are filled in."""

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
    return {"anyOf": [schema, {"type": "string", "pattern": r"\$"}]}


def choice(*names: str) -> Reader[str]:
    def parse(text: str) -> str:
        if text not in names:
            raise UnknownName(f"unknown value {text!r}", suggest(text, names, "one of"))
        return text

    return replace(typed(" | ".join(names), parse, or_variable({"enum": list(names)})), choices=names)


def list_of(reader: Reader[T]) -> Reader[list[T]]:
    """One, or a list of them."""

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
    def read(node: Node, variables: Variables) -> list[T]:
        values = reader.read(node, variables)
        if not values:
            raise mistake(node, f"expected {what}, found none")
        return values

    return replace(reader, read=read)


def mapping_of(reader: Reader[T]) -> Reader[dict[str, T]]:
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
    """A value that its step reads itself, with variables of its own."""

    reader: Reader[T]
    node: Node

    def read(self, variables: Variables) -> T:
        return self.reader.read(self.node, variables)


def later(reader: Reader[T]) -> Reader[Later[T]]:
    def read(node: Node, variables: Variables) -> Later[T]:
        try:
            reader.read(node, variables)
        except Undecided:
            pass
        return Later(reader, node)

    return Reader(reader.label, reader.schema, read, nested=True)


def ranged(label: str, parse: Callable[[str], float]) -> Reader[units.Range]:
    return typed(f"{label} or a range", partial(units.parse_range, parse=parse))


def limit(label: str, parse: Callable[[str], float]) -> Reader[units.Range]:
    """One value is an upper limit."""
    return typed(f"{label} at most, or a range", partial(units.parse_limit, parse=parse))
