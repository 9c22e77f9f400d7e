name: a careless save
vars: {text: new}
setup:
  - {write: notes, text: old}
app: [sh, -c, 'echo begin; echo $text > notes; echo saved; exec sleep 60']
steps:
  - launch
  - wait: saved
  - crash
  - expect: {old_or_new: notes}
sweep:
  faults: [kill]
