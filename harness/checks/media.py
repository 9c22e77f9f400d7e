"""Video and audio files."""

from pathlib import Path

from harness.checks.base import Check, fail_for
from harness.checks.files import judge_each, require_regular
from harness.errors import Failed
from harness.live.context import Context
from harness.media import ffmpeg
from harness.observers.filmstrips import Filmstrips
from harness.output.capture import Captured
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, DURATION, DURATIONS, FLAG, GLOB, WORD
from harness.syntax.variables import Variables
from harness.units import Range, plural

_HEADER_SLACK = 0.25
"""Seconds by which an honest header may exceed the packets: codec delay, and a last frame's length."""


class Media(Check):
    """ffprobe reads each file, every frame decodes, and it holds what its header announces. Its duration is that of
    its packets. Where a header gives no size (FLV, FLAC), it takes `duration` to notice the loss of under 0.25 s.
    """

    media = argument(GLOB)
    duration = option(DURATIONS, "Its length.")
    tolerance = option(DURATION, "For a single `duration`. Default: 50ms.", 0.05)
    codec = option(WORD, "Of the video, or else the audio, as ffprobe names it.")
    pix_fmt = option(WORD, "Its pixel format.")
    width = option(COUNTS, "In pixels.")
    height = option(COUNTS, "In pixels.")
    frames = option(COUNTS, "How many frames decode.")
    audio = option(WORD, "`true`, `false`, or the audio's codec.")
    blank = option(FLAG, "`false`: some frame shows more than one flat colour.")

    def rehearse(self, variables: Variables) -> None:
        variables.programs.update(ffmpeg.PROGRAMS)

    def judge(self, context: Context) -> str:
        paths = self.media.find(context.sandbox.data)
        if not paths:
            raise Failed(f"{context.sandbox.show(str(self.media))} is missing", expected="a media file", actual="none")
        seen: list[str] = []
        judge_each(paths, context, lambda path, name: seen.append(self._judge_one(path, name, context)))
        return seen[0] if len(seen) == 1 else plural(len(seen), "file")

    def _judge_one(self, path: Path, name: str, context: Context) -> str:
        require_regular(path, name)

        def run(argv: list[str]) -> Captured:
            return context.capture(argv, context.clock.patience())

        filmstrips = context.observers.of(Filmstrips)
        found = ffmpeg.decode(run, path, name, filmstrips.make_room(name))
        filmstrips.keep(name, found.seconds)
        video = found.video or {}
        codec = (found.video or found.audio or {}).get("codec_name")
        faults = self._duration_faults(found, name)
        compared: list[tuple[str, str | Range | None, object]] = [
            ("codec", self.codec, codec),
            ("pixel format", self.pix_fmt, video.get("pix_fmt")),
            ("width", self.width, video.get("width")),
            ("height", self.height, video.get("height")),
            ("frame count", self.frames, found.frames),
        ]
        for what, wanted, actual in compared:
            holds = isinstance(actual, int) and actual in wanted if isinstance(wanted, Range) else actual == wanted
            if wanted is not None and not holds:
                faults.append(Failed(f"{name} has {what} {actual}", expected=str(wanted), actual=str(actual)))
        sound = found.audio.get("codec_name", "unknown") if found.audio else None
        if self.audio and self.audio.lower() not in ((sound, "true", "yes") if sound else ("false", "no")):
            faults.append(Failed(f"{name} has {sound or 'no'} audio", expected=f"audio: {self.audio}"))
        if self.blank is not None and self.blank != (not found.video or ffmpeg.is_blank(run, path, name)):
            faults.append(
                Failed(f"{name} is not blank" if self.blank else f"{name} is blank: every frame is one flat colour")
            )
        fail_for(faults)
        return ", ".join(filter(None, [f"{found.seconds:.2f}s", codec, video.get("pix_fmt")]))

    def _duration_faults(self, found: ffmpeg.Decoded, name: str) -> list[Failed]:
        seconds, claimed = found.seconds, found.claimed_seconds
        slack = _HEADER_SLACK + ((found.picture_seconds or 0) / found.frames if found.frames else 0)
        if claimed and claimed > found.ends_at + slack:
            message = f"{name} is cut short: it holds {seconds:.2f}s, although its header claims {claimed:.2f}s"
            return [Failed(message, expected=f"{claimed:.2f}s", actual=f"{seconds:.2f}s")]
        if not (wanted := self.duration):
            return []
        margin = self.tolerance if wanted.low == wanted.high else 0
        expected = f"{wanted.low:.2f}s ± {self.tolerance:g}s" if wanted.low == wanted.high else str(wanted)
        for excess, word in ((seconds - wanted.high, "long"), (wanted.low - seconds, "short")):
            if excess > margin + 1e-6:
                message = f"{name} is {excess:.2f}s too {word}: its duration is {seconds:.2f}s"
                return [Failed(message, expected=expected, actual=f"{seconds:.2f}s")]
        if found.picture_seconds is not None and found.picture_seconds < wanted.low - margin - slack:
            message = f"the picture of {name} stops after {found.picture_seconds:.2f}s; only its sound goes on"
            return [Failed(message, expected=expected, actual=f"{found.picture_seconds:.2f}s")]
        return []
