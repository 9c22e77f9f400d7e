# For your own app, replace the command with: npx electron $here/.. --remote-debugging-port=0
# `crash-harness gate BUILD --scenario FILE` runs these same steps on a packaged build.
name: the Electron recorder recovers a recording whose encoding was cut off
vars:
  bug: none                             # try early-cleanup or encodes-in-place
  electron: $here/../../fixtures/electron
app: $python $electron/runtime.py $electron/recorder --bug=$bug --remote-debugging-port=0
steps:
  - launch: --pause-at=encoding         # a real recording is long enough to need no pause
  - click: '#record'
  - wait: stored frame 5$
  - click: '#stop'
  - wait: {file: $home/**/videos/*}     # FFmpeg has begun to write
  - expect: {processes: 1, matching: ^ffmpeg}
  - crash: main                         # only the main process, as when it runs out of memory
  - wait: {processes: 0}                # FFmpeg must not outlive it
  - name: no unfinished video looks like a finished one
    expect: {file: $home/**/videos/*.mp4, count: 0}
  - launch
  - each_manifest: $home/**/recovery/*.json
    count: 1
    steps:
      - {click: button, text: Recover}
      - wait: saved video $manifest.id
      - expect:
          - {media: $manifest.video, frames: $manifest.frames, codec: h264, blank: false}
          - {media: $manifest.video, duration: 500ms..}     # the five frames that were acknowledged
  - wait: {screen: green, text: Nothing to recover}
