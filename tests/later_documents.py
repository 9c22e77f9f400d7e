"""A page of few words that waits for an answer, in a window whose earlier document was healthy, on either engine."""

import time

from support import until

from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.explain import explanation
from harness.screen.pages.driving import Driver
from harness.screen.pages.examine import Examination

WAITING = [
    ("written-and-pending", "0"),
    ("written-and-posted", "0"),
    ("written-and-socket", "0"),
    ("written", "void fetch('/never')"),
]
"""Each page, with a script to run once it has loaded."""


def go_to(browser, page):
    window = until(lambda: [each for each in browser.windows() if each.has_page], 60)[0]
    driver, generation = Driver(browser, window, time.monotonic() + 60, browser.pause), window.generation
    window.evaluate(f"location = '/{page}'")
    until(lambda: window.generation > generation)
    driver.await_document()
    return driver


def look(browser, is_enough):
    examination, deadline = Examination(browser, ScreenCriteria(), launched=False), time.monotonic() + 30
    while True:
        told = "\n".join(explanation(examination.step()))
        if examination.is_settled or is_enough(told) or time.monotonic() > deadline:
            return told
        browser.pause(deadline)


def assert_later_document_is_doubted(browser, page, script):
    requests = go_to(browser, "empty-editor").window.requests
    assert look(browser, lambda _: False).startswith("GREEN")
    assert requests.has_ended
    driver = go_to(browser, page)
    if page in ("written", "written-and-socket"):  # Chromium's lifecycle events must not stand in for our own look.
        until(lambda: driver.window.id not in requests.busy_frames)
    driver.evaluate(script, {})
    told = look(browser, lambda told: "/never" in told or "a request under way" in told)
    assert told.startswith("UNKNOWN loading"), told
    assert "/never" in told or "a request under way" in told, told
