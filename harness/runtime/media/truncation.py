"""Checks whether a media file has all the bytes that its container announces.

FFmpeg does not complain about a file that was cut between two packets. Comparing durations does not reveal the cut
either: for AVI, WAV and ASF, FFmpeg shortens the header's duration to fit, and in an MP4, a timecode or subtitle track
stored at the front still spans the full length.
"""

import os
from collections.abc import Callable
from pathlib import Path

_RIFF_PLACEHOLDER = 0x7FFF0000
"""A RIFF size this large means "unknown". Programs that write to a pipe leave such a size."""
_ASF_DATA = bytes.fromhex("3626b2758e66cf11a6d900aa0062ce6c")
"""The GUID of the Data Object in the ASF specification."""
_LONGEST_HEADER = 24
"""The size in bytes of an ASF object's header, which is the longest of the three formats' headers."""
_OGG_HEADER, _OGG_LAST_PAGE = 27, 4
"""The size of an Ogg page's header, and the flag that ends a stream, from RFC 3533."""

Part = tuple[int, bool]
"""The size of a top-level part of a file, such as an MP4 box, and whether the part holds media.

The size includes the part's header. A size of 0 means that the size is unknown.
"""


def _mp4(head: bytes) -> Part:
    size = int.from_bytes(head[:4])
    return int.from_bytes(head[8:16]) if size == 1 else size, head[4:8] == b"mdat"


def _riff(head: bytes) -> Part:
    size = int.from_bytes(head[4:8], "little")
    return 8 + size if head[:4] == b"RIFF" and size < _RIFF_PLACEHOLDER else 0, True


def _asf(head: bytes) -> Part:
    return int.from_bytes(head[16:24], "little"), head[:16] == _ASF_DATA


_READERS: dict[str, Callable[[bytes], Part]] = {"mov": _mp4, "avi": _riff, "wav": _riff, "asf": _asf}
_WAV_SLACK = 8
"""How many bytes a WAV file may lack. Some programs count the 8-byte header twice, or count a pad byte they omit."""


def missing_bytes(path: Path, format_name: str) -> int:
    """Return how many bytes shorter the media file is than its headers say. `format_name` comes from ffprobe."""
    read_part = _READERS.get(format_name.partition(",")[0])
    length, start = path.stat().st_size, 0
    with path.open("rb") as file:
        while read_part and start < length:
            file.seek(start)
            size, holds_media = read_part(file.read(_LONGEST_HEADER))
            if size < 8:
                break
            start += size
            if holds_media and start > length + (_WAV_SLACK if format_name == "wav" else 0):
                return start - length
    return 0


def is_unfinished_ogg(path: Path) -> bool:
    """Return whether the file is an Ogg in which some stream lacks the page that is marked as its last (RFC 3533)."""
    length, has_ended = path.stat().st_size, {}
    with path.open("rb") as file:
        while len(head := file.read(_OGG_HEADER)) == _OGG_HEADER and head.startswith(b"OggS"):
            flags, stream, segments = head[5], head[14:18], head[26]
            sizes = file.read(segments)
            is_whole = len(sizes) == segments and file.seek(sum(sizes), os.SEEK_CUR) <= length
            has_ended[stream] = is_whole and flags & _OGG_LAST_PAGE
    return not all(has_ended.values())


def unannounced_sound(path: Path) -> int:
    """Return how many bytes follow a WAV header whose sizes were never filled in, or 0 for any other file.

    FFmpeg plays those bytes, but stricter programs see an empty recording.
    """
    length = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(12)
        is_unfinished = head[:4] + head[8:] == b"RIFFWAVE" and 8 + int.from_bytes(head[4:8], "little") < length
        while is_unfinished and len(head := file.read(8)) == 8:
            size = int.from_bytes(head[4:], "little")
            if head[:4] == b"data":
                return 0 if size else length - file.tell()
            file.seek(file.tell() + size + size % 2)
    return 0
