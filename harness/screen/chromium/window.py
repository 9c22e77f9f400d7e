"""One page, and what its events have told since we attached. The reading thread writes; others read."""

import json
import re
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from harness.screen.chromium.cdp import Connection, Json, Reply
from harness.screen.observations import RendererCrash
from harness.units import clip

_NOT_THE_APP = ("devtools://", "chrome-devtools://", "chrome-extension://")
_FORMAT = re.compile(r"%[sdifoOc%]")
_ANY_LOST = "function () { return this.some((each) => each.isContextLost() && each.canvas.isConnected) }"
_MOST_ERRORS = 10
_MOST_FRAMES = 12


class Window:
    def __init__(self, connection: Connection, target: Json, on_console: Callable[[str], None] | None) -> None:
        self.id: str = target["targetId"]
        self.url: str = target["url"]
        self.title: str = target["title"]
        self.session = ""
        self.pid: int | None = None
        """Of its renderer, if someone has found that out."""
        self.closed = False
        self.crashed = False
        self.last_crash: RendererCrash | None = None
        self.crashed_at = 0.0
        self.loads: dict[str, float] = {}
        """When each document was first seen, by its loader."""
        self.generation = 0
        """Grows when questions in flight may never be answered: a new document, or a new renderer."""
        self.painted: int | None = None
        """The generation that is known to have been on screen."""
        self.visible: bool | None = None
        self.navigating = False
        self.dialog: str | None = None
        self.paused = False
        self.stack: tuple[str, ...] = ()
        """Of the latest pause."""
        self.context_lost = False
        self.exceptions: deque[str] = deque(maxlen=_MOST_ERRORS)
        self.failed_loads: deque[str] = deque(maxlen=_MOST_ERRORS)
        self._debugger_calls: list[Reply] = []
        self._seen = time.monotonic()
        self._wants_stack = False
        self._scripts: dict[str, str] = {}
        self._connection, self._on_console = connection, on_console

    def __str__(self) -> str:
        return clip(self.title or self.url or "a new window", 80)

    @property
    def is_the_apps(self) -> bool:
        return not self.url.startswith(_NOT_THE_APP)

    @property
    def has_page(self) -> bool:
        """A new window holds an empty document first, and a script run in that would be lost."""
        is_blank_for_good = self.url == "about:blank" and not self.navigating and time.monotonic() > self._seen + 1
        return bool(self.loads or self.crashed or self.dialog or is_blank_for_good)

    def matches(self, pattern: re.Pattern[str] | None) -> bool:
        return not pattern or bool(pattern.search(self.url) or pattern.search(self.title))

    def call(self, method: str, then: Callable[[Json], None] | None = None, **params: object) -> Reply:
        return self._connection.call(method, params, self.session, then)

    def evaluate(self, expression: str, **params: object) -> Reply:
        return self.call("Runtime.evaluate", None, expression=expression, **{"returnByValue": True, **params})

    def begin(self, session: str, *, resident: bool) -> None:
        """Enabling a domain replays what it has kept: a crash, exceptions, failed loads, console lines."""
        for domain in ("Inspector", "Page", "Runtime", "Log"):
            self._connection.call(f"{domain}.enable", None, session)
        self._connection.call("Page.getFrameTree", None, session, lambda tree: self._count(tree["frameTree"]["frame"]))
        self.session = session
        if resident:
            self.enable_debugger()

    def enable_debugger(self) -> None:
        """With breakpoints off, so that a `debugger` statement does not stop the app on our account.

        Each call waits for the last: `setBreakpointsActive` reaches the renderer by another thread, out of order.
        """
        calls = self._debugger_calls

        def turn_breakpoints_off(_: Json) -> None:
            calls.append(self.call("Debugger.setBreakpointsActive", allow_pauses, active=False))

        def allow_pauses(_: Json) -> None:
            calls.append(self.call("Debugger.setSkipAllPauses", skip=False))

        if not calls:
            self.call("Debugger.setSkipAllPauses", skip=True)
            calls.append(self.call("Debugger.enable", turn_breakpoints_off, maxScriptsCacheSize=0))

    @property
    def is_enabling_debugger(self) -> bool:
        return not all(each.done for each in self._debugger_calls)

    def sample_stack(self) -> bool:
        """Pause running JavaScript for an instant, to fill in `stack`. Only a debugger enabled before the hang can."""
        if not self._debugger_calls or not all(each.ok for each in self._debugger_calls) or self.paused:
            return False
        self._wants_stack, self.stack = True, ()
        self.call("Debugger.pause")
        return True

    def find_lost_context(self) -> None:
        """Not every loss is logged. Asking a canvas for its context might create one, so the heap is searched."""

        def search(prototype: Json) -> None:
            if found := prototype["result"].get("objectId"):
                self.call("Runtime.queryObjects", ask, prototypeObjectId=found, objectGroup="webgl")

        def ask(contexts: Json) -> None:
            found = contexts["objects"]["objectId"]
            self.call("Runtime.callFunctionOn", note, objectId=found, functionDeclaration=_ANY_LOST)

        def note(answer: Json) -> None:
            self.context_lost |= answer["result"].get("value") is True

        for kind in ("WebGLRenderingContext", "WebGL2RenderingContext"):
            self.call("Runtime.evaluate", search, expression=f"window.{kind}?.prototype", objectGroup="webgl")

    def note_crash(self, status: str | None = None, code: int | None = None) -> None:
        """Two events tell of one crash, in either order."""
        if not self.crashed or not self.last_crash:
            self.last_crash, self.crashed_at = RendererCrash(), time.monotonic()
        if status:
            self.last_crash = replace(self.last_crash, status=status, code=code)
        self.crashed, self.paused, self.dialog, self._wants_stack = True, False, None, False
        self.pid = None

    def hear(self, method: str, event: Json) -> None:
        match method:
            case "Inspector.targetCrashed":
                self.note_crash()
            case "Inspector.targetReloadedAfterCrash":
                self.crashed = False
                self.generation += 1
            case "Page.frameStartedNavigating" if event["frameId"] == self.id:
                self.navigating = "ameDocument" not in event["navigationType"]
            case "Page.frameStoppedLoading" if event["frameId"] == self.id:
                self.navigating = False
            case "Page.frameNavigated" if "parentId" not in event["frame"]:
                self.navigating, self.pid = False, None
                self.generation += 1
                self._count(event["frame"])
            case "Page.javascriptDialogOpening":
                self.dialog = f"{event['type']}({json.dumps(clip(event['message'], 120), ensure_ascii=False)})"
            case "Page.javascriptDialogClosed":
                self.dialog = None
            case "Runtime.executionContextsCleared":
                self.exceptions, self.failed_loads = deque(maxlen=_MOST_ERRORS), deque(maxlen=_MOST_ERRORS)
                self.context_lost, self.paused, self.stack, self._scripts = False, False, (), {}
            case "Runtime.consoleAPICalled" if self._on_console:
                self._print(console_line(event["args"]))
            case "Runtime.exceptionThrown":
                self.exceptions.append(clip(text := describe_exception(event["exceptionDetails"]), 1000))
                self._print(text)
            case "Log.entryAdded":
                self._hear_log(event["entry"])
            case "Debugger.scriptParsed" if event["url"]:
                self._scripts[event["scriptId"]] = event["url"]
            case "Debugger.paused":
                self._hear_pause(event)
            case "Debugger.resumed":
                self.paused = False

    def _count(self, frame: Json) -> None:
        if frame["url"] not in ("", ":", "about:blank") or self.loads:
            self.loads.setdefault(frame["loaderId"], time.monotonic())

    def _print(self, text: str) -> None:
        if self._on_console and self.is_the_apps:
            self._on_console(text)

    def _hear_log(self, entry: Json) -> None:
        text, url = entry["text"], entry.get("url", "")
        if "CONTEXT_LOST_WEBGL" in text:
            self.context_lost = True
        elif entry["source"] == "worker":
            self._print(text)
        elif entry["level"] == "error" and not url.endswith("/favicon.ico"):
            self.failed_loads.append(clip(f"{text} ({url})" if url else text, 500))

    def _hear_pause(self, event: Json) -> None:
        self.stack = tuple(map(self._describe_frame, event["callFrames"][:_MOST_FRAMES]))
        # V8 also pauses any enabled debugger just before it runs out of memory.
        if self._wants_stack or event["reason"] == "OOM":
            self._wants_stack = False
            self.call("Debugger.resume")
        else:
            self.paused = True

    def _describe_frame(self, frame: Json) -> str:
        place = frame["location"]
        url = clip(self._scripts.get(place["scriptId"], "evaluated code"), 200)
        return f"{frame['functionName'] or '(anonymous)'} ({url}:{place['lineNumber'] + 1})"


def describe_exception(details: Json) -> str:
    thrown = describe_value(details["exception"]) if "exception" in details else ""
    text: str = details["text"]
    return text if thrown.partition("\n")[0] in text else f"{text} {thrown}"


def describe_value(value: Json) -> str:
    """Much as a console shows it."""
    if "value" in value:
        plain = value["value"]
        return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    preview, subtype = value.get("preview"), value.get("subtype")
    if preview and subtype == "array":
        return "[" + ", ".join(each.get("value", each["type"]) for each in preview["properties"]) + "]"
    if preview and not subtype:
        return "{" + ", ".join(f"{e['name']}: {e.get('value', e['type'])}" for e in preview["properties"]) + "}"
    return str(value.get("description", value["type"]))


def console_line(arguments: list[Json]) -> str:
    words = list(map(describe_value, arguments))
    if len(words) < 2 or arguments[0]["type"] != "string":
        return " ".join(words)

    def fill(found: re.Match[str]) -> str:
        if found[0] == "%%" or not words:
            return found[0].replace("%%", "%")
        word = words.pop(0)
        return "" if found[0] == "%c" else word

    return " ".join([_FORMAT.sub(fill, words.pop(0)), *words])
