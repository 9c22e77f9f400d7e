"""However output is cut into reads, it gives the same lines and the same matches."""

import math
import random
import re
from contextlib import closing

import pytest

from harness.runtime.journal.cursor import Cursor
from harness.runtime.journal.file import LONGEST_LINE, Journal, LineReader


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path / "journal")) as opened:
        yield opened


def pieces(data, rng):
    cuts = sorted(rng.sample(range(1, len(data)), min(rng.randint(0, 12), len(data) - 1)))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def lines(reader, journal):
    return [line for printed in reader.read(journal.now()) for line in printed.lines]


def test_lines_do_not_depend_on_how_the_bytes_arrived(journal):
    rng = random.Random(1)
    decorations = ["", "\x1b[1;31m", "\x1b]0;title\x07", "\x1b[2K", "\x1b(B"]
    for _ in range(500):
        wanted = rng.choices(["saved 1", "数据 é", "x"], k=rng.randint(1, 6))
        text = "".join(rng.choice(decorations) + line + rng.choice(["\n", "\r\n", "\r\r\n", "\r"]) for line in wanted)
        reader, got = LineReader(journal, journal.now(), {1}), []
        for piece in pieces(f"{text}prompt> ".encode(), rng):
            journal.append(1, 0, piece)
            journal.append(2, 0, b"another source\n")
            got += lines(reader, journal)
        assert got == wanted, repr(text)
        assert [printed.lines for printed in reader.unfinished()] == [["prompt> "]]


def test_each_marker_is_found_once_whether_or_not_its_line_was_whole(journal):
    rng = random.Random(2)
    for _ in range(300):
        text = "".join(rng.choices(["mark;", "\n", "other", "\r\n"], k=rng.randint(2, 15)))
        cursor, found = Cursor(LineReader(journal, journal.now())), 0
        for piece in pieces(text.encode(), rng):
            journal.append(1, 0, piece)
            while cursor.find(re.compile("mark;"), journal.now(), math.inf, ended=True, whole_line=False):
                found += 1
        assert found == text.count("mark;"), repr(text)


def test_a_number_that_may_still_grow_is_not_matched_yet(journal, monkeypatch):
    monkeypatch.setattr("harness.runtime.journal.cursor.PROMPT_SETTLES", math.inf)
    cursor, pattern = Cursor(LineReader(journal, 0)), re.compile(r"port (\d+)")
    journal.append(1, 0, b"port 80")
    assert not cursor.find(pattern, journal.now(), math.inf, ended=False, whole_line=False)
    journal.append(1, 0, b"80\n")
    assert cursor.find(pattern, journal.now(), math.inf, ended=False, whole_line=False)[1] == "8080"


def test_an_endless_line_comes_in_pieces_that_lose_no_marker(journal):
    journal.append(1, 0, b"x" * LONGEST_LINE + b"mar")
    journal.append(1, 0, b"ker\n")
    assert any(line.endswith("marker") for line in lines(LineReader(journal, 0), journal))


def test_a_journal_can_continue_part_of_another(journal, tmp_path):
    journal.append(1, 0, b"seen\nhalf")
    seen = journal.now()
    journal.append(1, 0, b" unseen\n")
    with closing(Journal(tmp_path / "later", [(journal.path, seen)])) as later:
        later.append(2, 0, b"new\n")
        assert lines(LineReader(later, 0), later) == ["seen", "new"]
        assert later.rewind(later.now(), 1 << 20) == 0
