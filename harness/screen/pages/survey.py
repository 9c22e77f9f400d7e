"""Surveys the DOM of a document and its frames with `survey.js`, and checks the findings against a screenshot."""

from collections.abc import Iterator
from dataclasses import replace

from harness.errors import Misuse
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.content import LARGE
from harness.screen.diagnose.observations import ContentPiece, CssBox, Dom, WindowSeen, area
from harness.screen.diagnose.pixels import Picture
from harness.screen.pages.activity import ask_instances
from harness.screen.pages.console import SCRIPT_URL, FailedLoad
from harness.screen.pages.documents import DEEPEST, FrameDocument, ScriptThrew, script
from harness.screen.pages.markup import is_taken_over
from harness.screen.pages.protocol import Json, Reply
from harness.screen.pages.tasks import Questions, Task, answer
from harness.screen.pages.window import Window
from harness.wording import clip

_ICON = 40
"""Chromium paints a canvas that has lost its WebGL context white, with an icon of this many pixels in its corner."""
_BAR = 48
"""The height, in CSS pixels, that is left out as a title bar when the main area is measured. We chose the value."""
_ASKERS = {
    "fetch": "fetch()",
    "xmlhttprequest": "an XMLHttpRequest",
    "css": "a style sheet",
    "script": "a script tag or import",
    "stylesheet": "<link>",
}
"""Words for each `initiatorType` of the Resource Timing API, which says what requested a resource."""
_CONNECTING = "this.filter((each) => each.readyState === 0).map((each) => each.url).join(' ')"
"""Lists the URLs of the WebSockets that are still connecting. Chromium does not count those among its requests."""
_RANKS = {"fetch": 1, "xmlhttprequest": 1, "stylesheet": 2, "link": 3}
"""The order in which failed loads are listed after those of scripts. A healthy page often lacks an image too."""


class DocumentSurvey:
    """One run of `survey.js` in a document. `inner` holds the surveys of its frames. Call `advance` until complete."""

    def __init__(self, document: FrameDocument, wanted: ScreenCriteria, world: Reply | None = None) -> None:
        self.document, self._wanted = document, wanted
        self.survey: Json = {}
        self.error: str | None = None
        """The exception that our own script threw in this document, if it did."""
        self.inner: list[DocumentSurvey] = []
        self._unreachable: str | None = None
        self._error_code = ""
        self._task = Task(self._try(world or document.enter()))

    def _try(self, entering: Reply) -> Questions[None]:
        try:
            yield from self._ask(entering)
        except ScriptThrew as thrown:
            self.error = str(thrown)

    def _ask(self, entering: Reply) -> Questions[None]:
        document, wanted = self.document, self._wanted
        world = (yield from answer(entering))["executionContextId"]
        errors = document.target.errors
        failed = sorted({*(each.url for each in errors.failed_loads), *tuple(errors.unloaded)} - {""})
        asked = {"selector": wanted.shows, "text": wanted.text, "within": wanted.within, "most": wanted.most}
        expression = script("survey.js", **asked, failed=failed, statuses=errors.statuses)
        survey = yield from document.run(world, expression)
        if survey.get("mayHaveClosedRoots") and (yield from document.open_shadow_roots(world)):
            survey = yield from document.run(world, expression)
        if marks := survey.get("marks"):
            survey["dom"]["is_taken_over"] = yield from is_taken_over(
                document, survey["url"], survey["encoding"], marks
            )
        if survey.get("dom", {}).get("has_little") and survey["pieces"]:
            survey["awaited"] += yield from _still_awaited(document)
        if unknown := survey.get("unknownStatus"):
            status = yield from _status_of(document, unknown["url"], unknown["size"])
            errors.statuses = errors.statuses | {unknown["url"]: status}
            survey["dom"]["status"] = status or None
        if survey.get("badSelector"):
            raise Misuse(f"{wanted.shows!r} is not a CSS selector")
        if survey["errorCode"] is not None:
            frames = (yield from answer(document.target.call("Page.getFrameTree")))["frameTree"]
            self._unreachable = _unreachable_in(frames, document.frame) or document.address or survey["url"]
            self._error_code = survey["errorCode"]
        if document.frame == document.target.id:
            document.target.note_age(survey["age"], reloaded=survey["reloaded"])
        self.inner = [DocumentSurvey(each, wanted) for each in (yield from document.inner(world, survey["frames"]))]
        self.survey = survey

    @property
    def has_result(self) -> bool:
        return bool(self.survey or self.error)

    def with_inner(self) -> Iterator["DocumentSurvey"]:
        yield self
        for each in self.inner:
            yield from each.with_inner()

    def advance(self) -> None:
        for each in self.with_inner():
            each._task.advance()

    @property
    def is_spoiled(self) -> bool:
        """Return whether the document or a large frame changed during the survey. Small frames may change freely."""
        return any(each._task.done and not (each.has_result or each._has_crashed) for each in self._large_documents())

    @property
    def is_complete(self) -> bool:
        """Return whether every document has answered or crashed. A small frame that hangs is not waited for."""
        large = list(self._large_documents())
        return all(
            each._task.done or each._has_crashed or (each not in large and each._task.waited > SHORTEST_HANG)
            for each in self.with_inner()
        )

    @property
    def has_hung_frame(self) -> bool:
        return any(each._task.waited >= SHORTEST_HANG for each in self._large_documents() if each is not self)

    @property
    def _has_crashed(self) -> bool:
        return self.document.target.crashed

    def _large_documents(self) -> Iterator["DocumentSurvey"]:
        """Return the surveys of this document and of the frames that fill a large part of it."""
        whole = area(self.survey["viewport"]) if self.survey else 0
        return (each for each in self.with_inner() if area(each.document.clip) >= LARGE * whole)

    def seen(self, picture: "Picture | None", crashes_since: float, whole: float = 0) -> WindowSeen:
        """Return the facts about this document. For a frame, pass the area of the whole window as `whole`."""
        document, survey = self.document, self.survey
        seen = WindowSeen(
            url=survey.get("url", document.address), unreachable=self._unreachable, survey_error=self.error
        )
        if self._unreachable:
            seen = replace(seen, url=self._unreachable, error_code=self._error_code)
        if survey:
            box = document.place(survey["viewport"])
            shown = [each for each in self.inner if not each.document.why_unseen and area(each.document.clip)]
            frames = tuple(each.seen(picture, crashes_since, whole or area(box)) for each in shown)
            seen = replace(seen, dom=(dom := self._dom(box, picture)), frames=frames)
            if picture:
                is_explained = any(each.painted and not each.bar for each in dom.pieces)
                pixels = picture.measure(box)
                if any(each.painted and each.kind == "text" for each in dom.pieces):
                    pixels = replace(pixels, flat=False)
                main = (box[0], box[1] + _BAR, box[2], box[3] - _BAR / 2)
                if not (pixels.flat or is_explained or picture.is_faint(main)):
                    pixels = replace(pixels, detail=picture.detail(main))
                seen = replace(seen, pixels=replace(pixels, transparent=pixels.flat and picture.is_transparent))
        if not whole:
            return seen
        seen = replace(
            seen, share=round(area(document.clip) / whole, 3), silent_for=None if self._task.done else self._task.waited
        )
        if document.frame != document.target.id:
            return replace(with_errors(seen, document.target, self.askers), paused=document.target.paused)
        return with_events(seen, document.target, self.askers, crashes_since)

    @property
    def askers(self) -> dict[str, str]:
        """Map each URL that failed to load to the kind of HTML element or JavaScript call that requested it."""
        return {url: who for each in self.with_inner() for url, who in each.survey.get("askers", {}).items()}

    def _dom(self, box: CssBox, picture: "Picture | None") -> Dom:
        found = dict(self.survey["dom"])
        veil, listed = found.pop("veil", None), self.survey["pieces"]
        pieces = tuple(self._piece(each, picture) for each in listed) if picture else ()
        if veil and any(each.get("veil") and not piece.painted for each, piece in zip(listed, pieces, strict=False)):
            found.update(cover=f"{veil} covers it", is_under_element=True)
        if frame := next((each for each in self.survey["frames"] if "hidden" in each), None):
            found["content"] = found["content"] or 1
            if not found["cover"]:
                found.update(cover=frame["hidden"], is_under_element="isCovered" in frame)
        if self.survey["url"] == "about:blank" and self.document.address not in ("", "about:blank"):
            found["loaded"] = False  # This is the empty document that comes before the real one.
        if picture and (beside := self.survey["besideSidebar"]) and not self.survey["frames"]:
            found["has_empty_main_area"] = picture.measure(self.document.place(beside)).flat
        found["has_open_request"] = self.document.frame in self.document.target.requests.busy_frames
        return Dom(**found, pieces=pieces, box=box, awaited=tuple(self.survey["awaited"]))

    def _piece(self, found: Json, picture: "Picture") -> ContentPiece:
        kind, box = found["kind"], self.document.place(found["box"])
        left, top, right, bottom = box
        around, plain = (left - 1, top - 1, right + 1, bottom + 1), False
        if kind == "surface":
            inside = picture.measure((left + 1, top + 1, right - 1, bottom - 1))
            rest = ((left + _ICON, top + 1, right - 1, bottom - 1), (left + 1, top + _ICON, right - 1, bottom - 1))
            is_icon = inside.colour == "#ffffff" and all(picture.measure(each).flat for each in rest)
            plain = inside.flat or is_icon
            is_filled = max(bytes.fromhex(inside.colour[1:])) > 16 and not picture.has_colour(box, found["colour"])
            painted = not inside.flat or (
                is_filled and not found.get("veil") and not picture.measure(picture.whole).flat
            )
        elif kind == "editor":
            painted = not (found.get("veil") or found.get("caret")) or picture.has_shapes(box)
        elif picture.is_faint(around):
            painted = False
        elif kind == "text":
            painted = _is_legible(found, box, picture)
        else:
            is_photo = kind == "image" and not picture.measure(box).flat
            painted = _is_legible(found, box, picture) if found.get("veil") else is_photo or picture.has_edges(around)
        return ContentPiece(kind, box, painted, plain, found["text"], found["bar"], found["floats"], found["isHeading"])

    def sightings(self, key: str, picture: "Picture") -> tuple[int, str]:
        """Count the visible matches of the user's CSS selector (`key` is "shows") or text (`key` is "text").

        Also return the reason to report if the count is zero.
        """
        count, why = 0, None
        for visit in self.with_inner():
            found, document = visit.survey.get("wanted", {}).get(key), visit.document
            if not found:
                continue
            for parts in found["places"]:
                boxes = [(part, document.place(part["box"])) for part in parts]
                if document.why_unseen or not all(area(box) for _, box in boxes):
                    why = why or document.why_unseen or "is outside the viewport"
                elif all(_is_legible(e, box, picture) if e["inked"] else not e.get("veil") for e, box in boxes):
                    count += 1
                else:
                    veil = next((part["veil"] for part in parts if part.get("veil")), None)
                    why = f"is covered by {veil}" if veil else "is in the DOM, but left no pixels"
            why = why or found["why"]
        return count, why or "is not in the DOM"

    @property
    def gap(self) -> str | None:
        """Return the reason why `sightings` may have missed some matches, or None if the search was complete."""
        for each in self.with_inner():
            if not each.survey and not each.document.why_unseen:
                return f"the frame {each.document.address} {'could not be read' if each.error else 'does not answer'}"
            if each.survey.get("isPartial") or (each.survey.get("frames") and each.document.depth >= DEEPEST):
                return f"there are more than {self._wanted.most} of them, or too many frames"
        return None

    def missing(self, picture: "Picture") -> tuple[str, ...]:
        """Return a message for each selector or text that the user required and that is not on screen."""
        asked = {"shows": self._wanted.shows, "text": self._wanted.text and f"the text {self._wanted.text!r}"}
        found = {what: self.sightings(key, picture) for key, what in asked.items() if what}
        return tuple(f"{what} {why}" for what, (count, why) in found.items() if not count)


def _still_awaited(document: FrameDocument) -> Questions[list[str]]:
    """Return the URLs of the document's WebSockets that are still connecting, and of its unanswered requests.

    Requests are included only if the engine can list them. The list is empty once the document has started and been
    healthy.
    """
    target = document.target
    if target.requests.has_ended or not (context := target.contexts.get(document.frame)):
        return []
    found = yield from ask_instances(target.call, "WebSocket", _CONNECTING, contextId=context)
    requests = yield from target.ask_unanswered(document.frame)
    return [clip(url, 200) for url in (*str(found.get("value", "")).split(), *requests)]


def _status_of(document: FrameDocument, url: str, size: int) -> Questions[int]:
    """Request a document's URL again and return the HTTP status, or 0 if the answer is not the same document.

    Before version 109, Chromium keeps no record of a page's status that a client can read after the page has loaded.
    """
    options = {"disableCache": False, "includeCredentials": True}
    request = document.target.call("Network.loadNetworkResource", frameId=document.frame, url=url, options=options)
    yield request
    response = request.result.get("resource", {})
    if stream := response.get("stream"):
        document.target.call("IO.close", handle=stream)
    headers = {name.lower(): value for name, value in response.get("headers", {}).items()}
    return int(response.get("httpStatusCode", 0)) if headers.get("content-length", str(size)) == str(size) else 0


def _is_legible(found: Json, box: CssBox, picture: "Picture") -> bool:
    """Return whether the screenshot shows the shapes of text in the box.

    If an image that may be transparent lies over the text, the box must also contain the text's own colour.
    """
    if not picture.has_shapes((box[0] - 1, box[1] - 1, box[2] + 1, box[3] + 1)):
        return False
    return not (found.get("veil") and found.get("colour")) or picture.has_colour(box, found["colour"])


def _unreachable_in(tree: Json, frame: str) -> str | None:
    """Return the URL that the frame failed to load, looking the frame up in a DevTools frame tree."""
    if tree["frame"]["id"] == frame:
        found: str | None = tree["frame"].get("unreachableUrl")
        return found
    return next(filter(None, (_unreachable_in(each, frame) for each in tree.get("childFrames", ()))), None)


def with_errors(seen: WindowSeen, target: Window, askers: dict[str, str]) -> WindowSeen:
    """Return the facts with the target's logged errors added. Frames in one renderer share a single log."""

    def is_script(url: str) -> bool:
        return askers.get(url) == "script" or bool(SCRIPT_URL.search(url))

    def rank(load: FailedLoad) -> int:
        return 0 if is_script(load.url) else _RANKS.get(askers.get(load.url, ""), len(_RANKS))

    errors, failed_loads = target.errors, []
    for load in sorted(errors.failed_loads, key=rank):
        who = askers.get(load.url)
        asker = f", asked for by {_ASKERS.get(who, f'<{who}>')}" if who not in (None, "", "other", "navigation") else ""
        failed_loads.append(load.message + asker + load.stack_line)
    lost_scripts = (*filter(is_script, dict.fromkeys(tuple(errors.unloaded))), *errors.failed_preloads)
    return replace(
        seen,
        exceptions=errors.exceptions,
        console_errors=errors.console_errors,
        failed_loads=tuple(failed_loads),
        lacks_script=bool(lost_scripts) or any(is_script(e.url) and not e.is_socket for e in errors.failed_loads),
        lost_scripts=lost_scripts,
        lost_styles=tuple(url for url, who in askers.items() if who == "stylesheet"),
        lacks_data=any(e.is_socket or askers.get(e.url) in ("fetch", "xmlhttprequest") for e in errors.failed_loads),
        pending=tuple(dict.fromkeys([*(seen.dom.awaited if seen.dom else ()), *target.requests.pending.values()])),
        context_lost=target.context_lost,
        may_lack_errors=target.unheard_until >= max(target.loads.values(), default=1),
    )


def with_events(seen: WindowSeen, target: Window, askers: dict[str, str], crashes_since: float) -> WindowSeen:
    """Return the facts with the target's errors, crash, dialog, debugger pause and reloads added."""
    return replace(
        with_errors(seen, target, askers),
        crash=target.last_crash if target.crashed or target.crashed_at > crashes_since else None,
        navigating=target.navigating,
        dialog=target.dialog,
        paused=target.paused,
        stack=target.stack if target.paused else (),
        reloads=target.reloads,
    )
