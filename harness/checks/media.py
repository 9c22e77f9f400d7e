"""The `media` check tests video and audio files with FFmpeg."""

from collections.abc import Hashable
from datetime import timedelta
from functools import partial
from pathlib import Path

from harness.checks.base import Check, fail_for
from harness.checks.files import judge_each, refute_each, require_regular
from harness.checks.formats import parser_errors
from harness.errors import Failed, Unknown
from harness.runtime.context import Context
from harness.runtime.journal.capture import Captured
from harness.runtime.media import ffmpeg, images, marking, stretches
from harness.runtime.media.tracks import MediaTrack
from harness.runtime.observers.filmstrips import Filmstrips
from harness.runtime.time_limit import within_deadline
from harness.syntax.forms import option
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, DURATION, DURATIONS, FLAG, GLOB, NAME, WORD
from harness.syntax.variables import Variables
from harness.units import Range, show_duration
from harness.wording import plural

_HEADER_SLACK = 0.25
"""An intact file's header may claim this many seconds more than its packets hold (codec delay, the last frame)."""
_LEAST_HOLE, _HOLE_IN_PACKETS = 0.5, 5
_ROUNDING = 1e-6
_ABOUT_CONTENT = ("duration", "codec", "pix_fmt", "width", "height", "frames", "audio", "blank", *stretches.KINDS)


class Media(Check):
    """Passes if ffprobe can read each file, every frame decodes, and the file holds what its header announces.

    The duration is measured from the packets. If a header gives no size (FLV, FLAC), a loss of less than 0.25 s is
    noticed only with `duration`.

    For `frozen`, `black` and `silent`, a stream that starts late counts as dead until then, and a file without that
    stream fails. Each of them decodes the file again, so raise `timeout` for a long recording. `frozen` needs a GPL
    build of FFmpeg, and is UNKNOWN if a very dark picture changes no more than noise could.

    Zeros cannot be told from content in BMP, uncompressed TIFF or WAV, and are missed at the end of a raw MJPEG stream.
    """

    only_reads_files = True

    media = argument(GLOB)
    duration = option(DURATIONS, "The length of the file, and of each video and audio stream in it.")
    gap = option(
        DURATION,
        "The longest that a stream may pause, as a screen recording's may. Default: 500ms, or five frames if that is "
        "more. At a varying frame rate, a pause counts only with `duration` or `gap`.",
    )
    tolerance = option(
        DURATION, "How far the length may differ from a `duration` that is not a range. Default: 50ms.", 0.05
    )
    codec = option(WORD, "The video codec, or the audio codec if there is no video, as ffprobe names it.")
    pix_fmt = option(WORD, "The video's pixel format.")
    width = option(COUNTS, "The video's width in pixels.")
    height = option(COUNTS, "The video's height in pixels.")
    frames = option(COUNTS, "How many frames decode.")
    audio = option(NAME, "`true`, `false`, or the audio's codec.")
    blank = option(FLAG, "With `false`, some frame must show more than one flat colour. With `true`, none may.")
    frozen = option(DURATION, "The longest that the picture may stand still. A moving pointer or caret is a change.")
    black = option(DURATION, "The longest that the picture may be all black, apart from a mouse pointer.")
    silent = option(DURATION, "The longest that each audio stream may stay below -60 dB, or be missing.")

    ignores = (
        Ignored(
            "tolerance",
            when=lambda check: not check.duration or check.duration.low != check.duration.high,
            why="`tolerance` goes with a single `duration`",
        ),
    )

    def rehearse(self, variables: Variables) -> None:
        variables.programs.update(ffmpeg.PROGRAMS)

    def judge(self, context: Context) -> str:
        seen: list[str] = []
        judge_each(self._find(context), context, lambda path, name: seen.append(self._judge_one(path, name, context)))
        return seen[0] if len(seen) == 1 else plural(len(seen), "file")

    def refute(self, context: Context, title: str) -> str:
        asked = [key for key in _ABOUT_CONTENT if getattr(self, key) is not None]
        if not asked:
            paths = self.media.find(context.sandbox.data)
            return refute_each(paths, context, partial(self._judge_one, context=context), title)

        def refute_one(path: Path, name: str) -> None:
            _, faults = self._examine(path, name, context)
            held = [key for key in asked if key not in faults]
            context.observers.of(Filmstrips).blame(
                self._filmstrip_key(name), is_at_fault=bool(held or "whole" in faults)
            )
            fail_for([faults["whole"]] if "whole" in faults else [])
            if held:
                key = held[0]
                if key in stretches.KINDS:
                    message = f"{name} is never {key} for more than {show_duration(getattr(self, key))}, and should be"
                    raise Failed(message, expected="that it fails")
                raise Failed(f"{name} has that {key}, and should not", expected="that it fails")

        paths = self._find(context)
        judge_each(paths, context, refute_one)
        return f"of none of {plural(len(paths), 'file')}"

    def _find(self, context: Context) -> list[Path]:
        if not (paths := self.media.find(context.sandbox.data)):
            raise Failed(f"{context.sandbox.show(str(self.media))} is missing", expected="a media file", actual="none")
        return paths

    def _judge_one(self, path: Path, name: str, context: Context) -> str:
        seen, faults = self._examine(path, name, context)
        context.observers.of(Filmstrips).blame(self._filmstrip_key(name), is_at_fault=bool(faults))
        fail_for(list(faults.values()))
        return seen

    def _filmstrip_key(self, name: str) -> Hashable:
        """Return the key under which the video's filmstrip is kept for the report.

        The key includes `frozen`, `black` and `silent`, because those options draw marks on the filmstrip. Otherwise a
        check without them would replace a marked filmstrip with a plain one.
        """
        return name, self.frozen, self.black, self.silent

    def _examine(self, path: Path, name: str, context: Context) -> tuple[str, dict[str, Failed]]:
        """Decode a file. Return a short description of the file, and its failures by the name of their option."""
        require_regular(path, name)

        def run(argv: list[str]) -> Captured:
            return context.capture(argv, context.clock.patience(), ffmpeg.OUTPUT_LIMIT)

        filmstrips = context.observers.of(Filmstrips)
        filmstrip = filmstrips.make_room(self._filmstrip_key(name))
        found = _decode(run, path, name, filmstrip, context)
        faults, marks = self._stretches(run, path, name, found)
        if marks and filmstrip and filmstrip.exists() and filmstrip.stat().st_size:
            marking.mark(filmstrip, found.seconds, marks)
        filmstrips.keep(self._filmstrip_key(name), name, found.seconds, marks)
        video = found.video or {}
        codec = (found.video or found.audio or {}).get("codec_name")
        if damage := _truncation(found, name) or self._hole(found, name):
            faults["whole"] = damage
        elif self.duration and (fault := self._length(found, name, self.duration)):
            faults["duration"] = fault
        compared: list[tuple[str, str, object]] = [
            ("codec", "codec", codec),
            ("pix_fmt", "pixel format", video.get("pix_fmt")),
            ("width", "width", video.get("width")),
            ("height", "height", video.get("height")),
            ("frames", "frame count", found.frames),
        ]
        for key, what, actual in compared:
            wanted = getattr(self, key)
            holds = isinstance(actual, int) and actual in wanted if isinstance(wanted, Range) else actual == wanted
            if wanted is not None and not holds:
                faults[key] = Failed(f"{name} has {what} {actual}", expected=str(wanted), actual=str(actual))
        sound = found.audio.get("codec_name", "unknown") if found.audio else None
        if self.audio and self.audio.lower() not in ((sound, "true", "yes") if sound else ("false", "no")):
            faults["audio"] = Failed(f"{name} has {sound or 'no'} audio", expected=f"audio: {self.audio}")
        if self.blank is not None and self.blank != (not found.video or ffmpeg.is_blank(run, path, name)):
            faults["blank"] = Failed(
                f"{name} is not blank" if self.blank else f"{name} is blank: every frame is one flat colour"
            )
        return ", ".join(filter(None, [f"{found.seconds:.2f}s", codec, video.get("pix_fmt")])), faults

    def _stretches(
        self, run: ffmpeg.Run, path: Path, name: str, found: ffmpeg.Decoded
    ) -> tuple[dict[str, Failed], dict[str, stretches.Stretch]]:
        """Judge the options `frozen`, `black` and `silent`.

        Return the failures by the name of their option, and the stretches that were too long by their label on the
        filmstrip.
        """
        faults, marks = {}, {}
        for kind in stretches.KINDS:
            if (allowed := getattr(self, kind)) is None:
                continue
            part = "sound" if kind == "silent" else "picture"
            tracks = [track for track in found.tracks if track.is_picture == (part == "picture")]
            if not tracks:
                faults["whole"] = Failed(f"{name} has no {part}, which `{kind}` needs")
            each = (stretches.too_long(run, path, name, found, track, kind, allowed) for track in tracks)
            if stretch := next(filter(None, each), None):
                to_end = " to its end" if stretch.end >= found.seconds else ""
                label = f"{kind} for {stretch.seconds:.2f}s, from {_position(stretch.start)}{to_end}"
                marks[label] = stretch
                expected = f"{kind} for at most {show_duration(allowed)}"
                faults[kind] = Failed(f"{name} is {label}", expected=expected, actual=f"{stretch.seconds:.2f}s")
        return faults, marks

    def _hole(self, found: ffmpeg.Decoded, name: str) -> Failed | None:
        """Return a failure if a stream pauses for longer than is allowed."""
        for track in found.tracks:
            gap = track.longest
            allowed = max(_LEAST_HOLE, _HOLE_IN_PACKETS * track.usual) if self.gap is None else self.gap
            # At a varying frame rate a pause may be intended, so it counts only if `duration` or `gap` is given.
            counts = track.is_steady or self.duration or self.gap is not None
            if counts and gap.seconds > allowed + _ROUNDING:
                return Failed(
                    f"{_part(track, name)} has a hole of {gap.seconds:.2f}s at {gap.at:.2f}s; if it may, allow a gap",
                    expected=f"no gap over {allowed:.2f}s",
                    actual=f"{gap.seconds:.2f}s",
                )
        return None

    def _length(self, found: ffmpeg.Decoded, name: str, wanted: Range) -> Failed | None:
        """Return a failure if the file, or one of its streams, does not have the wanted duration."""
        seconds, is_single = found.seconds, wanted.low == wanted.high
        margin = self.tolerance if is_single else 0
        expected = f"{wanted.low:.2f}s ± {self.tolerance:g}s" if is_single else str(wanted)
        for excess, word in ((seconds - wanted.high, "long"), (wanted.low - seconds, "short")):
            if excess > margin + _ROUNDING:
                message = f"{name} is {excess:.2f}s too {word}: its duration is {seconds:.2f}s"
                return Failed(message, expected=expected, actual=f"{seconds:.2f}s")
        for track in found.tracks:
            if (length := track.end - track.start) < wanted.low - margin - max(_slack(found), self.gap or 0):
                is_late = track.start > seconds - track.end
                what = f"begins only after {track.start:.2f}s" if is_late else f"stops after {track.end:.2f}s"
                message = f"{_part(track, name)} {what}, although the file lasts {seconds:.2f}s"
                return Failed(message, expected=expected, actual=f"{length:.2f}s")
        return None


def _decode(run: ffmpeg.Run, path: Path, name: str, filmstrip: Path | None, context: Context) -> ffmpeg.Decoded:
    """Decode a file with FFmpeg. Decode an image with Pillow too, as FFmpeg's versions differ on damaged images."""

    def require_whole_image() -> None:
        with within_deadline(context.clock, f"decoding {name}"), parser_errors(name, "image", ()):
            images.require_whole(path)

    try:
        found = ffmpeg.decode(run, path, name, filmstrip)
    except Failed:
        if not images.is_animated_webp(path):
            raise
        require_whole_image()
        raise Unknown(f"this FFmpeg cannot decode {name}, an animated WebP; use `file` with `parses: image`") from None
    if images.is_one_image(path, found.frames):
        require_whole_image()
    return found


def _part(track: MediaTrack, name: str) -> str:
    return f"the {'picture' if track.is_picture else 'sound'} of {name}"


def _position(seconds: float) -> str:
    """Return a time in a recording. After the first minute, it is written as a player shows it, such as `1:02:03`."""
    return f"{seconds:.2f}s" if seconds < 60 else str(timedelta(seconds=int(seconds)))


def _slack(found: ffmpeg.Decoded) -> float:
    return _HEADER_SLACK + next((track.end / found.frames for track in found.tracks if track.is_picture), 0)


def _truncation(found: ffmpeg.Decoded, name: str) -> Failed | None:
    """Return a failure if the file holds less than its header claims."""
    seconds, claimed = found.seconds, found.claimed_seconds
    if claimed and claimed > found.ends_at + _slack(found):
        message = f"{name} is cut short: it holds {seconds:.2f}s, although its header claims {claimed:.2f}s"
        return Failed(message, expected=f"{claimed:.2f}s", actual=f"{seconds:.2f}s")
    return None
