"""Provides the ready-made types for fields, such as `TEXT`, `PATH` and `DURATION`."""

import glob
import re
import warnings
from collections.abc import Callable

from harness import units
from harness.signals import parse_signal
from harness.syntax.command_lines import split_command
from harness.syntax.globs import Glob
from harness.syntax.nodes import Items, Node
from harness.syntax.reading import Reader, list_of, mapping_of, non_empty, or_variable, ranged, scalar, typed
from harness.syntax.variables import ValueErrorWithHint, Variables

_ALTERNATIVES = re.compile(r"(?<![$[])\{[^{}]*,[^{}]*\}")


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false", "yes", "no", "on", "off"):
        raise ValueError(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "yes", "on")


def read_regex(text: str, variables: Variables) -> re.Pattern[str]:
    """Compile a regex after filling in its variables, whose values are matched literally."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(variables.expand_regex(text))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueErrorWithHint(f"bad regex: {error}", r"to match ( ) [ ] * + ? as text, put \ before it") from None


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
        raise ValueErrorWithHint("~ is not expanded in a path", "write $home")
    path = _without_nul(variables.expand(text, escape))
    if not path:
        raise ValueError(f"{text} is empty, so it names no path")
    return path


def _glob(text: str, variables: Variables) -> Glob:
    # Braces would match no file, and a check with `count: 0` would then pass by mistake.
    if found := _ALTERNATIVES.search(text):
        raise ValueErrorWithHint(
            f"a glob does not support alternatives such as {found[0]}",
            "write one glob for each alternative; to match a brace itself, write [{]",
        )
    return Glob(_path(text, variables, glob.escape))


def _split(text: str, variables: Variables) -> list[str]:
    return [_word(word, variables) for word in split_command(text)]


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


def _pattern_with_group(text: str, variables: Variables) -> re.Pattern[str]:
    pattern = read_regex(text, variables)
    if not pattern.groups:
        raise ValueErrorWithHint("this regex needs a group", r"put the part that varies in parentheses: 'saved (\d+)'")
    return pattern


TEXT = scalar("text", lambda text, variables: variables.expand(text), may_be_empty=True)
SOME_TEXT = scalar("text", _some_text)
WORD = scalar("text", _word, may_be_empty=True)
NAME = scalar("a name", _word)
SELECTOR = scalar("a CSS selector", _word)
SCRIPT = scalar("a script", lambda text, _: _without_nul(text))
"""Reads a shell script or JavaScript. Variables are never substituted into the text of a script."""
PATH = scalar("a path", _path)
GLOB = scalar("a glob", _glob)
REGEX = scalar("a regex", _marker)
GROUP_REGEX = scalar("a regex with a group", _pattern_with_group)
ARGUMENTS = Reader("arguments", list_of(WORD).schema, _words)
COMMAND = non_empty(Reader("a command", ARGUMENTS.schema, _words), "a command")
ENVIRONMENT = mapping_of(WORD)
FLAG = typed("true or false", _flag, or_variable({"type": "boolean"}))
COUNT = typed("a whole number", units.parse_count)
PORT = typed("a port", _port)
DURATION = typed("a duration", units.parse_duration)
SIZE = typed("a size", units.parse_size)
SIGNAL = typed("a signal", parse_signal)
STATUS = typed("a status, a range or a signal", _status)
COUNTS = ranged("a count", units.parse_count)
DURATIONS = ranged("a duration", units.parse_duration)
SIZES = ranged("a size", units.parse_size)
