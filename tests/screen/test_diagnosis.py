"""The pure function from observations to a cause, on random observations."""

import json
import random
from dataclasses import replace

import pytest

from harness.screen.diagnose.causes import REASONS
from harness.screen.diagnose.desktop import DesktopSeen
from harness.screen.diagnose.details import describe_crash
from harness.screen.diagnose.diagnosis import diagnose
from harness.screen.diagnose.explain import explanation, probe_line
from harness.screen.diagnose.helper_windows import is_helper
from harness.screen.diagnose.observations import (
    AppSeen,
    ContentPiece,
    Dom,
    Geometry,
    Pixels,
    ProcessSeen,
    RendererCrash,
    WindowSeen,
)


def random_app(dice):
    def rarely(*values, otherwise=None):
        return dice.choice(values) if dice.random() < 0.15 else otherwise

    def window(depth=0):
        is_flat = dice.random() < 0.4
        kinds = [dice.choice(["text", "control", "shape"]) for _ in range(dice.randrange(3))]
        pieces = tuple(ContentPiece(each, (40, 40, 60, 60), not is_flat, bar=rarely("title")) for each in kinds)
        more = {"pieces": pieces, "box": (0, 0, 100, 100), "overlay": rarely("bad import"), "status": rarely(404)}
        more |= rarely({"cover": "div covers it", "is_under_element": True}, otherwise={})
        counts = {name: dice.randrange(2) for name in ("content", "undisplayed", "surfaces")}
        return WindowSeen(
            url="app://main",
            title="\x1b[31m##[error]\n",
            crash=rarely(RendererCrash(), RendererCrash("killed", 9)),
            silent_for=rarely(0.0, 0.5, 3.0),
            frameless_for=rarely(0.5, 3.0),
            visible=rarely(False, otherwise=True),
            navigating=bool(rarely(True)),
            paused=bool(rarely(True)),
            unreachable=rarely("file:///index.html"),
            survey_error=rarely("TypeError: planted"),
            dom=rarely(None, otherwise=Dom(loaded=not rarely(True), **counts, **more)),
            pixels=rarely(None, otherwise=Pixels(is_flat, "#000000")),
            missing=rarely(("#app is not in the DOM",), otherwise=()),
            context_lost=bool(rarely(True)),
            reloads=rarely(3, otherwise=0),
            exceptions=rarely(("Uncaught ##[error]",), otherwise=()),
            frames=(window(1),) if not depth and rarely(True) else (),
            share=dice.choice([0.1, 0.9]) if depth else 1,
        )

    return AppSeen(
        exited=rarely("gone"),
        unreachable=rarely("refused"),
        silent_for=rarely(0.1, 3.0),
        windows=tuple(window() for _ in range(dice.randrange(4))),
        picked=rarely("main"),
        processes=(ProcessSeen("renderer", 7, dice.choice([None, "idle", "spinning", "starved", "stopped"])),),
        gpu_crashes=rarely(1),
        strict=dice.random() < 0.5,
        launched=dice.random() < 0.5,
    )


def test_green_needs_proof_and_the_order_of_windows_is_no_matter():
    dice, causes = random.Random(3), set()
    for _ in range(5000):
        app = random_app(dice)
        diagnosis = diagnose(app)
        causes.add(diagnosis.cause)
        assert diagnose(replace(app, windows=app.windows[::-1])).cause == diagnosis.cause
        line = probe_line(diagnosis)
        assert line.isprintable()
        assert "##[" not in line
        assert json.loads(line.split(" ", 2)[2])["cause"] in explanation(diagnosis)[0]
        if diagnosis.colour == "GREEN":
            visible = [each for each in app.windows if each.visible and not is_helper(each, app)]
            assert not any(each.crash for each in app.windows)
            assert all(each.pixels and each.silent_for is None and not each.survey_error for each in visible)
            for each in visible:
                pieces = [piece for part in each.with_frames() if part.dom for piece in part.dom.pieces]
                assert any(piece.painted and not piece.bar and piece.kind != "shape" for piece in pieces)
                assert not any(part.crash or part.unreachable for part in each.frames if part.share > 0.5)
            assert not (app.strict and diagnosis.warnings)
            assert any(not each.missing for each in visible)
    by_screen = {"text-unseen", "window-blank", "window-black", "window-hung", "window-unseen", "off-screen"}
    by_screen |= {"dialog", "error-dialog", "window-stale", "blank-or-hidden"}
    assert causes == set(REASONS) - by_screen


def test_a_blank_window_that_may_be_hidden_is_passed_over_only_if_it_gives_no_frames():
    box = (0, 0, 800, 600)
    notes = Dom(box=box, pieces=(ContentPiece("editor", box),))
    healthy = WindowSeen(visible=True, dom=notes, pixels=Pixels(False, "#ffffff"))
    for is_bare in (False, True):
        blank = replace(healthy, dom=Dom(box=box, bare=is_bare), pixels=Pixels(True, "#ffffff"), is_unplaced=True)
        unfocused = replace(blank, may_be_unshown=True)
        frameless = replace(unfocused, pixels=None, frameless_for=1.5)
        found = [diagnose(AppSeen(windows=(healthy, each))) for each in (blank, unfocused, frameless)]
        assert [each.cause for each in found] == ["empty-page", "blank-or-hidden", "healthy"]
        assert [each.colour for each in found] == ["RED", "UNKNOWN", "GREEN"]


def test_with_no_screen_a_blank_window_is_not_taken_for_the_holder_of_a_view():
    box, sizes = (0, 0, 800, 600), {"width": 800, "height": 600, "inner_width": 800, "inner_height": 600}
    place = Geometry(left=0, top=0, scale=1, has_focus=True, has_painted=True, **sizes)
    notes = Dom(box=box, pieces=(ContentPiece("editor", box),))
    healthy = WindowSeen(visible=True, geometry=place, dom=notes, pixels=Pixels(False, "#ffffff"))
    blank = replace(healthy, dom=Dom(box=box), pixels=Pixels(True, "#ffffff"))
    overlay = replace(blank, pixels=Pixels(True, "#000000", transparent=True))
    for other, unseen in ((blank, "UNKNOWN"), (overlay, "GREEN"), (healthy, "GREEN")):
        app = AppSeen(windows=(healthy, other))
        assert diagnose(app).colour == "GREEN"
        assert diagnose(replace(app, desktop=DesktopSeen(unreadable="no display"))).colour == unseen


WORDS = ["Loading…", "Chargement…", "読み込み中", "Загрузка", "جارٍ التحميل", "Inbox", "VPN connected"]


def test_the_verdict_is_the_same_whatever_the_words_say():
    dice, colours = random.Random(5), set()
    for _ in range(500):
        kinds = [dice.choice(["text", "text", "image", "shape", "control"]) for _ in range(dice.randrange(1, 6))]
        layout = [(each, (0, 0, dice.choice([14, 90]), 90), dice.random() < 0.3) for each in kinds]
        flags = {name: dice.random() < 0.4 for name in ("has_scripts", "is_taken_over", "is_busy")}
        faults = dice.choice([{}, {}, {"exceptions": ("Uncaught",)}, {"pending": ("http://127.0.0.1/notes",)}])
        verdicts = set()
        for words in WORDS:
            pieces = (ContentPiece(kind, box, text=words * (kind == "text"), is_heading=h) for kind, box, h in layout)
            dom = Dom(pieces=tuple(pieces), box=(0, 0, 800, 600), **flags)
            window = WindowSeen(visible=True, dom=dom, pixels=Pixels(False, "#ffffff"), **faults)
            diagnosis = diagnose(AppSeen(windows=(window,)))
            verdicts.add((diagnosis.colour, diagnosis.cause))
        assert len(verdicts) == 1, (layout, flags, faults)
        colours.add(diagnosis.colour)
    assert colours == {"GREEN", "RED", "UNKNOWN"}


@pytest.mark.parametrize(
    ("crash", "words"),
    [
        (RendererCrash(), "how it ended is told only"),
        (RendererCrash("killed", 9), "was killed by SIGKILL"),
        (RendererCrash("crashed", 133), "a failed check, or out of memory"),
        (RendererCrash("crashed", 5, out_of_memory=True), "ran out of memory"),
        (RendererCrash("abnormal", 3 << 8), "exited with status 3"),
        (RendererCrash("crashed", -1073741819), "code -1073741819"),
    ],
)
def test_a_crash_is_described_only_as_far_as_it_is_proven(crash, words):
    assert words in describe_crash(crash)
