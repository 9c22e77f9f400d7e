name: a renderer that dies mid-run interrupts only its own run
vars:
  bug: none                             # try busy-for-ever, interrupts-all or reload-loop
  reason: crashed                       # or oom, or killed
  electron: $here/../../fixtures/electron
app: $python $electron/runtime.py $electron/chat --windows=2 --bug=$bug --remote-debugging-port=0
steps:
  - launch
  - {click: '#ask', window: Chat main}
  - wait: '^main: .*streaming$'
  - {click: '#ask', window: Chat side}
  - wait: '^side: .*streaming$'
  - crash: renderer
    window: Chat main
    reason: $reason
  - wait: '^main: ready$'
  - watch: {reloads: 1, window: name=main$}
    for: 2s
  - expect:
      - js: chat.state.run
        window: Chat main
        equals: {status: interrupted, running: false}
      - js: chat.state.run
        window: Chat side
        equals: {status: streaming, running: true}
      - {reloads: 0, window: Chat side}
      - {screen: green, text: 'Run: interrupted'}
