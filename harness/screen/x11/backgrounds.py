"""Finds the parts of a window in which another program's pixels can have stayed behind.

The X server fills a window with its background whenever a part of it comes into view. A window that has no background
keeps whatever was on the screen there, until the app paints over it.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from Xlib import X
from Xlib.error import XError
from Xlib.ext import composite

from harness.screen.diagnose.desktop import Box

_ODD_COLOUR = 0x5A3C97
"""The colour of the child window with which we test whether a window has a background.

Any rare colour would do. A background of exactly this colour is mistaken for no background.
"""


def layers(display: Any, window: Any, corner: tuple[int, int], view: Box) -> Iterator[tuple[Box, bool]]:
    """Yield the boxes of the window and of the windows in it, the lowest first, each with whether the server fills it.

    `corner` is the top left corner of the window, inside its border. The boxes are cut to `view`.
    """
    with suppress(XError):  # The window has just been destroyed.
        size, attributes = window.get_geometry(), window.get_attributes()
        if attributes.map_state != X.IsViewable or attributes.win_class == X.InputOnly:
            return
        box = Box(0, 0, size.width, size.height).moved(*corner)
        # A window that embeds other programs would mistake our child window for one of them.
        is_watched = attributes.all_event_masks & (X.SubstructureNotifyMask | X.SubstructureRedirectMask)
        is_filled = not is_watched and display.has_extension("Composite") and _has_background(window)
        yield box.grown(size.border_width).within(view), True
        yield box.within(view), is_filled
        for child in window.query_tree().children:
            place = child.get_geometry()
            inner = box.left + place.x + place.border_width, box.top + place.y + place.border_width
            yield from layers(display, child, inner, box.within(view))


def _has_background(window: Any) -> bool:
    """Return whether the window has a background. X11 has no request that tells this, so it takes an experiment.

    We give the window a child of an odd colour, let the child inherit the window's background, and clear the child.
    Its colour changes only if there is a background. The child lies outside the window and is drawn off the screen,
    so nobody sees it.
    """
    child = window.create_window(-1, -1, 1, 1, 0, X.CopyFromParent, background_pixel=_ODD_COLOUR)
    try:
        child.composite_redirect_window(composite.RedirectManual)
        child.map()
        before: bytes = child.get_image(0, 0, 1, 1, X.ZPixmap, 0xFFFFFF).data
        child.change_attributes(background_pixmap=X.ParentRelative)
        child.clear_area()
        return bool(child.get_image(0, 0, 1, 1, X.ZPixmap, 0xFFFFFF).data != before)
    finally:
        child.destroy()
