"""When one stream of a file has something to play."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple, Self


class Gap(NamedTuple):
    """From one packet to the next."""

    seconds: float
    at: float
    is_unfilled: bool
    """The packet states a length, and that ends sooner. In an MP4 it never does: a frame lasts until the next."""


@dataclass(frozen=True)
class Track:
    """Times count from the file's first packet."""

    is_picture: bool
    start: float
    end: float
    usual: float
    """The median time from one packet to the next."""
    longest: Gap

    @classmethod
    def of(cls, is_picture: bool, packets: list[tuple[float, float]], zero: float) -> Self:
        gaps = [
            Gap(following - start, start - zero, 0 < end - start < (following - start) / 2)
            for (start, end), (following, _) in pairwise(packets)
        ] or [Gap(0, 0, False)]
        start, end = (packets[0][0], max(end for _, end in packets)) if packets else (zero, zero)
        return cls(is_picture, start - zero, end - zero, median_low(gap.seconds for gap in gaps), max(gaps))
