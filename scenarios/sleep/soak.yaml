name: a long recording is whole after many sleeps and a crash
vars:
  length: 2s                            # try --var length=2h --var awake=5m --var fps=2
  awake: 1s                             # between sleeps
  fps: 10
  electron: $here/../../fixtures/electron
app: $python $electron/runtime.py $electron/recorder --fps=$fps --remote-debugging-port=0
timeout: 10m                            # encoding hours of video takes a while
steps:
  - launch
  - click: '#record'
  - wait: stored frame 1$
  - repeat: $length
    steps:
      - sleep: $awake
      - suspend: 8h
      - wait: ^awake
      - wait: stored frame (?P<stored>\d+)$
      - wait: {screen: green, text: Recording}
  - crash
  - launch
  - each_manifest: $home/**/recovery/*.json
    count: 1
    steps:
      - click: '#recover-$manifest.id'
      - wait: saved video $manifest.id
      - expect:
          - {media: $manifest.video, frames: $manifest.frames, codec: h264, blank: false}
          - {media: $manifest.video, frames: '${stored}..'}
  - suspend: 8h
  - wait: {screen: green, text: Nothing to recover}
