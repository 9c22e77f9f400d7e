"""Decides which of an app's pages a user cannot see, by matching each page with its native window.

A page's own `visibilityState` is not reliable. In Electron, a window that was never shown calls itself visible, and a
window that another window covers calls itself hidden.
"""

from collections.abc import Sequence
from dataclasses import replace

from harness.screen.diagnose.desktop import LEAST_ON_SCREEN, Box, DesktopSeen, NativeWindow
from harness.screen.diagnose.observations import Geometry, WindowSeen
from harness.screen.diagnose.pixels import difference

# The numbers below are our own choices. No standard or other program fixes them.
_SMALLEST_PAGE = 16
"""A page needs this many CSS pixels in each direction to show one line of text."""
_SMALLEST_WINDOW = 64
"""A window with a side of fewer pixels than this has no room for a page beside its menu bar."""
_ROUNDING = 2
"""A page and the screen may differ by this many pixels when the screen is scaled."""


def locate(pages: Sequence[WindowSeen], desktop: DesktopSeen | None) -> tuple[WindowSeen, ...]:
    """Return the pages, each updated with whether its native window is shown, hidden, covered or off the screen."""
    natives = desktop.windows if desktop else ()
    located = [_locate(page, pages, natives) for page in pages]
    return tuple(replace(each, visible=False) if each.why_unseen else each for each in located)


def _locate(page: WindowSeen, pages: Sequence[WindowSeen], natives: Sequence[NativeWindow]) -> WindowSeen:
    if not (geometry := page.geometry):
        return page
    if min(geometry.inner_width, geometry.inner_height) < _SMALLEST_PAGE:
        is_sliver = 0 < min(geometry.width, geometry.height) < _SMALLEST_WINDOW
        sliver = f"is {geometry.width}x{geometry.height}, too small to show anything"
        return replace(page, why_unseen=sliver if is_sliver else "is a view with no size", has_no_size=not is_sliver)
    if not (native := _native_of(page, pages, natives)):
        # A view that belongs to no window may claim the focus, although a page on the screen has it.
        is_taken = any(
            each.geometry and each.geometry.has_focus and _is_in_view(each, pages, natives) for each in pages
        )
        return replace(page, is_unplaced=True, may_be_unshown=is_taken or not geometry.has_focus)
    if native.state == "unshown":
        return replace(page, why_unseen="is hidden" if page.visible is False else "was never shown", is_unshown=True)
    if native.state == "put-away" or native.on_screen < LEAST_ON_SCREEN:
        return replace(page, why_unseen="is minimised" if native.state == "put-away" else "is off the screen")
    in_front = [each.geometry.box for each in pages if each.geometry and _is_in_view(each, pages, natives)]
    is_behind_a_page = any(geometry.box.within(each) == geometry.box for each in in_front)
    return replace(page, window_kind=native.kind, is_covered=page.visible is False and not is_behind_a_page)


def _is_in_view(page: WindowSeen, pages: Sequence[WindowSeen], natives: Sequence[NativeWindow]) -> bool:
    native = _native_of(page, pages, natives)
    return bool(page.visible and native and native.state == "shown")


def _native_of(page: WindowSeen, pages: Sequence[WindowSeen], natives: Sequence[NativeWindow]) -> NativeWindow | None:
    """Return the native window that contains the page.

    If several windows have the same size and position, the wrong one may be returned. Even then, the returned window is
    visible only if the page's real window is visible.
    """
    candidates = sorted(_candidates(page, natives), key=lambda each: each.title == page.title)
    shown = [each for each in candidates if each.state != "unshown"]
    unshown = [each for each in candidates if each.state == "unshown"]
    if not (shown and unshown) or _is_a_view(page):
        return next(reversed(shown or unshown), None)
    # Windows of one size and place are told apart by which page is most like the one that is on screen.
    rivals = [each for each in pages if shown[-1] in _candidates(each, natives)]
    rivals.sort(key=lambda each: _evidence_of_being_in(each, shown, unshown), reverse=True)
    in_view = rivals[: max(len(rivals) - len(unshown), len(shown))]
    return shown[-1] if any(each is page for each in in_view) else unshown[-1]


def _is_a_view(page: WindowSeen) -> bool:
    """Return whether the page fills only a part of its window, as an Electron view does."""
    assert page.geometry
    size = page.geometry
    margins = [(size.width - size.inner_width * s, size.height - size.inner_height * s) for s in (1, size.scale)]
    return not any(abs(beside) <= _ROUNDING and -_ROUNDING <= above <= _SMALLEST_WINDOW for beside, above in margins)


def _candidates(page: WindowSeen, natives: Sequence[NativeWindow]) -> list[NativeWindow]:
    """Return the windows that have the page's size. If some of them also have its position, return only those."""
    if not (geometry := page.geometry):
        return []
    found = [each for each in natives if _matches(geometry, each.box, in_place=False)]
    return [each for each in found if _matches(geometry, each.box, in_place=True)] or found


def _matches(geometry: Geometry, box: Box, *, in_place: bool) -> bool:
    pairs = [(geometry.width, box.width), (geometry.height, box.height)]
    pairs += [(geometry.left, box.left), (geometry.top, box.top)] if in_place else []
    # The page's scale includes its zoom, which the size of its window does not follow.
    return any(all(abs(own * scale - seen) <= _ROUNDING for own, seen in pairs) for scale in (1, geometry.scale))


def _evidence_of_being_in(
    page: WindowSeen, shown: list[NativeWindow], unshown: list[NativeWindow]
) -> tuple[float, ...]:
    """Return a sort key that is higher the more likely the page is to be in one of the `shown` windows."""
    assert page.geometry
    named = any(each.title == page.title for each in shown) - any(each.title == page.title for each in unshown)
    on_screen = shown[-1].screenshot
    unlike = difference(page.screenshot, on_screen) if page.screenshot and on_screen else 1
    return page.geometry.has_focus, named, bool(page.visible), -unlike, page.geometry.has_painted
