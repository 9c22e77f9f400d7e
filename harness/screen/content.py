"""Would a person call what one document shows their app? Pure."""

import re

from harness.screen.observations import Dom, Piece, WindowSeen, area

LARGE = 0.5
"""Of a window: a frame or a canvas of this size is what the window is for."""
_MOST_ON_A_SPLASH = 4
"""A logo, a name, a line of progress and a version."""
_LONGEST_ON_A_SPLASH = 80
_FEWEST_SHAPES = 12
"""A spinner and the corners of a card leave fewer."""
_WAITING = re.compile(
    r"\W*(loading|starting|launching|initiali[sz]ing|connecting|please wait)\b[^.…]{0,30}(\.\.\.|…)?[\s\d%]*$", re.I
)


def is_broken(window: WindowSeen) -> bool:
    """Its own code did not run to the end. A missing font or picture is not that."""
    return bool(window.exceptions or window.lacks_script)


def in_main_area(window: WindowSeen, dom: Dom) -> list[Piece]:
    """A toolbar over an empty pane is a viewer with nothing open, unless the app's code has failed."""
    bars = (None,) if is_broken(window) else (None, "tools")
    return [each for each in dom.pieces if each.painted and each.bar in bars and not _is_lost(each, window)]


def _is_lost(piece: Piece, window: WindowSeen) -> bool:
    return piece.plain and (window.context_lost or is_broken(window))


def has_dead_surface(dom: Dom) -> bool:
    """A large canvas or video that shows nothing."""
    return any(each.plain and area(each.box) >= LARGE * area(dom.box) for each in dom.pieces)


def stand_in(pieces: list[Piece], window: WindowSeen, dom: Dom) -> str | None:
    """If these only stand in for an app that is to come: what they are."""
    others = [each for each in pieces if each.kind != "spinner"]
    spinners = [each for each in pieces if each.kind == "spinner"]
    if not others:
        return "a spinner" if spinners else None
    if len(others) > _MOST_ON_A_SPLASH or sum(len(each.text) for each in others) > _LONGEST_ON_A_SPLASH:
        return None
    if any(each.kind not in ("text", "image") and not each.splash for each in others):
        return None
    if words := next((each.text for each in others if _WAITING.match(each.text)), None):
        return repr(words)
    if any(_is_central(each, dom) for each in spinners):
        return "a spinner"
    is_logo = all(each.kind == "image" and _is_central(each, dom) for each in others)
    if all(each.splash for each in others) or (is_logo and (dom.cover or is_broken(window))):
        return "a splash screen"
    return None


def _is_central(piece: Piece, dom: Dom) -> bool:
    left, top, right, bottom = dom.box
    x, y = (piece.box[0] + piece.box[2]) / 2, (piece.box[1] + piece.box[3]) / 2
    return abs(2 * x - left - right) < (right - left) / 3 and abs(2 * y - top - bottom) < (bottom - top) * 2 / 3


def is_drawn_otherwise(window: WindowSeen, dom: Dom) -> bool:
    """Shapes that the DOM does not account for: a drawing made of boxes, a closed shadow root, a plug-in."""
    has_shapes = bool(window.pixels and window.pixels.detail >= _FEWEST_SHAPES)
    return has_shapes and not (dom.wallpaper or dom.cover or is_broken(window) or window.frames)


def shows_through(frame: WindowSeen, pieces: list[Piece]) -> bool:
    """The host's own content is painted where the frame is, so the frame is a transparent layer, or lies behind."""
    left, top, right, bottom = frame.dom.box if frame.dom else (0, 0, 0, 0)
    boxes = (each.box for each in pieces if each.kind != "spinner")
    return any(left <= box[0] and top <= box[1] and box[2] <= right and box[3] <= bottom for box in boxes)
