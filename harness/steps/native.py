"""Decides whether keys and clicks go to a page or to a native window."""

import re
import time
from collections.abc import Iterable

from harness.runtime.context import RunContext
from harness.runtime.observers.native_windows import NativeTarget, is_on_own_display
from harness.runtime.observers.obstacles import how_app_ended
from harness.runtime.observers.windows import Windows
from harness.screen.pages.keys import Key
from harness.steps.sequence import sleep

_LOOK_INTERVAL = 0.05
"""The seconds between two searches for a window. The value is our own choice."""
_MODIFIERS = {2: "Control", 1: "Alt", 8: "Shift", 4: "Meta"}


def native_target(context: RunContext, pattern: re.Pattern[str] | None) -> NativeTarget | None:
    """Wait for a matching window, and return it if it is native. Return None if the input should go to a page."""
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
        sleep(context, _LOOK_INTERVAL)
    return None


def strokes(keys: Iterable["Key"]) -> list[tuple[list[str], str]]:
    """Return each key as the names of the modifiers to hold, and the name of the key itself."""
    return [([name for bit, name in _MODIFIERS.items() if each.held & bit], each.key) for each in keys]
