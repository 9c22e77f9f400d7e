"""Tells the windows that are blank on purpose, such as overlays, from those that should show the app.

If the display cannot be read, DevTools screenshots reveal which Electron windows are hidden. Chromium answers a request
for a screenshot once it knows whether the frame was displayed. In a hidden window, Chromium learns this only when
another frame follows. So a hidden page that does not change leaves one of any two consecutive requests unanswered, and
repeated inspection ends with the cause `no-frames`. A page that always answers may be on screen, or be rendered
offscreen, or be hidden and animated.
"""

from dataclasses import replace

from harness.screen.diagnose.observations import AppSeen, WindowSeen, area
from harness.screen.diagnose.page_rules import ONLY_BLANK, cause_of, may_be_meant, share_a_window


def is_helper(window: WindowSeen, app: AppSeen) -> bool:
    """Return whether the window is blank on purpose, such as an overlay, while another window shows the app."""
    if len(app.windows) < 2 or window.crash or window.dialog or window.paused:
        return False
    cause = cause_of(window, app)
    if cause not in ("no-frames", *ONLY_BLANK):
        return False
    shown = [each for each in app.windows if each.dom and _shows_the_app(each, app)]
    beside = [each for each in shown if share_a_window(each, window) and not is_a_toolbar(each)]
    if cause == "no-frames":  # If other pages paint, this page is only hidden or under another view.
        return bool(beside or (shown and window.may_be_unshown))
    if not (shown and window.dom and window.pixels) or window.errors:
        return False
    size, largest = area(window.dom.box), max(area(each.dom.box) for each in shown if each.dom)
    if sum(area(each.dom.box) for each in shown if each.dom and _is_view_in(each, window)) >= size / 2:
        return True
    is_small = size < largest / 2 and window.window_kind != "dialog"
    is_unused = window.dom.bare and size <= largest and not (window.window_kind or window.is_unplaced)
    is_main_view = any(_is_main_view_of(each, window) for each in shown)
    if is_small and may_be_meant(window, app):
        return not is_main_view
    return cause == "empty-page" and (window.pixels.transparent or is_small or is_unused) and not is_main_view


def is_excused_by_position(window: WindowSeen, app: AppSeen) -> bool:
    """Return whether the window counts as blank on purpose only because it reports the same place as a healthy page."""
    return is_helper(window, app) and not is_helper(replace(window, geometry=None), app)


def may_be_a_worker(window: WindowSeen, app: AppSeen) -> bool:
    """Return whether a blank window could be a hidden one that does no harm, while another window shows the app."""
    if not (window.may_be_unshown and window.dom and window.pixels) or window.errors:
        return False
    shown = [each for each in app.windows if _shows_the_app(each, app)]
    is_main_view = any(_is_main_view_of(each, window) for each in shown)
    return not is_main_view and any(each.dom and area(each.dom.box) >= area(window.dom.box) for each in shown)


def is_a_toolbar(page: WindowSeen) -> bool:
    """Return whether all that the page paints is in bars along its edge."""
    painted = [each for each in page.dom.pieces if each.painted] if page.dom and not page.frames else []
    return bool(painted) and all(each.bar for each in painted)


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


def _is_view_in(page: WindowSeen, host: WindowSeen) -> bool:
    return bool(page.dom and host.dom and share_a_window(page, host) and area(page.dom.box) <= area(host.dom.box))


def _shows_the_app(window: WindowSeen, app: AppSeen) -> bool:
    return cause_of(window, app) in ("healthy", "content-missing")
