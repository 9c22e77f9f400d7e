"""Checks on what the app's windows show, and on their errors, reloads and memory."""

import copy
import math
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from harness.checks.base import Check, require_snapshot, turn_round
from harness.errors import Failed, Inconclusive, NoAnswer, Unknown
from harness.runtime.context import Context
from harness.runtime.observers.displays import NATIVE_TEXT
from harness.runtime.observers.node_heaps import NODE_HEAPS, HeapChange, NodeHeaps
from harness.runtime.observers.windows import DISPLAY, PAGE_ERRORS, PAGE_HEAPS, PAGE_LOADS, PAGE_PICTURES, Windows
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import FOUND_BEFORE_CONTENT, PATIENCE, REASONS, UNSEEN
from harness.screen.diagnose.headlines import headline
from harness.screen.pages.console import describe_value
from harness.screen.pages.protocol import PageInterrupted
from harness.syntax.expected import EXPECTED, show_value
from harness.syntax.forms import option
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, DURATION, FLAG, NAME, REGEX, SCRIPT, SELECTOR
from harness.syntax.reading import choice, limit, list_of
from harness.syntax.variables import Variables
from harness.units import parse_size, show_size
from harness.wording import clip, plural

if TYPE_CHECKING:
    from harness.screen.diagnose.diagnosis import Diagnosis

_FALSY = (None, False, 0, "", "NaN", "-0", "0n")
_MOST_COUNTED = 500
"""The `element` check counts at most this many matches. The value is our own choice."""


class Screen(Check):
    """Passes if the screen's diagnosis is the one named: `green`, or the cause of a problem.

    An app that is starting has until the timeout to load a page.

    The check does not wait to see whether a new page stays healthy, so put it in a `watch` for that. An app with a
    debugging port is judged by its pages, and any other by its native windows.

    A terminal is green if it shows a letter, a digit or a drawing. Borders and a spinner alone are `window-blank`. No
    key is sent, so this does not tell whether the app answers. For an app that draws below the prompt, say `terminal:
    true`.
    """

    needs = (DISPLAY,)

    screen = argument(choice("green", *REASONS))
    window = option(REGEX, "Judge only the windows whose URL or title matches.")
    shows = option(NAME, "A CSS selector that must be on screen.")
    text = option(NAME, "Text that must be on screen.")
    within = option(DURATION, "How long a blank or silent window has to recover. Default: 3s. `wait` uses its timeout.")
    terminal = option(FLAG, "Judge the app's terminal. Default: only if the app is one full-screen program.")
    like = option(NAME, "A snapshot's name. The check fails if a large area that had content then is blank now.")
    strict = option(FLAG, "Fail on a warning: an exception, a `console.error`, a failed load or a dead frame.", False)
    allow = option(list_of(REGEX), "Patterns for the warnings that `strict` ignores.")

    ignores = (
        Ignored("allow", when=lambda check: not check.strict, why="`allow` goes only with `strict: true`"),
        Ignored("within", when=lambda check: not check.within, why="a look takes time, so give more than 0"),
        Ignored(
            "shows",
            "text",
            when=lambda check: check.screen in FOUND_BEFORE_CONTENT,
            depends_on="screen",
            why="no content is looked for with this cause; remove the key, or check it with `screen: green`",
        ),
        Ignored(
            "strict",
            "like",
            when=lambda check: check.screen not in ("green", "healthy", "warning", "content-missing", *UNSEEN),
            depends_on="screen",
            why="this key judges only a window that is otherwise green; remove it, or check it with `screen: green`",
        ),
    )

    def rehearse(self, variables: Variables) -> None:
        if self.text:
            variables.needs.add(NATIVE_TEXT)
        if self.like:
            require_snapshot(self.like, variables)
            variables.needs.add(PAGE_PICTURES)

    @property
    def _cause(self) -> str:
        return "healthy" if self.screen == "green" else self.screen

    def judge(self, context: Context) -> str:
        return self._verdict(self._examine(context, self.within or PATIENCE))

    def refute(self, context: Context, title: str) -> str:
        """Pass if the required text or element is absent and the window is otherwise green.

        A black window lacks every text, so absence alone would prove nothing.
        """
        if self._cause != "healthy" or not (self.shows or self.text):
            return super().refute(context, title)
        bare = copy.copy(self)
        bare.shows = bare.text = None
        bare.judge(context)
        seen = []
        for key in filter(vars(self).get, ("shows", "text")):
            alone = copy.copy(bare)
            setattr(alone, key, getattr(self, key))
            seen.append(turn_round(partial(alone.judge, context), f"the screen shows {getattr(self, key)!r}"))
        return "; ".join(seen)

    def follow(self, context: Context) -> Callable[[], str]:
        if self._cause != "healthy":
            return super().follow(context)
        deadline, earlier = context.clock.deadline, None

        def look() -> str:
            nonlocal earlier
            left = deadline - time.monotonic()
            latest = self._examine(context, max(left, context.clock.deadline - time.monotonic()))
            # An examination that the deadline cut short replaces an earlier one only if it finds the app healthy.
            if not earlier or left > PATIENCE or latest.cause == "healthy":
                earlier = latest
            return self._verdict(earlier)

        return look

    def keep(self, context: Context) -> Callable[[], str]:
        began = time.monotonic()
        return lambda: self._verdict(self._examine(context, self.within or PATIENCE, began))

    def _examine(self, context: Context, patience: float, crashes_since: float = math.inf) -> "Diagnosis":
        like = context.observers.of(Windows).pictures.get(self.like or "", ())
        if self.like and not like:
            raise Unknown(
                f"no window was on screen at {self.like!r}; take a snapshot once one is, and name it in `like`"
            )
        allowed = tuple(each.pattern for each in self.allow or ())
        wanted = ScreenCriteria(self.window, self.shows, self.text, strict=self.strict, allowed=allowed, like=like)
        return context.observers.of(Windows).examine(
            wanted,
            patience,
            start_by=context.clock.deadline,
            sought=self._cause,
            crashes_since=crashes_since,
            terminal=self.terminal,
        )

    def _verdict(self, diagnosis: "Diagnosis") -> str:
        cause, window = diagnosis.cause, diagnosis.window
        if cause == self._cause == "healthy" and window and diagnosis.by_screen:
            # Only the X11 display was judged, so include the detail, which says what was not tested.
            return f"{clip(window.title, 40)}: {diagnosis.detail}"
        if cause == self._cause:
            return clip(window.title if window and cause == "healthy" else diagnosis.detail, 80)
        if cause in UNSEEN:
            raise Unknown(f"cannot see the screen ({cause}): {diagnosis.detail}", final=cause != "renderer-starved")
        which = f" in the window {clip(window.title or window.url, 80)}" if window else ""
        message = f"the screen is {diagnosis.colour}, {cause}{which}: {diagnosis.detail}"
        if diagnosis.may_be_meant and diagnosis.colour == "UNKNOWN":
            raise Unknown(message)
        kind = Inconclusive if cause == "loading" and not (window and window.pixels) else Failed
        raise kind(message, expected=self.screen, actual="green" if cause == "healthy" else cause)


class Element(Check):
    """Passes if an element that matches the CSS selector is in view in any frame, and neither hidden nor covered."""

    needs = (DISPLAY,)

    element = argument(SELECTOR)
    text = option(NAME, "Count only the elements that show this text.")
    count = option(COUNTS, "How many such elements must be on screen; 0 for none. Default: at least one.")
    window = option(REGEX, "Picks the window by URL or title. Default: the first that is not hidden.")

    def judge(self, context: Context) -> str:
        count, why = self._count(context, self.text)
        what = self.element + (f" with the text {self.text!r}" if self.text else "")
        if count not in self.count if self.count else not count:
            message = f"{what} is on screen {plural(count, 'time')}" if count else f"{self.element} {why}"
            raise Failed(message, expected=str(self.count or "on screen"), actual=str(count))
        return f"{count} on screen"

    def refute(self, context: Context, title: str) -> str:
        if self.text and not self.count and not (found := self._count(context, None))[0]:
            raise Failed(f"{self.element} {found[1]}; for its absence, write count: 0")
        return turn_round(lambda: self.judge(context), f"{title} holds")

    def _count(self, context: Context, text: str | None) -> tuple[int, str]:
        try:
            driver = context.observers.of(Windows).pages.driver(self.window)
            look = driver.look(
                ScreenCriteria(shows=self.element, within=text, most=_MOST_COUNTED if self.count else 20)
            )
        except Inconclusive as problem:
            raise Unknown(f"cannot search the page for the element: {problem.message}", final=False) from None
        if not (look.visit and look.picture):
            raise Unknown(f"the window {driver.window} is hidden", final=False)
        count, why = look.visit.sightings("shows", look.picture)
        if (gap := look.visit.gap) and (self.count or not count):
            raise Unknown(f"cannot count {self.element}: {gap}", final=False)
        return count, why


class PageErrors(Check):
    """Passes if the pages and their frames had this many uncaught exceptions and failed loads."""

    needs = (DISPLAY, PAGE_ERRORS)

    page_errors = argument(COUNTS)
    since = option(NAME, "Count from this snapshot, or from `crash`. Default: `start`.", "start")
    allow = option(list_of(REGEX), "Patterns for the errors that are not counted.")
    window = option(REGEX, "Count only in the windows whose URL or title matches.")

    def rehearse(self, variables: Variables) -> None:
        require_snapshot(self.since, variables)

    def judge(self, context: Context) -> str:
        windows = context.observers.of(Windows)
        if self.since not in windows.moments:
            raise Unknown(f"there is no snapshot called {self.since!r} to count from")
        for driver in windows.drivers(self.window):  # The count is valid only once each page has run its scripts.
            driver.await_document()
            driver.catch_up()
        pages = [
            part
            for each in windows.endpoints.every_window()
            if each.matches(self.window)
            for part in each.with_frames()
        ]
        errors = [
            headline(text)
            for at, text in sorted(error for each in pages for error in each.errors.history.copy())
            if at > windows.moments[self.since] and not any(known.search(text) for known in self.allow or ())
        ]
        if len(errors) not in self.page_errors:
            message = f"{plural(len(errors), 'page error')} since {self.since}" + "".join(f"; {e}" for e in errors[:3])
            is_final = len(errors) > self.page_errors.high
            raise Failed(message, expected=str(self.page_errors), actual=str(len(errors)), final=is_final)
        if self.page_errors.high < math.inf and any(e.unheard_until > windows.moments[self.since] for e in pages):
            raise Unknown("a page had loaded before we could attach, and WebKit does not keep its earlier errors")
        return plural(len(errors), "error")


class Js(Check):
    """Passes if the JavaScript's value in the page is truthy and not an empty list, or, given `equals`, matches it.

    A promise is awaited. The script can read the scenario's variables in `vars`.
    """

    needs = (DISPLAY,)

    js = argument(SCRIPT)
    equals = option(EXPECTED, "The expected value, compared as JSON.")
    window = option(REGEX, "Picks the window by URL or title. Default: the first that is not hidden.")

    def judge(self, context: Context) -> str:
        driver = context.observers.of(Windows).pages.driver(self.window)
        try:
            driver.await_document()
            found = driver.evaluate(self.js, context.variables.for_script(self.js))
            is_empty = not self.equals and driver.is_empty_collection(found)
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
        if is_empty:
            raise Failed(f"{script} is empty", expected="a truthy value", actual=shown)
        if value == "" if found["type"] == "string" else value in _FALSY:
            raise Failed(f"{script} is {shown}", expected="a truthy value", actual=shown)
        return clip(shown, 80)


class Reloads(Check):
    """Passes if the windows loaded a page this many times. The first load after a relaunch counts too."""

    needs = (DISPLAY, PAGE_LOADS)

    reloads = argument(COUNTS)
    since = option(NAME, "Count from this snapshot. Default: `crash`.", "crash")
    window = option(REGEX, "Count only in the windows whose URL or title matches.")

    def rehearse(self, variables: Variables) -> None:
        require_snapshot(self.since, variables)

    def judge(self, context: Context) -> str:
        windows = context.observers.of(Windows)
        if self.since not in windows.moments:
            raise Unknown(f"there is no snapshot called {self.since!r} to count from")
        windows.drivers(self.window)  # The count is valid only once we are attached to the window.
        moments = [
            at
            for each in windows.endpoints.every_window()
            if each.matches(self.window)
            for at in [*each.loads.values()]
        ]
        count = sum(at > windows.moments[self.since] for at in moments)
        if count not in self.reloads:
            message = f"{plural(count, 'page load')} since {self.since}"
            raise Failed(message, expected=str(self.reloads), actual=str(count), final=count > self.reloads.high)
        return plural(count, "load")


class HeapGrowth(Check):
    """Passes if no page's heap has grown by more than this since a snapshot.

    In an app without pages, the heaps of Node processes started with `--inspect` are measured instead. Each heap is
    measured after a forced garbage collection, and includes array buffers. A failure shows the stacks that allocated
    the growth.

    To cover both sides of Electron, write a second check with `node: true`. A process that has ended or begun since the
    snapshot is UNKNOWN. In a stack, a place is where its function begins, and an inlined function shows as its caller.
    What was allocated before we attached has no stack.
    """

    needs = (DISPLAY, PAGE_HEAPS, NODE_HEAPS)

    heap_growth = argument(limit("a size", parse_size))
    since = option(NAME, "A snapshot taken while the page or the process was there. Default: `start`.", "start")
    window = option(REGEX, "Measure only the windows whose URL or title matches.")
    node = option(FLAG, "Measure Node, such as Electron's main process. Default: only if the app has no pages.")

    ignores = (Ignored("window", when=lambda check: check.node, why="`window` picks pages, and Node has none"),)

    def rehearse(self, variables: Variables) -> None:
        require_snapshot(self.since, variables)

    def judge(self, context: Context) -> str:
        windows, is_node = context.observers.of(Windows), self.node
        if is_node is None:
            is_node = not (self.window or windows.heaps.get(self.since)) and windows.is_only_node()
        growths = context.observers.of(NodeHeaps).growths(self.since) if is_node else self._worst_page(windows)
        if not growths:
            raise Unknown("no Node.js process of the app has an inspector; start one with --inspect=0")
        whose, (growth, describe_allocators) = max(growths.items(), key=lambda entry: entry[1].size)
        if growth not in self.heap_growth:
            message = f"the heap of {whose} grew by {show_size(growth)} since {self.since}"
            message = "\n".join([message, *(describe_allocators() if growth > self.heap_growth.high else ())])
            raise Failed(message, expected=str(self.heap_growth), actual=show_size(growth))
        return f"{'Node ' if is_node else ''}grew by {show_size(growth)}"

    def _worst_page(self, windows: Windows) -> dict[str, HeapChange]:
        before = windows.heaps.get(self.since, {})
        drivers = [each for each in windows.drivers(self.window) if each.window.id in before]
        if not drivers and any(each.window.renderer_program for each in windows.drivers(self.window)):
            raise Unknown("the heap of a WebKit page cannot be measured; the check `usage` can measure its process")
        if not drivers:
            raise Unknown(
                f"no such page was open at {self.since!r}; take a snapshot once it is, and name it in `since`"
            )
        growths = {}
        for driver in drivers:
            window = driver.window
            if window.crashed_at > windows.moments[self.since]:
                raise Inconclusive(f"the renderer of the window {window} crashed since {self.since}", final=True)
            growths[window] = HeapChange.between(before[window.id], driver.measure_heap(), driver.describe_allocators)
            if max(window.loads.values(), default=0) > windows.moments[self.since]:
                raise Unknown(f"the window {window} has loaded a page since {self.since}, so its heap is a new one")
        window, growth = max(growths.items(), key=lambda entry: entry[1].size)
        return {f"the window {window}": growth}
