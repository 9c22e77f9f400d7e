"""Decides whether a document shows the app's real content, or only something like a spinner or a splash screen."""

import re
from enum import StrEnum

from harness.screen.diagnose.observations import ContentPiece, Dom, WindowSeen, area

# The numbers below are our own choices. No standard or other program fixes them.
LARGE = 0.5
"""A frame or canvas that fills this share of a window counts as the window's main content."""
_MOST_ON_A_SPLASH = 4
"""A splash screen has at most this many pieces of content: a logo, a name, a progress line and a version."""
_LONGEST_ON_A_SPLASH = 80
"""A splash screen has at most this many characters of text."""
_FEWEST_SHAPES = 12
"""A drawing needs shapes in this many grid cells. A spinner or the corners of an empty card fill fewer."""
_MAX_WORDS_IN_APP_NAME = 2
"""Text of up to this many words beside a logo is taken for the app's name. An error message is longer."""
_LARGEST_ICON = 128 * 128
SMALL = 0.05
"""A frame that fills less than this share of a window is taken for a badge or a help button."""
_WAITING = re.compile(
    r"\W*((\w+ ){1,3}is )?("
    r"(loading|initiali[sz]ing|please wait|(re)?connecting to)\b[^.…]{0,30}(\.\.\.|…)?"
    r"|(starting|launching|(re)?connecting)( up)?\b([^.…]{0,30}(\.\.\.|…))?"  # "Starting a project" is a heading
    r")[\s\d%]*$",
    re.I,
)


class StandIn(StrEnum):
    """The kinds of thing that a page shows while the real app has not appeared yet."""

    SPINNER = "a spinner"
    PLACEHOLDER = "a placeholder"
    SPLASH = "a splash screen"


def is_broken(window: WindowSeen) -> bool:
    """Return whether the page's code threw an exception or failed to load. A missing font or image does not count."""
    return bool(window.exceptions or window.lacks_script)


def in_main_area(window: WindowSeen, dom: Dom) -> list[ContentPiece]:
    """Return the painted pieces of content, leaving out title bars.

    Toolbars count as content, because a viewer with no open file shows only a toolbar. They do not count if the page's
    code failed.
    """
    bars = (None,) if is_broken(window) else (None, "tools")
    return [each for each in dom.pieces if each.painted and each.bar in bars and not _is_lost(each, window)]


def _is_lost(piece: ContentPiece, window: WindowSeen) -> bool:
    """Return whether the piece is a blank canvas or video on a page whose code or WebGL context has failed."""
    return piece.plain and (window.context_lost or is_broken(window))


def has_dead_surface(dom: Dom) -> bool:
    """Return whether the document has a large canvas or video that is one colour throughout."""
    return any(each.plain and area(each.box) >= LARGE * area(dom.box) for each in dom.pieces)


def stand_in(pieces: list[ContentPiece], window: WindowSeen, dom: Dom) -> StandIn | str | None:
    """Return what the page shows in place of the app, such as a spinner or a quoted "Loading", or None for real
    content.
    """
    others = [each for each in pieces if each.kind != "spinner"]
    spinners = [each for each in pieces if each.kind == "spinner"]
    if not others:
        return StandIn.SPINNER if spinners else StandIn.PLACEHOLDER if dom.placeholder and _has_shapes(window) else None
    if len(others) > _MOST_ON_A_SPLASH:
        return None
    words = next((each.text for each in others if _WAITING.match(each.text)), None)
    spins = any(_is_central(each, dom) for each in spinners)
    usable = [each for each in others if not (each.kind == "text" or _is_picture(each) or each.splash)]
    if spins and (words or window.lacks_script) and [each.kind for each in usable] in ([], ["control"]):
        return repr(words) if words else StandIn.SPINNER  # A tip or one Cancel button may be there too.
    if usable or sum(len(each.text) for each in others) > _LONGEST_ON_A_SPLASH:
        return None
    if words or spins:
        return repr(words) if words else StandIn.SPINNER
    return StandIn.SPLASH if all(each.splash for each in others) or _is_logo(others, window, dom) else None


def _is_picture(piece: ContentPiece) -> bool:
    return piece.kind == "image" or (piece.kind == "surface" and area(piece.box) <= _LARGEST_ICON)


def _is_logo(pieces: list[ContentPiece], window: WindowSeen, dom: Dom) -> bool:
    """Return whether the pieces are only a centred logo, perhaps with a name, on a page that shows a sign of failure.

    The sign of failure is required because a healthy image viewer may also show only a centred picture.
    """
    if not (any(map(_is_picture, pieces)) and all(_is_central(each, dom) for each in pieces)):
        return False
    if all(map(_is_picture, pieces)):
        return bool(dom.cover or is_broken(window) or window.console_errors)
    is_named = all(len(each.text.split()) <= _MAX_WORDS_IN_APP_NAME for each in pieces)
    return (
        is_named
        and is_broken(window)
        and not any(each.bar == "tools" and each.kind == "control" for each in dom.pieces)
    )


def _is_central(piece: ContentPiece, dom: Dom) -> bool:
    left, top, right, bottom = dom.box
    x, y = (piece.box[0] + piece.box[2]) / 2, (piece.box[1] + piece.box[3]) / 2
    return abs(2 * x - left - right) < (right - left) / 3 and abs(2 * y - top - bottom) < (bottom - top) * 2 / 3


def is_drawn_otherwise(window: WindowSeen, dom: Dom) -> bool:
    """Return whether the screenshot has shapes that the DOM survey missed, such as those in a closed shadow root."""
    return _has_shapes(window) and not (dom.wallpaper or dom.cover or is_broken(window) or window.frames)


def _has_shapes(window: WindowSeen) -> bool:
    return bool(window.pixels and window.pixels.detail >= _FEWEST_SHAPES)


def shows_through(frame: WindowSeen, pieces: list[ContentPiece]) -> bool:
    """Return whether the outer page's content is visible in the frame's area, so that the frame hides nothing."""
    left, top, right, bottom = frame.dom.box if frame.dom else (0, 0, 0, 0)
    boxes = (each.box for each in pieces if each.kind != "spinner")
    return any(left <= box[0] and top <= box[1] and box[2] <= right and box[3] <= bottom for box in boxes)
