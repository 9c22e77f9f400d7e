"""Asking one window whether it answers and paints, without ever waiting for it."""

import binascii
import json
import os
import re
import time
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from harness.errors import Misuse
from harness.screen.causes import SHORTEST_HANG
from harness.screen.chromium.cdp import Reply
from harness.screen.chromium.window import Window
from harness.screen.observations import Dom, WindowSeen

_WORLD = "crash-harness"
_NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => done(true)))"
_STALL = 0.3
_ICON = 40
_LOOK_INTERVAL = 0.15


@dataclass(frozen=True)
class Wanted:
    window: re.Pattern[str] | None = None
    shows: str | None = None
    text: str | None = None


@cache
def _survey_script() -> str:
    with open(os.path.join(os.path.dirname(__file__), "survey.js"), encoding="utf-8") as file:
        return file.read()


class Look:
    """Two rounds of questions, each sent all at once, since a page with long tasks may answer only twice in time.

    First: is it there and visible? Then, in a world that the page's scripts cannot touch: its DOM, a frame, pixels.
    """

    def __init__(self, window: Window, wanted: Wanted) -> None:
        self.generation = window.generation
        self.seen: WindowSeen | None = None
        """Set when the look is complete."""
        self.spoiled = False
        """The page changed under it."""
        self.dom: Dom | None = None
        self._window, self._wanted = window, wanted
        self._tree = window.call("Page.getFrameTree")
        self._world = window.call("Page.createIsolatedWorld", frameId=window.id, worldName=_WORLD)
        self.pulse = window.evaluate("document.visibilityState")
        self._survey: Reply | None = None
        self._frame: Reply | None = None
        self._shot: Reply | None = None

    @property
    def frameless_for(self) -> float:
        return time.monotonic() - self._frame.sent if self._frame else 0

    def advance(self) -> None:
        window = self._window
        if not (self.pulse.done and self._world.done and self._tree.done):
            return
        if not (self.pulse.ok and self._world.ok and self._tree.ok):
            self.spoiled = True
            return
        window.visible = self.pulse.value != "hidden"
        if not self._survey:
            self._survey = self._ask_second_round()
            from harness.screen import pixels  # noqa: F401  # loads while the screenshot is being taken
        if self._survey.done:
            self._take_survey(self._survey.value)
        if self.spoiled:
            return
        if self.dom and not window.visible:
            self.seen = self._outline()
        elif not (self._frame and self._shot) or self._frame.error or self._shot.error:
            self.spoiled = window.visible
        elif self.dom and self._frame.done and self._shot.done:
            self.seen = self._with_pixels(self._survey.value, binascii.a2b_base64(self._shot.result["data"]))
        elif time.monotonic() - self.pulse.sent > _STALL:
            self.pulse = window.evaluate("document.visibilityState")
            if not self._frame.done and self.frameless_for > _STALL:
                window.enable_debugger()  # replays a pause that is in force

    def _ask_second_round(self) -> Reply:
        window, world = self._window, self._world.result["executionContextId"]
        if window.visible:  # a hidden window gives no frames, and a screenshot of it may hang
            self._shot = window.call("Page.captureScreenshot", format="png", optimizeForSpeed=True)
            self._frame = window.evaluate(_NEXT_FRAME, contextId=world, awaitPromise=True)
        arguments = json.dumps([self._wanted.shows, self._wanted.text])
        return window.evaluate(f"({_survey_script()})(...{arguments})", contextId=world)

    def _take_survey(self, survey: Any) -> None:
        if not survey:
            self.spoiled = True
        elif survey.get("badSelector"):
            raise Misuse(f"{self._wanted.shows!r} is not a CSS selector")
        else:
            self.dom = Dom(**survey["dom"])

    def _outline(self) -> WindowSeen:
        return WindowSeen(dom=self.dom, unreachable=self._tree.result["frameTree"]["frame"].get("unreachableUrl"))

    def _with_pixels(self, survey: Any, png: bytes) -> WindowSeen:
        from harness.screen.pixels import Picture

        picture = Picture(png, survey["width"])
        missing = []
        for key, found in survey["wanted"].items():
            if not any(not each["inked"] or not picture.measure(each["edges"]).flat for each in found["places"]):
                what = self._wanted.shows if key == "shows" else f"the text {self._wanted.text!r}"
                missing.append(f"{what} {'is in the DOM, but left no pixels' if found['places'] else found['why']}")
        pixels = picture.measure(survey["viewport"])
        # Chromium paints a canvas whose context is lost white, with an icon in its corner.
        if self._window.context_lost and survey["surfaces"] and not survey["dom"]["content"] and not pixels.flat:
            rest = [
                picture.measure(part)
                for left, top, right, bottom in survey["surfaces"]
                for part in ((left + _ICON, top, right, bottom), (left, top + _ICON, right, bottom))
            ]
            pixels = rest[0] if all(each.flat for each in rest) else pixels
        return replace(self._outline(), pixels=pixels, missing=tuple(missing), screenshot=png)


class Looks:
    """Look after look at one window, until it is found well."""

    def __init__(self, window: Window, wanted: Wanted) -> None:
        self.window, self._wanted = window, wanted
        self._current: Look | None = None
        self._latest: WindowSeen | None = None
        self._due = 0.0

    @property
    def is_waiting(self) -> bool:
        """For its first complete look, and for a debugger that could take the stack of a hang to come."""
        return not self.window.paused and (not self._latest or self.window.is_enabling_debugger)

    @property
    def is_young(self) -> bool:
        return not self._current or self._current.pulse.waited < SHORTEST_HANG

    def advance(self, *, again: bool) -> None:
        window, look, now = self.window, self._current, time.monotonic()
        if look:
            look.advance()
            if look.seen or look.spoiled or look.generation != window.generation:
                if not self._latest and look.seen and _has_blank_canvas(look.seen):
                    window.find_lost_context()
                self._latest = look.seen or self._latest
                self._current, self._due = None, now + (_LOOK_INTERVAL if look.seen else _LOOK_INTERVAL / 5)
        elif window.session and not window.crashed and now >= self._due and (again or not self._latest):
            self._current = Look(window, self._wanted)

    def seen(self, crashes_since: float) -> WindowSeen:
        """The latest complete look, unless the one after it has hung."""
        window, look = self.window, self._current
        silent_for = look.pulse.waited if look else 0
        frameless_for = look.frameless_for if look else 0
        if self._latest and max(silent_for, frameless_for) < SHORTEST_HANG and not window.dialog:
            seen = self._latest
        elif frameless_for and look and silent_for < SHORTEST_HANG and not window.dialog:
            seen = WindowSeen(frameless_for=frameless_for, dom=look.dom)
        else:
            seen = WindowSeen(silent_for=silent_for)
        return replace(
            seen,
            url=window.url,
            title=window.title,
            crash=window.last_crash if window.crashed or window.crashed_at > crashes_since else None,
            visible=True if seen.pixels else window.visible,
            navigating=window.navigating,
            dialog=window.dialog,
            paused=window.paused,
            stack=window.stack if window.paused else (),
            context_lost=window.context_lost,
            exceptions=tuple(window.exceptions),
            failed_loads=tuple(window.failed_loads),
        )


def _has_blank_canvas(seen: WindowSeen) -> bool:
    return bool(seen.pixels and seen.pixels.flat and seen.dom and seen.dom.surfaces)
