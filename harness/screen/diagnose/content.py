"""Decides whether a document shows the app's real content, or only something that stands in for it.

The decision never depends on what the words say. It depends on whether there is anything to read or use, whether the
page's scripts ever took over what its HTML first showed, and whether work is still under way.
"""

import unicodedata
from typing import NamedTuple
from urllib.parse import urlsplit

from harness.screen.diagnose.observations import AppSeen, ContentPiece, Dom, WindowSeen, area

# The numbers below are our own choices. No standard or other program fixes them.
LARGE = 0.5
"""A frame or canvas that fills this share of a window counts as the window's main content."""
SMALL = 0.05
"""A frame that fills less than this share of a window is taken for a badge or a help button."""
MOST_ON_A_SPLASH = 4
"""A splash screen has at most this many pieces of content: a logo, a name, a progress line and a version."""
_WIDEST_ON_A_SPLASH = 99
"""The text of a splash screen fills at most this many columns. A wide character, as in Chinese, fills two."""
_FEWEST_SHAPES = 12
"""A drawing needs shapes in this many grid cells. The corners of an empty card fill fewer."""
_LARGEST_ICON = 24
"""A picture with a side of at most this many pixels is an icon or a bar, which only decorates the words beside it."""
_LARGEST_LOGO = 128 * 128
"""A canvas or video of up to this area counts as a picture. A larger one is where an app draws its content."""


class StandIn(NamedTuple):
    """What a page shows in place of the app."""

    description: str
    may_be_meant: bool = False
    """Whether a healthy app could look the same. An image viewer, for example, can look like a splash screen."""
    may_have_coped: bool = False
    """Whether an app that has coped with a failure could look the same. If so, a failure does not make it RED."""


def is_broken(window: WindowSeen) -> bool:
    """Return whether the page's code threw, was refused or failed to load. A missing font or image does not count."""
    return bool(window.exceptions or window.lacks_script or (window.dom and window.dom.has_refused_script))


def has_failed(window: WindowSeen) -> bool:
    """Return whether the page is broken or an error page, has logged an error, or did not get the data it asked for."""
    return bool(is_broken(window) or window.unreachable or window.console_errors or window.lacks_data)


def unshown_pages(app: AppSeen) -> list[WindowSeen]:
    """Return the pages in windows that the app has not shown yet, if those pages have content or have failed.

    A splash screen may be waiting for such a page.
    """
    hidden = [each for each in app.windows if each.is_unshown]
    return [each for each in hidden if is_broken(each) or each.unreachable or (each.dom and each.dom.content)]


def has_failed_unseen(app: AppSeen) -> bool:
    """Return whether a window that the app has not shown holds a broken page or an error page."""
    return any(is_broken(each) or each.unreachable for each in unshown_pages(app))


def in_main_area(window: WindowSeen, dom: Dom) -> list[ContentPiece]:
    """Return the painted pieces of content, leaving out title bars.

    Toolbars and floating notices count as content, because a viewer with no open file shows only a toolbar. They do not
    count if the page's code failed.
    """
    painted = [each for each in dom.pieces if each.painted and not _is_lost(each, window)]
    if is_broken(window):
        return [each for each in painted if not (each.bar or each.floats)]
    return [each for each in painted if each.bar != "title"]


def _is_lost(piece: ContentPiece, window: WindowSeen) -> bool:
    """Return whether the piece is a blank canvas or video on a page whose code or WebGL context has failed."""
    return piece.plain and (window.context_lost or is_broken(window))


def is_unreadable_without_style(window: WindowSeen) -> bool:
    """Return whether one of the app's own style sheets failed to load, and the text of the main area cannot be seen.

    Neither is enough alone: a healthy app may lack an optional theme, or keep some text transparent.
    """
    return bool(window.dom and _has_only_unseen_text(window.dom) and _has_own(window.lost_styles, window))


def _has_only_unseen_text(dom: Dom) -> bool:
    """Return whether the main area has text, and nothing there is painted but controls and shapes.

    A painted control does not prove that the page's styles work, because a browser gives controls default colours.
    """
    pieces = [each for each in dom.pieces if not each.bar and each.kind not in ("control", "shape")]
    return any(each.kind == "text" for each in pieces) and not any(each.painted for each in pieces)


def has_dead_surface(dom: Dom) -> bool:
    """Return whether the document has a large canvas or video that is one colour throughout."""
    return any(each.plain and area(each.box) >= LARGE * area(dom.box) for each in dom.pieces)


def stand_in(window: WindowSeen, app: AppSeen) -> StandIn | None:
    """Return what the page shows in place of the app, or None if it shows real content or nothing at all."""
    if not (dom := window.dom):
        return None
    pieces = in_main_area(window, dom)
    content = [each for each in pieces if each.kind != "shape"]
    if not content and (pieces or _is_drawn_otherwise(window, dom)):
        if pieces:
            return StandIn("a spinner" if len(pieces) <= MOST_ON_A_SPLASH else "a placeholder")
        return StandIn("a picture", may_be_meant=True)
    if not content:
        return None
    if all(each.bar for each in content) and (_has_only_unseen_text(dom) or _has_own(window.lost_styles, window)):
        what = "a toolbar, over text that cannot be seen" if _has_only_unseen_text(dom) else "a toolbar"
        return StandIn(what, may_be_meant=True, may_have_coped=True)
    if not _is_sparse(content) or (dom.has_more and not dom.is_under_element):
        is_drawn = any(each.kind == "surface" for each in content)
        is_static = dom.is_taken_over is False or dom.has_no_script_file
        is_dead = is_static and _lacks_own_script(window) and not (is_drawn or app.has_demands)
        # The page may be an app's dead shell, or a finished page from a server that does not need the script.
        what = "what its HTML holds, which its scripts never took over"
        return StandIn(what, may_be_meant=True, may_have_coped=True) if is_dead else None
    words = " ".join(each.text for each in content if each.kind == "text")
    controls = any(each.kind == "control" for each in content)
    if not (words or controls):
        return StandIn("a picture", may_be_meant=True)
    what = repr(words) if words else "one control"
    what = f"a picture and {what}" if any(map(_is_figure, pieces)) else what
    if is_untouched := dom.has_scripts and not dom.is_taken_over:
        what += ", which its scripts never changed"
    lacks_script = _lacks_own_script(window)
    if is_untouched and (lacks_script or (is_broken(window) and not controls)):
        return StandIn(what)
    if _may_be_waiting(pieces, window, dom, app):
        return StandIn(what, may_be_meant=True)
    # Words that a script wrote beside a failure may say "Loading", or may be a status or the app's own error message.
    is_in_doubt = lacks_script or (not controls and _lacks_an_answer(pieces, window, dom))
    return StandIn(what, may_be_meant=True, may_have_coped=True) if is_in_doubt else None


def _is_sparse(content: list[ContentPiece]) -> bool:
    """Return whether a splash screen could hold all this: a picture, a few words, and a button to cancel with."""
    tools = [each.kind for each in content if each.kind != "text" and not _is_picture(each)]
    letters = "".join(each.text for each in content)
    columns = len(letters) + sum(unicodedata.east_asian_width(each) == "W" for each in letters)
    return len(content) <= MOST_ON_A_SPLASH and tools in ([], ["control"]) and columns <= _WIDEST_ON_A_SPLASH


def _may_be_waiting(pieces: list[ContentPiece], window: WindowSeen, dom: Dom, app: AppSeen) -> bool:
    """Return whether a nearly empty page, with a few words or one control, looks like a splash or loading screen."""
    figures = [each.kind for each in pieces if _is_figure(each)]
    is_article = _is_article(pieces)
    if any(each.kind == "control" for each in pieces):
        return not is_article and (dom.is_busy or "shape" in figures)
    if unshown_pages(app) and (figures or (not dom.is_taken_over and (has_failed_unseen(app) or not is_article))):
        return True
    is_untouched = dom.has_scripts and not dom.is_taken_over
    return not is_article and bool(figures or is_untouched or dom.is_busy)


def _lacks_an_answer(pieces: list[ContentPiece], window: WindowSeen, dom: Dom) -> bool:
    """Return whether a page with only a few words may be stuck because of an unanswered request or an error.

    A heading with a paragraph looks like a finished page, so it counts as stuck only if a specific request is known to
    have failed or to be pending.
    """
    if not dom.has_scripts or _is_article(pieces):
        return bool(dom.is_taken_over and (window.lacks_data or window.pending))
    # If we attached to a WebKit page late, we know neither its errors nor its open requests.
    return bool(has_failed(window) or window.pending or dom.has_open_request or window.may_lack_errors)


def _is_article(pieces: list[ContentPiece]) -> bool:
    """Return whether the pieces have both a heading and some other text."""
    return {each.is_heading for each in pieces if each.kind == "text"} == {True, False}


def _is_picture(piece: ContentPiece) -> bool:
    return piece.kind == "image" or (piece.kind == "surface" and area(piece.box) <= _LARGEST_LOGO)


def _is_figure(piece: ContentPiece) -> bool:
    """Return whether the piece is a picture or a shape that is larger than an icon."""
    left, top, right, bottom = piece.box
    return (piece.kind == "shape" or _is_picture(piece)) and min(right - left, bottom - top) > _LARGEST_ICON


def _lacks_own_script(window: WindowSeen) -> bool:
    return _has_own(window.lost_scripts, window) and bool(window.dom and window.dom.has_scripts)


def _has_own(urls: tuple[str, ...], window: WindowSeen) -> bool:
    """Return whether the app itself should supply one of these files.

    Files from other hosts are ignored, because they may fail only because this machine is offline.
    """
    own_hosts = (urlsplit(window.url).hostname, "localhost", "127.0.0.1")
    lost = [urlsplit(each) for each in urls if "://" in each]  # A preload script is named by its path.
    return any(url.hostname in own_hosts or url.scheme not in ("http", "https", "chrome-extension") for url in lost)


def _is_drawn_otherwise(window: WindowSeen, dom: Dom) -> bool:
    """Return whether the screenshot has shapes that the DOM survey missed, such as a drawing made with CSS."""
    has_shapes = bool(window.pixels and window.pixels.detail >= _FEWEST_SHAPES)
    return has_shapes and not (dom.wallpaper or dom.cover or is_broken(window) or window.frames)


def shows_through(frame: WindowSeen, pieces: list[ContentPiece]) -> bool:
    """Return whether the outer page's content is visible in the frame's area, so that the frame hides nothing."""
    left, top, right, bottom = frame.dom.box if frame.dom else (0, 0, 0, 0)
    boxes = (each.box for each in pieces if each.kind != "shape")
    return any(left <= box[0] and top <= box[1] and box[2] <= right and box[3] <= bottom for box in boxes)
