"""Inspects a media file with FFmpeg. A header may be wrong after a crash, so the file is decoded to its end."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import inf
from pathlib import Path
from statistics import median_low
from typing import Any

from harness.errors import Failed, NoAnswer, Unknown
from harness.runtime.journal.capture import Captured
from harness.runtime.media import truncation
from harness.runtime.media.tracks import MediaTrack
from harness.units import show_size
from harness.wording import clip

FRAMES = 6
"""The number of frames in a filmstrip, the row of small pictures that the report shows for a video."""
PROGRAMS = ("ffprobe", "ffmpeg")
OUTPUT_LIMIT = 256 << 20
"""The most bytes that FFmpeg may print.

FFmpeg prints lines for each frame, which come to about 40 MB for two hours at 30 frames a second.
"""
_LOCAL_ONLY = "file,crypto"
"""The protocols that FFmpeg may use, so that a playlist cannot send it to the network."""
_FLAT_WITHIN = 8
"""A picture is one flat colour if its levels, out of 255, differ by at most this. Lossy codecs add some noise."""
_PREFIXES = re.compile(r"^(\[[^\]]*\] )+")


@dataclass(frozen=True)
class Decoded:
    """The facts about a media file that decoded cleanly. `video` and `audio` are ffprobe's descriptions of streams."""

    video: dict[str, Any] | None
    audio: dict[str, Any] | None
    claimed_seconds: float | None
    begins_at: float
    """The time at which the first packet of video or audio starts."""
    ends_at: float
    """The time at which the last packet of any stream ends. Subtitles count, as they do in a header's duration."""
    seconds: float
    tracks: list[MediaTrack]
    """The timing of each video and audio stream, in the file's order."""
    frames: int
    """The number of video frames that were decoded."""


Run = Callable[[list[str]], Captured]
"""A function that runs a command to its end, or raises `NoAnswer` when time runs out."""


def finish(run: Run, argv: list[str]) -> Captured:
    try:
        done = run(argv)
    except NoAnswer:
        raise Unknown(f"{argv[0]} ran out of time; raise the step's timeout") from None
    if done.status < 0:
        raise Unknown(f"{argv[0]} was killed by signal {-done.status}")
    return done


def source(path: Path) -> Any:
    """Return the file as an ffmpeg-python input that cannot use the network."""
    import ffmpeg

    return ffmpeg.input(f"file:{path}", protocol_whitelist=_LOCAL_ONLY)


def command_line(output: Any, *options: str) -> list[str]:
    argv: list[str] = output.compile(["ffmpeg", "-nostdin", "-v", "error", *options])
    return argv


def complaint(done: Captured, path: Path) -> str:
    """Return FFmpeg's first error message, without its prefixes and the file's path."""
    lines = done.stderr.decode(errors="replace").replace(f"file:{path}: ", "").splitlines()
    lines = [line for line in lines if "[warning]" not in line]
    return clip(_PREFIXES.sub("", lines[0]), 160) if lines else f"status {done.status}"


def decode(run: Run, path: Path, name: str, filmstrip: Path | None) -> Decoded:
    """Decode the whole file and return what it holds. Raise `Failed` if it is damaged.

    `name` is the file's name in messages. If the video decodes cleanly, a picture of a few frames is written to
    `filmstrip`.
    """
    probed = _probe(run, path, "-of", "json", "-show_format", "-show_streams")
    if probed.status and b"and index in the range" in probed.stderr:  # FFmpeg looked for other files instead.
        raise Unknown(f"FFmpeg takes the % in the path of {name} for a series of numbered images; judge a renamed copy")
    if probed.status:
        raise Failed(f"ffprobe cannot read {name}: {complaint(probed, path)}")
    header = json.loads(probed.stdout.decode(errors="replace"))
    streams = [
        stream
        for stream in header.get("streams", [])
        if stream.get("codec_type") in ("video", "audio") and not stream.get("disposition", {}).get("attached_pic")
    ]
    if not streams:
        raise Failed(f"{name} has no video or audio")
    is_guess = b"Estimating duration" in probed.stderr  # A raw stream has no header that states a duration.
    claim = None if is_guess else header.get("format", {}).get("duration")
    claimed = float(claim) if claim else None
    claims = f", although its header claims {claimed:.2f}s" if claimed else ""

    if unheard := truncation.unannounced_sound(path):
        raise Failed(f"{name} is unfinished: its header announces no sound, although {unheard:,} bytes follow")
    if truncation.is_unfinished_ogg(path):
        raise Failed(f"{name} is cut short: it lacks the page that ends an Ogg stream")
    if missing := truncation.missing_bytes(path, header.get("format", {}).get("format_name", "")):
        # Only MP4 and MOV headers state the duration. For the other formats, FFmpeg estimates it from what is left.
        is_stated = header["format"]["format_name"].startswith("mov")
        raise Failed(f"{name} is cut short by {show_size(missing)}{claims if is_stated else ''}")

    video, audio = (next((each for each in streams if each["codec_type"] == kind), None) for kind in ("video", "audio"))
    packets = _packets(run, path, header["streams"])
    if header["format"]["format_name"].startswith("mov"):
        packets |= {
            each["index"]: _without_decoding_times(packets[each["index"]])
            for each in streams
            if each.get("has_b_frames") and each["index"] in packets
        }
    begins = min((packets[each["index"]][0][0] for each in streams if each["index"] in packets), default=0)
    tracks = [MediaTrack.of(each, packets.get(each["index"], []), begins) for each in streams]
    seconds = max(track.end for track in tracks)

    # Without -xerror, FFmpeg exits 0 on a truncated file. Even with it, some damage is only logged.
    every_stream = source(path).output("-", f="null")
    argv = command_line(every_stream, "-xerror", "-progress", "pipe:1")
    argv[-1:-1] = [word for stream in streams for word in ("-map", f"0:{stream['index']}")]
    # If decoding with the filmstrip fails, decode again without it, so that the filmstrip cannot cause a FAIL.
    decoded = _decode_with_filmstrip(run, argv, filmstrip, video, seconds) if video and filmstrip and seconds else None
    decoded = decoded or finish(run, argv)
    if b"Decoder (codec" in decoded.stderr or b"no decoder found" in decoded.stderr:
        raise Unknown(f"this FFmpeg cannot decode {name}: {complaint(decoded, path)}")
    if not _is_clean(decoded):
        raise Failed(f"{name} does not decode to its end{claims}: {complaint(decoded, path)}")
    frames = int(([0, *re.findall(rb"^frame=(\d+)", decoded.stdout, re.MULTILINE)])[-1])
    if not any(each["index"] in packets for each in streams) or (video and not frames):
        raise Failed(f"{name} holds no frame{claims}")
    ends_at = max(end for spans in packets.values() for _, end in spans)
    return Decoded(video, audio, claimed, begins, ends_at, seconds, tracks, frames)


def _probe(run: Run, path: Path, *options: str) -> Captured:
    return finish(run, ["ffprobe", "-v", "level+warning", "-protocol_whitelist", _LOCAL_ONLY, *options, f"file:{path}"])


def _is_clean(decoded: Captured) -> bool:
    complaints = [line for line in decoded.stderr.splitlines() if line.strip() and not line.startswith(b"[null @")]
    return not decoded.status and all(b"Last message repeated" in line for line in complaints)


def _decode_with_filmstrip(
    run: Run, argv: list[str], picture: Path, video: dict[str, Any], seconds: float
) -> Captured | None:
    """Run the decoding command with the filmstrip as a second output. Return None if FFmpeg reported any error."""
    filters = [
        f"fps={FRAMES / seconds:.9f}:round=up:eof_action=pass",
        f"select=lt(n\\,{FRAMES})",
        "scale=240:240:force_original_aspect_ratio=decrease",
        f"tile={FRAMES}x1:padding=4:color=gray",
    ]
    second = ["-map", f"0:{video['index']}", "-vf", ",".join(filters), "-q:v", "4", "-f", "mjpeg", f"file:{picture}"]
    decoded = finish(run, [*argv, *second])
    if _is_clean(decoded):
        return decoded
    picture.unlink(missing_ok=True)
    return None


def _packets(run: Run, path: Path, streams: list[dict[str, Any]]) -> dict[int, list[tuple[float, float]]]:
    """Return the start and end time of each packet, in order, by stream.

    This is the only way to learn the duration of a recording that was cut off before its header was written.
    """
    entries = "packet=stream_index,pts,dts,duration,flags"
    listing = _probe(run, path, "-of", "csv=p=0", "-show_entries", entries)
    ticks = {each["index"]: float(Fraction(each["time_base"])) for each in streams if each["time_base"] != "0/0"}
    spans: dict[int, list[tuple[float, float]]] = {}
    for row in (line.split(",") for line in listing.lines):
        if len(row) < 5 or int(row[0]) not in ticks or "D" in row[4]:  # D marks a packet that is not played.
            continue
        index, length = int(row[0]), 0 if row[3] == "N/A" else int(row[3])
        earlier = spans.setdefault(index, [])
        last = earlier[-1][1] if earlier else 0.0
        stamp = next((int(each) * ticks[index] for each in row[1:3] if each != "N/A"), last)
        earlier.append((max(stamp, 0), max(stamp + length * ticks[index], 0)))
    return {index: sorted(each) for index, each in spans.items()}


def _without_decoding_times(packets: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Limit each packet of an MP4 with reordered frames to the usual time between two frames.

    From FFmpeg 8 on, the duration of such a packet is the time until the next packet is decoded, and not how long the
    frame is shown. Without this limit, a pause in the video could be added to a frame that comes after the pause.
    """
    usual = median_low([following - start for (start, _), (following, _) in pairwise(packets)] or [inf])
    return [(start, min(end, start + usual)) for start, end in packets]


def is_blank(run: Run, path: Path, name: str) -> bool:
    """Return whether every frame of the video is one flat colour."""
    stats = source(path)["v:0"].filter("scale", 320, 180).filter("format", "yuv420p").filter("signalstats")
    for plane in "YUV":
        for end in ("MIN", "MAX"):
            stats = stats.filter("metadata", mode="print", key=f"lavfi.signalstats.{plane}{end}", file="-", direct=1)
    # Measuring is slow, and the first frames of a long recording usually settle the question.
    for limit in ({"vframes": 300}, {}):
        done = finish(run, command_line(stats.output("-", f="null", **limit)))
        levels = [int(level) for level in re.findall(rb"signalstats\.\w+=(\d+)", done.stdout)]
        if done.status or not levels:
            raise Unknown(f"cannot measure the pictures of {name}: {complaint(done, path)}")
        if any(high - low > _FLAT_WITHIN for low, high in zip(levels[::2], levels[1::2], strict=False)):
            return False
    return True
