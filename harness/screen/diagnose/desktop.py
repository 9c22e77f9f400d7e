"""Plain data that describes what the X11 display showed of an app. Sizes are in screen pixels."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

LEAST_ON_SCREEN = 0.1
"""A window counts as off the screen if less than this share of it is on a monitor. We chose the value."""


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return max(self.right - self.left, 0)

    @property
    def height(self) -> int:
        return max(self.bottom - self.top, 0)

    @property
    def area(self) -> int:
        return self.width * self.height

    def within(self, other: "Box") -> "Box":
        """Return the intersection of the two boxes."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def joined(self, other: "Box") -> "Box":
        """Return the smallest box that contains both boxes."""
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def moved(self, right: int, down: int) -> "Box":
        return Box(self.left + right, self.top + down, self.right + right, self.bottom + down)

    def grown(self, by: int) -> "Box":
        return Box(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def __str__(self) -> str:
        return f"{self.width}x{self.height} at {self.left},{self.top}"


@dataclass(frozen=True, kw_only=True)
class Paint:
    """Measurements of a window's pixels.

    "Ink" is the number of pixels on the outlines of text, icons and drawings. Borders, dividing lines and gradients are
    not ink.
    """

    colour: str
    """The most common colour, as #rrggbb."""
    area: int
    pane: int
    """The area of the main pane, which has `colour` as its background. The rest of the window is counted as bars."""
    ink: int = 0
    """The amount of ink in the main pane."""
    bar_ink: int = 0
    """The amount of ink outside the main pane, such as in toolbars and status bars."""
    title_ink: int = 0
    """The amount of ink in a title bar that the app draws itself. It is not included in `ink` or `bar_ink`."""
    spot: Box | None = None
    """The smallest box around the ink in the main pane."""


Kind = Literal["normal", "dialog", "splash", "popup"]
State = Literal["shown", "put-away", "unshown"]


@dataclass(frozen=True, kw_only=True)
class NativeWindow:
    id: int = 0
    pid: int = 0
    title: str = ""
    box: Box
    kind: Kind = "normal"
    asks_for_a_file: bool = False
    holds_a_page: bool = False
    """Whether Electron created this window to show a page. Such a window is never a native dialog, even if modal."""
    state: State = "shown"
    """`put-away` means minimised or on another workspace. `unshown` means that the app has not shown the window."""
    on_screen: float = 1
    """The share of the window that is on a monitor."""
    under_others: float = 0
    """The share of the window's on-screen part that other programs' windows cover."""
    under_own: float = 0
    """The share of the window's on-screen part that the app's other windows cover."""
    paint: Paint | None = None
    is_turning: bool | None = None
    """Whether the window's only content changes without moving, as a spinner does. It is None until that is known."""
    may_be_stale: bool = False
    """Whether the window shows content that it was not seen to paint, which may be left from another program."""
    takes_ping: bool = False
    has_answered: bool = False
    silent_for: float = 0
    is_stopped: bool = False
    runs_chromium: bool = False
    """Whether the app uses Chromium. If so, an empty main area means a blank page, not an empty document."""
    screenshot: bytes | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class PagePicture:
    """Measurements of a page's DevTools screenshot, to be compared with what the display shows."""

    title: str
    area: int
    paint: Paint | None = None
    """The screenshot's measurements. They are taken only if a window on the display looks blank."""


@dataclass(frozen=True, kw_only=True)
class DesktopSeen:
    unreadable: str | None = None
    """The reason why the app's windows could not be read from the display, or None if they were read."""
    windows: tuple[NativeWindow, ...] = ()
    """The app's windows in stacking order, the lowest first."""
    pages: tuple[PagePicture, ...] = ()
    watched_for: float = 0
