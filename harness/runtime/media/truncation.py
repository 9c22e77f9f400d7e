"""Whether a media file has all the bytes that its container announces.

FFmpeg reads one that is cut between two packets without complaint. For AVI, WAV and ASF it even shortens the header's
duration to fit, and in an MP4 a timecode or subtitle track at the front still spans the whole.
"""

from collections.abc import Callable
from pathlib import Path

_RIFF_PLACEHOLDER = 0x7FFF0000
"""A writer that cannot seek back leaves a size above this."""
_ASF_DATA = bytes.fromhex("3626b2758e66cf11a6d900aa0062ce6c")
_LONGEST_HEADER = 24

Part = tuple[int, bool]
"""The size of a top-level part, its header included or 0 if unstated, and whether it holds media."""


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
"""Some writers count the header twice, or a pad byte that they leave out."""


def missing_bytes(path: Path, format_name: str) -> int:
    """`format_name` is ffprobe's."""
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


def unannounced_sound(path: Path) -> int:
    """The bytes after a WAV header whose sizes were never filled in. FFmpeg plays them; stricter readers find none."""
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
