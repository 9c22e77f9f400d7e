"""Splits a command into words, and refuses the syntax that only a shell would understand."""

import re

from harness.process.host import host
from harness.syntax.variables import ValueErrorWithHint

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_SHELL_OPERATOR = re.compile(r"(?<!\S)(\|\|?|&&?|[12]?>>?|<|2>&1)(?!\S)")
_SECOND_COMMAND = re.compile(r"\S\s*\n\s*\S|;[ \t]+[^\s-]")


def split_command(text: str) -> list[str]:
    """Split a command into words. Raise ValueError if it has a pipe, a redirection or a second command."""
    if operator := _SHELL_OPERATOR.search(_QUOTED.sub("_", text)):
        raise ValueErrorWithHint(
            f"a command runs with no shell, so {operator[1]} would reach the program as an ordinary argument",
            "use a shell step or sh -c '...'; if it is meant as an argument, put it in quotes",
        )
    text = _QUOTED.sub(lambda found: "" if found[0] == "\\\n" else found[0], text)
    if second := _SECOND_COMMAND.search(_QUOTED.sub("_", text)):
        what = "its next line" if "\n" in second[0] else "what follows the ;"
        raise ValueErrorWithHint(
            f"a command runs with no shell, so {what} would reach the program as more arguments",
            "for several commands, use a shell step; to continue one, end the line with \\",
        )
    try:
        return host.split_command(text)
    except ValueError as error:
        raise ValueErrorWithHint(f"cannot split the command into words: {error}", "write it as a list") from None
