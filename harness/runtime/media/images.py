"""Judges whether an image is whole, with Pillow. What FFmpeg accepts of a damaged image depends on its version.

After a power cut, a file may have its full length but hold zeros. In JPEG, WebP and AVIF, zeros decode without an
error, and they are also how an area without detail is stored. An experiment tells the two apart. In an intact image,
the decoder needs exactly the bytes that are there: changing the last of them changes the picture, and adding more does
not. Zeros that have replaced data describe too many blocks or too few, so the decoder ends early or runs out of data.

In a format without compression, such as BMP, zeros are black pixels, and nothing can tell that they are damage.
"""

import io
import re
from pathlib import Path

from PIL import Image, ImageSequence

from harness.wording import plural

_ZEROS = re.compile(rb"\0{32,}")
"""Matches a run of zeros that is long enough for the experiment: `_FILLER` must fit at both its start and its end."""
_FILLER = bytes(range(101, 245, 9))
"""Arbitrary bytes for the experiment. They include no 0xFF, which would start a JPEG marker."""
_MARKER = re.compile(rb"\xff+[^\0\xff]")
_START_OF_IMAGE, _START_OF_SCAN, _END_OF_IMAGE = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
_ANIMATED = re.compile(rb"GIF8|RIFF....WEBP|\x89PNG.*acTL", re.DOTALL)
"""Matches the start of a file in an image format that can hold several frames."""
_HEADER_BYTES = 4096
"""The bytes that are read to learn a file's format. We chose enough to get past a usual colour profile at the start."""


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def is_animated_webp(path: Path) -> bool:
    """Return whether the file is an animated WebP, which older versions of FFmpeg take for damage."""
    return bool(re.match(rb"RIFF....WEBPVP8X.*ANIM", _head(path), re.DOTALL))


def is_one_image(path: Path, frames: int) -> bool:
    """Return whether a file with this many frames is one image, perhaps animated, and not a stream of PNGs or JPEGs."""
    head = _head(path)
    return bool(_ANIMATED.match(head) or (frames == 1 and head.startswith((b"\x89PNG", _START_OF_IMAGE))))


def require_whole(path: Path) -> None:
    """Raise ValueError, or one of Pillow's exceptions, if the file is not a whole image."""
    with Image.open(path) as image:
        # This tests the checksums and the end marker, which decoding ignores.
        image.verify()
    with Image.open(path) as image:
        for frame in ImageSequence.Iterator(image):
            frame.load()
    content = path.read_bytes()
    find_end = {"PNG": _end_of_png, "GIF": _end_of_gif}.get(image.format or "")
    if find_end and (excess := len(content) - find_end(content)):
        raise ValueError("its end is cut off" if excess < 0 else f"{plural(excess, 'byte')} after its end")
    if image.format in ("JPEG", "MPO") and _is_zeroed_jpeg(content):
        raise ValueError("a stretch of its picture is zeroed")
    tail = len(content.rstrip(b"\0"))
    if image.format in ("WEBP", "AVIF") and _ZEROS.match(content, tail) and _ends_early(content, tail, len(content)):
        raise ValueError("it ends in zeros that are no part of its picture")


def _end_of_png(png: bytes) -> int:
    """Return the offset at which a PNG should end. The offset is past the end of the data if the file is cut off."""
    at, kind = 8, b""
    while kind != b"IEND" and at <= len(png):
        at, kind = at + 12 + int.from_bytes(png[at : at + 4]), png[at + 4 : at + 8]
    return at


def _end_of_gif(gif: bytes) -> int:
    """Return the offset at which a GIF should end. The offset is past the end of the data if the file is cut off."""

    def palette(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    at = 13 + palette(gif[10])
    while at < len(gif) and (block := gif[at : at + 1]) != b";":
        # Decoders skip stray bytes between blocks.
        if block not in (b"!", b","):
            at += 1
            continue
        at += 2 if block == b"!" else 11 + palette(int.from_bytes(gif[at + 9 : at + 10]))
        while at < len(gif) and gif[at]:
            at += 1 + gif[at]
        at += 1
    return at + 1


def _picture(content: bytes) -> list[int] | None:
    """Return a hash of the pixels of each frame, or None if the image cannot be decoded."""
    try:
        with Image.open(io.BytesIO(content)) as image:
            return [hash(frame.tobytes()) for frame in ImageSequence.Iterator(image)]
    except (OSError, RuntimeError, SyntaxError, EOFError, ValueError):
        return None


def _ends_early(content: bytes, zeros: int, end: int) -> bool:
    """Return whether the decoder finishes the picture before it reaches the offset `end`.

    That is so if changing the last bytes before `end` leaves the picture the same, while changing the zeros at the
    offset `zeros` does not.
    """
    picture, last = _picture(content), end - len(_FILLER)
    # For a JPEG, also try leaving the last bytes out. Filler in place of white blocks may decode as "whiter than white"
    # and so change no pixel, whereas blocks that are left out turn grey.
    fillers = (_FILLER, b"") if content.startswith(_START_OF_IMAGE) else (_FILLER,)
    is_end_unread = all(_picture(content[:last] + filler + content[end:]) == picture for filler in fillers)
    return is_end_unread and _picture(content[:zeros] + _FILLER + content[zeros + len(_FILLER) :]) != picture


def _is_zeroed_jpeg(jpeg: bytes) -> bool:
    """Return whether zeros have replaced a JPEG's end, or other data of its picture.

    libjpeg warns of such damage, but Pillow hides the warning.
    """
    start = 2
    # The headers are skipped by their lengths, because one of them may hold a thumbnail with markers of its own.
    while (marker := _MARKER.search(jpeg, start)) and not marker[0].endswith(_START_OF_SCAN):
        start = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
    if (last := jpeg.find(_END_OF_IMAGE, start)) < 0:
        return True
    zeros = max(_ZEROS.finditer(jpeg, start, last), key=lambda run: len(run[0]), default=None)
    if not zeros or not (marker := _MARKER.search(jpeg, zeros.end())):
        return False
    end, scan = marker.start(), jpeg.rfind(_START_OF_SCAN, start, zeros.start())
    header_end = scan + 2 + int.from_bytes(jpeg[scan + 2 : scan + 4])
    # A progressive scan that only adds the last bit of each block's brightness may change no pixel at all.
    adds_last_bit = jpeg[header_end - 3] == 0 and jpeg[header_end - 1] >> 4
    runs_out = _picture(jpeg[:end] + _FILLER + jpeg[end:]) != _picture(jpeg)
    return runs_out or (not adds_last_bit and _ends_early(jpeg, zeros.start(), end))
