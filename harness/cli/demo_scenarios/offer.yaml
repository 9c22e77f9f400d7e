name: a recorder is killed twice while it captures
app: $python $recorder --data $data --bug $bug
steps:
  - repeat: 2
    steps:
      - launch: record --id story-$i --pause-at persisted
      - wait: checkpoint:persisted
      - crash
  - launch: list
  - wait: {exit: 0}
  - expect:
      - {file: recordings/*/frames/*.png, count: 6, parses: image}
      - {output: 'can recover story-\d: 3 frames', count: 2}
