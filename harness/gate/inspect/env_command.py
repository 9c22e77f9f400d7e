"""Reads a command that starts with `env`, as menu entries and `#!` lines often do."""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

# These are the options of GNU env that take a value. The value is attached to the option, or else is the next word.
_OPTION_WITH_VALUE = re.compile(r"(?s)-[i0v]*([uCSa])(.+)?|--(unset|chdir|split-string|argv0)(?:=(.*))?")
_IGNORES_ENVIRONMENT = re.compile(r"-$|-[0v]*i|--ignore-environment")


class Command(NamedTuple):
    """Describes the program that a command starts, with the folder and the environment that `env` gives it."""

    words: list[str]
    """Holds the program and its arguments. It is empty if no program is named."""
    variables: tuple[str, ...]
    """Holds the `NAME=value` words that are given to `env`."""
    folder: str = ""
    """Names the folder in which the program starts. It is empty if the command does not say."""
    unset: tuple[str, ...] = ()
    """Holds the names of the variables that -u removes."""
    inherits: bool = True
    """Whether the program inherits environment variables. The option -i makes this false."""

    def search_path(self, inherited: str) -> str:
        """Return the program's PATH. Some desktops, and `env -S`, expand `$PATH` in it, so that is done here too."""
        given = dict(word.split("=", 1) for word in self.variables).get("PATH", "$PATH")
        return re.sub(r"\$PATH\b|\$\{PATH\}", lambda _: inherited, given)


def look_through_env(words: Sequence[str], split: Callable[[str], list[str]], folder: str = "") -> Command:
    """Return what `env` would start, or the command itself if it does not start with `env`.

    `split` divides the value of the option -S into words. `folder` is where the command itself starts. A program's
    relative path is joined to the folder in which the program starts.
    """
    is_env = bool(words) and os.path.basename(words[0]) == "env"
    rest, variables, unset, inherits = list(words[1:] if is_env else words), [], [], True
    while is_env and rest and rest[0].startswith("-"):
        inherits = inherits and not _IGNORES_ENVIRONMENT.match(rest[0])
        if option := _OPTION_WITH_VALUE.fullmatch(rest.pop(0)):
            name, value = option[1] or option[3], option[2] or option[4] or (rest.pop(0) if rest else "")
            if name in ("S", "split-string"):
                rest[:0] = split(value)
            elif name in ("C", "chdir"):
                folder = os.path.join(folder, value)
            elif name in ("u", "unset"):
                unset.append(value)
    while is_env and rest and "=" in rest[0]:
        variables.append(rest.pop(0))
    if rest and "/" in rest[0]:
        rest[0] = os.path.join(folder, rest[0])
    return Command(rest, tuple(word for word in variables if re.match(r"\w+=", word)), folder, tuple(unset), inherits)
