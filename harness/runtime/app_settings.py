"""Declares the keys of a scenario's `app` section."""

import re

from harness.process.users import User, user_named
from harness.syntax.forms import Form, option, required
from harness.syntax.readers import COMMAND, ENVIRONMENT, FLAG, GLOB, PATH, REGEX
from harness.syntax.reading import choice, list_of, typed
from harness.syntax.variables import Variables

DEFAULT_TERMINAL = (80, 24)
"""The columns and rows of a standard VT100 terminal."""
_SIZE = re.compile(r"([1-9]\d{0,3}) ?[x×] ?([1-9]\d{0,3})")


def _size(text: str) -> tuple[int, int]:
    if not (size := _SIZE.fullmatch(text)):
        raise ValueError(f"{text!r} is not a size in columns and rows, such as 120x40")
    return int(size[1]), int(size[2])


def _terminal(text: str) -> tuple[int, int] | None:
    if _SIZE.fullmatch(text):
        return _size(text)
    if text.lower() in ("true", "yes", "on"):
        return DEFAULT_TERMINAL
    if text.lower() in ("false", "no", "off"):
        return None
    raise ValueError(f"{text!r} is not true, false or a size such as 120x40")


TERMINAL = typed("true, false or a size", _terminal)
TERMINAL_SIZE = typed("a size such as 120x40", _size)


class AppSettings(Form):
    """Describes the app under test. Give its command alone, or a mapping of these keys."""

    command = required(COMMAND, "The command that `launch` starts.")
    cwd = option(PATH, "The folder in which the app starts. Default: `$data`.", ".")
    env = option(ENVIRONMENT, "Variables to add to the app's environment.", {})
    terminal = option(
        TERMINAL,
        "The size of the app's terminal, which keeps its output from being buffered. Default: 80x24. "
        "`false` gives the app pipes instead.",
        DEFAULT_TERMINAL,
    )
    display = option(FLAG, "Give the app and all commands a virtual display and a private D-Bus session.")
    native = option(FLAG, "Judge the app by its native windows until it opens the debugging port that it was given.")
    echo = option(
        FLAG,
        "Make the terminal echo what is typed. Default: only in a scenario that reads the terminal's screen. "
        "A Python session must set this itself.",
    )
    home = option(
        choice("private", "real"),
        "`private`, the default, points HOME at `$home`. `real` leaves HOME as it is.",
        "private",
    )
    search_paths = option(
        choice("inherited", "system"),
        "`system` leaves only the system's folders on PATH, and drops LD_LIBRARY_PATH, NODE_PATH and their like.",
        "inherited",
    )
    watch_loads = option(
        FLAG,
        "Trace which files the app loads. Default: only in a scenario with a `self_contained` check. "
        "A Python session must set this itself.",
    )
    user = option(
        typed("a user's name", str),
        "When the harness runs as root, launch the app as this user, who then owns the sandbox's folders "
        "and the files that `write` and `copy` make. "
        "Other commands still run as root.",
    )
    logs = option(list_of(GLOB), "Log files whose new lines count as the app's output.", [])
    main = option(REGEX, "A regex that picks the app's main process by its command line.")

    def other_user(self) -> User | None:
        return user_named(self.user) if self.user else None

    def rehearse(self, variables: Variables) -> None:
        if "PATH" not in self.env:
            variables.require_program(self.command[0])
