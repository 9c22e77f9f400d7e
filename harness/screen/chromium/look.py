"""Asking one window whether it answers and paints, without ever waiting for it."""

import binascii
import math
import time
from dataclasses import replace

from harness.screen.chromium.documents import FrameDocument
from harness.screen.chromium.expectations import ScreenCriteria
from harness.screen.chromium.protocol import Reply
from harness.screen.chromium.visit import Visit, with_events
from harness.screen.chromium.window import Window
from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.content import LARGE
from harness.screen.diagnose.observations import WindowSeen, area
from harness.screen.diagnose.pixels import Picture

_NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => done(true)))"
_STALL = 0.3
_LOOK_INTERVAL = 0.15
_LONGEST_REST = 0.5
_SEARCH_INTERVAL = 10.0
"""A search for lost WebGL contexts costs the page a garbage collection."""


class Look:
    """Two rounds of questions, each sent all at once, since a page with long tasks may answer only twice in time.

    First: is it there and visible? Then, in a world that the page's scripts cannot touch: its DOM, a frame, pixels.
    Each frame in it is asked in turn.
    """

    def __init__(self, window: Window, wanted: ScreenCriteria, crashes_since: float = math.inf) -> None:
        self.generation = window.generation
        self.seen: WindowSeen | None = None
        """Set when the look is complete."""
        self.spoiled = False
        """The page changed under it."""
        self.visit: Visit | None = None
        self.picture: Picture | None = None
        self._window, self._wanted, self._crashes_since = window, wanted, crashes_since
        self._world = FrameDocument.of(window).enter()
        self.pulse = window.ask_whereabouts()
        self._frame: Reply | None = None
        self._shot: Reply | None = None
        self._png: bytes | None = None

    @property
    def frameless_for(self) -> float:
        is_waiting = self._frame and self._shot and not (self._frame.done and self._shot.done)
        return time.monotonic() - self._frame.sent if self._frame and is_waiting else 0

    def advance(self) -> None:
        window = self._window
        if not (self.pulse.done and self._world.done):
            return
        if not (self.pulse.ok and self._world.ok):
            self.spoiled = True
            return
        visit = self.visit = self.visit or self._ask_second_round()
        visit.advance()
        if visit.is_spoiled:
            self.spoiled = True
        elif not window.visible and visit.survey:
            self.seen = replace(self.so_far(), frames=())
        elif not (self._frame and self._shot) or self._frame.error or self._shot.error:
            self.spoiled = bool(window.visible)
        elif visit.is_complete and self._frame.done and self._shot.done:
            self.seen = self.so_far()
        elif time.monotonic() - self.pulse.sent > _STALL:
            self.pulse = window.ask_whereabouts()
            if not self._frame.done and self.frameless_for > _STALL:
                window.enable_debugger()  # replays a pause that is in force

    def _ask_second_round(self) -> Visit:
        window, world = self._window, self._world.result["executionContextId"]
        if window.visible:  # a hidden window gives no frames, and a screenshot of it may hang
            self._shot = window.screenshot()
            self._frame = window.evaluate(_NEXT_FRAME, contextId=world, awaitPromise=True)
        return Visit(FrameDocument.of(window), self._wanted, self._world)

    def so_far(self) -> WindowSeen:
        if not (self.visit and self.visit.survey):
            return WindowSeen()
        if not self.picture and self._shot and self._shot.ok and self._frame and self._frame.ok:
            self._png = binascii.a2b_base64(self._shot.result["data"])
            self.picture = Picture(self._png, self.visit.survey["width"])
        seen = self.visit.seen(self.picture, self._crashes_since)
        return replace(seen, missing=self.visit.missing(self.picture), screenshot=self._png) if self.picture else seen


class Looks:
    """Look after look at one window, until it is found well."""

    def __init__(self, window: Window, wanted: ScreenCriteria, crashes_since: float) -> None:
        self.window, self._wanted, self._crashes_since = window, wanted, crashes_since
        self.looked_at = 0.0
        """When the latest complete look began."""
        self._current: Look | None = None
        self._searched: list[Window] = []
        """Those that have yet to say whether a blank canvas has lost its context."""
        self._began = 0.0
        self._latest: WindowSeen | None = None
        self._askers: dict[str, str] = {}
        self._due = 0.0

    @property
    def is_waiting(self) -> bool:
        """For its first complete look, and for a debugger that could take the stack of a hang to come."""
        return not self.window.paused and (not self._latest or bool(self._searched) or self.window.is_enabling_debugger)

    @property
    def is_young(self) -> bool:
        return not self._current or self._current.pulse.waited < SHORTEST_HANG

    def wake(self) -> None:
        """Make the covered page paint, and forget what was seen of it while it did not."""
        self.window.wake()
        self.window.visible, self._latest, self._current = True, None, None

    def advance(self, *, again: bool) -> None:
        window, look, now = self.window, self._current, time.monotonic()
        if self._searched and not any(each.is_searching for each in self._searched):
            if any(each.context_lost for each in self._searched):
                self._latest = None  # it was judged without knowing that
            self._searched = []
        if look:
            look.advance()
            if look.seen or look.spoiled or look.generation != window.generation:
                if look.seen and look.visit:
                    self._search_for_lost_contexts(look.visit, look.seen)
                    self._latest, self._askers, self.looked_at = look.seen, look.visit.askers, self._began
                # On a slow machine, screenshots in a row would starve the very page that they wait for.
                rest = min(max(_LOOK_INTERVAL, now - self._began), _LONGEST_REST)
                self._current, self._due = None, now + (rest if look.seen else _LOOK_INTERVAL / 5)
        elif window.session and not window.crashed and now >= self._due and (again or not self._latest):
            self._current, self._began = Look(window, self._wanted, self._crashes_since), now

    def _search_for_lost_contexts(self, visit: Visit, seen: WindowSeen) -> None:
        if any(map(_has_blank_canvas, seen.with_frames())):
            for target in {each.document.target for each in visit.with_inner()}:
                if not target.context_lost and time.monotonic() > target.searched_for_contexts_at + _SEARCH_INTERVAL:
                    target.find_lost_context()
                    self._searched.append(target)

    def seen(self) -> WindowSeen:
        """The latest complete look, unless the one after it has hung."""
        window, look = self.window, self._current
        silent_for = look.pulse.waited if look else 0
        frameless_for = look.frameless_for if look else 0
        answers = look and look.visit and silent_for < SHORTEST_HANG and not window.dialog
        has_hung_frame = bool(look and look.visit and look.visit.has_hung_frame)
        if self._latest and max(silent_for, frameless_for) < SHORTEST_HANG and not (window.dialog or has_hung_frame):
            seen = self._latest
        elif look and answers:
            seen = replace(look.so_far(), frameless_for=frameless_for)
        else:
            seen = WindowSeen(silent_for=silent_for)
        return replace(
            with_events(seen, window, self._askers, self._crashes_since),
            url=window.url,
            title=window.title,
            geometry=window.geometry,
            visible=True if seen.pixels else window.visible,
            screenshot=seen.screenshot or (self._latest.screenshot if self._latest else None),
        )


def _has_blank_canvas(seen: WindowSeen) -> bool:
    if not (dom := seen.dom):
        return False
    is_alone = not any(each.painted and not (each.bar or each.plain) for each in dom.pieces)
    return any(each.plain and (is_alone or area(each.box) >= LARGE * area(dom.box)) for each in dom.pieces)
