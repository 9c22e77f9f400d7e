"""Checks on the app's windows."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from harness.checks.base import Check, require_snapshot
from harness.errors import Failed, NoAnswer, Unknown
from harness.live.context import Context
from harness.observers.windows import DISPLAY, PAGE_HEAPS, PAGE_LOADS, Windows
from harness.screen.causes import PATIENCE, REASONS, UNSEEN
from harness.syntax.expected import EXPECTED, show_value
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, DURATION, NAME, REGEX, SCRIPT, choice, limit
from harness.syntax.variables import Variables
from harness.units import clip, parse_size, plural, show_size

if TYPE_CHECKING:
    from harness.screen.diagnosis import Diagnosis

_FALSY = (None, False, 0, "", "NaN", "-0", "0n")


class Screen(Check):
    """The probe says so: `green`, or that cause. An app that is starting has until the timeout to load a page."""

    needs = (DISPLAY,)

    screen = argument(choice("green", *REASONS))
    window = option(REGEX, "Judge only the windows whose URL or title matches.")
    shows = option(NAME, "A CSS selector that must be on screen.")
    text = option(NAME, "Text that must be on screen.")
    within = option(DURATION, "How long a blank or silent window has to recover. Default: 3s; in `wait`, the timeout.")

    @property
    def _cause(self) -> str:
        return "healthy" if self.screen == "green" else self.screen

    def judge(self, context: Context) -> str:
        return self._verdict(self._examine(context, self.within or PATIENCE))

    def follow(self, context: Context) -> Callable[[], str]:
        if self._cause != "healthy":
            return super().follow(context)
        deadline, earlier = context.clock.deadline, None

        def look() -> str:
            nonlocal earlier
            left = deadline - time.monotonic()
            latest = self._examine(context, max(left, context.clock.deadline - time.monotonic()))
            # A last glance is too short to overrule a full look.
            if not earlier or left > PATIENCE or latest.cause == "healthy":
                earlier = latest
            return self._verdict(earlier)

        return look

    def keep(self, context: Context) -> Callable[[], str]:
        began = time.monotonic()
        return lambda: self._verdict(self._examine(context, self.within or PATIENCE, began))

    def _examine(self, context: Context, patience: float, crashes_since: float = math.inf) -> "Diagnosis":
        from harness.screen.chromium.look import Wanted

        wanted = Wanted(self.window, self.shows, self.text)
        return context.observers.of(Windows).examine(
            wanted, patience, start_by=context.clock.deadline, sought=self._cause, crashes_since=crashes_since
        )

    def _verdict(self, diagnosis: "Diagnosis") -> str:
        cause, window = diagnosis.cause, diagnosis.window
        if cause == self._cause:
            return clip(window.title if window and cause == "healthy" else diagnosis.detail, 80)
        if cause in UNSEEN:
            raise Unknown(f"cannot see the screen ({cause}): {diagnosis.detail}")
        which = f" in the window {clip(window.title or window.url, 80)}" if window else ""
        message = f"the screen is {diagnosis.colour}, {cause}{which}: {diagnosis.detail}"
        raise Failed(message, expected=self.screen, actual="green" if cause == "healthy" else cause)


class Js(Check):
    """The JavaScript's value in the page is truthy, or `equals` this. A promise is awaited; variables are in `vars`."""

    needs = (DISPLAY,)

    js = argument(SCRIPT)
    equals = option(EXPECTED, "Its value, as JSON has it.")
    window = option(REGEX, "Picks the window by URL or title. Default: the first that is not hidden.")

    def judge(self, context: Context) -> str:
        from harness.screen.chromium.console import describe_value
        from harness.screen.chromium.driving import PageInterrupted

        driver = context.observers.of(Windows).driver(self.window)
        try:
            driver.await_document()
            found = driver.evaluate(self.js, context.variables.for_script(self.js))
            value = driver.value_of(found) if self.equals or "objectId" not in found else True
        except PageInterrupted as interruption:
            raise NoAnswer(interruption.message) from None
        script = clip(" ".join(self.js.split()), 80)
        if self.equals:
            shown = "undefined" if found["type"] == "undefined" else show_value(value)
            if not self.equals.accepts(value):
                raise Failed(f"{script} is {shown}", expected=str(self.equals), actual=shown)
            return clip(shown, 80)
        if found["type"] == "function":
            raise Unknown(f"{script} is a function, which is always truthy; call it")
        shown = show_value(value) if found["type"] == "string" else clip(describe_value(found), 80)
        if value == "" if found["type"] == "string" else value in _FALSY:
            raise Failed(f"{script} is {shown}", expected="a truthy value", actual=shown)
        return clip(shown, 80)


class Reloads(Check):
    """The windows have loaded a page that many times. A relaunch's first load counts too."""

    needs = (DISPLAY, PAGE_LOADS)

    reloads = argument(COUNTS)
    since = option(NAME, "A snapshot. Default: `crash`.", "crash")
    window = option(REGEX, "Count only in the windows whose URL or title matches.")

    def rehearse(self, variables: Variables) -> None:
        require_snapshot(self.since, variables)

    def judge(self, context: Context) -> str:
        windows = context.observers.of(Windows)
        if self.since not in windows.moments:
            raise Unknown(f"there is no snapshot called {self.since!r} to count from")
        windows.drivers(self.window)  # no count is believed of a window that is not being heard
        moments = [at for each in windows.every_window() if each.matches(self.window) for at in [*each.loads.values()]]
        count = sum(at > windows.moments[self.since] for at in moments)
        if count not in self.reloads:
            message = f"{plural(count, 'page load')} since {self.since}"
            raise Failed(message, expected=str(self.reloads), actual=str(count), final=count > self.reloads.high)
        return plural(count, "load")


class HeapGrowth(Check):
    """No page's heap, array buffers included, has grown by more since a snapshot, after a forced collection."""

    needs = (DISPLAY, PAGE_HEAPS)

    heap_growth = argument(limit("a size", parse_size))
    since = option(NAME, "A snapshot taken while the page was open. Default: `start`.", "start")
    window = option(REGEX, "Only the windows whose URL or title matches.")

    def rehearse(self, variables: Variables) -> None:
        require_snapshot(self.since, variables)

    def judge(self, context: Context) -> str:
        windows = context.observers.of(Windows)
        before = windows.heaps.get(self.since, {})
        drivers = [each for each in windows.drivers(self.window) if each.window.id in before]
        if not drivers:
            raise Unknown(f"no such page was open at {self.since!r}; take a snapshot once it is, and name it in since")
        growths = {}
        for driver in drivers:
            window = driver.window
            if window.crashed_at > windows.moments[self.since]:
                raise Failed(f"the renderer of the window {window} crashed since {self.since}", final=True)
            growths[window] = driver.heap_size() - before[window.id]
            if max(window.loads.values(), default=0) > windows.moments[self.since]:
                raise Unknown(f"the window {window} has loaded a page since {self.since}, so its heap is a new one")
        window, growth = max(growths.items(), key=lambda entry: entry[1])
        if growth not in self.heap_growth:
            message = f"the heap of the window {window} grew by {show_size(growth)} since {self.since}"
            raise Failed(message, expected=str(self.heap_growth), actual=show_size(growth))
        return f"grew by {show_size(growth)}"
