- setup:
    - shell: |
        hole='select=not(between(t\,0.5\,3.5))'
        ffmpeg -v error -f lavfi -i testsrc=d=4:s=32x32:r=10 -f lavfi -i sine=d=4:r=8000 -f lavfi -i sine=d=0.5:r=8000 \
          -map 0 -map 1 whole.mkv -map 0 -map 1 -map 2 mute.mp4 \
          -map 0 -vf "$hole" hole.mkv \
          -map 0 -map 1 -af "a$hole" -c:a pcm_s16le silence.mkv -map 0 -map 2 -af asetpts=PTS+3.5/TB -c:a pcm_s16le late.mkv
        ffmpeg -v error -i hole.mkv -c copy -video_track_timescale 1000 held.mp4
        ffmpeg -v error -f lavfi -i testsrc -frames:v 1 zeros.jpg; truncate -s -2000 zeros.jpg; truncate -s +2000 zeros.jpg
        : > empty.mp4; yes | head -c 999 > garbage.mp4
  rows:
    - sound: {media: whole.mkv, duration: 4s, tolerance: 200ms, audio: true}
    - sound: {media: held.mp4}
    - sound: {media: hole.mkv, duration: 4s, gap: 3.5s}
    - {wrong: {media: mute.mp4, duration: 4s, tolerance: 200ms}, says: the sound of mute.mp4 stops after 0.5}
    - {wrong: {media: late.mkv, duration: 3.5s..}, says: the sound of late.mkv begins only after 3.5}
    - {wrong: {media: hole.mkv}, says: the picture of hole.mkv has a hole of 3.2}
    - {wrong: {media: silence.mkv}, says: the sound of silence.mkv has a hole}
    - {broken: {media: held.mp4, duration: 4s}, says: has a hole}
    - sound: {media: whole.mkv, frozen: 2s, black: 0s, silent: 200ms}
    - {wrong: {media: mute.mp4, silent: 2s}, says: is silent for 3.}
    - {broken: {media: mute.mp4, frozen: 2s, silent: 2s}, says: is silent for 3.}
    - {absent: {media: held.mp4, silent: 2s}, says: has no sound}
    - {wrong: {media: zeros.jpg}, accident: zero-tail}
    - {wrong: {file: zeros.jpg, parses: image}, accident: zero-tail}
    - broken: {media: whole.mkv, width: 33, height: 32}
    - {absent: {media: nope.mp4}, passes: not, because: existence is the question}
    - absent: {media: nope.mp4, blank: true}
    - empty: {media: empty.mp4, blank: true}
    - unreadable: {media: garbage.mp4, audio: true}
