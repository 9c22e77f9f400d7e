"""Turns a reading of the X11 display into a cause. It does no I/O."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.desktop import LEAST_ON_SCREEN, Box, DesktopSeen, NativeWindow, PagePicture, Paint
from harness.screen.diagnose.observations import Geometry
from harness.units import show_duration
from harness.wording import clip, some

_BAD_NEWS = re.compile(r"\b(error|exception|fatal|crash(ed)?|failed|failure)\b", re.IGNORECASE)
# The numbers below are our own choices. No standard or other program fixes them.
_NEGLIGIBLE_COVER = 0.1
_MAIN_PANE = 0.6
"""A pane must fill this share of its window to count as the window's main area."""
_DARKEST_THEME = 16
"""A colour whose channels are all below this, out of 255, counts as black rather than as a dark theme."""
_SPINNER_SIDES = range(10, 129)
_PLAIN_INK = 50
"""More ink than this is clearly content, and not a text cursor or noise between two screenshots."""


class Ruling(NamedTuple):
    """The cause that the display alone supports, and the window that it applies to."""

    cause: str
    detail: str
    window: NativeWindow | None = None
    warnings: tuple[str, ...] = ()


def judge_native(desktop: DesktopSeen, picked: str | None = None) -> Ruling:
    """Judge an app that has no debugging port. The worst cause among its largest windows is the result."""
    windows = [each for each in desktop.windows if not picked or re.search(picked, each.title)]
    if not (visible := _on_screen(windows)):
        return _why_none_is_seen(windows) or Ruling("no-window", _why_no_window(desktop, picked))
    if alarm := _error_dialog(visible):
        return alarm
    proper = [each for each in visible if each.kind in ("normal", "dialog")] or visible
    biggest = max((each for each in windows if each.state == "shown"), key=lambda each: each.box.area)
    if biggest.kind == "normal" and all(each.box.area < biggest.box.area / 2 for each in visible):
        return Ruling("off-screen", _where(biggest), biggest)  # Only small windows, such as palettes, are visible.
    largest = max(map(_own_area, proper))
    main = [each for each in proper if _own_area(each) >= largest / 2]
    rulings = [judge_native_window(each) for each in main]
    order = ("window-hung", "window-blank", "off-screen", "loading", "window-stale", "healthy", "window-unseen")
    worst = min(rulings, key=lambda each: order.index(each.cause))
    small = [(each, judge_native_window(each)) for each in proper if each not in main and each.paint]
    faults = [f"the small window {_name(each)}: {found.detail}" for each, found in small if found.cause in order[:2]]
    return worst._replace(warnings=(*worst.warnings, *faults))


def judge_native_window(window: NativeWindow) -> Ruling:
    paint = window.paint
    is_blank = not paint or not _has_content(paint)
    also = f", and it is all {paint.colour}" if paint and is_blank and not paint.bar_ink else ""
    if window.is_stopped:
        return Ruling("window-hung", f"its process ({window.pid}) is stopped{also}", window)
    if window.silent_for >= SHORTEST_HANG:
        return Ruling("window-hung", f"it gave no answer to a ping in {show_duration(window.silent_for)}{also}", window)
    if window.takes_ping and not window.has_answered:
        return Ruling("loading", "no answer to a ping yet, for too short a time to call a hang", window)
    if window.kind == "splash":
        return Ruling("loading", "it shows only a splash window", window)
    if not paint or is_blank:
        if not paint or window.under_others > _NEGLIGIBLE_COVER:
            hidden = f"another program hides {window.under_others:.0%} of it" if window.under_others else "it is hidden"
            return Ruling("window-unseen", hidden, window)
        if window.on_screen < 1 / 2:
            return Ruling("off-screen", f"{_where(window)}, and the part that is on it is blank", window)
        if not paint.bar_ink or _is_black(paint) or window.runs_chromium:
            but = ", but for its bars" if paint.bar_ink else ", but for its title bar" if paint.title_ink else ""
            return Ruling("window-blank", f"the window is blank ({paint.colour}){but}", window)
    elif not paint.bar_ink and is_spinner_sized(paint.spot) and window.is_turning is not False:
        return Ruling("loading", "it shows only a spinner" if window.is_turning else "it shows only an icon", window)
    if window.may_be_stale:
        why = "it does not repaint all that it shows on request, so some pixels may be left from another program"
        return Ruling("window-stale", why, window)
    # Pixels cannot tell an empty document from a view that failed.
    warnings = (f"the main area of {_name(window)} is empty: only its bars show anything",) if is_blank else ()
    answers = "it answers and paints" if window.takes_ping else "it paints"
    untested = "" if window.takes_ping else "; it takes no ping, so its responsiveness was not tested"
    return Ruling("healthy", answers + untested, window, warnings)


def compare_with_pages(desktop: DesktopSeen) -> Ruling:
    """Judge whether the display really shows the app's healthy pages, and whether a native dialog is open.

    The cause `window-unseen` means that the display neither confirms nor contradicts the pages.
    """
    visible = _on_screen(list(desktop.windows))
    if alarm := _error_dialog(visible):
        return alarm
    dialogs = _native_dialogs(visible)
    if dialogs and not desktop.pages:
        what = "asks for a file" if dialogs[-1].asks_for_a_file else f"is titled {_name(dialogs[-1])}"
        what = what if dialogs[-1].asks_for_a_file or dialogs[-1].title else "has no title"
        return Ruling("dialog", f"the app waits for an answer to a native dialog, which {what}", dialogs[-1])
    if not desktop.pages:
        return _why_pages_are_hidden(list(desktop.windows))
    holders = [each for each in desktop.windows if any(_fits(page, each) for page in desktop.pages)]
    if not _on_screen(holders):
        if not visible and (absent := _why_none_is_seen(holders)):
            return absent
        if holders and not visible:
            return Ruling("no-window", "the page paints, but its window is not shown", holders[-1])
        return Ruling("window-unseen", "no window on the screen has the size of a page")
    clear = [each for each in _on_screen(holders) if each.paint and each.under_others <= _NEGLIGIBLE_COVER]
    for page in desktop.pages:
        fitting = [each for each in _on_screen(holders) if _fits(page, each) and each.under_own < 1 / 2]
        named = [each for each in fitting if page.title and page.title in each.title] or fitting
        if named and all(each in clear and _hides_its_pages(each, desktop.pages) for each in named):
            window = named[-1]
            shown = f"the page paints, but the screen shows {window.paint and window.paint.colour} in its place"
            return Ruling("window-black" if desktop.watched_for >= SHORTEST_HANG else "loading", shown, window)
    if not clear:
        return Ruling("window-unseen", "another program's window is on top", holders[-1])
    warnings = [f"a native dialog is open: {_name(each)}" for each in dialogs if not each.asks_for_a_file]
    return Ruling("healthy", "", clear[-1], tuple(warnings))


def judge_beside_pages(desktop: DesktopSeen, pages: Iterable[Geometry]) -> Ruling | None:
    """Return the fault of a large native window that holds none of the pages, or None if there is no such fault.

    Each page is taken to be in the window that is nearest to the place that the page reports.
    """
    windows = [each for each in _on_screen(list(desktop.windows)) if each.kind == "normal"]
    large = [each for each in windows if _own_area(each) >= max(map(_own_area, windows)) / 2]
    for page in pages:
        nearest = min((page.distance_to(each.box) for each in windows), default=0)
        large = [each for each in large if page.distance_to(each.box) > nearest]
    for window in large:
        if (found := judge_native_window(window)).cause in ("window-hung", "window-blank", "loading"):
            return found._replace(detail=f"in the native window {_name(window)}, {found.detail}")
    return None


def _why_pages_are_hidden(windows: list[NativeWindow]) -> Ruling:
    """Explain why Chromium calls every page hidden: its window may be minimised, covered or off the screen."""
    if not (visible := _on_screen(windows)):
        return _why_none_is_seen(windows) or Ruling("no-window", "")
    if all(each.under_others > 1 / 2 for each in visible):
        return Ruling("window-unseen", "another program's window is on top", visible[-1])
    return Ruling("no-window", "")


def may_hide_a_page(window: NativeWindow) -> bool:
    """Return whether the window looks blank or black, so that it may be failing to display its page."""
    return bool(window.paint and (not window.paint.ink or _is_black(window.paint)))


def is_spinner_sized(spot: Box | None) -> bool:
    if not spot:
        return False
    short, long = sorted((spot.width, spot.height))
    return short in _SPINNER_SIDES and long in _SPINNER_SIDES and long < 2 * short


def _hides_its_pages(window: NativeWindow, pages: tuple[PagePicture, ...]) -> bool:
    """Return whether the window fails to display every page that could be in it.

    Pages are matched by title where possible, because a page in a hidden window may have the same size.
    """
    fitting = [each for each in pages if _fits(each, window)]
    named = [each for each in fitting if each.title and each.title in window.title]
    return all(_hides(window, each) for each in named or fitting)


def _hides(window: NativeWindow, page: PagePicture) -> bool:
    """Return whether the window is blank where it should display the page.

    The page's position in the window is unknown. So the blank pane must be large enough to cover half of the page
    wherever it is.
    """
    screen, paint = window.paint, page.paint
    if not (screen and paint and may_hide_a_page(window)) or screen.pane + page.area / 2 < window.box.area:
        return False
    if _is_black(screen) and max(_levels(paint)) > 4 * _DARKEST_THEME and paint.pane >= _MAIN_PANE * paint.area:
        return True
    # The colours alone prove nothing, because the window's bars can change which colour is the most common.
    differs = max(abs(one - other) for one, other in zip(_levels(screen), _levels(paint), strict=True)) > _DARKEST_THEME
    return not (screen.ink or (screen.title_ink and not differs)) and (differs or paint.ink > _PLAIN_INK)


def _fits(page: PagePicture, window: NativeWindow) -> bool:
    """Return whether the page has about the right size to be the content of the window."""
    return window.kind != "dialog" and 0.4 * window.box.area <= page.area <= 1.2 * window.box.area


def _has_content(paint: Paint) -> bool:
    return bool(paint.ink or (paint.bar_ink and paint.pane < _MAIN_PANE * paint.area))


def _levels(paint: Paint) -> bytes:
    return bytes.fromhex(paint.colour[1:])


def _is_black(paint: Paint) -> bool:
    return max(_levels(paint)) < _DARKEST_THEME


def _own_area(window: NativeWindow) -> float:
    return window.box.area * window.on_screen * (1 - window.under_own)


def _on_screen(windows: list[NativeWindow]) -> list[NativeWindow]:
    return [each for each in windows if each.state == "shown" and each.on_screen >= LEAST_ON_SCREEN]


def _why_none_is_seen(windows: list[NativeWindow]) -> Ruling | None:
    for window in windows:
        if window.state == "put-away":
            return Ruling("window-unseen", "it is minimised, or on another workspace", window)
    shown = [each for each in windows if each.state == "shown" and each.kind != "popup"]
    return Ruling("off-screen", _where(shown[-1]), shown[-1]) if shown else None


def _native_dialogs(windows: list[NativeWindow]) -> list[NativeWindow]:
    return [each for each in windows if each.kind == "dialog" and not each.holds_a_page]


def _error_dialog(windows: list[NativeWindow]) -> Ruling | None:
    for window in _native_dialogs(windows):
        if _BAD_NEWS.search(window.title) and not (window.asks_for_a_file or window.title.endswith("?")):
            return Ruling("error-dialog", f"it shows a native dialog titled {_name(window)}", window)
    return None


def _why_no_window(desktop: DesktopSeen, picked: str | None) -> str:
    shown = [_name(each) for each in desktop.windows if each.state != "unshown"]
    if picked and shown:
        return f"no window matches /{picked}/; there is {some(shown)}"
    return "the app is connected to the display, and shows no window"


def _where(window: NativeWindow) -> str:
    return f"the window is {window.box}, with {window.on_screen:.0%} of it on the screen"


def _name(window: NativeWindow) -> str:
    return repr(clip(window.title, 80))
