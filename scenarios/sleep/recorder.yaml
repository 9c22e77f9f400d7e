name: the Electron recorder still has a picture after a sleep
vars:
  bug: none                             # try black-after-sleep
  electron: $here/../../fixtures/electron
app: $python $electron/runtime.py $electron/recorder --bug=$bug --remote-debugging-port=0
steps:
  - launch
  - click: '#record'
  - wait: stored frame 5$
  - suspend: 8h
  - wait: ^awake                        # Electron's powerMonitor has told the app
  - wait: {output: stored frame, count: 20}
  - click: '#stop'
  - wait: saved video (?P<id>\d+)
  - expect: {media: $home/.config/recorder/videos/$id.mp4, black: 1.5s}
