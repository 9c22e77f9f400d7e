"""What the screen itself showed of an app, as plain data. Sizes are in the screen's pixels."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

LEAST_ON_SCREEN = 0.1
"""A window with a smaller share of itself on a monitor counts as off the screen."""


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
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def joined(self, other: "Box") -> "Box":
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def moved(self, right: int, down: int) -> "Box":
        return Box(self.left + right, self.top + down, self.right + right, self.bottom + down)

    def grown(self, by: int) -> "Box":
        return Box(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def __str__(self) -> str:
        return f"{self.width}x{self.height} at {self.left},{self.top}"


@dataclass(frozen=True, kw_only=True)
class Paint:
    """Ink is the outline of text, icons and drawings. Borders, rules and gradients leave none."""

    colour: str
    """The commonest one."""
    area: int
    pane: int
    """The area that has that colour for its background. The rest is bars."""
    ink: int = 0
    """In the pane."""
    bar_ink: int = 0
    title_ink: int = 0
    """In a title bar that the app draws itself. It is in neither of the others."""
    spot: Box | None = None
    """Around the pane's ink."""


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
    """Electron made it for a page, so even a modal one is no native dialog."""
    state: State = "shown"
    """`put-away` is minimised, or on another workspace; `unshown` is the app's own doing."""
    on_screen: float = 1
    """The share of it that is on a monitor."""
    under_others: float = 0
    """Of that, the share that other programs hide."""
    under_own: float = 0
    paint: Paint | None = None
    is_turning: bool | None = None
    """Its ink changes, and stays in one place. None until it has been seen twice."""
    takes_ping: bool = False
    has_answered: bool = False
    silent_for: float = 0
    is_stopped: bool = False
    runs_chromium: bool = False
    """Then an empty main area is an empty page, and no empty document."""
    screenshot: bytes | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class PagePicture:
    """What DevTools say that a page paints."""

    title: str
    area: int
    paint: Paint | None = None
    """Measured only where the screen gives reason to."""


@dataclass(frozen=True, kw_only=True)
class DesktopSeen:
    unreadable: str | None = None
    """Why the screen says nothing of this app."""
    windows: tuple[NativeWindow, ...] = ()
    """From the bottom up."""
    pages: tuple[PagePicture, ...] = ()
    watched_for: float = 0
