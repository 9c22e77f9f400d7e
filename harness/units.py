"""Parses and formats durations, sizes and ranges."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from harness.wording import clip, plural

_QUANTITY = re.compile(r"([-+]?(?:\d[\d_]{0,30}(?:\.\d{1,30})?|\.\d{1,30})(?:e[-+]?\d{1,2})?)\s*(\D*)", re.I)
_SECONDS = {
    spelling: Decimal(factor)
    for spellings, factor in {
        "us µs": "0.000001",
        "ms msec millisecond milliseconds": "0.001",
        "s sec secs second seconds": "1",
        "m min mins minute minutes": "60",
        "h hr hrs hour hours": "3600",
        "d day days": "86400",
    }.items()
    for spelling in spellings.split()
}
_BYTES = {
    **dict.fromkeys(["b", "byte", "bytes"], Decimal(1)),
    **{f"{prefix}b": Decimal(1000**power) for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}ib": Decimal(1024**power) for power, prefix in enumerate("kmgt", 1)},
}


def _quantity(text: str, units: Mapping[str, Decimal], wanted: str) -> Decimal:
    found = _QUANTITY.fullmatch(text.strip())
    if not found or (found[2] and found[2].lower() not in units):
        raise ValueError(f"{clip(text, 60)!r} is not {wanted}")
    return Decimal(found[1].replace("_", "")) * units.get(found[2].lower(), 1)


def _amount(text: str, units: Mapping[str, Decimal], wanted: str) -> Decimal:
    value = _quantity(text, units, wanted)
    if value < 0:
        raise ValueError(f"{text!r} is negative")
    return value


def parse_duration(text: str) -> float:
    return float(_amount(text, _SECONDS, "a duration, such as 250ms, 3s, 5m or 2h"))


def parse_size(text: str) -> int:
    return int(_amount(text, _BYTES, "a size, such as 512, 4KiB, 20MiB or 1GB"))


def parse_number(text: str) -> float:
    return float(_quantity(text, {}, "a number"))


def parse_count(text: str) -> int:
    value = _amount(text, {}, "a whole number")
    if value != int(value):
        raise ValueError(f"{text!r} is not a whole number")
    return int(value)


@dataclass(frozen=True)
class Range:
    """A range of numbers that includes both its ends. `text` keeps the user's own spelling, for messages."""

    low: float
    high: float
    text: str = field(default="", compare=False)

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __str__(self) -> str:
        low, dots, high = (part.strip() for part in self.text.partition(".."))
        if not dots:
            return low
        if low and high:
            return f"{low} to {high}"
        return f"at least {low}" if low else f"at most {high}"


AT_LEAST_ONE = Range(1, math.inf, "1..")
ZERO = Range(0, 0, "0")


def parse_range(text: str, parse: Callable[[str], float]) -> Range:
    """Parse a range such as `1..3`, `1..` or `..3`. A single value means exactly that value."""
    low, dots, high = (part.strip() for part in text.partition(".."))
    if not dots:
        return Range(parse(low), parse(low), text)
    if not (low or high) or high.startswith("."):
        raise ValueError(f"{text!r} is not a range, such as 1..3, 1.. or ..3")
    span = Range(parse(low) if low else -math.inf, parse(high) if high else math.inf, text)
    if span.low > span.high:
        raise ValueError(f"the range {text!r} ends before it begins")
    return span


def parse_limit(text: str, parse: Callable[[str], float]) -> Range:
    """Parse a range such as `1..3`, `1..` or `..3`. A single value means at most that value."""
    return parse_range(text if ".." in text else f"..{text}", parse)


def show_duration(seconds: float) -> str:
    if abs(seconds) < 0.01:
        return f"{seconds * 1000:.2g}ms"
    if abs(seconds) < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if abs(seconds) < 120:
        return f"{seconds:.3g}s"
    return f"{seconds / 60:.3g}m" if seconds < 7200 else f"{seconds / 3600:.3g}h"


def show_size(size: float) -> str:
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if abs(size) >= 1024**power:
            return f"{size / 1024**power:.1f}{unit}"
    return plural(int(size), "byte")
