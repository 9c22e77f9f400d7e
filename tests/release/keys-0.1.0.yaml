# Every key of a scenario in release 0.1.0. Never edit this file.
scenario: name app vars matrix setup steps sweep timeout xfail
app: command cwd env terminal home search_paths watch_loads logs main
sweep: faults from only ignore limit depth
step:
  click: click window name timeout if_seen
  copy: copy to name timeout if_seen
  crash: crash signal reason matching from window name timeout if_seen
  damage: damage how bytes name timeout if_seen
  dialog: dialog text window name timeout if_seen
  each_manifest: each_manifest count owns steps name timeout if_seen
  eval: eval window name timeout if_seen
  expect: expect name timeout if_seen
  freeze: freeze matching from window name timeout if_seen
  launch: launch command env name timeout if_seen
  press: press window name timeout if_seen
  quit: quit signal name timeout if_seen
  repeat: repeat steps name timeout if_seen
  run: run status cwd env name timeout if_seen
  send: send name timeout if_seen
  shell: shell status cwd env name timeout if_seen
  sleep: sleep name timeout if_seen
  snapshot: snapshot name timeout if_seen
  start: start terminal status cwd env name timeout if_seen
  thaw: thaw matching from window name timeout if_seen
  type: type into window name timeout if_seen
  wait: wait takes exact name timeout if_seen
  watch: watch for steps name timeout if_seen
  write: write text name timeout if_seen
check:
  acked: acked listed_by attempted once
  command: command status prints equals
  exit: exit
  file: file count size sha256 contains same_as parses query equals
  heap_growth: heap_growth since window
  http: http status contains query equals
  js: js equals window
  latency: latency until batched min p50 p95 p99 max scales floor name
  media: media duration tolerance codec pix_fmt width height frames audio blank
  metric: metric min p50 p95 p99 max scales floor name
  minidump: minidump exception module
  not: not
  old_or_new: old_or_new
  output: output from count
  paired: paired closed_by within name
  port: port
  processes: processes matching
  rate: rate per_second name
  reloads: reloads since window
  screen: screen window shows text within
  self_contained: self_contained loaded allow
  silence: silence matching name
  sqlite: sqlite query equals
  unchanged: unchanged since appended
  usage: usage memory cpu open_files disk memory_growth open_files_growth disk_growth since
