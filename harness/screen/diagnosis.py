"""Observations in, one cause out. No I/O and no clock, and no claim beyond what was observed."""

from dataclasses import dataclass

from harness.screen.causes import REASONS, SHORTEST_HANG
from harness.screen.observations import AppSeen, Dom, Pixels, RendererCrash, WindowSeen
from harness.units import clip, plural, show_duration, show_status, some


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    detail: str
    seen: AppSeen
    window: WindowSeen | None = None
    """The one that decided."""

    @property
    def colour(self) -> str:
        if self.cause == "no-cdp" or (self.cause == "loading" and not self.seen.launched):
            return "UNKNOWN"
        return "GREEN" if self.cause == "healthy" else "RED"


def diagnose(app: AppSeen) -> Diagnosis:
    if app.exited:
        return Diagnosis("app-exited", app.exited, app)
    if app.unreachable:
        return Diagnosis("no-cdp", app.unreachable, app)
    if app.silent_for is not None:
        if app.silent_for < SHORTEST_HANG:
            return Diagnosis("no-cdp", _too_short(app.silent_for), app)
        return Diagnosis(
            "main-unresponsive", f"the main process gave no answer in {show_duration(app.silent_for)}", app
        )
    judged = [Diagnosis(*found, app, window) for window in app.windows if (found := judge_window(window, app))]
    if not judged:
        return Diagnosis("no-window", _why_no_window(app), app)
    # What was asked for has to be on screen, not in every window.
    if any(each.cause == "healthy" for each in judged):
        judged = [each for each in judged if each.cause != "content-missing"]
    return min(judged, key=lambda each: list(REASONS).index(each.cause))


def judge_window(window: WindowSeen, app: AppSeen) -> tuple[str, str] | None:
    """A cause and its detail; None for a window that does not count."""
    if window.crash:
        return "renderer-crashed", describe_crash(window.crash)
    if window.visible is False and not app.picked:
        return None
    if window.paused:
        return "debugger-paused", "a debugger has paused the page" + _where(window)
    if window.silent_for is not None:
        return _judge_silence(window, window.silent_for, app)
    if window.unreachable:
        return "load-failed", f"it shows an error page for {clip(window.unreachable, 200)}"
    if window.visible is False:
        is_empty = window.dom and window.dom.loaded and not (window.dom.content or window.dom.surfaces)
        return ("empty-page", "the window is hidden, and has no content" + _errors(window)) if is_empty else None
    if window.frameless_for is not None or not window.pixels or not window.dom:
        return _judge_no_frames(window, window.frameless_for or 0, app)
    if window.pixels.flat:
        return _judge_blank(window, window.dom, window.pixels, app)
    if window.missing:
        return "content-missing" if window.dom.loaded else "loading", "; ".join(window.missing) + _errors(window)
    return "healthy", "it answers and paints"


def describe_crash(crash: RendererCrash) -> str:
    if crash.out_of_memory or crash.status == "oom":
        return "the renderer ran out of memory"
    if crash.status is None:
        return "the renderer is gone; how it ended is told only to a client that was attached at the time"
    if not crash.code or not 0 < crash.code < 1 << 16:
        return f"the renderer is gone; Chromium says {crash.status!r}, code {crash.code}"
    # The code is a wait status: a signal in the low seven bits, else an exit status in the next byte.
    ending = show_status(-(crash.code & 0x7F) or crash.code >> 8)
    is_trap = ending.endswith(("SIGTRAP", "SIGILL"))
    return f"the renderer {ending}" + (", a fatal trap: a failed check, or out of memory" if is_trap else "")


def _too_short(seconds: float) -> str:
    return f"no answer yet after {show_duration(seconds)}, which is too short to call a hang"


def _where(window: WindowSeen) -> str:
    return f", in {window.stack[0]}" if window.stack else ""


def _errors(window: WindowSeen) -> str:
    return "".join(f"; {lines[0].splitlines()[0]}" for lines in (window.exceptions, window.failed_loads) if lines)


def _judge_silence(window: WindowSeen, seconds: float, app: AppSeen) -> tuple[str, str]:
    if window.dialog:
        return "renderer-blocked", f"it waits on a dialog: {window.dialog}"
    if seconds < SHORTEST_HANG:
        return "loading", _too_short(seconds)
    silence = f"no answer in {show_duration(seconds)}"
    renderers = [each for each in app.processes if each.role == "renderer"]
    if stopped := [each for each in renderers if each.state == "stopped"]:
        return "renderer-frozen", f"{silence}, and renderer {stopped[0].pid} is stopped"
    if spinning := [each for each in renderers if each.state == "spinning"]:
        busiest = max(spinning, key=lambda each: each.cpu or 0)
        usage = f"{busiest.cpu or 0:.0%} of a core"
        return "renderer-busy", f"{silence}, and renderer {busiest.pid} is spinning ({usage}){_where(window)}"
    if window.navigating:  # Chromium holds every message back until the navigation commits
        return "loading", "a navigation has not been answered yet"
    if renderers and all(each.state == "idle" for each in renderers):
        return "renderer-blocked", f"{silence}, and the renderer is idle: a synchronous call or a dialog would do that"
    return "renderer-unresponsive", f"{silence}, and its process cannot be seen from here"


def _judge_no_frames(window: WindowSeen, seconds: float, app: AppSeen) -> tuple[str, str]:
    if window.navigating or (window.dom and not window.dom.loaded):
        return "loading", "the page is loading, and has not painted yet"
    if seconds < SHORTEST_HANG:
        return "loading", "it has not painted yet"
    stopped = "".join(
        f"; GPU process {p.pid} is stopped" for p in app.processes if (p.role, p.state) == ("gpu", "stopped")
    )
    return "no-frames", f"it is visible and answers, but gave no frame in {show_duration(seconds)}{stopped}"


def _judge_blank(window: WindowSeen, dom: Dom, pixels: Pixels, app: AppSeen) -> tuple[str, str]:
    blank = f"the window is all {pixels.colour}"
    # An old GPU failure does not explain a page that has nothing to draw, or that something covers.
    if not dom.cover:
        if window.context_lost and dom.surfaces:
            return "gpu-black", f"{blank}, and a WebGL context was lost"
        if app.gpu_crashes and (dom.surfaces or dom.content):
            return "gpu-black", f"{blank}, and the GPU process has crashed {plural(app.gpu_crashes, 'time')}"
    if dom.cover and (dom.content or dom.surfaces):
        return "covered", f"{blank}, over content in the DOM: {dom.cover}"
    if window.navigating or not dom.loaded:
        return "loading", f"{blank}, and the page is still loading"
    # Markup that a failed script never revealed is an empty page, not a fault of the CSS.
    if dom.content or (dom.undisplayed and not _errors(window)):
        return "covered", f"{blank}, over content in the DOM" + (f": {dom.cover}" if dom.cover else "")
    nothing = "its canvas or video shows nothing" if dom.surfaces else "the DOM has no content"
    return "empty-page", f"{blank}, and {nothing}{_errors(window)}"


def _why_no_window(app: AppSeen) -> str:
    if app.windows:
        return f"every window{f' matching /{app.picked}/' if app.picked else ''} is hidden"
    if app.passed_over:
        return f"no window matches /{app.picked}/; there is {some(list(app.passed_over))}"
    return "the app has no window"
