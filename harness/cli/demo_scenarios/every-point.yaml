name: the recorder starts again after a kill at any point
app: $python $recorder --data $data --bug $bug
steps:
  - launch: record --id story --pause-at persisted
  - wait: checkpoint:persisted
  - crash
  - expect: {file: recovery/*.json, count: 0..1, parses: json}
  - launch: list
  - wait: {exit: 0}
sweep:
  only: recovery
