name: four ways to save a file
matrix:                                 # each way, the harshest fault that it survives, and the next
  - {way: in-place, fault: kill, fails: neither old nor new}
  - {way: rename, fault: kill, fails: ''}
  - {way: rename, fault: power, fails: neither old nor new, also: lacks}
  - {way: fsync-rename, fault: power, fails: ''}
  - {way: fsync-rename, fault: power-strict, fails: lacks}
  - {way: durable, fault: power-strict, fails: ''}
vars: {also: ''}
xfail: [$fails, $also]
app: $python $here/../../fixtures/saver.py $way settings.json
setup:
  - write: settings.json
    text: '{"value": 1}'
steps:
  - launch: 2
  - wait: {exit: 0}
  - crash
  - expect: {old_or_new: settings.json}
  - expect: {file: settings.json, contains: 2}
    if_seen: saved 2
sweep:
  faults: $fault
