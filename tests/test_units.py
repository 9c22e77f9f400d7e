import random

import pytest

from harness import units
from harness.signals import parse_signal


@pytest.mark.parametrize(
    ("text", "seconds"), [("250ms", 0.25), ("3s", 3), ("3 s", 3), ("5m", 300), ("2h", 7200), ("1.5", 1.5), ("3S", 3)]
)
def test_durations(text, seconds):
    assert units.parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("text", "size"), [("512", 512), ("20MiB", 20 << 20), ("20MB", 20_000_000), ("1.5 KiB", 1536), ("1_000", 1000)]
)
def test_sizes(text, size):
    assert units.parse_size(text) == size


@pytest.mark.parametrize("text", ["", "s", "-1s", "1:30", "3 parsecs", "1,5s", "nan", "inf", "20MiB", "1e999"])
def test_what_is_not_a_duration(text):
    with pytest.raises(ValueError, match=r"not a duration|negative"):
        units.parse_duration(text)


def test_ranges_include_their_ends():
    assert [number in units.parse_range("1..3", int) for number in range(5)] == [False, True, True, True, False]
    assert 1 << 40 in units.parse_range("1KiB..", units.parse_size)
    assert 0.051 not in units.parse_range("..50ms", units.parse_duration)
    assert 3 in units.parse_limit("5", int)
    assert 3 not in units.parse_range("5", int)


@pytest.mark.parametrize("text", ["..", "3..1", "1...3", "1..2..3"])
def test_what_is_not_a_range(text):
    with pytest.raises(ValueError, match=r"range|not a number"):
        units.parse_range(text, units.parse_number)


def test_what_is_shown_reads_back_as_about_the_same():
    rng = random.Random(1)
    for _ in range(2000):
        seconds, size = 10 ** rng.uniform(-5, 5), int(10 ** rng.uniform(0, 13))
        assert units.parse_duration(units.show_duration(seconds)) == pytest.approx(seconds, rel=0.06)
        assert units.parse_size(units.show_size(size).replace(",", "")) == pytest.approx(size, rel=0.06)


def test_any_text_gives_a_value_or_a_value_error():
    rng = random.Random(2)
    pieces = [*"0123456789.-+e_ ", "..", "ms", "s", "KiB", "٣", "²", "SIG", "\0", "9" * 40, "e99"]
    parsers = [units.parse_duration, units.parse_size, units.parse_count, units.parse_number, parse_signal]
    read = 0
    for _ in range(20_000):
        try:
            span = units.parse_range("".join(rng.choices(pieces, k=rng.randint(0, 5))), rng.choice(parsers))
        except ValueError:
            continue
        assert span.low <= span.high
        read += 1
    assert read > 1000
