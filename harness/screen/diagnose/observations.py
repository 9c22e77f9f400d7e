"""Plain data that describes what was observed of an app. A value of None means that nothing was observed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.screen.diagnose.desktop import Box, DesktopSeen, Kind

CssBox = tuple[float, float, float, float]
"""The left, top, right and bottom edges of a rectangle, in the window's CSS pixels."""


def area(box: CssBox) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


@dataclass(frozen=True)
class RendererCrash:
    """How a renderer ended. The status and code are known only if we were attached when it crashed."""

    status: str | None = None
    code: int | None = None
    out_of_memory: bool = False
    program: str = ""
    """The name of the renderer's program, if it has one of its own, as WebKit's has."""


@dataclass(frozen=True)
class Pixels:
    flat: bool
    """Whether the area is one colour throughout."""
    colour: str
    """The most common colour, as #rrggbb."""
    detail: int = 0
    """The number of small squares in the main area that contain shapes. It is 0 if the DOM explains what is painted."""
    transparent: bool = False


@dataclass(frozen=True)
class ContentPiece:
    """A text, image or control that the DOM places in the viewport, and that nothing is known to hide."""

    kind: str
    """One of `text`, `image`, `control`, `editor`, `surface` (a canvas or video) and `shape` (drawn with CSS)."""
    box: CssBox
    painted: bool = True
    """Whether the piece can be seen in the screenshot."""
    plain: bool = False
    """Whether the piece is a canvas or video that is one colour throughout."""
    text: str = ""
    bar: str | None = None
    """`title` or `tools` if the piece is in a title bar or toolbar at the top or bottom of its document, else None."""
    floats: bool = False
    """Whether the piece is in a low box that floats away from the middle of the page, as a passing notice does."""
    is_heading: bool = False


@dataclass(frozen=True, kw_only=True)
class Dom:
    """What `survey.js` found in one document."""

    loaded: bool = True
    content: int = 0
    """The number of texts, images and controls that are laid out."""
    undisplayed: int = 0
    """The number of texts, images and controls that CSS keeps out of the layout, as `display: none` does."""
    surfaces: int = 0
    """The number of canvases and videos, which the GPU draws."""
    cover: str | None = None
    """A description of the element or CSS style that hides the content."""
    is_under_element: bool = False
    """Whether `cover` describes an element that lies on top of the content, rather than a CSS style."""
    pieces: tuple[ContentPiece, ...] = ()
    """A sample of the document's content. For a page with little content, the sample is complete."""
    has_more: bool = False
    """Whether the survey stopped early, so that `pieces` may not be all of the content."""
    box: CssBox = (0, 0, 0, 0)
    """The document's position in the window."""
    wallpaper: bool = False
    """Whether a background image or pattern fills the document."""
    has_scripts: bool = False
    has_little: bool = False
    """Whether the document has scripts and shows only a few things, none of which is an editor, a canvas or a video."""
    has_open_request: bool = False
    """Whether some request has been under way at every moment since the document's HTML was parsed."""
    has_no_script_file: bool = False
    """Whether no script file has loaded, so that only the scripts inside the HTML can have run."""
    has_refused_script: bool = False
    """Whether a Content Security Policy kept one of the document's script elements from running."""
    is_taken_over: bool | None = None
    """Whether the document shows something that its HTML source does not have, which means that scripts added it.

    This is None if the source could not be fetched, or if the answer was not needed.
    """
    is_busy: bool = False
    """Whether the document says that work is under way: `aria-busy`, a progress bar with no value, or a spinner."""
    awaited: tuple[str, ...] = ()
    """The URLs of the scripts, style sheets and WebSockets that the document still waits for."""
    has_empty_main_area: bool = False
    """Whether the document has a sidebar, and the area beside that is one colour throughout."""
    bare: bool = False
    """Whether the document's body contains no elements other than scripts."""
    status: int | None = None
    """The HTTP status code with which the document was served."""
    source_as: str | None = None
    """The document's content type, if that type made Chromium display HTML or code as plain text."""
    overlay: str | None = None
    """The text of a development server's error overlay, if one is displayed."""


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """The position and size of a page's window, and the size of the page itself, as the page reports them."""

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
    def box(self) -> Box:
        return Box(self.left, self.top, self.left + self.width, self.top + self.height)

    def distance_to(self, native: Box) -> float:
        """Return how far the edges of a native window are from the edges that the page reports, in screen pixels."""
        return sum(abs(seen - own * self.scale) for seen, own in zip(native, self.box, strict=True))


@dataclass(frozen=True, kw_only=True)
class WindowSeen:
    """The observations of one window, or of one frame in a window."""

    url: str = ""
    title: str = ""
    crash: RendererCrash | None = None
    silent_for: float | None = None
    """The seconds for which a call to the page has gone unanswered, or None if the page answers."""
    frameless_for: float | None = None
    """The seconds for which the page has answered calls without producing an animation frame."""
    visible: bool | None = None
    geometry: Geometry | None = None
    why_unseen: str | None = None
    """The reason why a user cannot see the window, such as "was never shown"."""
    is_unshown: bool = False
    """Whether the app has never shown the page's window, or has hidden it."""
    has_no_size: bool = False
    """Whether the page is an Electron view that was given no bounds, or that is in no visible window."""
    window_kind: Kind | None = None
    """The kind of native window that holds the page, if that window was found on the display."""
    is_covered: bool = False
    """Whether the page has stopped painting because DevTools or another program's window lies on top of it."""
    is_unplaced: bool = False
    """Whether this is an Electron page whose window was not found on the display, or whose display cannot be read."""
    may_be_unshown: bool = False
    """Whether this is an Electron page whose window may never have been shown. The display could not settle that."""
    navigating: bool = False
    dialog: str | None = None
    paused: bool = False
    stack: tuple[str, ...] = ()
    unreachable: str | None = None
    """The URL that failed to load, if the window shows Chromium's error page."""
    error_code: str = ""
    """The reason that the error page gives, such as ERR_CONNECTION_REFUSED."""
    survey_error: str | None = None
    """The exception that our own survey script threw in this document. Its content is then not known."""
    dom: Dom | None = None
    pixels: Pixels | None = None
    missing: tuple[str, ...] = ()
    """A message for each selector or text that the user required and that is not on screen."""
    context_lost: bool = False
    exceptions: tuple[str, ...] = ()
    thrown_at: str = ""
    """The text of the line of source code that threw the first exception, if the source could be loaded."""
    failed_loads: tuple[str, ...] = ()
    console_errors: tuple[str, ...] = ()
    may_lack_errors: bool = False
    """Whether the document may have logged errors before we attached, which WebKit does not keep."""
    lacks_script: bool = False
    """Whether a script or a preload script failed, or a failed load was logged under a script's URL."""
    lost_scripts: tuple[str, ...] = ()
    """The URLs of the scripts that did not load."""
    lost_styles: tuple[str, ...] = ()
    """The URLs of the linked style sheets that did not load."""
    lacks_data: bool = False
    """Whether a `fetch`, an XMLHttpRequest or a WebSocket failed."""
    pending: tuple[str, ...] = ()
    """The URLs of the requests that are known to have no answer yet."""
    reloads: int = 0
    """How many times in a row the page has reloaded soon after loading. It is 0 if the reloads have stopped."""
    frames: tuple["WindowSeen", ...] = ()
    """The visible frames in this document."""
    share: float = 1.0
    """The share of the window's area that this frame fills."""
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
    """One of `spinning`, `starved` (of processor time), `idle` and `stopped`, or None if the state is not known."""
    cpu: float | None = None
    """The share of one core that the process uses."""
    program: str = ""
    """The name of the process's program. It is given only for WebKit, whose users know its processes by name."""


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
    """All the observations of an app, and the user's options, from which a diagnosis is made."""

    exited: str | None = None
    unreachable: str | None = None
    """The reason why there is no DevTools connection to the app."""
    silent_for: float | None = None
    """The seconds for which the app's main process has not answered on a port known to be its debugging port."""
    windows: tuple[WindowSeen, ...] = ()
    picked: str | None = None
    """The user's regular expression that selected the windows to judge."""
    passed_over: tuple[str, ...] = ()
    """The title and URL of each window that `picked` does not match."""
    has_unused_window: bool = False
    """Whether the app created a window and never told it to load a page."""
    processes: tuple[ProcessSeen, ...] = ()
    lost_view: RendererCrash | None = None
    """How a WebKit view lost its web process. Only an app that is judged without its inspector has this."""
    may_have_lost_view: bool = False
    """Whether a WebKit app that is judged without its inspector has a view with no web process, for an unknown reason.

    The process may have died, or the app may have closed the view.
    """
    still_for: float | None = None
    """The seconds for which the pixels have not changed while a web process was not known to be idle.

    This is set only for a WebKit app that is judged without its inspector.
    """
    gpu_crashes: int | None = None
    launched: bool = False
    desktop: DesktopSeen | None = None
    terminal: TerminalSeen | None = None
    main_error: str | None = None
    """The uncaught exception of Electron's main process."""
    last_error: str | None = None
    """The last error that the app, or a process that it started, printed. It is known only if we launched the app."""
    newest_child: str | None = None
    """A description of the child process for which a silent main process may be waiting."""
    freezes: tuple[str, ...] = ()
    """A description of each freeze from which the app recovered while it was probed."""
    has_demands: bool = False
    """Whether the user named a text or an element that must be on screen, and so said what the app looks like."""
    lost: str | None = None
    """A description of the area that had content in the reference screenshot and is blank now."""
    earlier_warnings: tuple[str, ...] = ()
    """The warnings that a watch has gathered over its whole length."""
    strict: bool = False
    allowed: tuple[str, ...] = ()
    """Regular expressions for the warnings that the user has chosen to ignore."""

    @property
    def is_webkit(self) -> bool:
        return any(each.program for each in self.processes)
