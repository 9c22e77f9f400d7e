- setup:
    - shell: |
        "$python" "$here/make_texts.py"
        mkdir docs; echo {} > docs/a.json; ln -s nowhere docs/b.json; ln -s nowhere dead
        "$python" "$here/make_dump.py" > a.dmp; ln -s nowhere b.dmp; head -c -99 a.dmp > cut-dump
        sqlite3 db "create table t(a); insert into t values (cast(x'e9' as text))"
        cp latin.log either-1; echo échec > either-2; echo other > either-3
        mkdir album; echo a > kept; ln -s ../kept album/link
  steps: [shell: rm kept]
  rows:
    - {broken: {file: docs/*.json, parses: json, query: '!a'}, says: b.json .* link to nothing, accident: idle-item}
    - {sound: {file: docs/*.json, count: 1}, accident: idle-item}
    - {sound: {not: {file: docs/*.tmp}}, accident: idle-item}
    - {broken: {not: {file: docs/*.json, contains: ERROR}}, accident: idle-item}
    - {unreadable: {minidump: '*.dmp'}, says: link to nothing, accident: idle-item}
    - {absent: {sqlite: dead, query: select 1}, says: link to nothing, accident: idle-item}
    - {wrong: {unchanged: album, since: start}, accident: idle-item}
    - {sound: {file: docs/a.json, parses: json}, accident: idle-item}
    - {absent: {media: dead, audio: true}, says: link to nothing, accident: idle-item}

    - {sound: {file: bom.log, contains: échec}, accident: undecodable}
    - {sound: {file: latin.log, contains: ERROR}, accident: undecodable}
    - {sound: {file: stray.log, contains: saved}, accident: undecodable}
    - {wrong: {file: stray.log, contains: ERROR}, accident: undecodable}
    - {wrong: {file: growing.log, contains: échec}, accident: undecodable}
    - {wrong: {file: zeros, contains: échec}, accident: undecodable}
    - {unreadable: {file: latin.log, contains: échec}, says: not UTF-8, is: unknown, accident: undecodable}
    - {unreadable: {file: odd-end.log, contains: café}, is: unknown, accident: undecodable}
    - {unreadable: {file: odd-end.log, equals: café}, is: unknown, accident: undecodable}
    - {unreadable: {file: wide.log, contains: ERROR}, is: unknown, accident: undecodable}
    - {unreadable: {file: mixed.log, contains: ERROR}, is: unknown, accident: undecodable}
    - {unreadable: {file: garbage, contains: ERROR}, is: fail, under_not: unknown, accident: undecodable}
    - {broken: {file: either-*, contains: échec}, accident: undecodable}
    - {unreadable: {file: wide.json, parses: json}, is: unknown, accident: undecodable}
    - {unreadable: {file: wide.json, query: a}, is: unknown, accident: undecodable}
    - {unreadable: {file: latin.json, parses: json}, is: unknown, accident: undecodable}
    - {unreadable: {file: latin.json, query: "a != 'échec'"}, is: unknown, accident: undecodable}
    - {sound: {file: latin.json, query: n, equals: 1}, accident: undecodable}
    - {wrong: {file: cut.json, parses: json}, accident: undecodable}
    - {wrong: {file: torn.json, parses: json}, accident: undecodable}
    - {wrong: {file: garbage, parses: json}, accident: undecodable}
    - {wrong: {file: zeros, parses: json}, accident: undecodable}
    - {unreadable: {file: deep.json, parses: json}, says: our parser, is: unknown, accident: undecodable}
    - {unreadable: {file: deep.json, parses: jsonl}, is: unknown, accident: undecodable}
    - {unreadable: {file: deep.json, query: '[0]'}, is: unknown, accident: undecodable}
    - {unreadable: {file: long.json, parses: json}, is: unknown, accident: undecodable}
    - {unreadable: {file: long.json, parses: yaml}, is: unknown, accident: undecodable}
    - {unreadable: {file: long.toml, parses: toml}, is: unknown, accident: undecodable}
    - {unreadable: {file: list-key.yaml, parses: yaml}, is: unknown, accident: undecodable}
    - {unreadable: {file: latin.yaml, parses: yaml}, is: unknown, accident: undecodable}
    - {sound: {file: wide.yaml, parses: yaml, query: a, equals: é}, accident: undecodable}
    - {unreadable: {file: shift-jis.xml, parses: xml}, is: unknown, accident: undecodable}
    - {unreadable: {file: latin.xml, parses: xml}, is: unknown, accident: undecodable}
    - {wrong: {file: wide-cut.xml, parses: xml}, accident: undecodable}
    - {unreadable: {file: deflate64.zip, parses: zip}, is: unknown, accident: undecodable}
    - {unreadable: {command: cat latin.log, prints: échec}, is: unknown, accident: undecodable}
    - {unreadable: {command: cat odd-end.log, equals: café}, is: unknown, accident: undecodable}
    - {wrong: {command: cat stray.log, prints: ERROR}, accident: undecodable}
    - {unreadable: {sqlite: db, query: select a from t, equals: é}, is: unknown, accident: undecodable}

    - {wrong: {file: nan.json, parses: json}, says: JSON has no NaN, accident: lenient-parser}
    - {wrong: {file: infinite.json, parses: jsonl}, accident: lenient-parser}
    - {unreadable: {file: nan.json, query: n}, is: fail, accident: lenient-parser}
    - {wrong: {file: cr.toml, parses: toml}, accident: lenient-parser}
    - {wrong: {file: twice.yaml, parses: yaml}, says: given twice, accident: lenient-parser}
    - {sound: {file: merged.yaml, parses: yaml, query: b.n, equals: 2}, accident: lenient-parser}

    - {unreadable: {sqlite: db, query: 'select 0; select 1'}, is: unknown, accident: earlier-line}

- app: [printf, '%s\n', start 1 at 1, start 2 at 2, failed 2, start 3 at 3, done 3, begin 4, 'INFO reset', size nan, saved 1, tried 2]
  steps: [launch, wait: {exit: 0}, wait: '^saved (?P<id>\d)(?P<more> \w+)?']
  rows:
    - unreadable: {paired: '^start (\d+)', closed_by: '^done (\d+)|^failed (\d+)'}
      says: use one group for the id
      accident: empty-group
    - {unreadable: {paired: '^start (\d)|^begin (\d)', closed_by: '^done (\d+)'}, is: unknown, accident: empty-group}
    - {wrong: {paired: '^start (\d+)', closed_by: '^(?:done|failed) (\d+)'}, accident: empty-group}
    - {sound: {paired: '^start (\d+)', closed_by: '^done (\d+)|^(INFO|WARN) reset'}, accident: empty-group}
    - {sound: {paired: '^start (3)( twice)?', closed_by: '^done (\d+)( badly)?'}, accident: empty-group}
    - unreadable: {latency: '^start (?P<id>\d)', until: '^done (?P<id>\d)|^failed (\d)', max: 1h}
      says: use one group for the id
      accident: empty-group
    - {unreadable: {metric: 'done (\d)|failed (\d)', max: 9}, is: unknown, accident: empty-group}
    - {unreadable: {rate: 'at (?P<time>\d)|done', per_second: 9}, is: unknown, accident: empty-group}
    - {unreadable: {acked: 'saved (\d)|done (\d)', listed_by: seq 3}, is: unknown, accident: empty-group}
    - unreadable: {acked: 'saved (\d)', listed_by: seq 2, attempted: 'try (\d)|tried (\d)'}
      is: unknown
      accident: empty-group
    - {sound: {output: 'saved $id'}, accident: empty-group}
    - {unreadable: {output: 'saved$more'}, says: uses .more, accident: empty-group}
    - {unreadable: {file: '.$more'}, says: uses .more, accident: empty-group}
    - {unreadable: {command: 'true', equals: $more}, says: uses .more, accident: empty-group}
    - {unreadable: {not: {output: 'lost$more'}}, says: uses .more, accident: empty-group}
    - {unreadable: {metric: 'size (\w+)', max: 9}, is: unknown, accident: lenient-parser}
    - {unreadable: {rate: 'size (?P<time>\w+)', per_second: 9}, is: unknown, accident: lenient-parser}
    - unreadable: {latency: 'size (?P<time>\w+)', until: 'saved (?P<time>\d)', max: 1h}
      is: unknown
      accident: lenient-parser

- app: {command: [sh, -c, 'printf "caf\351 1\nsaved \351\nété 2\nstored été\n" > a.log'], logs: a.log}
  steps: [launch, wait: {exit: 0}]
  rows:
    - {sound: {output: été}, accident: undecodable}
    - {wrong: {output: ERROR}, accident: undecodable}
    - {sound: {metric: ' (\d)', max: 2}, accident: undecodable}
    - {unreadable: {output: café}, says: not UTF-8, accident: undecodable}
    - {unreadable: {metric: 'é (\d)', min: 2}, is: unknown, accident: undecodable}
    - {unreadable: {rate: é, per_second: 9}, is: unknown, accident: undecodable}
    - {unreadable: {paired: 'é (\d)', closed_by: stored}, is: unknown, accident: undecodable}
    - {unreadable: {latency: é 2, until: stored, max: 1h}, is: unknown, accident: undecodable}
    - {unreadable: {silence: 1h, matching: é}, is: unknown, accident: undecodable}
    - {unreadable: {acked: 'saved (.+)', listed_by: [printf, '\350\n']}, says: told apart, accident: undecodable}
    - {unreadable: {acked: 'stored (.+)', listed_by: [printf, '\351t\351\n']}, is: unknown, accident: undecodable}

- app: {command: [sh, -c, 'printf "\377\376E\0R\0R\0O\0R\0\n\0" > a.log'], logs: a.log}
  steps: [launch, wait: ERROR]
  gives: 'unknown: .*not UTF-8'

# The log is truncated after the line that `wait` has read. Whether the line in between is read is a matter of luck.
- app: {command: [sh, -c, 'echo hi; printf "open 1\nclose 1\n" > a.log; read go; echo lost >> a.log; echo end > a.log'], logs: a.log}
  steps: [launch, wait: close, send: "\n", wait: end, wait: {exit: 0}]
  rows:
    - {sound: {output: open}, accident: rotated-log}
    - {wrong: {output: open, count: 0}, accident: rotated-log}
    - {unreadable: {output: ERROR}, says: was truncated, accident: rotated-log}
    - {unreadable: {output: open, count: 1}, is: unknown, accident: rotated-log}
    - {unreadable: {metric: 'open (\d)', max: 1}, is: unknown, accident: rotated-log}
    - {unreadable: {rate: open, per_second: 1}, is: unknown, accident: rotated-log}
    - {unreadable: {paired: open, closed_by: close}, is: unknown, accident: rotated-log}
    - {unreadable: {latency: open, until: close, max: 1h}, is: unknown, accident: rotated-log}
    - {unreadable: {silence: 1h}, is: unknown, accident: rotated-log}
    - {sound: {silence: 1h, seen_on: terminal}, accident: rotated-log}
    - {sound: {paint_rate: 100}, accident: rotated-log}
    - {unreadable: {acked: 'close (\d)', listed_by: echo 1}, is: unknown, accident: rotated-log}
    - {wrong: {acked: 'close (\d)', listed_by: echo 2}, accident: rotated-log}
    - {unreadable: {acked: 'close (\d)', listed_by: seq 2, attempted: 'open (\d)'}, is: unknown, accident: rotated-log}

# The watched command holds up the harness in its third run, which cannot begin before the `wait` has.
- app: [sh, -c, 'until test -e go; do sleep 0.02; done; sleep 0.5; echo recovered; touch done; read end']
  steps:
    - launch
    - watch: {command: [sh, -c, 'echo >> runs; test $$(wc -l < runs) -lt 3 || until test -e done; do touch go; sleep 0.02; done']}
      steps: [{wait: recovered, timeout: 300ms}]
  gives: 'fail: timed out after 300ms'
  accident: late
  checks: [output]

- steps:
    - watch: &held {command: [sh, -c, 'if test -e busy; then while test -e busy; do sleep 0.02; done; sleep 0.05; fi']}
      steps: [{expect: {command: [sh, -c, touch busy; sleep 0.4; rm busy]}, timeout: 200ms}]
  gives: '(unknown: cannot tell whether .* ended in time|fail: .* did not end)'
  accident: late
  checks: [command]

- app: $python $here/server.py $port
  steps:
    - launch
    - wait: {port: $port}
    - {watch: *held, steps: [{expect: {http: 'http://127.0.0.1:$port/late'}, timeout: 200ms}]}
  gives: '(unknown: cannot tell whether .* answered in time|fail: .* no whole answer)'
  accident: late
  checks: [http]

# The opening is overdue for only 10 ms, which is most often between two looks.
- app: [sh, -c, 'echo open; sleep 0.03; echo closed']
  steps: [{watch: {paired: open, closed_by: closed, within: 20ms}, steps: [launch, wait: closed]}]
  gives: 'fail: .*(closed only after|never closed)'
  accident: late
  checks: [paired]
