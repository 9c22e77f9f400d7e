"""A scenario's `app`."""

import re

from harness.process.users import User, user_named
from harness.syntax.forms import Form, option, required
from harness.syntax.readers import COMMAND, ENVIRONMENT, FLAG, GLOB, PATH, REGEX
from harness.syntax.reading import choice, list_of, typed
from harness.syntax.variables import Variables

DEFAULT_TERMINAL = (80, 24)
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
    """The app under test: its command, or a mapping of these keys."""

    command = required(COMMAND, "What `launch` starts.")
    cwd = option(PATH, "Where it starts. Default: `$data`.", ".")
    env = option(ENVIRONMENT, "Added to its environment.", {})
    terminal = option(
        TERMINAL,
        "A terminal, so that markers are not buffered: the default, at 80x24. `false` gives pipes.",
        DEFAULT_TERMINAL,
    )
    display = option(FLAG, "A virtual display and a private session bus, for commands too.")
    native = option(FLAG, "Its native windows stand for it, though it is given a debugging port, until it opens that.")
    echo = option(
        FLAG,
        "Its terminal echoes. Default: only in a scenario that reads the terminal's screen, so set it from Python.",
    )
    home = option(choice("private", "real"), "`private`, the default, points HOME at `$home`.", "private")
    search_paths = option(
        choice("inherited", "system"),
        "`system` leaves only the system's folders on PATH, and drops LD_LIBRARY_PATH, NODE_PATH and their like.",
        "inherited",
    )
    watch_loads = option(
        FLAG, "Trace what it loads. Default: only in a scenario that holds `self_contained`, so set it from Python."
    )
    user = option(
        typed("a user's name", str),
        "For root: launch it as this user, who gets the sandbox's folders and what `write` and `copy` make. "
        "Commands stay root's.",
    )
    logs = option(list_of(GLOB), "Files whose new lines join the output.", [])
    main = option(REGEX, "Picks the main process by its command line.")

    def other_user(self) -> User | None:
        return user_named(self.user) if self.user else None

    def rehearse(self, variables: Variables) -> None:
        if "PATH" not in self.env:
            variables.require_program(self.command[0])
