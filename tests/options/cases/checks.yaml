- setup:
    - run: [$python, -c, "import sqlite3; sqlite3.connect('db').execute('create table t(a)')"]
  cases:
    sqlite.query: [fail, pass, expect: {sqlite: db, query: select 0}]
    sqlite.equals: [fail, pass, expect: {sqlite: db, query: select 1, equals: 2}]

- setup: [{write: a, text: '{"n": 1}'}, {write: b, text: other}]
  cases:
    file.count: [fail, pass, expect: {file: a, count: 2}]
    file.size: [fail, pass, expect: {file: a, size: 1}]
    file.sha256: [fail, pass, expect: {file: a, sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}]
    file.contains: [fail, pass, expect: {file: a, contains: other}]
    file.same_as: [fail, pass, expect: {file: a, same_as: b}]
    file.parses: [fail, pass, expect: {file: b, parses: json}]
    file.query: [fail, pass, expect: {file: a, query: absent}]
    file.equals: [fail, pass, expect: {file: a, query: n, equals: 2}]
    unchanged.since: [pass, fail, write: b, snapshot: s, expect: {unchanged: b, since: {either: [s, start]}}]
    unchanged.appended: [pass, fail, shell: echo more >> b, expect: {unchanged: b, since: start, appended: true}]
    command.status: [pass, fail, expect: {command: 'false', status: 1}]
    command.prints: [fail, pass, expect: {command: echo a, prints: b}]
    command.equals: [fail, pass, expect: {command: echo a, equals: b}]

- steps: [shell: "printf 'try 1\\nsaved 1\\n'"]
  cases:
    acked.listed_by: [pass, fail, expect: {acked: 'saved (.)', listed_by: {either: [echo 1, echo 2]}}]
    acked.attempted: [fail, pass, expect: {acked: 'saved (.)', listed_by: seq 2, attempted: 'try (.)'}]
    acked.once: [fail, pass, expect: {acked: 'saved (.)', listed_by: [printf, '1\n1\n'], once: true}]

- app: echo ready
  steps: [{start: [sh, -c, 'stty raw; echo other; sleep 600'], name: c}, wait: {output: other, from: c}, launch, wait: {exit: 0}]
  cases:
    output.from: [pass, fail, expect: {output: other, from: c}]
    output.count: [fail, pass, expect: {output: ready, count: 2}]
    on_terminal.from: [pass, fail, expect: {on_terminal: other, from: c}]
    on_terminal.count: [fail, pass, expect: {on_terminal: ready, count: 2}]
    terminal_restored.from: [fail, pass, expect: {terminal_restored: true, from: c}]

- app: sh $here/checks/subjects/app.sh
  steps: [launch, wait: ready]
  cases:
    processes.matching: [fail, pass, expect: {processes: 1, matching: nothing}]
    metric.min: [fail, pass, expect: {metric: 'size (.)', min: 2}]
    metric.p50: [fail, pass, expect: {metric: 'size (.)', p50: 1}]
    metric.p95: [fail, pass, expect: {metric: 'size (.)', p95: 8}]
    metric.p99: [fail, pass, expect: {metric: 'size (.)', p99: 8}]
    metric.max: [fail, pass, expect: {metric: 'size (.)', max: 8}]
    metric.name: ['fail: weight: ', fail, expect: {metric: 'size (.)', max: 8, name: weight}]
    rate.per_second: [fail, pass, expect: {rate: 'tick (?P<time>\d+)', per_second: 2}]
    rate.name: ['fail: ticks: ', fail, expect: {rate: tick, per_second: 0, name: ticks}]
    paired.closed_by: [pass, fail, expect: {paired: 'start (.)', closed_by: {either: ['done (.)', 'join (.)']}}]
    paired.within: [pass, fail, expect: {paired: 'open (.)', closed_by: 'close (.)', within: 1h}]
    paired.name: ['fail: doors: ', fail, expect: {paired: 'open (.)', closed_by: 'close (.)', name: doors}]
    silence.name: ['fail: hush: ', fail, sleep: 20ms, expect: {silence: 10ms, name: hush}]
    latency.min: [fail, pass, expect: {<<: &stage {latency: 'start (?P<id>.) at (?P<time>\d+)', until: 'done (?P<id>.) at (?P<time>\d+)'}, min: 1s}]
    latency.p50: [fail, pass, expect: {<<: *stage, p50: 50ms}]
    latency.p95: [fail, pass, expect: {<<: *stage, p95: 1s}]
    latency.p99: [fail, pass, expect: {<<: *stage, p99: 1s}]
    latency.max: [fail, pass, expect: {<<: *stage, max: 1s}]
    latency.name: ['fail: trip: ', fail, expect: {<<: *stage, max: 1s, name: trip}]
    latency.batched: [pass, fail, expect: {<<: *stage, max: 1s, batched: true}]
    latency.until: [pass, unknown, expect: {latency: start 0, until: {either: [done 0, never]}}]
    usage.memory: [fail, pass, expect: {usage: app, open_files: 999, memory: 1KB}]
    usage.open_files: [fail, pass, expect: {usage: app, memory: 1GB, open_files: 1}]
    usage.disk: [fail, pass, expect: {usage: app, memory: 1GB, disk: 1}]
    usage.memory_growth: [fail, pass, expect: {usage: app, memory: 1GB, memory_growth: 1KB}]
    usage.open_files_growth: [fail, pass, expect: {usage: app, memory: 1GB, open_files_growth: 1}]
    usage.disk_growth: [fail, pass, expect: {usage: app, memory: 1GB, disk_growth: 1}]
    usage.since: [pass, fail, snapshot: s, expect: {usage: app, disk_growth: 1, since: s}]

- matrix: {n: [1, 9]}
  steps: [run: echo size $n start 0, run: echo done $n]
  cases:
    metric.scales: [fail.*does not scale, pass, expect: {metric: 'size (.)', scales: 2x}]
    metric.floor: [pass, fail, expect: {metric: 'size (.)', scales: 2x, floor: 5}]
    latency.scales: [fail.*does not scale, pass, expect: {<<: &growing {latency: 'start (?P<time>.)', until: 'done (?P<time>.)'}, scales: 2x}]
    latency.floor: [pass, fail, expect: {<<: *growing, scales: 2x, floor: 5ms}]
