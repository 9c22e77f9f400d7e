"""Decides whether keys and clicks go to a page or to a native window."""

import re
import time
from collections.abc import Iterable

from harness.runtime.context import RunContext
from harness.runtime.observers.native_windows import NativeTarget, is_on_own_display
from harness.runtime.observers.obstacles import how_app_ended
from harness.runtime.observers.windows import Windows
from harness.screen.chromium.keys import Key
from harness.steps.sequence import sleep

_LOOK_INTERVAL = 0.05
_MODIFIERS = {2: "Control", 1: "Alt", 8: "Shift", 4: "Meta"}


def native_target(context: RunContext, pattern: re.Pattern[str] | None) -> NativeTarget | None:
    """Waits for a window of either kind. None leaves it to the pages, to be driven or to say why there is none."""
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
            endpoints.seek_at_once()  # an app that has a debugging port opens it before it shows a window
            if not endpoints.has_had_devtools:
                return target
        sleep(context, _LOOK_INTERVAL)
    return None


def strokes(keys: Iterable["Key"]) -> list[tuple[list[str], str]]:
    return [([name for bit, name in _MODIFIERS.items() if each.held & bit], each.key) for each in keys]
