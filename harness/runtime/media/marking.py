"""Marks stretches of a video on its filmstrip."""

from collections.abc import Mapping
from pathlib import Path

from PIL import Image, ImageDraw

from harness.runtime.media.stretches import Stretch

_ROW, _BAR, _THINNEST = 30, 10, 4
"""The height of a stretch's row, the height of the bar in it, and the least width of that bar, in pixels."""


def mark(filmstrip: Path, seconds: float, stretches: Mapping[str, Stretch]) -> None:
    """Add a row under the frames for each stretch, with its label and a red bar.

    `seconds` is the length of the video, which corresponds to the full width of the filmstrip.
    """
    with Image.open(filmstrip) as frames:
        marked = Image.new("RGB", (frames.width, frames.height + _ROW * len(stretches)), "white")
        marked.paste(frames)
    draw, width = ImageDraw.Draw(marked), marked.width
    for row, (label, stretch) in enumerate(stretches.items()):
        top = frames.height + _ROW * row
        left = min(width * stretch.start / seconds, width - _THINNEST)
        draw.rectangle((0, top, width, top + _BAR), "lightgray")
        draw.rectangle((left, top, max(width * stretch.end / seconds, left + _THINNEST), top + _BAR), "red")
        room = width - draw.textlength(label, font_size=15)
        draw.text((min(left, room), top + _BAR + 1), label, "black", font_size=15)
    marked.save(filmstrip, quality=90)
