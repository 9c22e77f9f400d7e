"""Finds the uncaught exception of Electron's main process, in the app's output or in its error dialog."""

import re
from collections import Counter
from collections.abc import Sequence

from harness.process.host import host
from harness.wording import clip

_PRINTED = re.compile(
    r"(?:Uncaught Exception:\n|App threw an error during load\n|UnhandledPromiseRejectionWarning: )(.+(?:\n.+){0,30})"
)
"""Matches an uncaught exception in the output. Electron prints the first two prefixes, and Node the third."""
_IN_DIALOG = re.compile(rb"Uncaught Exception:\n([A-Za-z][^\x00-\x08]{3,8000})\x00")
_OWN_FRAME = re.compile(r"(?m)^\s+(at (?!.*\bnode:|.*<anonymous>\)).+)")


def error_in_output(lines: Sequence[str]) -> str | None:
    found = _PRINTED.search("\n".join(lines))
    return _headline(found[1]) if found else None


def error_in_dialog(pid: int) -> str | None:
    """Return the exception that Electron's error dialog shows, if the system lets us read that process.

    Once the app is ready, Electron prints nothing of an exception, and its dialog blocks the debugging port. So the
    text is taken from the process's memory, where the dialog keeps several copies. It is evidence, and decides nothing.
    """
    copies = Counter(host.search_memory(pid, _IN_DIALOG))
    return _headline(copies.most_common(1)[0][0].decode(errors="replace")) if copies else None


def _headline(stack: str) -> str:
    """Return the error's message, and the first place in its stack that is the app's own."""
    place = _OWN_FRAME.search(stack)
    return clip(stack.partition("\n")[0], 400) + (f" {clip(place[1], 300)}" if place else "")
