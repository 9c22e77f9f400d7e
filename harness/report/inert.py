"""Escapes text from an app or a scenario, so that it is safe to print to a terminal or a CI log."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CONTROL_OR_BREAK = re.compile(f"[\n{_CONTROL.pattern[1:]}")
_CI_COMMAND = re.compile(r"(?<=#)(?=#\w*\[)|^(\s*:)(?=:)")


def visible(text: str, *, lines: bool = False) -> str:
    """Replace control characters with escape sequences that can be read. With `lines`, line feeds are kept."""
    return (_CONTROL if lines else _CONTROL_OR_BREAK).sub(
        lambda found: found[0].encode("unicode_escape").decode(), text
    )


def inert(text: str) -> str:
    """Return the text as one line that neither a terminal nor a CI runner will interpret as a command."""
    return _CI_COMMAND.sub(lambda found: f"{found[0]}\\", visible(text))
