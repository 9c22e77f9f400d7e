# For your own app, replace the command with: npx electron $here/.. --remote-debugging-port=0
# `crash-harness gate BUILD --scenario FILE` runs these same steps on a packaged build.
name: the Electron recorder recovers every recording that a kill cut off
vars:
  bug: none                             # try global-manifest or wipes-others; the app's switches.js lists them all
  electron: $here/../../fixtures/electron
app: $python $electron/runtime.py $electron/recorder --bug=$bug --remote-debugging-port=0
setup:                                  # leaves another unfinished recording behind
  - launch
  - click: '#record'
  - wait: stored frame 5$
  - crash
steps:
  - launch
  - click: '#record'
  - wait: stored frame 5$
  - crash
  - launch
  - wait: {screen: green}
  - each_manifest: $home/**/recovery/*.json
    count: 2
    owns: [$manifest.frames_dir, $manifest.video]
    steps:
      - click: '#recover-$manifest.id'
      - wait: saved video $manifest.id
      - expect:
          - {media: $manifest.video, frames: $manifest.frames, codec: h264, blank: false}
          - {media: $manifest.video, duration: 500ms..}     # the five frames that were acknowledged
  - quit
  - launch                              # the next start offers nothing
  - wait: {screen: green, text: Nothing to recover}
