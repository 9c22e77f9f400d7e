"""Summarises the timing of one video or audio stream: its start, its end and its longest gap."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low
from typing import Any, NamedTuple, Self


class Gap(NamedTuple):
    """The `seconds` from the start of one packet to the start of the next. `at` is when the earlier one starts."""

    seconds: float
    at: float


@dataclass(frozen=True)
class MediaTrack:
    """The timing of one stream. All times are in seconds from the first packet of the file."""

    stream: dict[str, Any]
    """The stream as ffprobe describes it."""
    is_picture: bool
    is_steady: bool
    """Whether packets are meant to come at an even pace. That is true of audio, but not of variable-frame-rate video.
    """
    start: float
    end: float
    usual: float
    """The median time from one packet to the next."""
    longest: Gap

    @classmethod
    def of(cls, stream: dict[str, Any], packets: list[tuple[float, float]], zero: float) -> Self:
        gaps = [Gap(following - start, start - zero) for (start, _), (following, _) in pairwise(packets)] or [Gap(0, 0)]
        usual = median_low(gap.seconds for gap in gaps)
        start, end = (packets[0][0], packets[-1][1]) if packets else (zero, zero)
        is_picture = stream["codec_type"] == "video"
        is_steady = not is_picture or stream.get("avg_frame_rate") == stream.get("r_frame_rate") != "0/0"
        return cls(stream, is_picture, is_steady, start - zero, end - zero, usual, max(gaps))
