"""From a place in built code to its place in the source (ECMA-426). Pure."""

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

_DIGITS = {each: value for value, each in enumerate("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")}
_LINK = re.compile(r"//[#@] ?sourceMappingURL=(\S+)")
_BUNDLERS_PREFIX = re.compile(r"^(webpack://[^/]*/)?(\.\.?/)*")


class Origin(NamedTuple):
    source: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.source}:{self.line}:{self.column}"


def link_in(script: str) -> str | None:
    found = _LINK.match(script, max(script.rfind("sourceMappingURL=") - len("//# "), 0))
    return found[1] if found else None


@lru_cache(maxsize=1 << 14)
def _numbers(segment: str) -> tuple[int, ...]:
    numbers, value, shift = [], 0, 0
    for digit in map(_DIGITS.__getitem__, segment):
        value, shift = value | (digit & 31) << shift, shift + 5
        if digit < 32:
            numbers.append(-(value >> 1) if value & 1 else value >> 1)
            value = shift = 0
    return tuple(numbers)


def origins(text: str, places: set[tuple[int, int]]) -> dict[tuple[int, int], Origin]:
    """Lines and columns count from 1, as in a stack. A place that the map lacks, or a damaged map, gives none."""
    try:
        return _look_up(json.loads(text.removeprefix(")]}'")), places)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _look_up(source_map: Any, places: set[tuple[int, int]]) -> dict[tuple[int, int], Origin]:
    if "sections" in source_map:
        return _look_up_sections(source_map["sections"], places)
    found = {}
    source = line = column = 0
    for number, segments in enumerate(source_map["mappings"].split(";")[: max(places, default=(0, 0))[0]], 1):
        wanted, built = [each for each in places if each[0] == number], 1
        for numbers in map(_numbers, filter(None, segments.split(","))):
            built += numbers[0]
            if len(numbers) > 1:
                source, line, column = source + numbers[1], line + numbers[2], column + numbers[3]
            for place in wanted:
                if built <= place[1]:
                    found[place] = (source, line + 1, column + 1) if len(numbers) > 1 else None
    sources = source_map["sources"]
    return {place: Origin(_BUNDLERS_PREFIX.sub("", sources[e[0]]), e[1], e[2]) for place, e in found.items() if e}


def _look_up_sections(sections: Any, places: set[tuple[int, int]]) -> dict[tuple[int, int], Origin]:
    found: dict[tuple[int, int], Origin] = {}
    for section in reversed(sections):
        down, across = section["offset"]["line"], section["offset"]["column"]
        inside = {
            (y - down, x - across * (y == down + 1)): (y, x) for y, x in places if (y - 1, x - 1) >= (down, across)
        }
        places = places - set(inside.values())
        found |= {inside[place]: origin for place, origin in _look_up(section["map"], set(inside)).items()}
    return found
