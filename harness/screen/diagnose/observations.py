"""What was seen of an app, as plain data. None always means "not seen"."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.screen.diagnose.desktop import Box as ScreenBox
from harness.screen.diagnose.desktop import DesktopSeen, Kind

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in the CSS pixels of the window."""


def area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


@dataclass(frozen=True)
class RendererCrash:
    """Chromium tells how a renderer ended only to a client that was attached at the time."""

    status: str | None = None
    code: int | None = None
    out_of_memory: bool = False


@dataclass(frozen=True)
class Pixels:
    flat: bool
    colour: str
    """The commonest one."""
    detail: int = 0
    """Small squares of the main area that hold shapes. Counted only where the DOM explains nothing that is painted."""
    transparent: bool = False


@dataclass(frozen=True)
class ContentPiece:
    """Something that the DOM puts in the viewport, with nothing known to hide it."""

    kind: str
    """`text`, `image`, `control`, `editor`, `surface` (a canvas or video) or `spinner`."""
    box: Box
    painted: bool = True
    """The screenshot shows it."""
    plain: bool = False
    """A surface that is one colour throughout."""
    text: str = ""
    bar: str | None = None
    """`title` or `tools`, if it is in a strip along the top or bottom of its document."""
    splash: bool = False
    """Its markup says that it stands in for something to come."""


@dataclass(frozen=True, kw_only=True)
class Dom:
    loaded: bool = True
    content: int = 0
    """Pieces of text, images and controls that are laid out."""
    undisplayed: int = 0
    """Those that CSS keeps out of the layout."""
    surfaces: int = 0
    """Canvases and videos: what the GPU draws."""
    cover: str | None = None
    """The element or style that hides the content."""
    is_under_element: bool = False
    """Whether `cover` describes an element that lies on top of the content, rather than a CSS style."""
    pieces: tuple[ContentPiece, ...] = ()
    """A sample, which is complete for a sparse page."""
    box: Box = (0, 0, 0, 0)
    """Where the document is."""
    wallpaper: bool = False
    """A background image or pattern fills it."""
    placeholder: bool = False
    """Shapes that are no piece stand in for something to come: a skeleton, or a spinner in a pseudo-element."""
    bare: bool = False
    """Its body has no element but scripts."""
    status: int | None = None
    """Of the document's HTTP response."""
    source_as: str | None = None
    """The content type that made it show markup or code as text."""
    overlay: str | None = None
    """What a development server's error overlay says."""


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """Where a page says that its window is, and how large the page itself is. A view gives its window's place."""

    left: int
    top: int
    width: int
    height: int
    inner_width: int
    inner_height: int
    scale: float
    has_focus: bool
    has_painted: bool

    @property
    def box(self) -> ScreenBox:
        return ScreenBox(self.left, self.top, self.left + self.width, self.top + self.height)


@dataclass(frozen=True, kw_only=True)
class WindowSeen:
    """A window, or a frame in one."""

    url: str = ""
    title: str = ""
    crash: RendererCrash | None = None
    silent_for: float | None = None
    """How long a question has gone unanswered, if that is the latest news of it."""
    frameless_for: float | None = None
    """How long it has answered without producing a frame."""
    visible: bool | None = None
    geometry: Geometry | None = None
    why_unseen: str | None = None
    """Why nobody can see it, such as "was never shown"."""
    has_no_size: bool = False
    """Whether the page is an Electron view that was given no bounds, or that is in no visible window."""
    window_kind: Kind | None = None
    """The kind of the native window that holds it, if one was found on the screen."""
    is_covered: bool = False
    """Its window is on the screen, but DevTools or another program's window lies on top, so it has stopped painting."""
    may_be_unshown: bool = False
    """It belongs to Electron, and no screen can tell whether its window was ever shown."""
    navigating: bool = False
    dialog: str | None = None
    paused: bool = False
    stack: tuple[str, ...] = ()
    unreachable: str | None = None
    """The URL whose error page it shows."""
    dom: Dom | None = None
    pixels: Pixels | None = None
    missing: tuple[str, ...] = ()
    """What was asked for and is not on screen."""
    context_lost: bool = False
    exceptions: tuple[str, ...] = ()
    failed_loads: tuple[str, ...] = ()
    console_errors: tuple[str, ...] = ()
    lacks_script: bool = False
    """One of the failed loads was a script or was logged against one, or a preload script failed."""
    lost_scripts: tuple[str, ...] = ()
    """The URLs of the scripts that did not load."""
    reloads: int = 0
    """How many times in a row, up to now, it has replaced a young document with one that it had before."""
    frames: tuple["WindowSeen", ...] = ()
    """Those that are in view."""
    share: float = 1.0
    """How much of the window it fills."""
    screenshot: bytes | None = field(default=None, repr=False, compare=False)

    @property
    def errors(self) -> tuple[str, ...]:
        return self.exceptions + self.console_errors + self.failed_loads

    def with_frames(self) -> Iterator["WindowSeen"]:
        yield self
        for frame in self.frames:
            yield from frame.with_frames()


@dataclass(frozen=True)
class ProcessSeen:
    role: str
    pid: int
    state: str | None = None
    """`spinning`, `idle` or `stopped`."""
    cpu: float | None = None
    """Of one core."""


@dataclass(frozen=True, kw_only=True)
class TerminalSeen:
    """What was observed of an app whose only window is its terminal."""

    is_stopped: bool
    has_written: bool
    is_blank: bool
    rows_with_text: int
    missing_text: str | None = None
    """The text that the user required, if the terminal does not show it."""


@dataclass(frozen=True, kw_only=True)
class AppSeen:
    exited: str | None = None
    unreachable: str | None = None
    """Why there is nothing to talk to."""
    silent_for: float | None = None
    """How long a main process that is known to be Chromium has not answered."""
    windows: tuple[WindowSeen, ...] = ()
    picked: str | None = None
    """The pattern that chose the windows."""
    passed_over: tuple[str, ...] = ()
    has_unused_window: bool = False
    """A window was made, and never told to load anything."""
    processes: tuple[ProcessSeen, ...] = ()
    gpu_crashes: int | None = None
    launched: bool = False
    desktop: DesktopSeen | None = None
    terminal: TerminalSeen | None = None
    main_error: str | None = None
    """What the main process threw and did not catch."""
    lost: str | None = None
    """The part that had content in the screenshot to compare with, and has none now."""
    strict: bool = False
    allowed: tuple[str, ...] = ()
    """Regexes for the warnings that are known."""
