"""Decides whether keys and clicks go to a page, to a native window or to the app's terminal."""

import re
import time
from collections.abc import Callable, Iterable

from harness.errors import Unknown
from harness.runtime.context import RunContext
from harness.runtime.observers.native_windows import NativeTarget, is_on_own_display, mask_if_password
from harness.runtime.observers.obstacles import how_app_ended
from harness.runtime.observers.terminal_apps import TerminalApps
from harness.runtime.observers.terminals import Terminals
from harness.runtime.observers.windows import Windows
from harness.screen.pages.keys import Key, modifier_names
from harness.steps.sequence import sleep

_LOOK_INTERVAL = 0.05
"""The seconds between two searches for a window. The value is our own choice."""


def native_target(
    context: RunContext, pattern: re.Pattern[str] | None, is_windowless: Callable[[], bool] = lambda: False
) -> NativeTarget | None:
    """Wait for a matching window, and return it if it is native. Return None if the input should go to a page.

    If the app has neither pages nor a window, the wait ends with None as soon as `is_windowless` returns true.
    """
    endpoints = context.observers.of(Windows).endpoints
    while not how_app_ended(context) and time.monotonic() < context.clock.deadline:
        if endpoints.is_about_pages:
            browser = endpoints.browser
            if not (pattern and is_on_own_display(context)) or (browser and browser.windows(pattern)):
                return None
            if target := NativeTarget.find(context, pattern, dialogs_only=True):
                return target
            if browser:
                browser.refresh_titles()
        elif target := NativeTarget.find(context, pattern, dialogs_only=False):
            endpoints.seek_at_once()  # An app that has a debugging port opens it before it shows a window.
            if not endpoints.has_had_devtools:
                return target
        elif is_windowless():
            return None
        sleep(context, _LOOK_INTERVAL)
    return None


def press_outside_pages(
    context: RunContext, keys: list[Key], pattern: re.Pattern[str] | None, terminal: bool | None
) -> bool:
    """Press the keys in a native window or in the terminal. Return False, and press none, if they are for a page.

    `terminal` says whether they are for the terminal. With None, the app's behaviour decides.
    """
    endpoints = context.observers.of(Windows).endpoints
    may_be_terminal = (
        terminal is None and not pattern and not (context.app and (context.app.native or context.app.display))
    )

    def is_for_terminal() -> bool:
        nonlocal terminal
        if may_be_terminal and TerminalApps(context).takes_keys():
            endpoints.seek_at_once()
            terminal = not endpoints.is_about_pages
        return bool(terminal)

    if not terminal and (target := native_target(context, pattern, is_for_terminal)):
        text = "".join("\t" if key.key == "Tab" else key.text for key in keys)
        mask_if_password(context, text)
        target.press(strokes(keys))
        mask_if_password(context, text)  # A masked entry of GTK 4 can be recognised only once it holds text.
        return True
    if terminal:
        context.observers.of(Terminals).press(context.processes.latest(), keys)
    elif may_be_terminal and not (endpoints.is_about_pages or how_app_ended(context)):
        raise Unknown(f"{endpoints.why_unreachable()}; if the keys are for its terminal, say terminal: true")
    return bool(terminal)


def strokes(keys: Iterable["Key"]) -> list[tuple[list[str], str]]:
    """Return each key as the names of the modifiers to hold, and the name of the key itself."""
    return [(modifier_names(each.held), each.key) for each in keys]
