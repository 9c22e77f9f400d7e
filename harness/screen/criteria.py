"""The user's requirements for the screen, in addition to the basic one that it is not blank."""

import re
from typing import NamedTuple


class ScreenCriteria(NamedTuple):
    window: re.Pattern[str] | None = None
    """A pattern that selects the windows to judge, by their URL or title."""
    shows: str | None = None
    """A CSS selector for an element that must be on screen."""
    text: str | None = None
    within: str | None = None
    """Text that the element selected by `shows` must display."""
    most: int = 20
    """The search for `shows` or `text` stops once it has found more than this many visible matches."""
    strict: bool = False
    allowed: tuple[str, ...] = ()
    """Regular expressions for the warnings that are ignored."""
    like: tuple[tuple[str, bytes], ...] = ()
    """The URL and PNG screenshot of each window at a time when the app was healthy, for comparison."""
    source_maps: str | None = None
    """A folder of source maps that the built scripts do not link to."""
