name: a storm of identical snapshots reaches the page once
vars:
  bug: none                             # try --var bug=no-dedup
  heap_mib: 1024                        # with that bug and --var heap_mib=24, the storm kills the renderer
  electron: $here/../../fixtures/electron
app: >-
  $python $electron/runtime.py $electron/chat --bug=$bug
  --js-flags=--max-old-space-size=$heap_mib --remote-debugging-port=0
steps:
  - launch
  - wait: '^main: ready$'
  - wait: {screen: green}
  - snapshot: calm
  - watch: {screen: green}              # it keeps answering and painting throughout
    steps:
      - click: '#storm'                 # 100 snapshots of about 1.9 MiB
      - wait: '^main: final event$'
  - expect:
      - output: '^main: snapshot of 19\d{5} bytes, streaming$'
        count: 1
      - heap_growth: 20MiB
        since: calm
