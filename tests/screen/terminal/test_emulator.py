"""Passing over a flood must leave the screen that reading all of it would."""

import random
import tracemalloc

import pytest

from harness.screen.terminal.emulator import Emulator

BETWEEN = [b"\x1b[2;5r", b"\x1b[r", b"\x1b[8;3H", b"\x1b[H", b"\x1b[?1049h", b"\x1b[?1049l", b"\x1b(0", b"\x1b(B"]
BETWEEN += [b"\x1b[?7l", b"\x1b[?7h", b"\x1b]0;title", b"\x07", b"\x1b[8m", b"\x1b[1"]
WITHIN = [b"word ", b"\t", b"\r", b"\n", "日本".encode(), b"\x1b[31m", b"\x1b[44m", b"\x1b[0m", b"\x1b[K", b"x" * 30]


@pytest.mark.parametrize("seed", range(25))
def test_skipping_changes_nothing(seed, monkeypatch):
    monkeypatch.setattr("harness.screen.terminal.emulator._WORTH_SKIPPING", 100)
    draw = random.Random(seed)
    skipping, reading = Emulator(20, 8), Emulator(20, 8)
    for _ in range(4):
        lines = (b"".join(draw.choices(WITHIN, k=draw.randrange(4))) + b"%d" % n for n in range(draw.randrange(60)))
        data = b"".join(draw.choices(BETWEEN, k=2)) + b"\r\n".join(lines)
        skipping.feed(data)
        for start in range(0, len(data), 50):
            reading.feed(data[start : start + 50])
        assert skipping.cells() == reading.cells()
        assert skipping.view() == reading.view()


def test_a_flood_of_text_and_queries_is_not_kept():
    emulator = Emulator(80, 24)
    flood = b"\x1b[6n" * 1000 + b"\x1b[32ma line of a log\x1b[0m\r\n" * 20_000
    tracemalloc.start()
    for _ in range(5):
        emulator.feed(flood)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < len(flood)


@pytest.mark.parametrize(
    ("text", "is_blank"),
    [("", True), ("┌──┐\r\n│⠋ │\r\n└──┘", True), ("+--+ |", True), ("│ok│", False), ("█" * 40, False)],
)
def test_what_is_blank(text, is_blank):
    emulator = Emulator(80, 24)
    emulator.feed(text.encode())
    assert emulator.view().is_blank is is_blank


def test_work_stops_at_the_deadline_and_goes_on_to_the_same_screen():
    noise = random.Random(1).randbytes(20_000)
    hurried, patient = Emulator(80, 24), Emulator(80, 24)
    patient.feed(noise)
    assert not hurried.feed(noise, deadline=0)
    assert hurried.cells() != patient.cells()
    assert sum(1 for _ in iter(lambda: hurried.resume(0), True)) >= 3
    assert hurried.cells() == patient.cells()


@pytest.mark.parametrize("cut", [1, 3, 20_000, 99_999])
def test_skimming_keeps_modes_queries_and_the_cursor(cut):
    flood = b"\x1b[?1l\x1b[?1h\x1b[c" + b"\x1b[Hdrawn" * 12_000 + b"\x1b[?1$p\x1b[5;7H\x1b[6n"
    emulator = Emulator(80, 24)
    emulator.skim(flood[:cut])
    emulator.skim(flood[cut:])
    emulator.feed(b"")
    assert emulator.take_answers().endswith(b"c\x1b[?1;1$y\x1b[5;7R")
