"""Inspects one window to learn whether it answers and what it paints. Nothing here waits for the window."""

import binascii
import math
import time
from dataclasses import replace

from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.content import LARGE
from harness.screen.diagnose.observations import WindowSeen, area
from harness.screen.diagnose.pixels import Picture
from harness.screen.pages.documents import FrameDocument
from harness.screen.pages.protocol import Reply
from harness.screen.pages.survey import DocumentSurvey, with_events
from harness.screen.pages.window import Window

_NEXT_FRAME = "!/native code/.test(requestAnimationFrame) || new Promise(done => requestAnimationFrame(done))"
"""Waits for the next frame. WebKit has no isolated world, so there the page may have replaced the function."""
# The numbers below are our own choices. No standard or other program fixes them.
_STALL = 0.3
"""After this many seconds without a frame or a screenshot, the page is asked again whether it is alive."""
_LOOK_INTERVAL = 0.15
"""The shortest pause, in seconds, between two inspections of a window."""
_LONGEST_REST = 0.5
_SEARCH_INTERVAL = 10.0
"""The seconds between searches for lost WebGL contexts. Each search costs the page a garbage collection."""


class Inspection:
    """One inspection of a window. Call `advance` until `seen` or `spoiled` is set.

    The first round of calls asks whether the page is alive and visible. The second asks for a survey of its DOM, an
    animation frame and a screenshot. The calls of a round are sent together, because a page that runs long tasks may
    answer only twice before the deadline.
    """

    def __init__(self, window: Window, wanted: ScreenCriteria, crashes_since: float = math.inf) -> None:
        self.generation = window.generation
        self.seen: WindowSeen | None = None
        """The facts about the window. This is None until the inspection is complete."""
        self.spoiled = False
        """Whether the page changed during the inspection, so that a new inspection is needed."""
        self.visit: DocumentSurvey | None = None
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
        elif not window.visible and visit.has_result:
            self.seen = replace(self.so_far(), frames=())
        elif not (self._frame and self._shot) or self._frame.error or self._shot.error:
            self.spoiled = bool(window.visible)
        elif visit.is_complete and self._frame.done and self._shot.done:
            self.seen = self.so_far()
        elif time.monotonic() - self.pulse.sent > _STALL:
            self.pulse = window.ask_whereabouts()
            if not self._frame.done and self.frameless_for > _STALL:
                window.enable_debugger()  # If a debugger has paused the page, this makes Chromium tell us.

    def _ask_second_round(self) -> DocumentSurvey:
        window, world = self._window, self._world.result["executionContextId"]
        if window.visible:  # A hidden window produces no frames, and a screenshot of it may hang.
            self._shot = window.screenshot()
            self._frame = window.evaluate(_NEXT_FRAME, contextId=world, awaitPromise=True)
        return DocumentSurvey(FrameDocument.of(window), self._wanted, self._world)

    def so_far(self) -> WindowSeen:
        """Return the facts that have been gathered so far, even if the inspection is not complete."""
        if not (self.visit and self.visit.survey):
            return WindowSeen(survey_error=self.visit.error if self.visit else None)
        if not self.picture and self._shot and self._shot.ok and self._frame and self._frame.ok:
            self._png = binascii.a2b_base64(self._shot.result["data"])
            self.picture = Picture(self._png, self.visit.survey["width"])
        seen = self.visit.seen(self.picture, self._crashes_since)
        return replace(seen, missing=self.visit.missing(self.picture), screenshot=self._png) if self.picture else seen


class InspectionLoop:
    """Inspects one window repeatedly, for as long as the caller asks, and keeps the latest result."""

    def __init__(self, window: Window, wanted: ScreenCriteria, crashes_since: float) -> None:
        self.window, self._wanted, self._crashes_since = window, wanted, crashes_since
        self.looked_at = 0.0
        """The monotonic time at which the latest complete inspection began."""
        self.generation: int | None = None
        """The window's generation during the latest complete inspection."""
        self._current: Inspection | None = None
        self._searched: list[Window] = []
        """The pages and frames that are being searched for a lost WebGL context."""
        self._began = 0.0
        self._latest: WindowSeen | None = None
        self._askers: dict[str, str] = {}
        self._due = 0.0

    @property
    def is_waiting(self) -> bool:
        """Return whether the first inspection, a WebGL search or the start of the page's debugger is still pending."""
        return not self.window.paused and (not self._latest or bool(self._searched) or self.window.is_enabling_debugger)

    @property
    def is_young(self) -> bool:
        """Return whether the pending call to the page, if any, is too recent for its silence to count as a hang."""
        return not self._current or self._current.pulse.waited < SHORTEST_HANG

    def wake(self) -> None:
        """Make the covered page paint, and discard the facts that were gathered while it was covered."""
        self.window.wake()
        self.window.visible, self._latest, self._current = True, None, None

    def advance(self, *, again: bool) -> None:
        """Process the answers that have arrived. With `again`, start a new inspection once the last one is over."""
        window, look, now = self.window, self._current, time.monotonic()
        if self._searched and all(each.advance_search() for each in self._searched):
            if any(each.context_lost for each in self._searched):
                self._latest = None  # That inspection did not know about the lost context.
            self._searched = []
        if look:
            look.advance()
            if look.seen or look.spoiled or look.generation != window.generation:
                if look.seen and look.visit:
                    self._search_for_lost_contexts(look.visit, look.seen)
                    self._latest, self._askers, self.looked_at = look.seen, look.visit.askers, self._began
                    self.generation = look.generation
                # Rest between inspections, because on a slow machine constant screenshots leave the page no CPU time.
                rest = min(max(_LOOK_INTERVAL, now - self._began), _LONGEST_REST)
                self._current, self._due = None, now + (rest if look.seen else _LOOK_INTERVAL / 5)
        elif window.session and not window.crashed and now >= self._due and (again or not self._latest):
            self._current, self._began = Inspection(window, self._wanted, self._crashes_since), now

    def _search_for_lost_contexts(self, visit: DocumentSurvey, seen: WindowSeen) -> None:
        has_empty_area = any(each.dom and each.dom.has_empty_main_area for each in seen.with_frames())
        if has_empty_area or any(map(_has_blank_canvas, seen.with_frames())):
            for target in {each.document.target for each in visit.with_inner()}:
                if not target.context_lost and time.monotonic() > target.searched_for_contexts_at + _SEARCH_INTERVAL:
                    target.find_lost_context(removed_too=has_empty_area)
                    self._searched.append(target)

    def seen(self) -> WindowSeen:
        """Return the result of the latest complete inspection, or the partial facts of a newer one that has hung."""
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
