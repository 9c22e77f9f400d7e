"""Reads a command that starts with `env`, as menu entries and `#!` lines often do."""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

# These are the options of GNU env that take a value. The value is attached to the option, or else is the next word.
_OPTION_WITH_VALUE = re.compile(r"(?s)-[i0v]*([uCSa])(.+)?|--(unset|chdir|split-string|argv0)(?:=(.*))?")


class Command(NamedTuple):
    """Says what a command starts in the end."""

    words: list[str]
    """Holds the program and its arguments. It is empty if no program is named."""
    variables: tuple[str, ...]
    """Holds the `NAME=value` words that are given to `env`."""


def look_through_env(words: Sequence[str], split: Callable[[str], list[str]]) -> Command:
    """Return what `env` would start, or the command itself if it does not start with `env`.

    `split` divides the value of the option -S into words. A relative path is joined to the folder that -C names.
    """
    if not words or os.path.basename(words[0]) != "env":
        return Command(list(words), ())
    rest, folder, variables = list(words[1:]), "", []
    while rest and rest[0].startswith("-"):
        if option := _OPTION_WITH_VALUE.fullmatch(rest.pop(0)):
            name, value = option[1] or option[3], option[2] or option[4] or (rest.pop(0) if rest else "")
            if name in ("S", "split-string"):
                rest[:0] = split(value)
            elif name in ("C", "chdir"):
                folder = value
    while rest and "=" in rest[0]:
        variables.append(rest.pop(0))
    if rest and "/" in rest[0]:
        rest[0] = os.path.join(folder, rest[0])
    return Command(rest, tuple(word for word in variables if re.match(r"\w+=", word)))
