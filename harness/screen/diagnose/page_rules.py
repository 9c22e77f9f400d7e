"""Finds the cause for one page and its frames. `diagnosis` chooses among the pages, and `details` has the wording."""

from harness.screen.diagnose import content, details
from harness.screen.diagnose.causes import FEWEST_RELOADS, SHORTEST_HANG
from harness.screen.diagnose.observations import AppSeen, Dom, Pixels, WindowSeen
from harness.units import show_duration
from harness.wording import clip, plural

CauseAndDetail = tuple[str, str]
"""A cause from `causes.REASONS`, and a sentence that gives the details."""
_NO_ADDRESS = ("", "about:blank", "about:srcdoc")
ONLY_BLANK = ("empty-page", "covered", "loading")


def cause_of(window: WindowSeen, app: AppSeen) -> str | None:
    """Return the cause for one window, or None if the window is hidden and should be ignored."""
    found = judge_window(window, app)
    return found[0] if found else None


def judge_window(window: WindowSeen, app: AppSeen) -> CauseAndDetail | None:
    """Return the cause and details for one window, or None if the window is hidden and should be ignored."""
    if window.visible is False and not (app.picked or window.crash):
        return None
    if fault := fault_of(window, app):
        return fault
    if window.visible is False:
        is_empty = window.dom and window.dom.loaded and not (window.dom.content or window.dom.surfaces)
        return ("empty-page", "the window is hidden, and has no content" + details.errors(window)) if is_empty else None
    for frame in window.with_frames():
        if frame is not window and frame.share >= content.LARGE and (fault := fault_of(frame, app)):
            return in_frame(frame, (fault[0], fault[1] + details.where(window)))
    if window.frameless_for is not None or not window.pixels or not window.dom:
        return _judge_no_frames(window, window.frameless_for or 0, app)
    found = _judge_content(window, window.dom, window.pixels, app)
    if found[0] == "healthy" and window.missing:
        return "content-missing" if window.dom.loaded else "loading", "; ".join(window.missing) + details.errors(window)
    return found


def fault_of(window: WindowSeen, app: AppSeen) -> CauseAndDetail | None:
    """Return a fault that does not depend on the pixels, such as a crash, a hang or an error page, if there is one."""
    if window.crash:
        return "renderer-crashed", details.describe_crash(window.crash)
    if window.paused:
        return "debugger-paused", "a debugger has paused the page" + details.where(window)
    if window.reloads >= FEWEST_RELOADS:
        return "reload-loop", f"it has reloaded {window.reloads} times in a row{details.errors(window)}"
    if window.silent_for is not None:
        return _judge_silence(window, window.silent_for, app)
    if window.reloads > 1:
        return "loading", f"it has just reloaded {window.reloads} times, and may go on"
    if window.unreachable:
        return "load-failed", details.error_page(window.unreachable, window.error_code)
    if window.survey_error:
        return "page-unreadable", details.failed_survey(window.survey_error)
    if not (dom := window.dom):
        return None
    if dom.overlay is not None:
        return "error-overlay", f"the development server says: {dom.overlay}"
    # A server may send its sign-in form, or a whole single-page app, with such a status.
    if (dom.status or 0) >= 400 and sum(each.kind in ("control", "editor") for each in dom.pieces) < 2:
        return "load-failed", f"it shows an error page for {clip(window.url, 200)}, with HTTP status {dom.status}"
    if dom.source_as:
        return "load-failed", f"it shows the source of {clip(window.url, 200)}, which came as {dom.source_as}"
    return None


def in_frame(frame: WindowSeen, found: CauseAndDetail) -> CauseAndDetail:
    return found[0], f"in the frame {clip(frame.url, 200)}, {found[1]}"


def _judge_content(window: WindowSeen, dom: Dom, pixels: Pixels, app: AppSeen) -> CauseAndDetail:
    """Judge a document that answers and paints, by whether the document or its frames show real content."""
    pieces = content.in_main_area(window, dom)
    frames = [(each, _judge_frame(each, app)) for each in window.frames]
    for frame, found in frames:
        if frame.share >= content.LARGE and found[0] != "healthy":
            is_idle = (frame.url in _NO_ADDRESS or may_be_meant(frame, app)) and not content.is_broken(frame)
            if not (pieces and found[0] in ONLY_BLANK and (is_idle or content.shows_through(frame, pieces))):
                return in_frame(frame, found)
    if window.context_lost and content.has_dead_surface(dom):
        return "gpu-black", "its canvas shows nothing, and a WebGL context was lost"
    if window.context_lost and has_empty_main_area(window, app):
        return "gpu-black", "the area beside its sidebar shows nothing, and a WebGL context was lost"
    if content.is_broken(window):
        frames = [(each, found) for each, found in frames if found[0] != "healthy" or each.share >= content.SMALL]
    if any(found[0] == "healthy" for _, found in frames):
        return "healthy", "it answers, and paints content in a frame"
    if content.is_unreadable_without_style(window):
        return "covered", f"its text cannot be seen, and one of its style sheets did not load{details.errors(window)}"
    unproven = content.stand_in(window, app)
    if unproven and dom.is_under_element and not app.has_demands and any(each.kind != "shape" for each in pieces):
        return "covered", details.over_content(f"it shows only {unproven.description}", window, dom)
    if what := stand_in(window, app):
        return "loading", f"it shows only {what.description}{details.errors(window)}"
    if pieces or unproven:
        return "healthy", "it answers, and paints content"
    for frame, found in frames:
        if found[0] != "empty-page" or frame.errors != window.errors:
            return in_frame(frame, found)
    return _judge_blank(window, dom, pixels, app)


def _judge_frame(frame: WindowSeen, app: AppSeen) -> CauseAndDetail:
    if fault := fault_of(frame, app):
        return fault
    if not (frame.dom and frame.pixels):
        return "loading", "it has not painted yet"
    return _judge_content(frame, frame.dom, frame.pixels, app)


def _judge_silence(window: WindowSeen, seconds: float, app: AppSeen) -> CauseAndDetail:
    if window.dialog:
        return "renderer-blocked", f"it waits on a dialog: {window.dialog}"
    if seconds < SHORTEST_HANG:
        return "loading", details.too_short(seconds)
    silence = f"no answer in {show_duration(seconds)}"
    renderers = [each for each in app.processes if each.role == "renderer"]
    if stopped := [each for each in renderers if each.state == "stopped"]:
        return "renderer-frozen", f"{silence}, and {details.stopped(stopped)}"
    if spinning := [each for each in renderers if each.state == "spinning"]:
        return "renderer-busy", f"{silence}, and {details.spinning(spinning)}{details.where(window)}"
    if window.navigating:  # Chromium delays every message until the navigation commits.
        return "loading", f"a navigation has not been answered yet ({clip(window.url, 200)})"
    if starved := [each for each in renderers if each.state == "starved"]:
        return "renderer-starved", f"{silence}, but {details.starved(starved)}"
    if renderers and all(each.state == "idle" for each in renderers):
        return "renderer-blocked", f"{silence}, and the renderer is idle: a synchronous call or a dialog would do that"
    return "renderer-unresponsive", f"{silence}, and its process cannot be seen from here"


def judge_web_processes(app: AppSeen) -> CauseAndDetail | None:
    """Return what WebKit's web processes show of an app that has no inspector, or None if they show nothing wrong."""
    if app.lost_view:
        return "renderer-crashed", details.describe_crash(app.lost_view)
    renderers = [each for each in app.processes if each.role == "renderer"]
    if stopped := [each for each in renderers if each.state == "stopped"]:
        return "renderer-frozen", details.stopped(stopped)
    spinning = [each for each in renderers if each.state == "spinning"]
    if spinning and app.still_for and app.still_for >= SHORTEST_HANG:
        stillness = f"the window has not changed in {show_duration(app.still_for)}"
        return "renderer-busy", f"{stillness}, and {details.spinning(spinning)}"
    if app.may_have_lost_view:
        return "no-cdp", "one of its WebKit views has no web process: either that died, or the app closed the view"
    may_spin = any(each.state in ("spinning", "starved") for each in renderers)
    is_in_doubt = (may_spin and app.still_for is not None) or any(each.state is None for each in renderers)
    return ("loading", "its web process may be busy, but it is too early to call that a hang") if is_in_doubt else None


def _judge_no_frames(window: WindowSeen, seconds: float, app: AppSeen) -> CauseAndDetail:
    if window.navigating or (window.dom and not window.dom.loaded):
        return "loading", f"the page is loading, and has not painted yet{details.errors(window)}"
    if seconds < SHORTEST_HANG:
        return "loading", "it has not painted yet"
    return "no-frames", details.no_frames(seconds, app)


def _judge_blank(window: WindowSeen, dom: Dom, pixels: Pixels, app: AppSeen) -> CauseAndDetail:
    """Explain why a document that answers and paints shows no content."""
    blank = details.what_is_painted(window, dom, pixels)
    # An old GPU failure does not explain a page that has nothing to draw, or that something covers.
    if not dom.cover:
        if window.context_lost and dom.surfaces:
            return "gpu-black", f"{blank}, and a WebGL context was lost"
        if app.gpu_crashes and (dom.surfaces or dom.content):
            return "gpu-black", f"{blank}, and the GPU process has crashed {plural(app.gpu_crashes, 'time')}"
    if dom.cover and (dom.content or dom.surfaces) and (dom.is_under_element or not content.is_broken(window)):
        return "covered", details.over_content(blank, window, dom)
    if window.navigating or not dom.loaded:
        return "loading", f"{blank}, and the page is still loading{details.errors(window)}"
    # If a script failed before it could reveal hidden content, the cause is `empty-page` and not `covered`.
    if (dom.content or dom.undisplayed) and not (window.errors and (not dom.content or content.is_broken(window))):
        return "covered", details.over_content(blank, window, dom)
    return "empty-page", f"{blank}, and {details.what_is_lacking(dom)}{details.errors(window)}"


def stand_in(page: WindowSeen, app: AppSeen) -> content.StandIn | None:
    """Return the placeholder, such as a splash screen, that the page shows instead of the app, or None.

    If the content could also be the app itself and the user has said what must be on screen, return None, so that the
    user's requirement decides.
    """
    found = content.stand_in(page, app)
    return None if found and found.may_be_meant and app.has_demands else found


def may_be_meant(page: WindowSeen, app: AppSeen) -> bool:
    return bool((found := stand_in(page, app)) and found.may_be_meant)


def has_empty_main_area(page: WindowSeen, app: AppSeen) -> bool:
    """Return whether nothing is painted beside the page's sidebar, by the page or by a view in the same window."""
    is_empty = bool(page.dom and page.dom.has_empty_main_area and page.share >= content.LARGE)
    return is_empty and not any(e is not page and not e.why_unseen and share_a_window(e, page) for e in app.windows)


def share_a_window(one: WindowSeen, other: WindowSeen) -> bool:
    return bool(one.geometry and other.geometry and one.geometry.box == other.geometry.box)
