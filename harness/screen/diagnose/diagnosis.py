"""Chooses the one cause that best explains the observations of an app.

This module does no I/O and reads no clock, and it claims nothing that was not observed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.screen.diagnose import content
from harness.screen.diagnose.causes import FEWEST_RELOADS, REASONS, SHORTEST_HANG, UNSEEN
from harness.screen.diagnose.desktop_rules import Ruling, compare_with_pages, judge_native
from harness.screen.diagnose.headlines import headline
from harness.screen.diagnose.observations import AppSeen, Dom, Pixels, RendererCrash, TerminalSeen, WindowSeen, area
from harness.signals import Signal, show_status
from harness.units import show_duration
from harness.wording import clip, plural, some

CauseAndDetail = tuple[str, str]
"""A cause from `causes.REASONS`, and a sentence that gives the details."""
MAY_BE_A_DIALOG = ("main-unresponsive", "no-window")
"""The causes that a native dialog can explain: a dialog blocks the main process, and may be the only window."""
_MAIN_PROCESS_CAUSES = (*MAY_BE_A_DIALOG, "app-exited", "error-dialog")
_NO_ADDRESS = ("", "about:blank", "about:srcdoc")
_ONLY_BLANK = ("empty-page", "covered", "loading")
_HOW_TO_MEAN_IT = "if this window is the app itself, say so with --shows or --text (in a scenario, `shows` or `text`)"


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    detail: str
    seen: AppSeen
    window: WindowSeen | None = None
    """The window that determined the cause."""
    by_screen: bool = False
    """Whether the X11 display determined the cause. If so, `window` has only a native window's title and screenshot."""

    @property
    def colour(self) -> str:
        if self.cause in UNSEEN or (self.cause == "loading" and not self._will_not_load):
            return "UNKNOWN"
        return "GREEN" if self.cause == "healthy" else "RED"

    @property
    def _parts(self) -> list[WindowSeen]:
        """Return the deciding window and its frames, leaving out those that have not loaded and painted."""
        parts = self.window.with_frames() if self.window and self.window.frameless_for is None else ()
        return [each for each in parts if each.pixels and each.dom and each.dom.loaded]

    @property
    def may_be_meant(self) -> bool:
        """Return whether the window shows only something that could be either a splash screen or the app itself."""
        return self.cause == "loading" and any(_may_be_meant(each, self.seen) for each in self._parts)

    @property
    def _will_not_load(self) -> bool:
        """Return whether a window that is still loading should be reported as a failure.

        That is so if something in the page has failed, or if we launched the app and its time to load has run out.
        """
        app, large = self.seen, [each for each in self._parts if each.share >= content.LARGE]
        judged = [each for each in large if not ((found := _stand_in(each, app)) and found.may_have_coped)]
        if any(map(content.is_broken, judged)) or (large and content.has_failed_unseen(app)):
            return True
        if large and not judged:
            return False
        if self.may_be_meant:
            has_failed = app.main_error or any(map(content.has_failed, judged))
            return bool(has_failed or (app.launched and content.unshown_pages(app)))
        return app.launched

    @property
    def warnings(self) -> tuple[str, ...]:
        return warnings_of(self.seen)

    @property
    def saw(self) -> list[str]:
        """Return the sources of evidence that were used: "page" for DevTools, and "screen" for the X11 display."""
        ruling = screen_ruling(self.seen)
        return ["page"] * bool(self.seen.windows) + ["screen"] * bool(ruling and ruling.cause not in UNSEEN)

    @property
    def pictured(self) -> list[WindowSeen]:
        """Return the windows that have a screenshot, starting with the window that determined the cause."""
        others = [each for each in self.seen.windows if each is not self.window]
        return [each for each in (self.window, *others) if each and each.screenshot]


def diagnose(app: AppSeen) -> Diagnosis:
    """Return the most serious cause that the observations prove, or `healthy`."""
    if app.terminal:
        return Diagnosis(*_judge_terminal(app.terminal), app)
    worst = _with_screen(_judge_pages(app))
    if app.last_error and worst.cause != "healthy" and not app.main_error:
        worst = replace(worst, detail=f"{worst.detail}; the app last printed: {app.last_error}")
    if worst.may_be_meant and worst.colour == "UNKNOWN":
        return replace(worst, detail=f"{worst.detail}; {_HOW_TO_MEAN_IT}")
    if app.main_error and worst.cause != "healthy":
        # The main process's error may be unrelated to a fault in a page, so such a fault is named first.
        parts = [_threw(app.main_error), worst.detail]
        return replace(worst, detail="; ".join(parts if worst.cause in _MAIN_PROCESS_CAUSES else parts[::-1]))
    if worst.cause == "healthy" and app.lost:
        return replace(worst, cause="content-missing", detail=f"{app.lost} had content, and has none now")
    if worst.cause == "healthy" and app.strict and (warnings := worst.warnings):
        more = f" (and {len(warnings) - 1} more)" if warnings[1:] else ""
        return replace(worst, cause="warning", detail=warnings[0] + more)
    return worst


def _judge_terminal(terminal: TerminalSeen) -> CauseAndDetail:
    if terminal.is_stopped:
        return "window-hung", "the app is stopped"
    if not terminal.has_written:
        return "loading", "nothing has been written to the terminal"
    if terminal.is_blank:
        return "window-blank", "the terminal shows no text"
    if terminal.missing_text:
        return "content-missing", f"the terminal does not show {terminal.missing_text!r}"
    rows = plural(terminal.rows_with_text, "row")
    return "healthy", f"the terminal shows {rows}; whether the app answers keys was not tested"


def _threw(error: str) -> str:
    return f"the main process threw {error}"


def screen_ruling(app: AppSeen) -> Ruling | None:
    """Return the cause that the X11 display supports, or None if the display was not read or the app has exited."""
    if not app.desktop or app.desktop.unreadable or app.exited:
        return None
    return judge_native(app.desktop, app.picked) if app.unreachable else compare_with_pages(app.desktop)


def _with_screen(found: Diagnosis) -> Diagnosis:
    """Revise the diagnosis using the X11 display, which decides if the app has no pages or does not show them."""
    app = found.seen
    if not (ruling := screen_ruling(app)):
        may_be_covered = any(each.visible is False and not each.why_unseen for each in app.windows)
        if found.cause == "no-window" and may_be_covered and app.desktop:
            detail = "every window is hidden, minimised or covered, and no screen can tell which"
            return replace(found, cause="window-unseen", detail=detail)
        return found
    denies = found.cause == "healthy" and ruling.cause not in ("healthy", *UNSEEN)
    explains = found.cause in MAY_BE_A_DIALOG and ruling.cause in ("error-dialog", "dialog")
    explains |= found.cause == "no-window" and bool(app.windows) and ruling.cause != "no-window"
    if not (app.unreachable or denies or explains):
        return found
    window = WindowSeen(title=ruling.window.title, screenshot=ruling.window.screenshot) if ruling.window else None
    return Diagnosis(ruling.cause, ruling.detail, app, window, by_screen=True)


def _judge_pages(app: AppSeen) -> Diagnosis:
    if app.exited:
        return Diagnosis("app-exited", app.exited, app)
    if app.unreachable:
        return Diagnosis("no-cdp", app.unreachable, app)
    if app.silent_for is not None:
        if app.silent_for < SHORTEST_HANG:
            return Diagnosis("no-cdp", _too_short(app.silent_for), app)
        child = f"; {app.newest_child}" if app.newest_child else ""
        silence = f"the main process gave no answer in {show_duration(app.silent_for)}"
        return Diagnosis("main-unresponsive", silence + child, app)
    counted = [window for window in app.windows if not is_helper(window, app)]
    judged = [Diagnosis(*found, app, window) for window in counted if (found := judge_window(window, app))]
    if not judged:
        return Diagnosis("no-window", _why_no_window(app), app)
    # The required text or element needs to be in only one of the windows.
    if any(each.cause == "healthy" for each in judged):
        judged = [each for each in judged if each.cause != "content-missing"]
    worst = min(judged, key=lambda each: list(REASONS).index(each.cause))
    withheld = [each for each in app.windows if each.why_unseen and each.dom and each.dom.content]
    withheld += content.unshown_pages(app) if worst.cause == "loading" else []
    lacks_a_view = any(each.has_no_size for each in withheld)
    if lacks_a_view and len(judged) == 1 and worst.cause == "healthy" and worst.window and _is_a_toolbar(worst.window):
        worst = replace(worst, cause="empty-page", detail="its window shows only a bar along its edge")
    if withheld and worst.cause in _ONLY_BLANK:
        return replace(worst, detail=f"{_describe_unseen(withheld[0], app)}; {worst.detail}")
    return worst


def _is_a_toolbar(page: WindowSeen) -> bool:
    """Return whether all that the page paints is in bars along its edge."""
    painted = [each for each in page.dom.pieces if each.painted] if page.dom and not page.frames else []
    return bool(painted) and all(each.bar for each in painted)


def _describe_unseen(window: WindowSeen, app: AppSeen) -> str:
    fault = _fault(window, app)
    also = f", and {fault[1]}" if fault and fault[0] != "loading" else ""
    return f"{clip(window.title or window.url, 80)!r} {window.why_unseen}{also}{_errors(window)}"


def warnings_of(app: AppSeen) -> tuple[str, ...]:
    found = dict.fromkeys([_threw(app.main_error)] if app.main_error else ())
    found |= dict.fromkeys(app.freezes)
    found |= dict.fromkeys(line for window in app.windows for line in _warnings_in(window, app))
    found |= dict.fromkeys(ruling.warnings if (ruling := screen_ruling(app)) else ())
    found |= dict.fromkeys(app.earlier_warnings)
    return tuple(each for each in found if not any(re.search(known, each) for known in app.allowed))


def _warnings_in(window: WindowSeen, app: AppSeen) -> Iterator[str]:
    if window.why_unseen and window.unreachable:
        yield _describe_unseen(window, app)
    for part in window.with_frames():
        yield from map(headline, _ranked_errors(part))
        if _has_empty_main_area(part, app) and not window.why_unseen:
            yield f"the main area of {clip(window.title or window.url, 80)!r} is empty: only its sidebar shows anything"
        if part is not window and (fault := _fault(part, app)) and fault[0] != "loading":
            yield _in_frame(part, fault)[1]


def _has_empty_main_area(page: WindowSeen, app: AppSeen) -> bool:
    """Return whether nothing is painted beside the page's sidebar, by the page or by a view in the same window."""
    is_empty = bool(page.dom and page.dom.has_empty_main_area and page.share >= content.LARGE)
    return is_empty and not any(e is not page and not e.why_unseen and _share_a_window(e, page) for e in app.windows)


def _stand_in(page: WindowSeen, app: AppSeen) -> content.StandIn | None:
    """Return the placeholder, such as a splash screen, that the page shows instead of the app, or None.

    If the content could also be the app itself and the user has said what must be on screen, return None, so that the
    user's requirement decides.
    """
    found = content.stand_in(page, app)
    return None if found and found.may_be_meant and app.has_demands else found


def _may_be_meant(page: WindowSeen, app: AppSeen) -> bool:
    return bool((found := _stand_in(page, app)) and found.may_be_meant)


def is_helper(window: WindowSeen, app: AppSeen) -> bool:
    """Return whether the window is blank on purpose, such as an overlay, while another window shows the app."""
    if len(app.windows) < 2 or window.crash or window.dialog or window.paused:
        return False
    cause = cause_of(window, app)
    if cause not in ("no-frames", *_ONLY_BLANK):
        return False
    shown = [each for each in app.windows if each.dom and _shows_the_app(each, app)]
    beside = [each for each in shown if _share_a_window(each, window) and not _is_a_toolbar(each)]
    if cause == "no-frames":  # If other pages paint, this page is only hidden or under another view.
        return bool(beside or (shown and window.may_be_unshown))
    if not (shown and window.dom and window.pixels) or window.errors:
        return False
    size, largest = area(window.dom.box), max(area(each.dom.box) for each in shown if each.dom)
    if window.may_be_unshown and size <= largest and not any(_is_main_view_of(each, window) for each in shown):
        return True
    if sum(area(each.dom.box) for each in shown if each.dom and _is_view_in(each, window)) >= size / 2:
        return True
    is_small = size < largest / 2 and window.window_kind != "dialog"
    is_unused = window.dom.bare and size <= largest and not window.window_kind
    is_main_view = any(_is_main_view_of(each, window) for each in shown)
    if is_small and _may_be_meant(window, app):
        return not is_main_view
    return cause == "empty-page" and (window.pixels.transparent or is_small or is_unused) and not is_main_view


def _is_main_view_of(host: WindowSeen, view: WindowSeen) -> bool:
    """Return whether the embedded page `view` is the main content of the page `host`.

    The view must fill at least half of the host, and everything that the host paints must fit beside or above it.
    """
    if not (host.dom and view.dom and _is_view_in(view, host)) or area(view.dom.box) < area(host.dom.box) / 2:
        return False
    boxes = [each.box for each in host.dom.pieces if each.painted]
    return bool(boxes) and any(
        max(box[far] for box in boxes) - min(box[near] for box in boxes) <= host.dom.box[far] - view.dom.box[far]
        for near, far in ((0, 2), (1, 3))
    )


def _share_a_window(one: WindowSeen, other: WindowSeen) -> bool:
    return bool(one.geometry and other.geometry and one.geometry.box == other.geometry.box)


def _is_view_in(page: WindowSeen, host: WindowSeen) -> bool:
    return bool(page.dom and host.dom and _share_a_window(page, host) and area(page.dom.box) <= area(host.dom.box))


def _shows_the_app(window: WindowSeen, app: AppSeen) -> bool:
    return cause_of(window, app) in ("healthy", "content-missing")


def cause_of(window: WindowSeen, app: AppSeen) -> str | None:
    """Return the cause for one window, or None if the window is hidden and should be ignored."""
    found = judge_window(window, app)
    return found[0] if found else None


def judge_window(window: WindowSeen, app: AppSeen) -> CauseAndDetail | None:
    """Return the cause and details for one window, or None if the window is hidden and should be ignored."""
    if window.visible is False and not (app.picked or window.crash):
        return None
    if fault := _fault(window, app):
        return fault
    if window.visible is False:
        is_empty = window.dom and window.dom.loaded and not (window.dom.content or window.dom.surfaces)
        return ("empty-page", "the window is hidden, and has no content" + _errors(window)) if is_empty else None
    for frame in window.with_frames():
        if frame is not window and frame.share >= content.LARGE and (fault := _fault(frame, app)):
            return _in_frame(frame, (fault[0], fault[1] + _where(window)))
    if window.frameless_for is not None or not window.pixels or not window.dom:
        return _judge_no_frames(window, window.frameless_for or 0, app)
    found = _judge_content(window, window.dom, window.pixels, app)
    if found[0] == "healthy" and window.missing:
        return "content-missing" if window.dom.loaded else "loading", "; ".join(window.missing) + _errors(window)
    return found


def _fault(window: WindowSeen, app: AppSeen) -> CauseAndDetail | None:
    """Return a fault that does not depend on the pixels, such as a crash, a hang or an error page, if there is one."""
    if window.crash:
        return "renderer-crashed", describe_crash(window.crash)
    if window.paused:
        return "debugger-paused", "a debugger has paused the page" + _where(window)
    if window.reloads >= FEWEST_RELOADS:
        return "reload-loop", f"it has reloaded {window.reloads} times in a row{_errors(window)}"
    if window.silent_for is not None:
        return _judge_silence(window, window.silent_for, app)
    if window.reloads > 1:
        return "loading", f"it has just reloaded {window.reloads} times, and may go on"
    if window.unreachable:
        reason = f" ({clip(window.error_code, 60)})" if window.error_code else ""
        return "load-failed", f"it shows an error page for {clip(window.unreachable, 200)}{reason}"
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


def _in_frame(frame: WindowSeen, found: CauseAndDetail) -> CauseAndDetail:
    return found[0], f"in the frame {clip(frame.url, 200)}, {found[1]}"


def _judge_content(window: WindowSeen, dom: Dom, pixels: Pixels, app: AppSeen) -> CauseAndDetail:
    """Judge a document that answers and paints, by whether the document or its frames show real content."""
    pieces = content.in_main_area(window, dom)
    frames = [(each, _judge_frame(each, app)) for each in window.frames]
    for frame, found in frames:
        if frame.share >= content.LARGE and found[0] != "healthy":
            is_idle = (frame.url in _NO_ADDRESS or _may_be_meant(frame, app)) and not content.is_broken(frame)
            if not (pieces and found[0] in _ONLY_BLANK and (is_idle or content.shows_through(frame, pieces))):
                return _in_frame(frame, found)
    if window.context_lost and content.has_dead_surface(dom):
        return "gpu-black", "its canvas shows nothing, and a WebGL context was lost"
    if window.context_lost and _has_empty_main_area(window, app):
        return "gpu-black", "the area beside its sidebar shows nothing, and a WebGL context was lost"
    if content.is_broken(window):
        frames = [(each, found) for each, found in frames if found[0] != "healthy" or each.share >= content.SMALL]
    if any(found[0] == "healthy" for _, found in frames):
        return "healthy", "it answers, and paints content in a frame"
    unproven = content.stand_in(window, app)
    if unproven and dom.is_under_element and not app.has_demands and any(each.kind != "shape" for each in pieces):
        return "covered", f"it shows only {unproven.description}, over content in the DOM: {dom.cover}{_errors(window)}"
    if what := _stand_in(window, app):
        return "loading", f"it shows only {what.description}{_errors(window)}"
    if pieces or unproven:
        return "healthy", "it answers, and paints content"
    for frame, found in frames:
        if found[0] != "empty-page" or frame.errors != window.errors:
            return _in_frame(frame, found)
    return _judge_blank(window, dom, pixels, app)


def _judge_frame(frame: WindowSeen, app: AppSeen) -> CauseAndDetail:
    if fault := _fault(frame, app):
        return fault
    if not (frame.dom and frame.pixels):
        return "loading", "it has not painted yet"
    return _judge_content(frame, frame.dom, frame.pixels, app)


def describe_crash(crash: RendererCrash) -> str:
    if crash.out_of_memory or crash.status == "oom":
        return "the renderer ran out of memory"
    if crash.status is None:
        return "the renderer is gone; how it ended is told only to a client that was attached at the time"
    if not crash.code or not 0 < crash.code < 1 << 16:
        return f"the renderer is gone; Chromium says {crash.status!r}, code {crash.code}"
    # The code is a wait status: a signal in the low seven bits, else an exit status in the next byte.
    ending = show_status(-(crash.code & 0x7F) or crash.code >> 8)
    is_trap = crash.code & 0x7F in (Signal.SIGTRAP, Signal.SIGILL)
    return f"the renderer {ending}" + (", a fatal trap: a failed check, or out of memory" if is_trap else "")


def _too_short(seconds: float) -> str:
    return f"no answer yet after {show_duration(seconds)}, which is too short to call a hang"


def _where(window: WindowSeen) -> str:
    return f", in {window.stack[0]}" if window.stack else ""


def _errors_by_kind(window: WindowSeen) -> list[tuple[str, ...]]:
    """Return the page's errors, with the likeliest cause first. An exception often only follows from a lost script."""
    if any("://" in each for each in window.lost_scripts) or window.lacks_data:
        return [window.failed_loads, window.exceptions, window.console_errors]
    return [window.exceptions, window.console_errors, window.failed_loads]


def _ranked_errors(window: WindowSeen) -> list[str]:
    return [error for kind in _errors_by_kind(window) for error in kind]


def _errors(window: WindowSeen) -> str:
    """Return the first error of each kind and the requests that are pending, as clauses to add to a detail."""
    clauses = [headline(lines[0]) for lines in _errors_by_kind(window) if lines]
    clauses += [f"the line that threw is `{window.thrown_at}`"] if window.thrown_at else []
    if window.pending:
        clauses.append(f"it waits for an answer from {some(list(window.pending))}")
    elif window.dom and window.dom.has_little and window.dom.has_open_request:
        clauses.append("it has had a request under way ever since it loaded")
    return "".join(f"; {each}" for each in clauses)


def _judge_silence(window: WindowSeen, seconds: float, app: AppSeen) -> CauseAndDetail:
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
    if window.navigating:  # Chromium delays every message until the navigation commits.
        return "loading", f"a navigation has not been answered yet ({clip(window.url, 200)})"
    if renderers and all(each.state == "idle" for each in renderers):
        return "renderer-blocked", f"{silence}, and the renderer is idle: a synchronous call or a dialog would do that"
    return "renderer-unresponsive", f"{silence}, and its process cannot be seen from here"


def _judge_no_frames(window: WindowSeen, seconds: float, app: AppSeen) -> CauseAndDetail:
    if window.navigating or (window.dom and not window.dom.loaded):
        return "loading", f"the page is loading, and has not painted yet{_errors(window)}"
    if seconds < SHORTEST_HANG:
        return "loading", "it has not painted yet"
    stopped = "".join(
        f"; GPU process {p.pid} is stopped" for p in app.processes if (p.role, p.state) == ("gpu", "stopped")
    )
    return "no-frames", f"it is visible and answers, but gave no frame in {show_duration(seconds)}{stopped}"


def _judge_blank(window: WindowSeen, dom: Dom, pixels: Pixels, app: AppSeen) -> CauseAndDetail:
    """Explain why a document that answers and paints shows no content."""
    bars = any(each.bar and each.painted for each in dom.pieces)
    blank = "it shows only " + ("a bar along its edge" if bars else "a background")
    if notice := next((each.text for each in dom.pieces if each.floats and each.painted and not each.bar), None):
        blank = f"it shows only the notice {notice!r}"
    if pixels.flat:
        blank = f"{'the window' if window.visible else 'it'} is all {pixels.colour}"
    # An old GPU failure does not explain a page that has nothing to draw, or that something covers.
    if not dom.cover:
        if window.context_lost and dom.surfaces:
            return "gpu-black", f"{blank}, and a WebGL context was lost"
        if app.gpu_crashes and (dom.surfaces or dom.content):
            return "gpu-black", f"{blank}, and the GPU process has crashed {plural(app.gpu_crashes, 'time')}"
    if dom.cover and (dom.content or dom.surfaces) and (dom.is_under_element or not content.is_broken(window)):
        return "covered", f"{blank}, over content in the DOM: {dom.cover}{_errors(window)}"
    if window.navigating or not dom.loaded:
        return "loading", f"{blank}, and the page is still loading{_errors(window)}"
    # If a script failed before it could reveal hidden content, the cause is `empty-page` and not `covered`.
    if (dom.content or dom.undisplayed) and not (window.errors and (not dom.content or content.is_broken(window))):
        return "covered", f"{blank}, over content in the DOM" + (f": {dom.cover}" if dom.cover else "") + _errors(
            window
        )
    nothing = "its canvas or video shows nothing" if dom.surfaces else f"the DOM has no {'other ' * bars}content"
    nothing = "what the DOM holds is not painted" if dom.content else nothing
    return "empty-page", f"{blank}, and {nothing}{_errors(window)}"


def _why_no_window(app: AppSeen) -> str:
    if unseen := [_describe_unseen(each, app) for each in app.windows if each.why_unseen]:
        return f"no window is on screen: {some(unseen)}"
    if app.windows:
        return f"every window{f' matching /{app.picked}/' if app.picked else ''} is hidden"
    if app.passed_over:
        return f"no window matches /{app.picked}/; there is {some(list(app.passed_over))}"
    return "its window has loaded no page" if app.has_unused_window else "the app has no window"
