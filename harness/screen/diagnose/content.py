"""Would a person call what one document shows their app? Pure."""

import re
from enum import StrEnum

from harness.screen.diagnose.observations import ContentPiece, Dom, WindowSeen, area

LARGE = 0.5
"""Of a window: a frame or a canvas of this size is what the window is for."""
_MOST_ON_A_SPLASH = 4
"""A logo, a name, a line of progress and a version."""
_LONGEST_ON_A_SPLASH = 80
_FEWEST_SHAPES = 12
"""A spinner and the corners of a card leave fewer."""
_LONGEST_NAME = 2
"""In words. An app's own error message has more."""
_LARGEST_ICON = 128 * 128
SMALL = 0.05
"""Of a window: a frame under this size is a badge or a help button."""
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
    """Its own code did not run to the end. A missing font or picture is not that."""
    return bool(window.exceptions or window.lacks_script)


def in_main_area(window: WindowSeen, dom: Dom) -> list[ContentPiece]:
    """A toolbar over an empty pane is a viewer with nothing open, unless the app's code has failed."""
    bars = (None,) if is_broken(window) else (None, "tools")
    return [each for each in dom.pieces if each.painted and each.bar in bars and not _is_lost(each, window)]


def _is_lost(piece: ContentPiece, window: WindowSeen) -> bool:
    return piece.plain and (window.context_lost or is_broken(window))


def has_dead_surface(dom: Dom) -> bool:
    """A large canvas or video that shows nothing."""
    return any(each.plain and area(each.box) >= LARGE * area(dom.box) for each in dom.pieces)


def stand_in(pieces: list[ContentPiece], window: WindowSeen, dom: Dom) -> StandIn | str | None:
    """If these only stand in for an app that is to come: what they are."""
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
        return repr(words) if words else StandIn.SPINNER  # even with a tip to read, or a button to give up
    if usable or sum(len(each.text) for each in others) > _LONGEST_ON_A_SPLASH:
        return None
    if words or spins:
        return repr(words) if words else StandIn.SPINNER
    return StandIn.SPLASH if all(each.splash for each in others) or _is_logo(others, window, dom) else None


def _is_picture(piece: ContentPiece) -> bool:
    return piece.kind == "image" or (piece.kind == "surface" and area(piece.box) <= _LARGEST_ICON)


def _is_logo(pieces: list[ContentPiece], window: WindowSeen, dom: Dom) -> bool:
    """A picture in the middle may be all that a viewer has to show, so it takes a sign of trouble too."""
    if not (any(map(_is_picture, pieces)) and all(_is_central(each, dom) for each in pieces)):
        return False
    if all(map(_is_picture, pieces)):
        return bool(dom.cover or is_broken(window) or window.console_errors)
    is_named = all(len(each.text.split()) <= _LONGEST_NAME for each in pieces)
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
    """Shapes that the DOM does not account for: a drawing made of boxes, a closed shadow root, a plug-in."""
    return _has_shapes(window) and not (dom.wallpaper or dom.cover or is_broken(window) or window.frames)


def _has_shapes(window: WindowSeen) -> bool:
    return bool(window.pixels and window.pixels.detail >= _FEWEST_SHAPES)


def shows_through(frame: WindowSeen, pieces: list[ContentPiece]) -> bool:
    """The host's own content is painted where the frame is, so the frame is a transparent layer, or lies behind."""
    left, top, right, bottom = frame.dom.box if frame.dom else (0, 0, 0, 0)
    boxes = (each.box for each in pieces if each.kind != "spinner")
    return any(left <= box[0] and top <= box[1] and box[2] <= right and box[3] <= bottom for box in boxes)
