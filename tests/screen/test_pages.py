"""Odd pages in real Chromium, one after another in one window, judged in this process."""

import io
from contextlib import closing

import pytest
from desktop import LOADED, Desktop, examine, probe_once
from page_verdicts import NO_APP, SPARSE, STAND_INS
from PIL import Image, ImageDraw
from support import until

from harness.screen.diagnose.explain import explanation, probe_line
from harness.screen.diagnose.pixels import Picture, lost_part


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    """Load a page and wait until it is ready. The tests share one window, because opening a window is slow."""
    with closing(Desktop(tmp_path_factory.mktemp("pages"), "--disable-popup-blocking")) as desktop:
        target = desktop.open("healthy")

        def show(page, ready="true"):
            with desktop.page(target) as client:
                client.call("Page.navigate", url=desktop.site + page)
                until(lambda: client.evaluate(f"{LOADED} && {ready}"), 60)
            return desktop

        yield show


def told(diagnosis):
    return "\n".join([*explanation(diagnosis), *diagnosis.warnings])


def assert_verdict(desktop, verdict, *texts, **wanted):
    """Probe once, and assert the verdict. The page must be ready before this is called."""
    diagnosis = probe_once(desktop, **wanted)
    assert told(diagnosis).startswith(verdict), told(diagnosis)
    assert all(text in told(diagnosis) for text in texts), told(diagnosis)
    return diagnosis


@pytest.mark.parametrize("page", SPARSE)
def test_a_sparse_or_odd_page_is_green(show, page):
    assert not assert_verdict(show(page), "GREEN healthy").warnings


@pytest.mark.parametrize(
    ("page", "verdict", "texts"), [*NO_APP, *(pytest.param(*each, marks=pytest.mark.thorough) for each in STAND_INS)]
)
def test_a_page_that_shows_no_app(show, page, verdict, texts):
    diagnosis = assert_verdict(show(page), verdict, *texts)
    assert not (diagnosis.warnings and "has logged none" in told(diagnosis))


def test_a_failure_of_our_own_script_is_unknown(show):
    diagnosis = examine(show("breaks-the-survey"), lambda found: found.cause == "page-unreadable")
    assert told(diagnosis).startswith("UNKNOWN page-unreadable: crash-harness's own script failed in the page")
    assert "matches is not a function" in diagnosis.detail


def test_a_pane_whose_context_is_lost(show):
    desktop = show("lost-pane", ready="gl.isContextLost()")
    # The second probe comes after Chromium has drawn its icon on the canvas, and gets no log entry about the loss.
    for _ in range(2):
        assert_verdict(desktop, "RED gpu-black")


def test_an_empty_area_beside_a_sidebar(show):
    assert_verdict(show("empty-pane"), "GREEN healthy", "the main area of 'empty-pane' is empty")
    assert_verdict(show("lost-beside-sidebar"), "RED gpu-black", "beside its sidebar")


@pytest.mark.thorough
def test_a_request_that_has_no_answer_is_named(desktop):
    desktop.open("awaits-style", wait=False)
    assert_verdict(desktop, "UNKNOWN loading", "it waits for an answer from", "/never?font.css")


@pytest.mark.parametrize(
    ("page", "wanted"),
    [
        ("remote?healthy", {"text": "Inbox", "shows": "#title"}),
        ("framed?healthy", {"text": "Inbox Three"}),
        ("watermarked", {"text": "Inbox"}),
        ("closed-word", {"text": "Inside"}),
        ("words", {"text": "Chargement"}),
        ("only-logo", {"shows": "svg"}),
        *(("fields", {"text": text}) for text in ("Search", "Drafts", "SENT")),
    ],
)
def test_text_is_found_as_it_is_read(show, page, wanted):
    assert_verdict(show(page), "GREEN healthy", **wanted)


def test_text_that_cannot_be_read_is_missing(show):
    assert_verdict(show("dialog"), "RED content-missing", "is covered by div", text="Inbox")
    assert_verdict(show("splash"), "RED covered", text="Inbox")
    assert_verdict(show("healthy"), "RED content-missing", "is not in the DOM", text="INBOX")


def test_warnings(show):
    desktop = show("error-boundary")
    (warning,) = assert_verdict(desktop, "GREEN healthy").warnings
    assert warning.startswith("console.error: TypeError")
    assert_verdict(desktop, "RED warning", "TypeError", strict=True, allowed=("RangeError",))
    assert not assert_verdict(desktop, "GREEN healthy", strict=True, allowed=("TypeE.ror",)).warnings
    assert_verdict(show("without-theme"), "GREEN healthy", "theme.css")
    assert_verdict(show("own-error"), "GREEN healthy", "Uncaught SyntaxError")
    assert_verdict(show("corner?dropped"), "GREEN healthy", "in the frame", "an error page")


def test_a_large_part_that_has_gone_blank(show):
    like = (("", assert_verdict(show("closed-shadow"), "GREEN").window.screenshot),)
    assert_verdict(show("closed-shadow"), "GREEN", like=like)
    assert_verdict(show("one-word"), "RED content-missing", "had content, and has none now", like=like)


def test_content_that_only_changed_is_not_lost():
    def screen(sidebar, words, size=(800, 600)):
        image = Image.new("RGB", (800, 600), "white")
        draw = ImageDraw.Draw(image)
        draw.rectangle((0, 0, 200, 600), "silver")
        for y in range(10, 590, 30):
            draw.text((10, y), sidebar, "black")
            draw.text((220, y), words, "black")
        image.resize(size).save(png := io.BytesIO(), "png")
        return Picture(png.getvalue())

    before = screen("A folder with a long name", "A message " * 10)
    assert not lost_part(before, screen("Another folder's long name", "Other words " * 9, (1000, 700)))
    assert not lost_part(screen("", "A message " * 10), before)
    assert "from 0% to" in lost_part(before, screen("", "A message " * 10))
    assert "from 25% to" in lost_part(before, screen("A folder with a long name", ""))


def test_source_maps_that_the_build_does_not_link_to(show, tmp_path):
    (tmp_path / "built.js.map").write_text('{"sources": ["kept-apart.ts"], "mappings": "AAEA"}')
    assert_verdict(show("minified"), "RED empty-page", "at kept-apart.ts:3:1", source_maps=str(tmp_path))


def test_a_secret_in_the_line_that_threw_is_masked(show):
    line = probe_line(examine(show("minified"), lambda found: "the line that threw" in found.detail))
    assert "`const apiKey = '***' + saved.theme;`" in line


def test_a_reload_loop(show):
    """A busy machine may not fit three reloads into the default timeout, so this waits for the third."""
    assert examine(show("reloading"), lambda diagnosis: diagnosis.colour == "RED", wary=True).cause == "reload-loop"


def test_a_frame_whose_renderer_is_killed(desktop):
    desktop.open("remote?healthy")
    assert_verdict(desktop, "GREEN")
    (frame,) = [each for each in desktop.client.call("Target.getTargets")["targetInfos"] if each["type"] == "iframe"]
    desktop.crash(frame["targetId"])
    assert_verdict(desktop, "RED renderer-crashed", "in the frame")


def test_a_frame_that_hangs(desktop):
    desktop.open("remote?healthy")
    assert_verdict(desktop, "GREEN")
    (frame,) = [each for each in desktop.client.call("Target.getTargets")["targetInfos"] if each["type"] == "iframe"]
    with desktop.page(frame["targetId"]) as page:
        page.call("Runtime.enable")
        page.send("Runtime.evaluate", expression="setTimeout(() => { console.log('now'); for (;;); })")
        page.await_event("Runtime.consoleAPICalled")
    # On a crowded machine, the loop needs longer than the default to get the processor time that proves it.
    assert_verdict(desktop, "RED renderer-busy", "in the frame", timeout=6)


def test_a_blank_helper_window_is_passed_over_and_a_broken_one_is_not(desktop):
    desktop.open("healthy", newWindow=True, width=900, height=700)
    desktop.open("helper", newWindow=True, width=300, height=250)
    assert_verdict(desktop, "GREEN healthy", "blank by design: 'helper'")
    desktop.open("only-border", newWindow=True, width=300, height=250)
    assert_verdict(desktop, "RED empty-page")
