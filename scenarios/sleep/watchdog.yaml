name: a watchdog does not take a sleep for a hang
vars:
  bug: none                             # try wall-clock
app: node $here/../../fixtures/watchdog.js $bug
steps:
  - launch
  - wait: ^beat
  - suspend: 8h
  - watch: {not: {output: killed the worker}}
    steps:
      - wait: {output: ^beat, count: 4}
