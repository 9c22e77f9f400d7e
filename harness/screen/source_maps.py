"""Maps a position in built JavaScript to its position in the original source, as the standard ECMA-426 defines.

Only positions are mapped. Function names stay as they were built.
"""

import json
import re
from contextlib import suppress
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
    """Return the URL in the script's last `sourceMappingURL` comment, if it has such a comment."""
    found = _LINK.match(script, max(script.rfind("sourceMappingURL=") - len("//# "), 0))
    return found[1] if found else None


@lru_cache(maxsize=1 << 14)
def _numbers(segment: str) -> tuple[int, ...]:
    """Decode one segment of a source map's `mappings`, which is a list of numbers in Base64 VLQ encoding."""
    numbers, value, shift = [], 0, 0
    for digit in map(_DIGITS.__getitem__, segment):
        value, shift = value | (digit & 31) << shift, shift + 5
        if digit < 32:
            numbers.append(-(value >> 1) if value & 1 else value >> 1)
            value = shift = 0
    return tuple(numbers)


def source_text(text: str, source: str) -> str:
    """Return the content of the original file `source` if the source map in `text` holds it, or else an empty text."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        source_map = json.loads(text.removeprefix(")]}'"))
        names = [_BUNDLERS_PREFIX.sub("", each) for each in source_map["sources"]]
        return str(source_map["sourcesContent"][names.index(source)] or "")
    return ""


def origins(text: str, places: set[tuple[int, int]]) -> dict[tuple[int, int], Origin]:
    """Return the original position of each (line, column) in `places`, using the source map in `text`.

    Lines and columns count from 1, as in a stack trace. A position that the map lacks is left out, and a damaged map
    gives an empty result.
    """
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
    """Look the positions up in an index map, which is a list of source maps that each start at an offset."""
    found: dict[tuple[int, int], Origin] = {}
    for section in reversed(sections):
        down, across = section["offset"]["line"], section["offset"]["column"]
        inside = {
            (y - down, x - across * (y == down + 1)): (y, x) for y, x in places if (y - 1, x - 1) >= (down, across)
        }
        places = places - set(inside.values())
        found |= {inside[place]: origin for place, origin in _look_up(section["map"], set(inside)).items()}
    return found
