# Every key of a scenario, and every flag of a command, in release e49479f. Never edit this file.
scenario: name app vars matrix setup steps sweep timeout xfail
app: command cwd env terminal display native echo home search_paths watch_loads user logs main
sweep: faults from only ignore limit budget depth skip_known fs
step:
  click: click text button count at window name timeout if_seen
  copy: copy to name timeout if_seen
  crash: crash signal reason matching from window name timeout if_seen
  damage: damage how bytes name timeout if_seen
  dialog: dialog text window name timeout if_seen
  disrupt: disrupt matching towards count by spare_new via name timeout if_seen
  drag: drag to by at window name timeout if_seen
  each_manifest: each_manifest count owns steps name timeout if_seen
  eval: eval window name timeout if_seen
  expect: expect name timeout if_seen
  freeze: freeze matching from window name timeout if_seen
  launch: launch command env name timeout if_seen
  press: press window name timeout if_seen
  quit: quit signal name timeout if_seen
  relay: relay to command name timeout if_seen
  repeat: repeat steps name timeout if_seen
  resize: resize from name timeout if_seen
  run: run status cwd env name timeout if_seen
  send: send name timeout if_seen
  shell: shell status cwd env name timeout if_seen
  sleep: sleep name timeout if_seen
  snapshot: snapshot name timeout if_seen
  start: start terminal status cwd env name timeout if_seen
  thaw: thaw matching from window name timeout if_seen
  type: type into window name timeout if_seen
  upload: upload into window name timeout if_seen
  wait: wait takes exact name timeout if_seen
  watch: watch for steps name timeout if_seen
  write: write text name timeout if_seen
check:
  acked: acked listed_by attempted once
  command: command status prints equals
  element: element text count window
  exit: exit
  file: file count size sha256 contains same_as parses query equals
  heap_growth: heap_growth since window node
  http: http status contains query equals
  js: js equals window
  key_to_paint: key_to_paint any_change min p50 p95 p99 max since name
  latency: latency until batched min p50 p95 p99 max scales floor name
  media: media duration gap tolerance codec pix_fmt width height frames audio blank
  metric: metric min p50 p95 p99 max scales floor name
  minidump: minidump exception module
  not: not
  old_or_new: old_or_new
  on_terminal: on_terminal count from
  output: output from count
  page_errors: page_errors since allow window
  paint_rate: paint_rate since name
  paired: paired closed_by within name
  port: port
  processes: processes matching
  rate: rate per_second name
  reloads: reloads since window
  screen: screen window shows text within terminal like strict allow
  self_contained: self_contained loaded allow
  silence: silence matching name
  sqlite: sqlite query equals
  terminal_restored: terminal_restored from
  unchanged: unchanged since appended
  usage: usage memory cpu open_files disk memory_growth open_files_growth disk_growth since
flags:
  run: --var -k -x --list --repeat --seed -j --jobs --shard --prove --keep --out --junit --json --bisect -v --verbose
  sweep: --fault --fs --check --only --ignore --limit --budget --no-skip --from --again --home --exclude --max-copy --timeout --var -k -x --list --repeat --seed -j --jobs --shard --prove --keep --out --junit --json --bisect -v --verbose
  probe: --timeout --window --shows --text --strict --allow --like --source-maps --no-switches --watch --pid --out
  gate: --previous --ready --ready-port --window --exe --scenario --print-scenario --strict --inspect-only --skip --allow --settings --max-size --var --seed --keep --out --junit --json --bisect -v --verbose
  replay: --var --keep --out --junit --json --bisect -v --verbose
  report: --out --junit --json --bisect -v --verbose
  init: -o --output --timeout
  demo: --out --junit --json --bisect -v --verbose
  doctor: --json
  schema: ""
  clean: --out --keep-last --older-than -n --dry-run
