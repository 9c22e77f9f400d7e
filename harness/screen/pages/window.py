"""Records the state of one page, or of one frame that has its own renderer, from its DevTools events.

The connection's reading thread updates the state, and other threads read it.
"""

import json
import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise

from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.observations import Geometry, RendererCrash
from harness.screen.pages.activity import RequestLog, TimerSearch, ask_instances
from harness.screen.pages.allocations import AllocationSampler
from harness.screen.pages.cdp import Connection
from harness.screen.pages.console import PageErrorLog, console_line, describe_exception
from harness.screen.pages.protocol import Json, Reply
from harness.screen.pages.tasks import Questions, Task
from harness.wording import clip

AUTO_ATTACH: Json = {"autoAttach": True, "waitForDebuggerOnStart": False, "flatten": True}
_NOT_THE_APP = ("devtools://", "chrome-devtools://", "chrome-extension://")
# The numbers below are our own choices. No standard or other program fixes them.
_SHORT_LIFE = 5.0
"""A document that lasts longer than this many seconds is not counted as part of a reload loop."""
_DIES_WITHIN = 30.0
"""A crash within this many seconds after the heap reached its limit is put down to that limit."""
_MOST_FRAMES = 12
"""The number of stack frames that are kept when a page pauses."""
_WHEREABOUTS = """[document.visibilityState, {
  left: screenX, top: screenY, width: outerWidth, height: outerHeight,
  inner_width: innerWidth, inner_height: innerHeight, scale: devicePixelRatio,
  has_focus: document.hasFocus(), has_painted: performance.getEntriesByType("paint").length > 0,
}]"""
_SECURITY_WARNING = "Electron Security Warning"
_REPLAYED = ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")
"""Chromium sends each new connection the earlier events of these kinds."""


class Window:
    renderer_program = ""
    """The name by which users know the process that draws the page, if it has one of its own."""

    def __init__(self, connection: Connection, target: Json, on_console: Callable[[str], None] | None) -> None:
        self.id: str = target["targetId"]
        self.url: str = target["url"]
        self.title: str = target["title"]
        self.is_guest = target["type"] == "webview"
        """Whether this is the page inside an Electron <webview>, and therefore a part of another page."""
        self._is_iframe = target["type"] == "iframe"
        self.session = ""
        self.pid: int | None = None
        """The pid of the page's renderer, once `Driver.renderer_pid` has looked it up."""
        self.closed = False
        self.crashed = False
        self.last_crash: RendererCrash | None = None
        self.crashed_at = 0.0
        self.crashes: dict[float, RendererCrash] = {}
        """Each crash whose status Chromium told us, keyed by its monotonic time."""
        self.allocations = AllocationSampler(self.call)
        self.loads: dict[str, float] = {}
        """The monotonic time at which each document was first seen, keyed by its DevTools loader ID."""
        self.generation = 0
        """A counter that grows with each new document or renderer.

        Calls from an older generation may never be answered.
        """
        self.painted: int | None = None
        """The latest value of `generation` for which the page is known to have painted."""
        self.visible: bool | None = None
        self.geometry: Geometry | None = None
        self.is_about_to_crash = False
        """Whether a step is about to end the renderer. No screenshot may be requested then."""
        self.list_guests: Callable[[], list[Window]] = list
        """Lists the pages of all the app's <webview> elements. Chromium does not say which page hosts which of them."""
        self.has_devtools_open: Callable[[], bool] = bool
        """Tells whether the user has opened DevTools in the app, and so may want the page to pause."""
        self.navigating = False
        self.dialog: str | None = None
        self.paused = False
        self.stack: tuple[str, ...] = ()
        """The JavaScript stack at the debugger's latest pause."""
        self.context_lost = False
        self.searched_for_contexts_at = -math.inf
        self.errors = PageErrorLog()
        self.unheard_until = 0.0
        """What the page logged before this monotonic time may be missing from `errors`."""
        self.requests, self.timers = RequestLog(self.call), TimerSearch(self.call)
        self.marks_of_html: dict[tuple[str, str], set[str] | None] = {}
        """What `markup.py` found in the HTML of each current document, keyed by frame ID and URL."""
        self.frames: dict[str, Window] = {}
        """The child frames that have their own renderer, including the closed ones, keyed by frame ID."""
        self.contexts: dict[str, int] = {}
        """The ID of the JavaScript context in which the page's own scripts run, keyed by frame ID."""
        self.born: float | None = None
        """The monotonic time at which the current document began to load."""
        self.was_reloaded = False
        self.events: dict[str, Json] = {}
        """The latest drag event and file chooser event, keyed by the event's name. Steps wait for these."""
        self.heard_until: dict[str, float] = {}
        """The page's timestamp of the latest event of each kind in `_REPLAYED` that earlier connections delivered."""
        self._latest_stamps: dict[str, float] = {}
        self._run_of_loads: list[tuple[str, float]] = []
        """The URL and start time of each recent short-lived document, and lastly of the current document."""
        self._debugger_calls: list[Reply] = []
        self._turning_breakpoints_off: Reply | None = None
        self._search: Task[None] | None = None
        self._seen = time.monotonic()
        self._wants_stack = False
        self._pause_lock = threading.Lock()
        """Keeps `sample_stack` from running while an earlier pause is handled, so that each pause of ours is resumed.
        """
        self._must_enable_debugger = False
        """Whether the debugger was disabled at the heap's limit. It is enabled again for the next document."""
        self._latest_shot: tuple[int, Reply] | None = None
        self._scripts: dict[str, str] = {}
        self._connection, self._on_console = connection, on_console

    def __str__(self) -> str:
        return clip(self.title or self.url or "a new window", 80)

    @property
    def is_the_apps(self) -> bool:
        """Return whether the page belongs to the app, rather than to DevTools or to a browser extension."""
        return not self.url.startswith(_NOT_THE_APP)

    @property
    def is_unused(self) -> bool:
        """Return whether the window was never told to load a page. Such a window cannot answer calls."""
        return not (self._is_iframe or self.url or self.loads or self.navigating or self.contexts)

    @property
    def has_page(self) -> bool:
        """Return whether the window is past its initial empty document, where a script's effects would be lost."""
        is_blank_for_good = self.url == "about:blank" and not self.navigating and time.monotonic() > self._seen + 1
        return bool(self.loads or self.crashed or self.dialog or is_blank_for_good)

    @property
    def reloads(self) -> int:
        """Return how many times in a row the page has reloaded soon after loading, or 0 if the reloads have stopped."""
        run = self._run_of_loads
        lives = [later[1] - earlier[1] for earlier, later in pairwise(run)]
        if not lives or time.monotonic() - run[-1][1] > max(2 * max(lives), 1.5):
            return 0
        return len(run) - len({address for address, _ in run})

    def births_since(self, moment: float) -> int:
        """Count the page loads since the monotonic time `moment` that came soon after the previous load."""
        return sum(born > moment for _, born in self._run_of_loads[1:])

    def with_frames(self) -> Iterator["Window"]:
        yield self
        for frame in [*self.frames.values()]:
            yield from frame.with_frames()

    def note_age(self, seconds: float, *, reloaded: bool) -> None:
        """Record the age that the document reports. This is needed if the document loaded before we attached."""
        if self.born is None:
            self.born = time.monotonic() - seconds
            self._run_of_loads = [(self.url.partition("?")[0], self.born)] * (1 + reloaded)
        self.was_reloaded = reloaded or self.reloads > 0

    def matches(self, pattern: re.Pattern[str] | None) -> bool:
        return not pattern or bool(pattern.search(self.url) or pattern.search(self.title))

    def call(self, method: str, then: Callable[[Json], None] | None = None, **params: object) -> Reply:
        return self._connection.call(method, params, self.session, then)

    def evaluate(self, expression: str, **params: object) -> Reply:
        return self.call("Runtime.evaluate", None, expression=expression, **{"returnByValue": True, **params})

    def begin(self, session: str, *, resident: bool) -> None:
        """Subscribe to the page's events.

        Chromium then replays earlier crashes, exceptions, failed loads and console lines.
        """

        for domain in ("Inspector", "Page", "Runtime", "Log"):
            self._connection.call(f"{domain}.enable", None, session)
        self._connection.call("Page.setLifecycleEventsEnabled", {"enabled": True}, session)
        self._connection.call("Page.getFrameTree", None, session, lambda tree: self._count(tree["frameTree"]["frame"]))
        self._connection.call("Target.setAutoAttach", AUTO_ATTACH | {"filter": [{"type": "iframe"}]}, session)
        self.session = session
        if resident:
            self.enable_debugger()
            self.allocations.start()

    def move_to(self, connection: Connection) -> None:
        """Switch to a new connection, and forget the state that belonged to the lost one.

        The caller must then call `begin`, which finds the page's frames again.
        """
        for each in self.with_frames():
            each.heard_until |= each._latest_stamps
            each.closed |= each is not self
        self.requests.stop()
        self._connection, self.session, self._debugger_calls, self._search = connection, "", [], None
        self.paused, self.navigating, self.contexts = False, False, {}
        self.generation += 1

    def ask_whereabouts(self) -> Reply:
        """Ask the page whether it is visible and where it is. The answer updates `visible` and `geometry`."""

        def note(answer: Json) -> None:
            state, geometry = answer["result"].get("value") or (None, {})
            self.visible = state != "hidden"
            with suppress(TypeError):  # The page may have replaced a global such as `screenX` with a non-number.
                self.geometry = Geometry(**{name: +value for name, value in geometry.items()})

        return self.call("Runtime.evaluate", note, expression=_WHEREABOUTS, returnByValue=True)

    def ask_unanswered(self, frame: str) -> Questions[list[str]]:
        """Return the URLs of the frame's unanswered requests, if the engine can list them. Chromium cannot."""
        yield from ()
        return []

    def wake(self) -> None:
        """Make a page that is covered paint as if it were in front, for as long as we stay attached."""
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def screenshot(self) -> Reply:
        """Request a screenshot. If one is already pending for this document, return its reply instead."""
        if self.is_about_to_crash:
            return Reply()
        latest = self._latest_shot
        if not latest or latest[0] != self.generation or latest[1].done:
            shot = self.call("Page.captureScreenshot", format="png", optimizeForSpeed=True)
            latest = self._latest_shot = self.generation, shot
        return latest[1]

    @property
    def is_taking_screenshot(self) -> bool:
        """Return whether a screenshot is in progress. One that has taken over a second is stuck, and does not count."""
        return bool(self._latest_shot and 0 < self._latest_shot[1].waited < SHORTEST_HANG)

    def enable_debugger(self) -> None:
        """Enable the page's debugger with breakpoints off, so that a `debugger` statement does not stop the app.

        Each call is sent only after the one before is answered, because `setBreakpointsActive` could otherwise overtake
        it.
        """
        calls = self._debugger_calls

        def turn_breakpoints_off(_: Json) -> None:
            calls.append(self._turn_breakpoints_off(allow_pauses))

        def allow_pauses(_: Json) -> None:
            calls.append(self.call("Debugger.setSkipAllPauses", skip=False))

        if not calls:
            self.call("Debugger.setSkipAllPauses", skip=True)
            calls.append(self.call("Debugger.enable", turn_breakpoints_off, maxScriptsCacheSize=0))

    def _turn_breakpoints_off(self, then: Callable[[Json], None] | None = None) -> Reply:
        """Turn our breakpoints on and then off. In a new renderer, V8 wrongly believes that they are off already."""
        self.call("Debugger.setBreakpointsActive", active=True)
        return self.call("Debugger.setBreakpointsActive", then, active=False)

    @property
    def is_enabling_debugger(self) -> bool:
        return not all(each.done for each in self._debugger_calls)

    def sample_stack(self) -> bool:
        """Pause the page briefly to fill in `stack`, and return whether a pause was requested.

        This works only if the debugger was enabled before the page began to hang.
        """
        if not self._debugger_calls or not all(each.ok for each in self._debugger_calls) or self.paused:
            return False
        with self._pause_lock:
            self._wants_stack, self.stack = True, ()
            self.call("Debugger.pause")
        return True

    def find_lost_context(self, *, removed_too: bool) -> None:
        """Start to search the page's heap for a lost WebGL context. The result is stored in `context_lost`.

        Chromium does not log every loss, and calling `getContext` on a canvas could create a new context. With
        `removed_too`, a canvas that the page has since removed counts as well.
        """
        is_in_page = "true" if removed_too else "each.canvas.isConnected"
        question = f"this.some((each) => each.isContextLost() && {is_in_page})"

        def search() -> Questions[None]:
            for kind in ("WebGLRenderingContext", "WebGL2RenderingContext"):
                if (yield from ask_instances(self.call, kind, question)).get("value") is True:
                    self.context_lost = True

        self.searched_for_contexts_at, self._search = time.monotonic(), Task(search())

    def advance_search(self) -> bool:
        """Go on with the search for a lost WebGL context, and return whether that search is over."""
        search = self._search
        return self.closed or self.crashed or not search or search.advance()

    def note_crash(self, status: str | None = None, code: int | None = None, *, out_of_memory: bool = False) -> None:
        """Record that the renderer crashed. Chromium reports one crash with two events, which come in either order."""
        if not self.crashed or not self.last_crash:
            self.last_crash, self.crashed_at = RendererCrash(program=self.renderer_program), time.monotonic()
        if status:
            since_limit = self.crashed_at - (self.allocations.limit_reached_at or -math.inf)
            out_of_memory |= status != "killed" and since_limit < _DIES_WITHIN
            self.last_crash = RendererCrash(status, code, out_of_memory, self.renderer_program)
            self.crashes = self.crashes | {self.crashed_at: self.last_crash}
        self.crashed, self.paused, self.dialog, self._wants_stack = True, False, None, False
        self.pid = None

    def hear(self, method: str, event: Json) -> None:
        """Update the window's state from one DevTools event."""
        if method in _REPLAYED and (stamp := event.get("entry", event).get("timestamp")):
            if stamp <= self.heard_until.get(method, 0):
                return
            self._latest_stamps[method] = stamp
        match method:
            case "Inspector.targetCrashed" if not self.is_unused:  # Chromium sends this for an unused window too.
                self.note_crash()
            case "Inspector.targetReloadedAfterCrash":
                self.crashed = False
                self.generation += 1
            case "Page.frameStartedNavigating" if event["frameId"] == self.id:
                self.navigating = "ameDocument" not in event["navigationType"]
            case "Page.frameStoppedLoading" if event["frameId"] == self.id:
                self.navigating = False
            case "Page.frameNavigated" if "parentId" not in event["frame"] or event["frame"]["id"] == self.id:
                self._note_birth(event["frame"]["url"])
                # Clear `crashed` here too: if the app reloads at once, the crash is reported after the reload began.
                self.navigating, self.pid, self.crashed = False, None, False
                self.generation += 1
                self._count(event["frame"])
                self.requests.note_document()
                if self._must_enable_debugger:
                    self._must_enable_debugger, self._debugger_calls = False, []
                    self.enable_debugger()
            case "Page.javascriptDialogOpening":
                self.dialog = f"{event['type']}({json.dumps(clip(event['message'], 120), ensure_ascii=False)})"
            case "Page.javascriptDialogClosed":
                self.dialog = None
            case "Runtime.executionContextsCleared":
                self.errors, self.contexts = PageErrorLog(history=self.errors.history), {}
                self.context_lost, self.paused, self.stack, self._scripts = False, False, (), {}
                self._search, self.marks_of_html, self.requests.pending = None, {}, {}
                if self._debugger_calls:  # The new document may have a new renderer, where breakpoints are on.
                    self._turning_breakpoints_off = self._turn_breakpoints_off()
            case "Runtime.executionContextCreated" if event["context"].get("auxData", {}).get("isDefault"):
                self.contexts[event["context"]["auxData"]["frameId"]] = event["context"]["id"]
            case "Runtime.consoleAPICalled":
                if event["type"] == "error":
                    self.errors.note_console_error(event)
                if self._on_console:
                    self._print(console_line(event["args"]))
            case "Input.dragIntercepted" | "Page.fileChooserOpened":
                self.events[method] = event
            case "Runtime.exceptionThrown":
                self.errors.note_exception(text := describe_exception(event["exceptionDetails"]))
                self._print(text)
            case _ if method.startswith("Network."):
                self.requests.hear(method, event)
            case "Page.lifecycleEvent":
                self.requests.hear_lifecycle(event)
            case "HeapProfiler.addHeapSnapshotChunk":
                self.timers.read(event["chunk"])
            case "Log.entryAdded":
                self._hear_log(event["entry"])
            case "Debugger.scriptParsed" if event["url"]:
                self._scripts[event["scriptId"]] = event["url"]
            case "Debugger.paused":
                with self._pause_lock:
                    self._hear_pause(event)
            case "Debugger.resumed":
                self.paused = False

    def _note_birth(self, url: str) -> None:
        run, self.born = self._run_of_loads, time.monotonic()
        earlier = run[-20:] if run and self.born - run[-1][1] < _SHORT_LIFE else []
        self._run_of_loads = [*earlier, (url.partition("?")[0], self.born)]

    def _count(self, frame: Json) -> None:
        if frame["url"] not in ("", ":", "about:blank") or self.loads:
            self.loads.setdefault(frame["loaderId"], time.monotonic())

    def _print(self, text: str) -> None:
        if self._on_console and self.is_the_apps:
            # Electron's security warning is joined into one line, so that reports can filter all of it out.
            self._on_console(" ".join(text.split()) if text.startswith(_SECURITY_WARNING) else text)

    def _hear_log(self, entry: Json) -> None:
        text, url = entry["text"], entry.get("url", "")
        if "CONTEXT_LOST_WEBGL" in text:
            self.context_lost = True
        elif entry["source"] == "worker":
            self._print(text)
        elif entry["level"] == "error" and not url.endswith("/favicon.ico"):
            self.errors.note_failed_load(entry)

    def _hear_pause(self, event: Json) -> None:
        self.stack = tuple(map(self._describe_frame, event["callFrames"][:_MOST_FRAMES]))
        # Until our breakpoints are off again, a `debugger` statement stops the page only because we are attached.
        is_our_fault = self._turning_breakpoints_off and not self._turning_breakpoints_off.done
        if event["reason"] == "OOM":
            self.allocations.read_at_limit()
            self._must_enable_debugger = True
        elif self._wants_stack or (is_our_fault and not self.has_devtools_open()):
            self._wants_stack = False
            self._resume()
        else:
            self.paused = True

    def _resume(self) -> None:
        """End a pause that we caused, but not before the page has answered a pending reading of its allocations.

        Chromium lets `Debugger.resume` overtake earlier calls. So we first send a call that has to wait its turn, and
        resume the page when that call is answered.
        """
        if self.allocations.is_reading:
            self.call("Runtime.getIsolateId", lambda _: self._resume_now())
        else:
            self._resume_now()

    def _resume_now(self) -> None:
        self.call("Debugger.resume")

    def _describe_frame(self, frame: Json) -> str:
        place = frame["location"]
        url = clip(self._scripts.get(place["scriptId"], "evaluated code"), 200)
        line, column = place["lineNumber"] + 1, place.get("columnNumber", 0) + 1
        return f"{frame['functionName'] or '(anonymous)'} ({url}:{line}:{column})"
