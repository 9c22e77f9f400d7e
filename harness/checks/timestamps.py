"""Reads the timestamp that the app printed in a line, from the regex group called `time`."""

import math
import re
from contextlib import suppress
from datetime import datetime

from harness.errors import Unknown
from harness.wording import clip

# An ISO 8601 timestamp must include the seconds. Otherwise two lines from the same day or minute would seem to have no
# time between them.
_ISO = re.compile(r"(?P<date>\d{4}-?\d\d-?\d\d[Tt ])?\d\d:?\d\d:?\d\d(?P<fraction>[.,]\d+)?\s?([Zz]|[+-][\d:]+)?")


def milliseconds(found: re.Match[str]) -> float:
    """Return the timestamp in milliseconds. The group must hold a number of milliseconds or an ISO 8601 time."""
    text = (found["time"] or "").strip()
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    if stamp := _ISO.fullmatch(text):
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(("" if stamp["date"] else "2000-01-01T") + text.upper()).timestamp() * 1000
    raise Unknown(
        f"/{clip(found.re.pattern, 120)}/ found {found['time']!r}, not a number or an ISO 8601 time, "
        f"in: {clip(found.string, 120)}"
    )


def is_in_whole_seconds(found: re.Match[str]) -> bool:
    """Return whether the timestamp is an ISO 8601 time with no fraction of a second."""
    stamp = _ISO.fullmatch(found["time"].strip())
    return bool(stamp and not stamp["fraction"] and not stamp[0].isdecimal())
