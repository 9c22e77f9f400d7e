# Nothing here kills the renderer. The app does that itself: it floods a page that has a small heap.
name: a run whose flood of snapshots killed the renderer does not stay busy
vars:
  bug: none                             # try --var bug=busy-for-ever
  electron: $here/../../fixtures/electron
app: >-
  $python $electron/runtime.py $electron/chat --bug=no-dedup,$bug
  --js-flags=--max-old-space-size=24 --remote-debugging-port=0
steps:
  - launch
  - click: '#storm'
  - wait: '^main: renderer gone'
  - wait: '^main: ready$'
  - expect:
      - js: chat.state.run
        equals: {status: interrupted, running: false}
      - {screen: green, text: 'Run: interrupted'}
  - wait: {minidump: $home/**/*.dmp}
  - click: '#ask'                       # the user can go on
  - wait: {screen: green, text: 'Run: streaming'}
