"""What was seen of an app, as plain data. None always means "not seen"."""

from dataclasses import dataclass, field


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


@dataclass(frozen=True, kw_only=True)
class WindowSeen:
    url: str = ""
    title: str = ""
    crash: RendererCrash | None = None
    silent_for: float | None = None
    """How long a question has gone unanswered, if that is the latest news of it."""
    frameless_for: float | None = None
    """How long it has answered without producing a frame."""
    visible: bool | None = None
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
    screenshot: bytes | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class ProcessSeen:
    role: str
    pid: int
    state: str | None = None
    """`spinning`, `idle` or `stopped`."""
    cpu: float | None = None
    """Of one core."""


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
    processes: tuple[ProcessSeen, ...] = ()
    gpu_crashes: int | None = None
    launched: bool = False
