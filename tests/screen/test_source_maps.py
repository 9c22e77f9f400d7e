"""Reading source maps."""

import json
import random

from harness.screen.source_maps import link_in, origins

DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


def encode(number):
    rest, text = (-number << 1) | 1 if number < 0 else number << 1, ""
    while rest > 31:
        rest, text = rest >> 5, text + DIGITS[rest & 31 | 32]
    return text + DIGITS[rest]


def test_random_maps_read_back():
    dice = random.Random(5)
    for _ in range(50):
        last, lines, right = (0, 0, 0), [], {}
        for line in range(1, 5):
            segments, built = [], 0
            for column in sorted(dice.sample(range(0, 9000, 2), dice.randrange(5))):
                origin = dice.randrange(2), dice.randrange(999), dice.randrange(99)
                steps = [column - built, *(now - then for now, then in zip(origin, last, strict=True))]
                segments.append("".join(map(encode, steps)))
                built, last = column, origin
                right[line, column + dice.choice([1, 2])] = (f"src/{origin[0]}.ts", origin[1] + 1, origin[2] + 1)
            lines.append(",".join(segments))
        source_map = {"sources": ["webpack://app/./src/0.ts", "../src/1.ts"], "mappings": ";".join(lines)}
        assert origins(json.dumps(source_map), set(right)) == right
        indexed = json.dumps({"sections": [{"offset": {"line": 7, "column": 0}, "map": source_map}]})
        moved = {(line + 7, column): origin for (line, column), origin in right.items()}
        assert origins(indexed, set(moved)) == moved


def test_what_is_no_map_gives_no_place():
    for text in ["", "<html>", "[]", "{}", '{"sources": [], "mappings": "AAAA"}', '{"sources": [], "mappings": "!"}']:
        assert origins(text, {(1, 1)}) == {}
    assert link_in("a()\n//# sourceMappingURL=a.js.map\n") == "a.js.map"
    assert link_in("a('sourceMappingURL=')") is None
