name: a measured start that leaves no file
matrix: {n: [1, 2]}
app: [sh, -c, 'echo begin; echo ready; exec sleep 60']
steps:
  - launch
  - wait: ready
  - expect: {latency: begin, until: ready, max: 1m}
  - crash
  - expect: {file: draft-$n}
