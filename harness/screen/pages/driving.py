"""Sends commands to one window on behalf of steps and checks, and waits for each answer."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from harness.errors import Inconclusive, Misuse, NoAnswer, Unknown
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import SHORTEST_HANG
from harness.screen.diagnose.details import describe_crash, failed_survey
from harness.screen.pages.allocations import Heap, Stacks
from harness.screen.pages.browser import Browser
from harness.screen.pages.console import describe_exception
from harness.screen.pages.inspection import Inspection
from harness.screen.pages.keys import Key
from harness.screen.pages.leaks import describe_allocators
from harness.screen.pages.protocol import Json, PageInterrupted, Reply
from harness.screen.pages.tasks import Questions, Task
from harness.screen.pages.window import Window
from harness.wording import clip

T = TypeVar("T")
_PAGE_CHANGED = re.compile("context|navigated|closed|injected script", re.IGNORECASE)
_RETRY_INTERVAL = 0.05
"""The number of seconds between two attempts. The value is our own choice."""


@dataclass
class Driver:
    """Acts on one window until `deadline` on the monotonic clock. It calls `pause` whenever it has to wait."""

    browser: Browser
    window: Window
    deadline: float
    pause: Callable[[float], None]

    can_start_crash = True
    """Whether `start_crash` can make a renderer crash by itself, without a signal."""
    hears_dialogs = True
    """Whether the engine tells us of a page's `alert`, `confirm` and `prompt`."""

    def wait_for(self, condition: Callable[[], object], complaint: str) -> None:
        """Wait until the condition holds. At the deadline, or if the connection is lost, raise with `complaint`."""
        while not condition():
            if self.browser.connection.lost:
                raise Unknown(f"{complaint}: {self.browser.connection.lost}", final=False)
            if time.monotonic() >= self.deadline:
                raise NoAnswer(f"{complaint} in time")
            self.pause(self.deadline)

    def result(self, reply: Reply) -> Json:
        """Wait for the reply and return its result, or raise a problem that says why the window did not answer."""
        window = self.window
        self.wait_for(
            lambda: (reply.done and not self.browser.connection.lost) or reply.ok or self._is_out_of_reach(),
            f"the window {window} did not answer",
        )
        if reply.ok:
            return reply.result
        if window.crashed and window.last_crash:
            raise NoAnswer(f"the window {window} cannot answer: {describe_crash(window.last_crash)}")
        if window.dialog:
            raise PageInterrupted(f"the window {window} waits on a dialog: {window.dialog}")
        if window.closed or _PAGE_CHANGED.search(reply.error or ""):
            raise PageInterrupted(f"the window {window} navigated or closed before it answered")
        raise Unknown(f"the window {window} refused: {reply.error}", final=False)

    def _is_out_of_reach(self) -> bool:
        return bool(self.window.crashed or self.window.dialog or self.window.closed)

    def call(self, method: str, **params: Any) -> Json:
        return self.result(self.window.call(method, **params))

    def await_document(self) -> None:
        """Wait until the page's HTML is parsed and its scripts have run, so that the next action cannot race them."""
        parsed = "document.readyState !== 'loading' || new Promise(done => addEventListener('DOMContentLoaded', done))"
        while True:
            try:
                self.result(self.window.evaluate(f"Promise.resolve({parsed}).then(() => true)", awaitPromise=True))
                return
            except PageInterrupted as interruption:
                if self._is_out_of_reach() or time.monotonic() >= self.deadline:
                    raise NoAnswer(interruption.message) from None
            self.pause(self.deadline)

    def await_paint(self) -> None:
        """Wait for the page's first frame, because Chromium silently drops input that arrives before it."""
        window = self.window
        while window.painted != (generation := window.generation):
            self.await_document()
            if self.result(window.evaluate("document.visibilityState"))["result"].get("value") == "hidden":
                return
            shot = window.screenshot()
            self.wait_for(
                lambda: shot.done or self._is_out_of_reach() or window.generation != generation,  # noqa: B023
                f"the window {window} did not paint",
            )
            if shot.done:
                window.painted = generation

    def answer_dialog(self, *, accept: bool, text: str | None) -> None:
        reply = self.window.call("Page.handleJavaScriptDialog", accept=accept, promptText=text or "")
        self.wait_for(lambda: reply.done, f"the window {self.window} did not close its dialog")
        if reply.error:
            raise Unknown(f"the dialog could not be answered: {reply.error}")

    def evaluate(self, script: str, values: Json) -> Json:
        """Run the script in the page, and return a DevTools reference to its last value.

        The script can read `values` as the variable `vars`, and may use `await` at its top level.
        """
        # The script runs in a block, so that neither `vars` nor its own constants stay behind in the page.
        source = f"{{ const vars = JSON.parse({json.dumps(json.dumps(values))}); {{\n{script}\n}} }}"
        options = {"objectGroup": "crash-harness", "userGesture": True}
        self.window.call("Runtime.releaseObjectGroup", objectGroup="crash-harness")
        found = self._unless_thrown(self.call("Runtime.evaluate", expression=source, replMode=True, **options))
        if found.get("subtype") == "promise":
            return self._unless_thrown(self._apply(found, "function () { return this }", awaitPromise=True))
        return found

    def value_of(self, found: Json) -> object:
        """Return the value behind a DevTools reference, converted as `JSON.stringify` converts it."""
        if "objectId" not in found:
            return found.get("value", found.get("unserializableValue"))
        text = self._unless_thrown(self._apply(found, "function () { return JSON.stringify(this) }")).get("value")
        return json.loads(text) if text else None

    def is_empty_collection(self, found: Json) -> bool:
        """Return whether the reference is to an empty array or other collection, which is truthy in JavaScript."""
        if "objectId" not in found or found.get("subtype") == "node" or found["type"] != "object":
            return False
        test = "function () { return Symbol.iterator in this && (this.length ?? this.size) === 0 }"
        return self._apply(found, test)["result"].get("value") is True

    def _apply(self, found: Json, function: str, **params: Any) -> Json:
        return self.call("Runtime.callFunctionOn", objectId=found["objectId"], functionDeclaration=function, **params)

    def _unless_thrown(self, result: Json) -> Json:
        if details := result.get("exceptionDetails"):
            message = clip(describe_exception(details).partition("\n")[0])
            is_typo = details["text"] == "Uncaught" and "stackTrace" not in details and "SyntaxError" in message
            raise Misuse(f"bad JavaScript: {message}") if is_typo else Inconclusive(f"the script threw: {message}")
        found: Json = result["result"]
        return found

    def finish(self, questions: Questions[T]) -> T | None:
        """Run a sequence of DevTools calls to its end, and return its result.

        Return None if the page changed meanwhile.
        """
        task = Task(questions)
        self.wait_for(lambda: task.advance() or self._is_out_of_reach(), f"the window {self.window} did not answer")
        if not task.done:
            self.result(Reply())  # This raises a problem that says why the window cannot answer.
        return task.value

    def catch_up(self) -> None:
        """Wait until everything that the page and its frames have logged so far has arrived.

        A renderer sends its messages in order, so its answer to a new call comes after its earlier log entries.
        """
        for each in self.window.with_frames():
            if each is self.window or not (each.closed or each.crashed):
                reply = each.evaluate("0")
                self.wait_for(lambda: reply.done or self._is_out_of_reach(), f"{each} did not answer")  # noqa: B023
                if each is self.window:
                    self.result(reply)

    def rest(self) -> None:
        """Wait before the next attempt. This takes a loop, because any message from the app ends one pause early."""
        until = min(time.monotonic() + _RETRY_INTERVAL, self.deadline)
        while time.monotonic() < until:
            self.pause(until)

    def look(self, wanted: ScreenCriteria) -> Inspection:
        """Inspect the window and return the completed inspection. Start again if the page changes meanwhile."""
        while True:
            self.await_document()
            look = Inspection(self.window, wanted)

            def is_over(look: Inspection = look) -> object:
                look.advance()
                return look.seen or look.spoiled or look.generation != self.window.generation or self._is_out_of_reach()

            self.wait_for(is_over, f"the window {self.window} did not answer and paint")
            if look.seen and look.seen.survey_error:
                raise Unknown(failed_survey(look.seen.survey_error), final=False)
            if look.seen:
                return look
            if time.monotonic() >= self.deadline:
                raise NoAnswer(f"the window {self.window} kept changing its page")
            self.rest()

    def press(self, keys: list[Key]) -> None:
        self.await_document()
        self.await_paint()
        self.send_input("Input.dispatchKeyEvent", [event for key in keys for event in key.events()])

    def send_input(self, method: str, events: list[Json]) -> None:
        replies = [self.window.call(method, **event) for event in events]
        try:
            for reply in replies:
                self.result(reply)
        except PageInterrupted:
            return  # The input itself made the page navigate, close or open a dialog.

    def measure_heap(self) -> Heap:
        """Return the bytes in the page's heap and array buffers after a garbage collection, and who allocated them.

        Objects that only our DevTools session keeps alive are released first.
        """
        for group in ("console", "crash-harness", "webgl"):
            self.window.call("Runtime.releaseObjectGroup", objectGroup=group)
        self.call("HeapProfiler.collectGarbage")
        usage = self.call("Runtime.getHeapUsage")
        buffers = usage["backingStorageSize"] if "backingStorageSize" in usage else self._buffers()
        self.result(self.window.allocations.read())
        return Heap(int(usage["usedSize"] + buffers), self.window.allocations.latest)

    def describe_allocators(self, stacks: Stacks, growth: int) -> list[str]:
        return describe_allocators(stacks, growth, self.window, None, self.pause)

    def _buffers(self) -> int:
        """Add up the page's array buffers, which an older Chromium leaves out of the size of its heap."""
        prototype = self.call("Runtime.evaluate", expression="ArrayBuffer.prototype", objectGroup="buffers")["result"]
        found = self.call("Runtime.queryObjects", prototypeObjectId=prototype["objectId"], objectGroup="buffers")
        total = self._apply(found["objects"], "function () { return this.reduce((sum, e) => sum + e.byteLength, 0) }")
        self.call("Runtime.releaseObjectGroup", objectGroup="buffers")
        return int(self._unless_thrown(total)["value"])

    def renderer_pid(self) -> int:
        """Return the pid of the window's renderer. Chromium reveals it only in the first event of a trace."""
        if self.window.pid:  # The pid is cached, because a frozen renderer cannot be asked again.
            return self.window.pid
        events: list[Json] = []
        ended: list[Json] = []
        self.browser.listen("Tracing.dataCollected", lambda event: events.extend(event["value"]))
        self.browser.listen("Tracing.tracingComplete", ended.append)
        self.call("Tracing.start", traceConfig={"includedCategories": ["disabled-by-default-devtools.timeline"]})
        self.call("Tracing.end")
        self.wait_for(lambda: ended, f"the window {self.window} did not name its renderer")
        for event in events:
            if event.get("name") == "TracingStartedInBrowser":
                frames = event["args"]["data"]["frames"]
                self.window.pid = next(int(each["processId"]) for each in frames if "parent" not in each)
                return self.window.pid
        raise Unknown(f"Chromium did not say which renderer draws the window {self.window}")

    def prepare_for_crash(self) -> bool:
        """Wait for our pending screenshot and forbid new ones. Return whether the renderer answers.

        If a renderer dies in the middle of a screenshot, Chromium's main process may crash with it.
        """
        window, pulse = self.window, self.window.evaluate("0")
        window.is_about_to_crash = True
        while (window.is_taking_screenshot or 0 < pulse.waited < SHORTEST_HANG) and not window.crashed:
            self.pause(time.monotonic() + SHORTEST_HANG)
        return pulse.ok

    def start_crash(self, *, out_of_memory: bool, answers: bool) -> None:
        """Crash the renderer by navigating to one of Chromium's crash URLs, such as chrome://checkcrash/.

        These URLs never replace the document. The DevTools command `Page.crash` is used only for a hung renderer, which
        cannot navigate. It is avoided otherwise, because Chromium may send it again to the next renderer if the app
        reloads at once.
        """
        if out_of_memory or answers:
            self.window.call("Page.navigate", url=f"chrome://{'memory-exhaust' if out_of_memory else 'checkcrash'}/")
        else:
            self.window.call("Page.crash")
