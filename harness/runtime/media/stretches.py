"""Finds the longest stretch of a recording in which the picture is frozen or black, or the sound is silent.

FFmpeg's filters report the spans in which a stream is "alive": it changes, shows something, or can be heard. A stretch
is the time between two such spans. So a stream that starts late, has a hole or stops before the file does counts as
frozen, black or silent for that time, as it would for a person who plays the file.

FFmpeg's own `freezedetect` and `blackdetect` average over the frame. They would call a screen frozen if only the
pointer moves, and would call a dark terminal black. We look for any small part that changes or is lit instead.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import NamedTuple

from harness.errors import Unknown
from harness.runtime.media import ffmpeg
from harness.runtime.media.tracks import MediaTrack

_CELL = 4
"""Pictures are compared in square grey cells of this many pixels a side, which averages out most of a codec's noise."""
_SUDDEN_CHANGE = 32
"""A cell changed if its level, out of 255, differs by more than this from the frame before.

We measured a still page of text in H.264, VP8 and MPEG-4 at low bit rates. Key frames moved a cell by up to 30, a
blinking caret by 64 and a pointer by 112.
"""
_DARK_LEVEL, _CHANGE_IN_THE_DARK = 64, 8
"""A picture is dark if no cell's level is above 64. In a dark picture, a change of more than 8 levels may be real.

Both numbers are a quarter of the usual ones (white, and `_SUDDEN_CHANGE`). So small a change may also be noise: on a
dark page, we measured up to 24 from key frames, and 17 from a digit that changed.
"""
_GRADUAL_CHANGE = 8
"""A block of 8 × 8 cells counts as changed once its levels have drifted by more than this on average.

In the measurement described at `_SUDDEN_CHANGE`, key frames moved a block by 6.
"""
_BLACK_LEVEL = 16
"""The brightest level that counts as black. A video that states the wrong range of levels shows its black as 16."""
_POINTER = 1 / 16
"""The size of a mouse pointer, as a fraction of the picture's height.

A lit spot up to this size is ignored, because a recorder may still draw the pointer on a black screen.
"""
_POINTER_PIXELS = 40
"""The pointer's size in pixels in a recording of a small area: the usual 32, and one cell on each side."""
_SILENT_DECIBELS = -60
"""The loudest peak that counts as silence. This is also the default of FFmpeg's `silencedetect`."""
_SOUND_SLICE = 0.02
"""Sound is judged in slices of this many seconds, the usual length of an Opus packet."""
_USUAL_DELAY = 0.25
"""The streams of an intact file may start this many seconds apart, because of their codecs' delays."""
_CELLS = f"metadata=delete,settb=AVTB,scale=ceil(iw/{_CELL}):ceil(ih/{_CELL}):flags=area,format=gray"
_MARK = "metadata=add:key=frame:value=kept"
"""FFmpeg prints only frames that have some metadata, so this filter gives each frame some."""
_PRINT = "metadata=print:file=-:direct=1"
_PRINTED_FRAME = re.compile(rb"^frame:\d+ +pts:(-?\d+) .*\n((?:\S+=.*\n)*)", re.MULTILINE)


class Stretch(NamedTuple):
    """A part of a recording, in seconds from its beginning."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return round(self.end - self.start, 4)  # FFmpeg rounds each time to a microsecond.


class _Life(NamedTuple):
    """A span in which a stream changes, shows something or can be heard.

    `is_clear` is false if the change is so faint that it may be a codec's noise.
    """

    start: float
    end: float
    is_clear: bool = True


Frames = Callable[[str], list[tuple[float, bytes]]]
"""A function that sends a stream through filters, and returns the time and the metadata of each frame they print."""


def _changes(frames: Frames, track: MediaTrack) -> Iterable[_Life]:
    def tell(word: str, level: int) -> str:
        """Return filters that print the word for each frame in which some cell is above the level."""
        # The bbox filter sets its metadata keys only if such a cell exists. We replace one key's value with the word,
        # and print that key.
        key = "key=lavfi.bbox.w"
        return f"metadata=delete,bbox=min_val={level},metadata=modify:{key}:value={word},{_PRINT}:{key}"

    steps = [tell("faint", _CHANGE_IN_THE_DARK), tell("strong", _SUDDEN_CHANGE)]
    sudden = ",".join([tell("bright", _DARK_LEVEL), "tblend=all_mode=difference", *steps])
    # mpdecimate drops each frame that is like the last one that it kept. It ignores the left edge, hence the padding.
    gradual = f"pad=iw+16:ih+8:8:0,mpdecimate=hi={64 * _GRADUAL_CHANGE}:lo={64 * _GRADUAL_CHANGE},{_MARK},{_PRINT}"
    times = defaultdict(set)
    for time, metadata in frames(f"{_CELLS},split[a][b];[a]{sudden},nullsink;[b]{gradual}"):
        times[metadata.partition(b"=")[2].strip()].add(time)
    clear = times[b"kept"] | times[b"strong"]
    return (_Life(time, time, time in clear) for time in clear | (times[b"faint"] - times[b"bright"]))


def _lit(frames: Frames, track: MediaTrack) -> Iterable[_Life]:
    height = track.stream["height"]
    # Limit the size of the ignored spot to a quarter of the height, because in a tiny video a spot as large as a
    # pointer is much of the picture.
    pointer = max(_POINTER * height, min(_POINTER_PIXELS, height / 4)) / _CELL
    shown = frames(f"{_CELLS},bbox=min_val={_BLACK_LEVEL},{_MARK},{_PRINT}")
    for (time, metadata), (following, _) in pairwise([*shown, (inf, b"")]):
        if any(int(side) > pointer for side in re.findall(rb"lavfi\.bbox\.[wh]=(\d+)", metadata)):
            yield _Life(time, following)


def _audible(frames: Frames, track: MediaTrack) -> Iterable[_Life]:
    samples = round(_SOUND_SLICE * int(track.stream["sample_rate"]))
    # The high-pass filter removes a constant level, which a dead microphone may give and nobody can hear.
    slices = f"highpass=f=20,asetnsamples={samples}:p=0,asettb=AVTB"
    peaks = "astats=metadata=1:reset=1:measure_perchannel=none:measure_overall=Peak_level"
    for time, metadata in frames(f"{slices},{peaks},a{_PRINT}:key=lavfi.astats.Overall.Peak_level"):
        if float(metadata.partition(b"=")[2]) > _SILENT_DECIBELS:
            yield _Life(time, time + _SOUND_SLICE)


_SIGNS_OF_LIFE = {"frozen": _changes, "black": _lit, "silent": _audible}
KINDS = tuple(_SIGNS_OF_LIFE)


def too_long(
    run: ffmpeg.Run, path: Path, name: str, found: ffmpeg.Decoded, track: MediaTrack, kind: str, allowed: float
) -> Stretch | None:
    """Return the longest stretch in which a stream is of this kind, such as `black`, if it is longer than allowed."""

    def frames(graph: str) -> list[tuple[float, bytes]]:
        filters = {"vf" if track.is_picture else "af": graph}
        output = ffmpeg.source(path)[str(track.stream["index"])].output("-", f="null", **filters)
        # With -copyts, the frames keep the times that ffprobe gave for their packets.
        done = ffmpeg.finish(run, ffmpeg.command_line(output, "-copyts"))
        printed = [(int(each[1]) / 1e6 - found.begins_at, each[2]) for each in _PRINTED_FRAME.finditer(done.stdout)]
        if done.status or not printed:
            raise Unknown(f"cannot measure where {name} is {kind}: {ffmpeg.complaint(done, path)}")
        return printed

    first = track.start if track.start <= _USUAL_DELAY else 0
    alive = [_Life(0, first), *sorted(_SIGNS_OF_LIFE[kind](frames, track)), _Life(found.seconds, found.seconds)]
    if _longest_between(each for each in alive if each.is_clear).seconds <= allowed:
        return None
    if (stretch := _longest_between(alive)).seconds <= allowed:
        raise Unknown(f"cannot tell whether {name} is {kind}: it is dark, and changes no more than a codec's noise can")
    return stretch


def _longest_between(alive: Iterable[_Life]) -> Stretch:
    between = (Stretch(before.end, after.start) for before, after in pairwise(alive))
    return max(between, key=lambda each: each.seconds)
