"""Chooses the one cause that best explains the observations of an app.

This module does no I/O and reads no clock, and it claims nothing that was not observed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.screen.diagnose import content, details
from harness.screen.diagnose.causes import REASONS, SHORTEST_HANG, UNSEEN
from harness.screen.diagnose.desktop_rules import Ruling, compare_with_pages, judge_beside_pages, judge_native
from harness.screen.diagnose.headlines import headline
from harness.screen.diagnose.helper_windows import is_a_toolbar, is_excused_by_position, is_helper, may_be_a_worker
from harness.screen.diagnose.observations import AppSeen, TerminalSeen, WindowSeen
from harness.screen.diagnose.page_rules import (
    ONLY_BLANK,
    CauseAndDetail,
    fault_of,
    has_empty_main_area,
    in_frame,
    judge_web_processes,
    judge_window,
    may_be_meant,
    stand_in,
)
from harness.units import show_duration
from harness.wording import clip, plural

MAY_BE_A_DIALOG = ("main-unresponsive", "no-window")
"""The causes that a native dialog can explain: a dialog blocks the main process, and may be the only window."""
_MAIN_PROCESS_CAUSES = (*MAY_BE_A_DIALOG, "app-exited", "error-dialog")
_ERRORS_ARE_LOST = "it paints content, but `strict` needs its errors, and WebKit kept none from before we attached"
_HOW_TO_LEAVE_IT_OUT = "if it is hidden, pick the app's real window with --window (in a scenario, `window`)"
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
        return self.cause == "loading" and any(may_be_meant(each, self.seen) for each in self._parts)

    @property
    def _will_not_load(self) -> bool:
        """Return whether a window that is still loading should be reported as a failure.

        That is so if something in the page has failed, or if we launched the app and its time to load has run out.
        """
        app, large = self.seen, [each for each in self._parts if each.share >= content.LARGE]
        judged = [each for each in large if not ((found := stand_in(each, app)) and found.may_have_coped)]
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
    worst = _with_web_processes(_with_screen(_doubt_positions(_judge_pages(app))))
    if app.last_error and worst.cause != "healthy" and not app.main_error:
        worst = replace(worst, detail=f"{worst.detail}; the app last printed: {app.last_error}")
    if worst.may_be_meant and worst.colour == "UNKNOWN":
        return replace(worst, detail=f"{worst.detail}; {_HOW_TO_MEAN_IT}")
    if app.main_error and worst.cause != "healthy":
        # The main process's error may be unrelated to a fault in a page, so such a fault is named first.
        parts = [details.threw(app.main_error), worst.detail]
        return replace(worst, detail="; ".join(parts if worst.cause in _MAIN_PROCESS_CAUSES else parts[::-1]))
    if worst.cause == "healthy" and app.lost:
        return replace(worst, cause="content-missing", detail=f"{app.lost} had content, and has none now")
    if worst.cause == "healthy" and app.strict and (warnings := worst.warnings):
        more = f" (and {len(warnings) - 1} more)" if warnings[1:] else ""
        return replace(worst, cause="warning", detail=warnings[0] + more)
    if worst.cause == "healthy" and app.strict and any(each.may_lack_errors for each in app.windows):
        return replace(worst, cause="page-unreadable", detail=_ERRORS_ARE_LOST)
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


def screen_ruling(app: AppSeen) -> Ruling | None:
    """Return the cause that the X11 display supports, or None if the display was not read or the app has exited."""
    if not app.desktop or app.desktop.unreadable or app.exited:
        return None
    if app.unreachable:
        return judge_native(app.desktop, app.picked)
    # Unlike Electron, an app that embeds WebKit often has native main windows too.
    has_own_windows = app.is_webkit and app.desktop.pages and not app.picked
    pages = [each.geometry for each in app.windows if each.geometry and each.visible]
    return (has_own_windows and judge_beside_pages(app.desktop, pages)) or compare_with_pages(app.desktop)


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


def _with_web_processes(found: Diagnosis) -> Diagnosis:
    """Revise the diagnosis of native windows, which may only show the last frame of a WebKit view."""
    app = found.seen
    if not (app.unreachable and (fault := judge_web_processes(app))) or found.cause == "window-hung":
        return found
    cause, detail = fault
    is_only_a_doubt = cause in ("loading", "no-cdp")
    return found if is_only_a_doubt and found.cause != "healthy" else replace(found, cause=cause, detail=detail)


def _judge_pages(app: AppSeen) -> Diagnosis:
    if app.exited:
        return Diagnosis("app-exited", app.exited, app)
    if app.unreachable:
        return Diagnosis("no-cdp", app.unreachable, app)
    if app.silent_for is not None:
        if app.silent_for < SHORTEST_HANG:
            return Diagnosis("no-cdp", details.too_short(app.silent_for), app)
        child = f"; {app.newest_child}" if app.newest_child else ""
        silence = f"the main process gave no answer in {show_duration(app.silent_for)}"
        return Diagnosis("main-unresponsive", silence + child, app)
    counted = [window for window in app.windows if not is_helper(window, app)]
    judged = [Diagnosis(*found, app, window) for window in counted if (found := judge_window(window, app))]
    if not judged:
        unseen = [_describe_unseen(each, app) for each in app.windows if each.why_unseen]
        return Diagnosis("no-window", details.why_no_window(app, unseen), app)
    judged = [_doubt_if_hidden(each) for each in judged]
    # The required text or element needs to be in only one of the windows.
    if any(each.cause == "healthy" for each in judged):
        judged = [each for each in judged if each.cause != "content-missing"]
    worst = min(judged, key=lambda each: list(REASONS).index(each.cause))
    withheld = [each for each in app.windows if each.why_unseen and each.dom and each.dom.content]
    withheld += content.unshown_pages(app) if worst.cause == "loading" else []
    lacks_a_view = any(each.has_no_size for each in withheld)
    if lacks_a_view and len(judged) == 1 and worst.cause == "healthy" and worst.window and is_a_toolbar(worst.window):
        worst = replace(worst, cause="empty-page", detail="its window shows only a bar along its edge")
    if withheld and worst.cause in ONLY_BLANK:
        return replace(worst, detail=f"{_describe_unseen(withheld[0], app)}; {worst.detail}")
    return worst


def _doubt_if_hidden(found: Diagnosis) -> Diagnosis:
    """Revise the diagnosis of a blank window that is a fault only if it is on screen, when that is not known."""
    if not (found.cause in ONLY_BLANK and (window := found.window) and may_be_a_worker(window, found.seen)):
        return found
    doubt = f"{clip(window.title or window.url, 80)!r} may be on screen or hidden, and no screen can tell which"
    return replace(found, cause="blank-or-hidden", detail=f"{doubt}: {found.detail}; {_HOW_TO_LEAVE_IT_OUT}")


def _doubt_positions(found: Diagnosis) -> Diagnosis:
    """Turn GREEN into UNKNOWN if no screen can be read, and a blank window was ignored only for its position.

    Two windows can lie exactly on top of each other, and on Wayland every window reports the same position.
    """
    app = found.seen
    is_in_doubt = found.cause == "healthy" and app.desktop and app.desktop.unreadable
    if not (is_in_doubt and (blank := next((each for each in app.windows if is_excused_by_position(each, app)), None))):
        return found
    detail = (
        f"{clip(blank.title or blank.url, 80)!r} is blank, and no screen tells whether it is shown, is hidden, or only "
        "holds a healthy view; to leave it out, pick the app's window or view with --window (in a scenario, `window`)"
    )
    return Diagnosis("blank-or-hidden", detail, app, blank)


def _describe_unseen(window: WindowSeen, app: AppSeen) -> str:
    fault = fault_of(window, app)
    also = f", and {fault[1]}" if fault and fault[0] != "loading" else ""
    return f"{clip(window.title or window.url, 80)!r} {window.why_unseen}{also}{details.errors(window)}"


def warnings_of(app: AppSeen) -> tuple[str, ...]:
    found = dict.fromkeys([details.threw(app.main_error)] if app.main_error else ())
    found |= dict.fromkeys(app.freezes)
    found |= dict.fromkeys(line for window in app.windows for line in _warnings_in(window, app))
    found |= dict.fromkeys(ruling.warnings if (ruling := screen_ruling(app)) else ())
    found |= dict.fromkeys(app.earlier_warnings)
    return tuple(each for each in found if not any(re.search(known, each) for known in app.allowed))


def _warnings_in(window: WindowSeen, app: AppSeen) -> Iterator[str]:
    if window.why_unseen and window.unreachable:
        yield _describe_unseen(window, app)
    for part in window.with_frames():
        yield from map(headline, details.ranked_errors(part))
        if has_empty_main_area(part, app) and not window.why_unseen:
            yield f"the main area of {clip(window.title or window.url, 80)!r} is empty: only its sidebar shows anything"
        if part is not window and (fault := fault_of(part, app)) and fault[0] not in ("loading", "renderer-starved"):
            yield in_frame(part, fault)[1]
