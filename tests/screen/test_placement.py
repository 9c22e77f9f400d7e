"""Matching pages with native windows, on made-up desktops whose truth is known."""

import random
from dataclasses import replace

from harness.screen.diagnose.desktop import Box, DesktopSeen, NativeWindow
from harness.screen.diagnose.observations import Geometry, WindowSeen
from harness.screen.diagnose.placement import locate
from harness.screen.main_errors import error_in_output


def page_and_window(dice, title, scale, *, is_shown):
    """Few sizes and places are drawn, so that many windows are twins."""
    left, top, width, height = dice.choice([0, 240]), 100, dice.choice([400, 800]), 600
    geometry = Geometry(
        left=left,
        top=top,
        width=width,
        height=height,
        scale=scale,
        inner_width=width,
        inner_height=height - 25,
        has_focus=False,
        has_painted=dice.random() < 0.5,
    )
    box = Box(*(round(edge * scale) for edge in geometry.box))
    window = NativeWindow(title=title, box=box, state="shown" if is_shown else "unshown")
    return WindowSeen(title=title, visible=True, geometry=geometry), window


def test_exactly_the_pages_of_unshown_windows_are_passed_over_in_any_order_and_at_any_scale():
    dice = random.Random(1)
    for _ in range(500):
        scale, truth = dice.choice([1, 1.25, 2]), {f"page {n}": dice.random() < 0.5 for n in range(dice.randint(1, 5))}
        pages, windows = zip(*(page_and_window(dice, t, scale, is_shown=s) for t, s in truth.items()), strict=True)
        desktop = DesktopSeen(windows=tuple(dice.sample(windows, len(windows))))
        assert {each.title: not each.why_unseen for each in locate(pages, desktop)} == truth


def test_with_no_screen_no_page_is_said_to_be_unshown():
    page, _ = page_and_window(random.Random(1), "worker", 1, is_shown=False)
    (located,) = locate([page], DesktopSeen(unreadable="it is a Wayland display"))
    assert (located.why_unseen, located.may_be_unshown) == (None, True)


def test_an_exception_is_told_by_its_message_and_the_apps_own_frame():
    printed = [
        "Uncaught Exception:",
        "Error: no db",
        "    at load (node:internal/loader:1:1)",
        "    at /app/main.js:3:9",
    ]
    assert error_in_output(printed) == "Error: no db at /app/main.js:3:9"
    assert error_in_output(["Error: logged and handled", "    at /app/main.js:3:9"]) is None


def test_a_view_in_no_window_does_not_have_the_focus_that_a_shown_page_has():
    page, window = page_and_window(random.Random(1), "Notes", 1, is_shown=True)
    focused = replace(page, geometry=replace(page.geometry, has_focus=True))
    detached = replace(focused, title="New tab", geometry=replace(focused.geometry, width=333, inner_width=333))
    desktop = DesktopSeen(windows=(window,))
    assert locate([detached, focused], desktop)[0].may_be_unshown
    assert not locate([detached, page], desktop)[0].may_be_unshown
