"""What the user asks of the screen, beyond that it shows an app."""

import re
from typing import NamedTuple


class ScreenCriteria(NamedTuple):
    window: re.Pattern[str] | None = None
    shows: str | None = None
    text: str | None = None
    within: str | None = None
    """Text that the element in `shows` must show."""
    most: int = 20
    """How many places to look at, for each."""
    strict: bool = False
    allowed: tuple[str, ...] = ()
    like: tuple[tuple[str, bytes], ...] = ()
    """The URL and screenshot of each window, when it was healthy."""
    source_maps: str | None = None
