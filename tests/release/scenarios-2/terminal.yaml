name: a terminal that shows the wrong word
app: {command: [sh, -c, 'echo begin; echo ready; exec sleep 60'], terminal: 40x5}
steps:
  - launch
  - wait: ready
  - expect: {on_terminal: ready}
  - expect: {usage: app, memory: ..1GiB}
  - crash
  - expect: {file: draft}
