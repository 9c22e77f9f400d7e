"""Sends mouse and keyboard input to elements in any frame of a window."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from harness.errors import Failed, Misuse, NoAnswer, Unknown
from harness.screen.diagnose.details import failed_survey
from harness.screen.pages.aim import Aim, Point
from harness.screen.pages.documents import WORLD, FrameDocument, ScriptThrew, script
from harness.screen.pages.driving import Driver
from harness.screen.pages.keys import for_character
from harness.screen.pages.protocol import Json, PageInterrupted
from harness.screen.pages.tasks import CallRefused, Questions, answer

_BUTTONS = {"left": 1, "right": 2, "middle": 4}
"""The bit for each mouse button, as in the DOM's `MouseEvent.buttons`."""
_DRAG_STEPS = 8
"""A drag moves the mouse in this many steps, as a hand would. The value is our own choice."""
_MOUSE = "Input.dispatchMouseEvent"


class _LocatedElement(NamedTuple):
    document: FrameDocument
    world: int
    facts: Json

    @property
    def point(self) -> Point:
        return self.document.point(self.facts.get("x", 0), self.facts.get("y", 0))


def _search(document: FrameDocument, expression: str) -> Questions[_LocatedElement]:
    """Run the search script in the document. If the element is not there, search the document's frames."""
    world = (yield from answer(document.enter()))["executionContextId"]
    try:
        # WebKit lets a frame of another origin take the focus only on behalf of the user.
        facts = yield from document.run(world, expression, userGesture=document.depth > 0)
        found = _LocatedElement(document, world, facts)
    except ScriptThrew as thrown:  # In a frame, this does not end the search: another frame may have the element.
        return _LocatedElement(document, world, {"why": failed_survey(str(thrown)), "threw": True, "isAbsent": True})
    if document.why_unseen and not facts.get("why"):
        facts["why"] = document.why_unseen
    for inner in (yield from document.inner(world, facts.get("frames", []))):
        with suppress(CallRefused):
            if not inner.target.crashed and not (there := (yield from _search(inner, expression))).facts.get(
                "isAbsent"
            ):
                if there.facts.get("focused") and inner.frame == inner.target.id and inner.target.is_guest:
                    # Keys reach the page in a <webview> only if that element has the focus in its host too.
                    yield document.target.evaluate(f"{inner.owner}.focus()", contextId=world)
                return there
    return found


def _mouse(kind: str, point: Point, **more: object) -> Json:
    return {"type": kind, "x": point[0], "y": point[1], **more}


@dataclass
class PageInput:
    """The mouse and keyboard of one window."""

    driver: Driver

    def _reach(self, aim: Aim, mode: str) -> _LocatedElement:
        """Wait until a user could reach the element, and return where it is. `aim.js` explains `mode`."""
        driver, why, last = self.driver, None, None
        expression = script("aim.js", selector=aim.selector, text=aim.text, at=aim.at, mode=mode)
        while True:
            try:
                found = driver.finish(_search(FrameDocument.of(driver.window), expression))
            except (PageInterrupted, NoAnswer):
                if driver.window.dialog or driver.window.closed or (not why and time.monotonic() >= driver.deadline):
                    raise
                found = None
            if found and found.facts.get("bad"):
                raise Misuse(f"{aim.selector!r} is not a CSS selector")
            why = found.facts.get("why") if found else why or "is in a window that has crashed or is still loading"
            if found and not why:
                if driver.window.painted != driver.window.generation and mode == "point":
                    driver.await_paint()
                    driver.window.painted = driver.window.generation  # A hidden window never paints.
                    continue
                if not found.document.depth or found.point == last:  # Scrolling may have moved its frame.
                    return found
                why, last = "keeps moving", found.point
            if time.monotonic() >= driver.deadline:
                raise Unknown(str(why)) if found and "threw" in found.facts else NoAnswer(f"timed out: {aim} {why}")
            driver.rest()

    def click(self, aim: Aim, button: str = "left", count: int = 1) -> None:
        self._click_at(self._reach(aim, "point").point, button, count)

    def _click_at(self, point: Point, button: str = "left", count: int = 1) -> None:
        events = [_mouse("mouseMoved", point)]
        for number in range(1, count + 1):
            events.append(_mouse("mousePressed", point, button=button, buttons=_BUTTONS[button], clickCount=number))
            events.append(_mouse("mouseReleased", point, button=button, clickCount=number))
        self.driver.send_input(_MOUSE, events)

    def drag(self, source: Aim, goal: Aim | Point) -> None:
        """Drag the source element to the goal, which is another element or a distance in pixels.

        HTML drag and drop would wait for the real mouse, so such a drag is intercepted and completed through DevTools.
        """
        driver, held = self.driver, {"button": "left", "buttons": 1}
        start = self._reach(source, "point").point
        driver.window.events.pop("Input.dragIntercepted", None)
        driver.call("Input.setInterceptDrags", enabled=True)
        try:
            driver.send_input(
                _MOUSE, [_mouse("mouseMoved", start), _mouse("mousePressed", start, **held, clickCount=1)]
            )
            end = (
                self._reach(goal, "point").point if isinstance(goal, Aim) else (start[0] + goal[0], start[1] + goal[1])
            )
            for step in range(1, _DRAG_STEPS + 1):
                x, y = (a + (b - a) * step / _DRAG_STEPS for a, b in zip(start, end, strict=True))
                driver.send_input(_MOUSE, [_mouse("mouseMoved", (x, y), **held)])
            driver.result(driver.window.evaluate("0"))  # Any drag event arrives before this answer.
            if native := driver.window.events.pop("Input.dragIntercepted", None):
                for kind in ("dragEnter", "dragOver", "drop"):
                    driver.send_input("Input.dispatchDragEvent", [_mouse(kind, end, data=native["data"])])
            driver.send_input(_MOUSE, [_mouse("mouseReleased", end, button="left", clickCount=1)])
        finally:
            driver.window.call("Input.setInterceptDrags", enabled=False)

    def upload(self, paths: Sequence[str], aim: Aim) -> None:
        """Give the files to a file input, even a hidden one, or to the file chooser that clicking the element opens."""
        driver = self.driver
        found = self._reach(aim, "file")
        target = found.document.target
        if found.facts.get("isFileField"):
            if not (element := driver.finish(found.document.handle(found.world, "crashHarnessAimed"))):
                raise NoAnswer(f"{aim} went away")
            driver.result(target.call("DOM.setFileInputFiles", files=paths, objectId=element))
            return
        target.events.pop("Page.fileChooserOpened", None)
        driver.result(target.call("Page.setInterceptFileChooserDialog", enabled=True))
        try:
            self.click(aim)
            driver.wait_for(lambda: "Page.fileChooserOpened" in target.events, f"{aim} opened no file chooser")
            if not (field := target.events["Page.fileChooserOpened"].get("backendNodeId")):
                raise Misuse(f"{aim} opens a chooser that has no file field, which Chromium cannot fill in")
            driver.result(target.call("DOM.setFileInputFiles", files=paths, backendNodeId=field))
        finally:
            target.call("Page.setInterceptFileChooserDialog", enabled=False)

    def type(self, text: str, into: str | None, note_password: Callable[[str], None]) -> None:
        """Type the text, and call `note_password` with each part of it that goes into a password field.

        Fail if nothing receives the first line. Later lines are not checked, because the page may move the focus after
        Enter or Tab.
        """
        driver = self.driver
        driver.await_document()
        driver.await_paint()
        document = self._reach(Aim(into), "focus").document if into else None
        first, *others = re.split("([\n\t]+)", text)
        if focused := self._focused(first, note_password):
            document = document or focused.document
        tracker = self._track_keys(document, first, into) if document and first else None
        driver.press(list(map(for_character, first)))
        if document and tracker:
            asking: Json = {
                "objectId": tracker,
                "functionDeclaration": "function () { return this() }",
                "awaitPromise": True,
            }
            with suppress(PageInterrupted):  # The keys may make the page navigate or open a dialog.
                if why := driver.result(document.target.call("Runtime.callFunctionOn", **asking))["result"].get(
                    "value"
                ):
                    raise Failed(f"the text went nowhere: {why}")
        for part in filter(None, others):
            with suppress(PageInterrupted, NoAnswer):  # The keys so far may have opened a dialog, or left the page.
                if part.strip("\n\t"):
                    self._focused(part, note_password)
            driver.send_input("Input.dispatchKeyEvent", [e for each in part for e in for_character(each).events()])

    def _focused(self, text: str, note_password: Callable[[str], None]) -> _LocatedElement | None:
        """Return the frame that has the keyboard focus. If a password field has it, pass `text` to `note_password`."""
        found = self.driver.finish(_search(FrameDocument.of(self.driver.window), script("focus.js")))
        if found and found.facts.get("isPassword"):
            note_password(text)
        return found

    def _track_keys(self, document: FrameDocument, text: str, into: str | None) -> str | None:
        """Start to track where key events go. Return the DevTools ID of a function that reports any lost keys."""
        if not (context := document.target.contexts.get(document.frame)):
            return None
        options = {"contextId": context, "includeCommandLineAPI": True, "returnByValue": False, "objectGroup": WORLD}
        posted = self.driver.result(
            document.target.evaluate(script("key_tracker.js", selector=into, text=text), **options)
        )
        tracker: str | None = None if "exceptionDetails" in posted else posted["result"].get("objectId")
        return tracker
