"""The media check, on files that FFmpeg wrote."""

import subprocess

import pytest
from PIL import Image
from support import program

MAKE = """
make() { ffmpeg -v error -f lavfi -i testsrc=d=3:s=160x90:r=10 "$@"; }
half() { head -c $(($(wc -c < $1) / 2)) $1 > cut.$1; }
"""


def test_what_a_video_is(harness):
    program("ffmpeg")
    harness.expect(
        MAKE
        + """
make -pix_fmt yuv420p './a: b.mp4'
make -f lavfi -i sine=d=3 -pix_fmt yuv420p sound.mp4
make -f lavfi -i sine=d=5 early.mp4
ffmpeg -v error -f lavfi -i color=0x0a0a0b:d=1:s=160x90 black.mp4
printf '1\\n00:00:00,000 --> 00:00:05,000\\nhello\\n' > s.srt; make -i s.srt subtitled.mkv
""",
        {
            "{media: 'a: *', duration: 3s, codec: h264, pix_fmt: yuv420p, width: 160, height: 90, frames: 30,"
            " audio: false, blank: false}": "pass",
            "{media: subtitled.mkv, duration: 3s}": "pass",
            "{media: sound.mp4, duration: 3s, audio: aac}": "pass",
            "{media: 'a: *', duration: 2.54s, codec: vp9, frames: 31.., audio: true}": (
                "fail: .* is 0.46s too long.*has codec h264.*frame count 30.*has no audio"
            ),
            "{media: black.mp4, duration: 2s..3s, blank: false}": "fail: .*1.00s too short.*is blank",
            "{media: early.mp4, duration: 5s}": "fail: the picture of early.mp4 stops after 3.00s",
            "{media: nope.mp4}": "fail: nope.mp4 is missing",
        },
    )


def test_a_cut_file_fails_whatever_its_header_claims(harness):
    harness.expect(
        MAKE
        + """
make -g 1 -movflags +faststart fast.mp4; half fast.mp4; make plain.mp4; half plain.mp4; make -g 1 a.mkv; half a.mkv
make -f matroska - > live.mkv; echo text > text.mp4
ffmpeg -v error -f lavfi -i sine=d=3 a.mp3; half a.mp3
test "$(ffprobe -v error -show_entries format=duration -of csv=p=0 cut.fast.mp4)" = 3.000000
at=$(ffprobe -v error -show_entries packet=pos -of csv=p=0 fast.mp4 | sed -n 16p | tr -d ,)
head -c $at fast.mp4 > between-frames.mp4
make -g 1 -timecode 00:00:00:00 -movflags +faststart timecode.mov
at=$(ffprobe -v error -select_streams v -show_entries packet=pos -of csv=p=0 timecode.mov | sed -n 16p | tr -d ,)
head -c $at timecode.mov > cut.timecode.mov
head -c $(ffprobe -v error -show_entries packet=pos -of csv=p=0 fast.mp4 | sed -n 30p | tr -d ,) fast.mp4 > last.mp4
""",
        {
            "{media: cut.fast.mp4, duration: 3s}": "fail: .*although its header claims 3.00s",
            "{media: between-frames.mp4}": "fail: .*although its header claims 3.00s",
            "{media: cut.timecode.mov}": "fail: .*although its header claims 3.00s",
            "{media: last.mp4}": "fail: last.mp4 is cut short by ",
            "{media: cut.plain.mp4}": "fail: ffprobe cannot read .*moov atom",
            "{media: cut.a.mkv}": "fail: .*although its header claims 3.00s",
            "{media: cut.a.mp3}": "fail: .*although its header claims 3.0",
            "{media: text.mp4}": "fail: ffprobe cannot read",
            "{media: live.mkv, duration: 3s}": "pass",
            "{media: a.mp3, duration: 3s, codec: mp3}": "pass",
        },
    )


def test_a_cut_between_packets_fails_where_ffmpeg_shortens_the_duration_to_fit(harness):
    harness.expect(
        MAKE
        + """
make -g 1 a.avi; make -g 1 a.wmv; ffmpeg -v error -f lavfi -i sine=d=3 a.wav
for f in a.avi a.wmv a.wav; do
  head -c $(ffprobe -v error -show_entries packet=pos -of csv=p=0 $f | sed -n 16p | tr -d ,) $f > cut.$f
done
make -f asf - > piped.wmv; ffmpeg -v error -f lavfi -i sine=d=3 -f wav - > piped.wav
""",
        {
            **{f"{{media: cut.a.{kind}}}": "fail: .* is cut short by " for kind in ("avi", "wmv", "wav")},
            "{media: a.*}": "pass",
            "{media: piped.wmv}": "pass",
            "{media: piped.wav}": "fail: piped.wav does not decode",
        },
    )


def test_an_ogg_needs_its_last_page(harness):
    harness.expect(
        MAKE
        + """
ffmpeg -v error -f lavfi -i sine=d=3 -c:a flac a.ogg; half a.ogg
head -c $(($(wc -c < a.ogg) - 1)) a.ogg > byte.ogg
at=$(ffprobe -v error -show_entries packet=pos -of csv=p=0 a.ogg | tr -d , | sort -n | tail -1)
head -c $at a.ogg > page.ogg
""",
        {
            "{media: a.ogg, duration: 3s}": "pass",
            **{f"{{media: {name}.ogg}}": "fail: .* is cut short: it lacks" for name in ("cut.a", "byte", "page")},
        },
    )


def test_a_pause_in_reordered_frames_does_not_lengthen_the_video(harness):
    harness.expect(
        MAKE
        + """
for end in 2.5 2.75 2.85; do
  make -vf "select='not(between(t,0.5,$end))'" $end.mkv
  ffmpeg -v error -i $end.mkv -c copy $end.mp4
done
""",
        {
            "{media: '*.mp4', duration: 3s, gap: 3s}": "pass",
            "{media: 2.5.mp4, duration: 4.9s, gap: 3s}": "fail: .*short",
        },
    )


@pytest.mark.thorough
def test_a_damaged_image_fails_on_every_ffmpeg(harness):
    with Image.effect_mandelbrot((320, 240), (-2, -1, 1, 1), 99).convert("RGB") as picture:
        picture.save(harness.folder / "whole.webp")
        picture.save(harness.folder / "animated.webp", save_all=True, append_images=[picture.rotate(90)])
    harness.expect(
        MAKE
        + f"cp {harness.folder}/*.webp ."
        + """
for kind in png jpg; do make -frames:v 1 whole.$kind; done
make whole.gif; make whole.apng; make -f image2pipe -c:v png stream.pngs
for f in whole.* animated.webp; do half $f; cp cut.$f tail.$f; truncate -r $f tail.$f; done
for kind in png jpg gif; do
  cp whole.$kind middle.$kind
  dd if=/dev/zero of=middle.$kind bs=1 count=512 seek=$(wc -c < cut.whole.$kind) conv=notrunc
done
""",
        {
            "{media: 'whole.*'}": "pass",
            "{media: stream.pngs, frames: 30}": "pass",
            "{media: animated.webp}": "pass|unknown: this FFmpeg cannot decode animated.webp, an animated WebP",
            **{f"{{not: {{media: '{damage}.*'}}}}": "pass" for damage in ("cut", "tail", "middle")},
        },
    )


def test_a_sound_image_that_ffmpeg_takes_for_a_series_does_not_fail(harness):
    Image.new("RGB", (8, 8)).save(harness.folder / "my%20doc.jpg")
    outcome = harness.run("steps: [expect: {media: $here/my%20doc.jpg}]")
    reads_the_name = subprocess.run(["ffprobe", "-v", "quiet", harness.folder / "my%20doc.jpg"]).returncode == 0
    outcome.ends(*(0, "mjpeg") if reads_the_name else (3, "series of numbered images"))  # FFmpeg 8 reads it.
