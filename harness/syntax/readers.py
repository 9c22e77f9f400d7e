"""The types that a field can have. Each reads a node, names itself, and gives its JSON Schema."""

import glob
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from harness import units
from harness.process.host import host
from harness.signals import parse_signal
from harness.syntax.globs import Glob
from harness.syntax.nodes import Collector, Items, Node, Pairs, Scalar, describe, mistake, suggest
from harness.syntax.variables import UnknownName, Variables

T = TypeVar("T")
Schema = dict[str, Any]
ANY_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_ALTERNATIVES = re.compile(r"(?<![$[])\{[^{}]*,[^{}]*\}")
_SHELL_OPERATOR = re.compile(r"(?<!\S)(\|\|?|&&?|[12]?>>?|<|2>&1)(?!\S)")
_SECOND_COMMAND = re.compile(r"\S\s*\n\s*\S|;[ \t]+[^\s-]")


class Undecided(Exception):
    """In a rehearsal: the field's type cannot read the stand-in, which proves nothing."""


@dataclass(frozen=True)
class Reader(Generic[T]):
    label: str
    schema: Schema
    read: Callable[[Node, Variables], T]
    nested: bool = False
    """It gives steps, checks or `Later` values, whose variables are filled in when they are used."""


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


def _or_variable(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "string", "pattern": r"\$"}]}


def choice(*names: str) -> Reader[str]:
    def parse(text: str) -> str:
        if text not in names:
            raise UnknownName(f"unknown value {text!r}", suggest(text, names, "one of"))
        return text

    return typed(" | ".join(names), parse, _or_variable({"enum": list(names)}))


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false", "yes", "no", "on", "off"):
        raise ValueError(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "yes", "on")


def read_regex(text: str, variables: Variables) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(variables.expand_regex(text))
    except (re.error, OverflowError, RecursionError) as error:
        raise UnknownName(f"bad regex: {error}", r"to match ( ) [ ] * + ? as text, put \ before it") from None


def _marker(text: str, variables: Variables) -> re.Pattern[str]:
    pattern = read_regex(text, variables)
    if not pattern.pattern:
        raise ValueError(f"{text} is empty, so it would match anything")
    return pattern


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("a NUL character cannot be part of a path, a command or an environment")
    return text


def _some_text(text: str, variables: Variables) -> str:
    if not (expanded := variables.expand(text)):
        raise ValueError(f"{text} is empty, so it would test nothing")
    return expanded


def _word(text: str, variables: Variables) -> str:
    return _without_nul(variables.expand(text))


def _path(text: str, variables: Variables, escape: Callable[[str], str] = str) -> str:
    if text.startswith("~/"):
        raise UnknownName("~ is not expanded in a path", "write $home")
    path = _without_nul(variables.expand(text, escape))
    if not path:
        raise ValueError(f"{text} is empty, so it names no path")
    return path


def _glob(text: str, variables: Variables) -> Glob:
    if found := _ALTERNATIVES.search(text):  # it would match nothing, which `count: 0` takes for a pass
        raise UnknownName(f"a glob has no alternatives such as {found[0]}", "give each its own glob; [{] is a brace")
    return Glob(_path(text, variables, glob.escape))


def _split(text: str, variables: Variables) -> list[str]:
    if operator := _SHELL_OPERATOR.search(_QUOTED.sub("_", text)):
        raise UnknownName(
            f"a command runs with no shell, so {operator[1]} would be passed on as a word",
            "use a shell step or sh -c '...'; to pass it on, put it in quotes",
        )
    text = _QUOTED.sub(lambda found: "" if found[0] == "\\\n" else found[0], text)
    if second := _SECOND_COMMAND.search(_QUOTED.sub("_", text)):
        what = "its next line" if "\n" in second[0] else "what follows the ;"
        raise UnknownName(
            f"a command runs with no shell, so {what} would be passed on as more words",
            "for several commands, use a shell step; to continue one, end the line with \\",
        )
    try:
        words = host.split_command(text)
    except ValueError as error:
        raise UnknownName(f"cannot split the command into words: {error}", "write it as a list") from None
    return [_word(word, variables) for word in words]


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
    return Reader(f"{reader.label}, or a list", schema, read, reader.nested)


def non_empty(reader: Reader[list[T]], what: str) -> Reader[list[T]]:
    def read(node: Node, variables: Variables) -> list[T]:
        values = reader.read(node, variables)
        if not values:
            raise mistake(node, f"expected {what}, found none")
        return values

    return Reader(reader.label, reader.schema, read, reader.nested)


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


def _words(node: Node, variables: Variables) -> list[str]:
    if isinstance(node, Items):
        return list_of(WORD).read(node, variables)
    return scalar("a command", _split, may_be_empty=True).read(node, variables)


def _port(text: str) -> int:
    if not 0 < (port := units.parse_count(text)) < 65536:
        raise ValueError(f"{port} is not a port: they go from 1 to 65535")
    return port


def _status(text: str) -> units.Range:
    if text[:1].isalpha():
        number = parse_signal(text)
        return units.Range(128 + number, 128 + number, number.name)
    return units.parse_range(text, units.parse_count)


def _json_query(text: str) -> Any:
    import jmespath

    try:
        return jmespath.compile(text)
    except jmespath.exceptions.JMESPathError as error:
        raise ValueError(f"bad JMESPath query: {str(error).splitlines()[0].rstrip(':')}") from None


def _pattern_with_group(text: str, variables: Variables) -> re.Pattern[str]:
    pattern = read_regex(text, variables)
    if not pattern.groups:
        raise UnknownName("this regex needs a group", r"put the part that varies in brackets: 'saved (\d+)'")
    return pattern


def ranged(label: str, parse: Callable[[str], float]) -> Reader[units.Range]:
    return typed(f"{label} or a range", partial(units.parse_range, parse=parse))


def limit(label: str, parse: Callable[[str], float]) -> Reader[units.Range]:
    """One value is an upper limit."""
    return typed(f"{label} at most, or a range", partial(units.parse_limit, parse=parse))


TEXT = scalar("text", lambda text, variables: variables.expand(text), may_be_empty=True)
SOME_TEXT = scalar("text", _some_text)
WORD = scalar("text", _word, may_be_empty=True)
NAME = scalar("a name", _word)
SCRIPT = scalar("a script", lambda text, _: _without_nul(text))
"""Shell or JavaScript, which is never rewritten."""
PATH = scalar("a path", _path)
GLOB = scalar("a glob", _glob)
REGEX = scalar("a regex", _marker)
GROUP_REGEX = scalar("a regex with a group", _pattern_with_group)
ARGUMENTS = Reader("arguments", list_of(WORD).schema, _words)
COMMAND = non_empty(Reader("a command", ARGUMENTS.schema, _words), "a command")
ENVIRONMENT = mapping_of(WORD)
FLAG = typed("true or false", _flag, _or_variable({"type": "boolean"}))
COUNT = typed("a whole number", units.parse_count)
PORT = typed("a port", _port)
DURATION = typed("a duration", units.parse_duration)
SIZE = typed("a size", units.parse_size)
SIGNAL = typed("a signal", parse_signal)
STATUS = typed("a status, a range or a signal", _status)
JSON_QUERY = typed("a JMESPath query", _json_query)
COUNTS = ranged("a count", units.parse_count)
DURATIONS = ranged("a duration", units.parse_duration)
SIZES = ranged("a size", units.parse_size)
