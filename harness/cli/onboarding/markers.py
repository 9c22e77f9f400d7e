"""Turns lines that an app printed once into regexes that should also match in later runs."""

import re
from collections.abc import Iterable

_VARIES = re.compile(
    r"(?<![\w:/])/[^\s'\"]+"  # a path
    r"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b"
    r"|\b[0-9a-fA-F-]{6,}\b"  # a hash or a UUID, even one that has no digit this time
    r"|[\w.-]*\d[\w.-]*"
    r"|\s{2,}"  # padding
)
_SPECIAL = re.compile(r"[\\.^$*+?{}\[\]|()]")
_WORD = re.compile(r"[^\W\d_]{2}")
_NOISE = re.compile(r"\b(error|warn|warning|deprecat\w*|debugger|devtools)\b", re.IGNORECASE)
READY = re.compile(r"\b(ready|listening|serving|running (on|at)|started)\b", re.IGNORECASE)
WORK = re.compile(r"checkpoint|\b(saved?|saving|committed|wrote|written|persisted|stored|acked|synced)\b", re.I)
_LONGEST = 60
"""The most characters in a marker. We chose the limit so that a `wait` step fits on one line."""


def marker(line: str) -> str | None:
    """Return a regex by which `wait` can recognise this line in another run, or None if there is none.

    The regex matches a part of the line that has no number, date, id or path. A part that sounds like "ready" or like
    progress is preferred, and then the longest.
    """
    stretches = [stretch.strip(" \t[]()<>:,*#=-") for stretch in _VARIES.split(line)]
    usable = [stretch for stretch in stretches if _WORD.search(stretch) and stretch.isprintable()]
    if not usable or _NOISE.search(line):
        return None
    best = max(usable, key=lambda stretch: (bool(READY.search(stretch) or WORK.search(stretch)), len(stretch)))
    return _SPECIAL.sub(lambda found: "\\" + found[0], best[:_LONGEST].rstrip())


def markers(lines: Iterable[tuple[float, str]]) -> dict[str, float]:
    """Return a regex that recognises each line, with the time at which the line first appeared, earliest first."""
    found: dict[str, float] = {}
    for at, line in lines:
        if pattern := marker(line):
            found.setdefault(pattern, at)
    return found
