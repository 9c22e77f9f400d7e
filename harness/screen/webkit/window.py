"""Records the state of one WebKit page, by turning the events of WebKit's inspector into those of Chromium's."""

import threading
import time
from collections.abc import Callable, Iterator

from harness.screen.pages.activity import AWAITED
from harness.screen.pages.protocol import Endpoint, Json, Reply
from harness.screen.pages.tasks import CallRefused, Questions, Task, answer
from harness.screen.pages.window import Window
from harness.screen.webkit.commands import Commands
from harness.screen.webkit.processes import WEB_PROCESS
from harness.screen.webkit.target import PageTarget
from harness.screen.webkit.timers import TimerLog


class WebKitWindow(Window):
    """A page with a connection of its own. `listed` is the page's entry in the inspector's list."""

    renderer_program = WEB_PROCESS

    def __init__(
        self, endpoint: Endpoint, listed: Json, on_console: Callable[[str], None] | None, on_news: Callable[[], None]
    ) -> None:
        self.target = PageTarget(endpoint, listed["targetId"], self._begin, self._translate, self._advance)
        super().__init__(self.target.connection, listed, on_console)
        self.moved_at = 0.0
        """The monotonic time at which the page last moved to a new web process, or 0 if it has not."""
        self._commands, self._on_news = Commands(self.target, self.id), on_news
        self._tasks: list[Task[None]] = []
        self._tasks_lock = threading.RLock()
        self.timers = self._timer_log = TimerLog(self.call)
        self._follows_activity = False
        self._last_message: Json = {}
        self._failed_navigations: list[Json] = []
        """The loads that have failed since the main frame began to navigate. WebKit logs them before it commits."""
        self.target.connection.open()

    @property
    def is_unused(self) -> bool:
        return bool(self.contexts) and not (self.loads or self.navigating or self.crashed)

    @property
    def has_page(self) -> bool:
        return bool(self.loads or self.crashed)

    def enable_debugger(self) -> None:
        """Do nothing. WebKit cannot pause a page that hangs, so its debugger would give no stack."""

    def call(self, method: str, then: Callable[[Json], None] | None = None, **params: object) -> Reply:
        reply = Reply(then)
        if method in ("Network.enable", "Network.disable"):  # Timers, like requests, matter until the page is healthy.
            self._record_timers(wanted=method == "Network.enable")

        def perform() -> Questions[None]:
            try:
                reply.settle((yield from self._commands.perform(method, params)))
            except CallRefused as refusal:
                reply.settle({}, str(refusal))

        with self._tasks_lock:
            task = Task(perform())
            self._tasks += [] if task.done else [task]
        return reply

    def ask_unanswered(self, frame: str) -> Questions[list[str]]:
        """List the frame's resources that have no MIME type yet. This finds requests that nobody followed, too."""
        tree = (yield from answer(self.target.send("Page.getResourceTree")))["frameTree"]
        return [
            each["url"]
            for each in _resources_of(self._commands.main_frame if frame == self.id else frame, tree)
            if each["type"] in AWAITED and not (each["mimeType"] or each.get("failed") or each.get("canceled"))
        ]

    def _record_timers(self, *, wanted: bool) -> None:
        def note(_answer: Json) -> None:
            self._timer_log.is_recording = wanted

        self._follows_activity = wanted
        self.target.send("Timeline.enable")
        self.target.send("Timeline.start" if wanted else "Timeline.disable", note, maxCallStackDepth=1)

    def _advance(self) -> None:
        with self._tasks_lock:
            tasks, self._tasks = self._tasks, []
            waiting = [each for each in tasks if not each.advance()]
            self._tasks = waiting + self._tasks
        self._on_news()

    def note_recovery(self, _answer: Json) -> None:
        if self.crashed:
            self.hear("Inspector.targetReloadedAfterCrash", {})

    def _begin(self, target: str) -> None:
        self.moved_at = time.monotonic() if self.session else 0
        self.hear("Runtime.executionContextsCleared", {})
        self._commands.contexts.clear()
        self._timer_log.is_recording = False
        self._timer_log.note_document()
        self.target.send("Page.enable")
        self.target.send("Page.getResourceTree", self._note_first_tree)
        self.target.send("Console.enable")
        self.target.send("Runtime.enable")
        self.target.send("Page.getResourceTree", self._note_failed_resources)
        if self._follows_activity:  # A new web process knows nothing of what the old one was asked to record.
            self.call("Network.enable")
        self.session = target

    def _note_first_tree(self, found: Json) -> None:
        frame = found["frameTree"]["frame"]
        self._commands.main_frame = frame["id"]
        self.note_recovery(found)
        if frame["url"] and self._load_id(frame) not in self.loads:
            # Unless the app has its developer tools on, WebKit has not kept what this document logged so far.
            self.loads[self._load_id(frame)] = self.unheard_until = time.monotonic()
            self.generation += 1
            self.requests.note_document()

    def _load_id(self, frame: Json) -> str:
        return f"{self.moved_at}/{frame['loaderId']}"  # Each web process numbers its loads from the start.

    def _note_failed_resources(self, found: Json) -> None:
        """Log the failed loads that the console has not reported.

        A script or style sheet that came as HTML counts too, because Tauri sends its index page for a missing file.
        """
        for each in found["frameTree"]["resources"]:
            kind = {"Script": "script", "StyleSheet": "style sheet"}.get(each["type"])
            is_html = bool(kind) and each["mimeType"] == "text/html" and not each.get("failed")
            is_failure = each.get("failed") and not each.get("canceled")
            if (is_html or is_failure) and each["url"] not in self.errors.unloaded:
                text = "Failed to load resource" + f": the server sent an HTML page instead of this {kind}" * is_html
                self._hear_log({"source": "network", "level": "error", "text": text, "url": each["url"]})

    def _translate(self, method: str, event: Json) -> None:
        main = self._commands.main_frame
        match method:
            case "Page.frameStartedLoading" | "Page.frameStoppedLoading" if event["frameId"] == main:
                self.navigating = method == "Page.frameStartedLoading"
            case "Page.frameNavigated" if "parentId" not in event["frame"]:
                self._note_document(event["frame"])
            case "Page.frameDetached":
                self._commands.contexts.pop(event["frameId"], None)
            case "Page.domContentEventFired":
                self.target.send("Page.getResourceTree", self._note_failed_resources)
            case "Runtime.executionContextCreated" if event["context"]["type"] == "normal":
                frame, context = event["context"]["frameId"], event["context"]["id"]
                self.contexts[self.id if frame == main else frame] = context
                self._commands.contexts |= {} if frame == main else {frame: context}
            case "Console.messageAdded" | "Console.messageRepeatCountUpdated":
                self._last_message = event.get("message", self._last_message)
                self._note_message(self._last_message)
            case "DOM.setChildNodes" if nodes := self._commands.nodes:
                nodes += event["nodes"]
            case "Timeline.eventRecorded":
                self._timer_log.note_record(event["record"])
            case _ if method.startswith("Network."):
                self.hear(method, event)

    def _note_document(self, frame: Json) -> None:
        failures, self._failed_navigations, self.url = self._failed_navigations, [], frame["url"]
        self._commands.main_frame, self._commands.contexts = frame["id"], {}
        self._commands.unreachable = failures[-1]["url"] if failures else None
        self._timer_log.note_document()
        self.target.abandon("Runtime.awaitPromise")
        self.hear("Runtime.executionContextsCleared", {})
        self.hear("Page.frameNavigated", {"frame": frame | {"loaderId": self._load_id(frame)}})
        self.loads.setdefault(self._load_id(frame), time.monotonic())
        self.errors.statuses = {self.url.partition("#")[0]: 0}  # A bad status would be among the failures.
        for each in failures:
            if self.url in (each["url"], "about:blank"):
                self._hear_log(each)

    def _note_message(self, message: Json) -> None:
        source, text, stack = message.get("source"), message.get("text", ""), _stack_of(message)
        if source == "console-api":
            arguments = message.get("parameters") or [{"type": "string", "value": text}]
            self.hear("Runtime.consoleAPICalled", {"type": message["level"], "args": arguments, "stackTrace": stack})
        elif source == "javascript" and message["level"] == "error":
            self.hear(
                "Runtime.exceptionThrown", {"exceptionDetails": {"text": f"Uncaught {text}", "stackTrace": stack}}
            )
        elif source == "network" and self.navigating:
            self._failed_navigations.append(message | {"stackTrace": stack})
        elif source:
            self._hear_log(message | {"stackTrace": stack})


def _resources_of(frame: str, tree: Json) -> Iterator[Json]:
    if tree["frame"]["id"] == frame:
        yield from tree["resources"]
    for each in tree.get("childFrames", ()):
        yield from _resources_of(frame, each)


def _stack_of(message: Json) -> Json:
    """Return the stack of a console message. WebKit counts lines and columns from 1, and Chromium from 0."""
    stack = message.get("stackTrace", [])
    frames = stack["callFrames"] if isinstance(stack, dict) else stack  # Before version 2.38 it is a plain list.
    return {
        "callFrames": [
            {"url": each["url"], **{name: max(each[name] - 1, 0) for name in ("lineNumber", "columnNumber")}}
            for each in frames
            if each["url"] != "[native code]"
        ]
    }
