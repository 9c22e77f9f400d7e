"""Finds the documents in a window and its frames, the renderer of each, and the position of each in the window."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from harness.screen.diagnose.observations import CssBox
from harness.screen.pages.console import describe_exception
from harness.screen.pages.protocol import Json, Reply
from harness.screen.pages.tasks import CallRefused, Questions, answer
from harness.screen.pages.window import Window

WORLD = "crash-harness"
"""The name of our isolated world, which is a JavaScript context that shares the DOM but not the page's variables."""
DEEPEST = 5
"""Frames that are nested more deeply than this are not examined. The value is our own choice."""
_EVERYWHERE = (0, 0, 1e9, 1e9)
_DEEPEST_NODE = 60
"""Closed shadow roots are looked for to this depth. Chromium cannot send a tree that is much deeper."""
_ROOTS = "closed-roots"
_NOTE_ROOT = "function () { (globalThis.crashHarnessRoots ??= new WeakMap()).set(this.host, this) }"


class ScriptThrew(CallRefused):
    """One of our own scripts threw an exception in the page. That is no evidence against the page."""


@cache
def _source(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return file.read()


def script(name: str, **arguments: object) -> str:
    """Return a JavaScript expression that runs `dom.js` and then the named script. Arguments are passed as JSON."""
    return f"(({{{', '.join(arguments)}}}) => {{\n{_source('dom.js')}\n{_source(name)}\n}})({json.dumps(arguments)})"


def _closed_roots(node: Json) -> Iterator[int]:
    if node.get("shadowRootType") == "closed":
        yield node.get("backendNodeId") or node["nodeId"]  # WebKit has only the latter.
    for each in (*node.get("shadowRoots", ()), *node.get("children", ())):
        yield from _closed_roots(each)


@dataclass(frozen=True)
class FrameDocument:
    """The document of a window or of a frame, and its position in the window."""

    target: Window
    """The DevTools target that receives the commands for this document."""
    frame: str
    origin: tuple[float, float] = (0, 0)
    scale: float = 1
    clip: CssBox = _EVERYWHERE
    """The part of the window in which this document can be seen."""
    why_unseen: str | None = None
    """The reason why the frame element that holds this document cannot be seen, or None if it can."""
    address: str = ""
    """The URL that the window or the frame element was told to load."""
    depth: int = 0
    owner: str = ""
    """A JavaScript expression for the frame element, valid in the isolated world of the outer document."""

    @classmethod
    def of(cls, window: Window) -> "FrameDocument":
        return cls(window, window.id, address=window.url)

    def point(self, x: float, y: float) -> tuple[float, float]:
        return self.origin[0] + x * self.scale, self.origin[1] + y * self.scale

    def place(self, box: Sequence[float]) -> CssBox:
        """Convert a box from this document's coordinates to the window's, and clip it to the visible area."""
        (left, top), (right, bottom), clip = self.point(*box[:2]), self.point(*box[2:]), self.clip
        return max(left, clip[0]), max(top, clip[1]), min(right, clip[2]), min(bottom, clip[3])

    def enter(self) -> Reply:
        """Create an isolated JavaScript world in this document. The page's own scripts cannot interfere with it."""
        return self.target.call("Page.createIsolatedWorld", frameId=self.frame, worldName=WORLD)

    def run(self, world: int, expression: str, **options: object) -> Questions[Json]:
        """Evaluate the expression in the isolated world, and return its value."""
        found = yield from answer(self.target.evaluate(expression, contextId=world, **options))
        if thrown := found.get("exceptionDetails"):
            raise ScriptThrew(describe_exception(thrown))
        if not (value := found["result"].get("value")):
            raise CallRefused("no document")
        result: Json = value
        return result

    def handle(self, world: int, expression: str) -> Questions[str]:
        """Evaluate the expression in the isolated world, and return the DevTools ID of the resulting object."""
        reply = self.target.evaluate(expression, contextId=world, returnByValue=False, objectGroup=WORLD)
        found: str | None = (yield from answer(reply))["result"].get("objectId")
        if not found:
            raise CallRefused("the element is gone")
        return found

    def open_shadow_roots(self, world: int) -> Questions[bool]:
        """Make the document's closed shadow roots known to `dom.js`, and return whether there are any."""
        handle = yield from self.handle(world, "document")
        tree = yield from answer(
            self.target.call("DOM.describeNode", objectId=handle, depth=_DEEPEST_NODE, pierce=True)
        )
        closed = list(_closed_roots(tree["node"]))
        for reply in [self._resolve(each, world) for each in closed]:
            root = (yield from answer(reply))["object"]["objectId"]
            self.target.call("Runtime.callFunctionOn", objectId=root, functionDeclaration=_NOTE_ROOT)
        self.target.call("Runtime.releaseObjectGroup", objectGroup=_ROOTS)
        self.target.call("Runtime.releaseObject", objectId=handle)
        return bool(closed)

    def _resolve(self, node: int, world: int) -> Reply:
        return self.target.call("DOM.resolveNode", backendNodeId=node, executionContextId=world, objectGroup=_ROOTS)

    def inner(self, world: int, frames: list[Json]) -> Questions[list["FrameDocument"]]:
        """Return the documents of the `frames` that `describeFrames` in `dom.js` has just listed in this isolated
        world.
        """
        documents = []
        for index, each in enumerate(frames if self.depth < DEEPEST else ()):
            if each["isWebview"]:
                remote = yield from self._guest_in(each, is_alone=sum(frame["isWebview"] for frame in frames) == 1)
                frame = remote.id if remote else None
            else:
                element = yield from self.handle(world, f"crashHarnessOwners[{index}]")
                node = (yield from answer(self.target.call("DOM.describeNode", objectId=element)))["node"]
                self.target.call("Runtime.releaseObject", objectId=element)
                remote = self.target.frames.get(frame := node.get("frameId"))
            if not frame:
                continue
            why = self.why_unseen or (f"is in a frame that {each['why']}" if "why" in each else None)
            documents.append(
                FrameDocument(
                    remote if remote and not remote.closed else self.target,
                    frame,
                    self.point(*each["origin"]),
                    self.scale * each["scale"],
                    self.place(each.get("box", (0, 0, 0, 0))),
                    why,
                    each["address"],
                    self.depth + 1,
                    f"crashHarnessOwners[{index}]",
                )
            )
        return documents

    def _guest_in(self, webview: Json, *, is_alone: bool) -> Questions[Window | None]:
        """Find the page that a <webview> shows, by its URL. If several pages have that URL, their width decides.

        If the document has one <webview> and the app has one such page, they belong together whatever their URLs.
        """
        guests = [each for each in self.target.list_guests() if each is not self.target]
        guests = [each for each in guests if each.url == webview["address"]] or guests[: is_alone and len(guests) == 1]
        for guest in guests[:-1]:
            if not guest.crashed:
                yield guest.ask_whereabouts()
                if guest.geometry and guest.geometry.inner_width == webview["width"]:
                    return guest
        return guests[-1] if guests else None
