"""`frozen`, `black` and `silent`, on recordings with a planted fault and on their sound twins."""

import random

import pytest
from PIL import Image, ImageDraw

MAKE = """
make() { ffmpeg -v error -f lavfi -i testsrc=d=4:s=160x90:r=10 "$@"; }
black() { echo "drawbox=t=fill:c=black:enable='$1'"; }
"""


def test_a_stretch_is_reported_with_its_start_and_length(harness):
    harness.expect(
        MAKE
        + """
make -f lavfi -i sine=d=4 -vf $(black 'gte(t,1)') -af "volume=0:enable='between(t,1,3)'" -c:a pcm_s16le dead.mkv
make -vf "$(black 'between(t,1,1.05)'),select='not(between(t,1.05,2.95))'" held.mkv
make -vf $(black 'between(t,1,2.95)') -output_ts_offset 100 offset.ts
ffmpeg -v error -f lavfi -i color=black:d=1:s=320x240:r=2 -vf drawbox=101:101:24:24:white:fill pointer.mp4
ffmpeg -v error -f lavfi -i aevalsrc=0.1:d=2 level.wav
""",
        {
            "{media: dead.mkv, frozen: 2.9s, black: 2.9s, silent: 1.8s}": (
                r"fail: dead.mkv is frozen for 3.00s, from 1.00s to its end; dead.mkv is black for 3.00s, from 1.00s to"
                r" its end; dead.mkv is silent for (1\.9|2\.0)\ds, from 1\.0\ds$"
            ),
            "{media: dead.mkv, frozen: 3s, black: 3s, silent: 2.1s}": "pass",
            "{not: {media: dead.mkv, black: 3s}}": "fail: dead.mkv is never black for more than 3s, and should be",
            "{media: held.mkv, gap: 3s, black: 1s}": "fail: held.mkv is black for 2.00s, from 1.00s$",
            "{media: offset.ts, black: 1s}": "fail: offset.ts is black for 2.00s, from 1.00s$",
            "{media: pointer.mp4, black: 0s}": "fail: pointer.mp4 is black for 1.00s",
            "{media: level.wav, silent: 1s}": "fail: level.wav is silent for 1.9",
            "{media: level.wav, black: 1s}": "fail: level.wav has no picture, which `black` needs",
        },
    )


def test_the_stretch_is_marked_on_the_filmstrip(harness):
    make = "ffmpeg -v error -f lavfi -i testsrc=d=6:s=160x90:r=5 -vf \"drawbox=t=fill:enable='gte(t,2)*lt(t,5)'\" a.mp4"
    outcome = harness.run(f"steps:\n- shell: |\n    {make}\n- expect: {{media: a.mp4, black: 1s}}").ends(1)
    (attached,) = (each for each in outcome.scenario["attachments"] if each["kind"] == "filmstrip")
    assert attached["title"].endswith("black for 3.00s, from 2.00s")
    with Image.open(outcome.run_folder / attached["path"]) as strip:
        middles = [(2 * frame + 1) * strip.width // 12 for frame in range(6)]
        is_red = [strip.getpixel((x, strip.height - 25))[1] < 50 for x in middles]
        is_black = [max(strip.getpixel((x - 60, 20))) < 30 for x in middles]
    assert is_red == is_black == [False, False, True, True, True, False]


@pytest.mark.thorough
def test_small_and_faint_changes_count_and_the_noise_of_a_codec_does_not(harness):
    letters = random.Random(1)
    page, terminal = Image.new("RGB", (1280, 720), "white"), Image.new("RGB", (1280, 720))
    for top in range(0, 720, 18):
        ImageDraw.Draw(page).text((5, top), "".join(letters.choices("abcdefgh ", k=120)), "black", font_size=13)
    ImageDraw.Draw(terminal).text((5, 5), "user@host:~$ make install", "gray", font_size=13)
    pointer = Image.new("RGBA", (12, 19))
    ImageDraw.Draw(pointer).polygon([(0, 0), (0, 16), (4, 13), (7, 18), (9, 17), (7, 12), (11, 11)], "white", "black")
    off, dark = Image.new("RGB", page.size), page.point(lambda level: (255 - level) // 3)
    for name, picture in {"page": page, "terminal": terminal, "pointer": pointer, "off": off, "dark": dark}.items():
        picture.save(harness.folder / f"{name}.png")
    harness.expect(
        MAKE
        + f"cp {harness.folder}/*.png ."
        + """
record() { ffmpeg -v error -r 10 -i $1.png -i pointer.png -filter_complex "[0]tpad=stop=29:stop_mode=clone$2" \
  -pix_fmt yuv420p -g 10 $3; }
fast='-preset ultrafast'
for still in page dark; do
  record $still '' "-preset veryfast -tune zerolatency -b:v 500k still.$still.mp4"
  record $still '' "-c:v libvpx -deadline realtime -cpu-used 8 -b:v 800k still.$still.webm"
  record $still '' still.$still.avi
done
record page '[a];[a][1]overlay=1000+2*n:600' "$fast alive.pointer.mp4"
record page ",drawbox=1001:601:1:15:black:fill:enable='mod(floor(n/5),2)'" "$fast alive.caret.mp4"
record terminal '[a];[a][1]overlay=0:100+2*n' "$fast alive.terminal.mp4"
make -vf lutrgb=val/8:val/8:val/8 dim.mp4
ffmpeg -v error -f lavfi -i color=gray:d=3:s=160x90 -vf "geq=lum='60+N':cb=128:cr=128" alive.fade.mp4
record terminal '' "$fast terminal.mp4"
record off '[a];[a][1]overlay=20*n:10*n' "$fast off.mp4"
make -t 2 big.ts; make -t 2 -s 80x44 -vf $(black 1) -output_ts_offset 2.2 small.ts; cat big.ts small.ts > resized.ts
ffmpeg -v error -i resized.ts -c copy resized.mkv
make -frames:v 1 one.mp4
""",
        {
            "{not: {media: still.page.*, frozen: 2.5s}}": "pass",
            **{f"{{media: still.dark.{kind}, frozen: 2.5s}}": "fail|unknown" for kind in ("mp4", "webm", "avi")},
            "{media: dim.mp4, black: 0s}": "pass",
            "{media: dim.mp4, frozen: 2s}": "unknown: cannot tell whether dim.mp4 is frozen: it is dark",
            "{media: alive.*, frozen: 1s, black: 0s}": "pass",
            "{media: terminal.mp4, black: 0s}": "pass",
            "{media: off.mp4, frozen: 1s, black: 1s}": "fail: off.mp4 is black for 3.00s, from 0.00s to its end$",
            "{media: resized.mkv, black: 1s, frozen: 1s}": "fail: .* frozen for 2.00s.* black for 2.00s",
            "{media: one.mp4, frozen: 1s, black: 1s}": "pass",
        },
    )


@pytest.mark.thorough
def test_a_recording_of_two_hours(harness):
    harness.write(
        "make.sh",
        """
make() { ffmpeg -v error -f lavfi -i testsrc=d=60:s=64x36:r=5 -f lavfi -i sine=d=60:r=8000 -c:a pcm_s16le "$@"; }
make alive.mkv; make -vf drawbox=t=fill -af volume=0 dead.mkv
for minute in $(seq 0 119); do [ $minute = 100 ] && echo file dead.mkv || echo file alive.mkv; done > list
ffmpeg -v error -f concat -i list -c copy long.mkv
""",
    )
    check = "{media: long.mkv, duration: 2h, frozen: 5s, black: 5s, silent: 5s, blank: false}"
    outcome = harness.run(f"{{timeout: 5m, steps: [run: sh $here/make.sh, expect: {check}]}}").ends(1)
    (failure,) = outcome.scenario["failures"]
    assert failure["message"].count("s, from 1:40:00") == 3 and failure["message"].count("long.mkv") == 3
