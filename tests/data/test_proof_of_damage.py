"""What proves that a file is damaged, and what is still recognised through compression."""

import bz2
import gzip
import io
import json
import lzma
import random
import zipfile
import zlib

import pytest

from harness.data.known import layers
from harness.data.proof import Shape, pieces_of


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("member", content)
    return packed.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zlib.compress, zipped]
TEXT = b"".join(b"note %d\n" % number for number in range(200))


@pytest.mark.parametrize("pack", [*PACKERS, lambda content: json.dumps([content.decode()]).encode()])
def test_a_known_format_is_damaged_wherever_it_is_cut_and_not_by_other_content(pack):
    whole, chance = pack(TEXT), random.Random(1)
    shape = Shape.of([whole])
    assert shape.damage(pack(b"short")) is None
    for length in chance.sample(range(1, len(whole)), 40):
        assert shape.damage(whole[:length]).startswith("is no longer valid")
        assert TEXT not in layers(whole[:length])


def test_content_is_found_under_any_two_layers():
    chance = random.Random(1)
    for _ in range(10):
        inner, outer = chance.choices(PACKERS, k=2)
        assert layers(outer(inner(TEXT)))[-1] == TEXT


def test_any_other_binary_file_is_damaged_only_if_it_is_missing_empty_or_cut():
    shape = Shape.of([bytes(8), bytes(16)])
    told = [shape.damage(each) for each in (None, b"", bytes(7), b"\1" * 8, bytes(99))]
    assert told == ["is missing", "is empty", "is cut to 7 of 8 bytes", None, None]


def test_a_text_has_lines_and_words_and_a_binary_file_only_legible_words():
    assert pieces_of(gzip.compress(b"buy 2\n")) == {"buy 2\n", "buy", "2"}
    assert "buy 2\n" in pieces_of(b"buy 2\n\0\0\0")
    assert pieces_of(b"\0\5older\1ab\2") == {"older"}
