- steps:
    - shell: printf 'try 1\nsaved 1\nsaved 2\nblank \n'
  rows:
    - sound: {command: 'true'}
    - sound: {command: [sh, -c, 'echo a; exit 2'], status: 2, prints: a, equals: a}
    - wrong: {command: 'false'}
    - wrong: {command: [sh, -c, exit 127]}
    - wrong: {command: echo a, prints: b}
    - wrong: {command: echo a, equals: b}
    - broken: {command: echo a, prints: b, equals: a}
    - absent: {command: [sh, -c, no-such-program]}
    - absent: {command: cat nope, prints: ERROR}
    - {empty: {command: 'true', prints: ERROR}, passes: not, because: the absence of that line was asked for}
    - empty: {command: 'false', equals: ''}
    - unreadable: {command: [sh, -c, kill -KILL $$$$]}
    - sound: {acked: 'saved (\d)', listed_by: seq 2, once: true, attempted: 'try (\d)'}
    - wrong: {acked: 'saved (\d)', listed_by: seq 1}
    - wrong: {acked: 'saved (\d)', listed_by: 'true'}
    - wrong: {acked: 'saved (\d)', listed_by: seq 3, attempted: 'try (\d)'}
    - wrong: {acked: 'saved (\d)', listed_by: [printf, '1\n2\n2\n'], once: true}
    - absent: {acked: 'stored (\d)', listed_by: seq 2}
    - {empty: {acked: 'blank (\d*)', listed_by: seq 2}, says: group 1 .* matched nothing}
    - {unreadable: {acked: 'saved (\d)', listed_by: [sh, -c, 'seq 2; false']}, is: fail}

- app: $python $here/server.py $port
  steps: [launch, wait: {port: $port}]
  rows:
    - sound: {port: $port}
    - sound: {http: 'http://127.0.0.1:$port/', contains: jobs, query: jobs}
    - sound: {http: 'http://127.0.0.1:$port/missing', status: 404}
    - sound: {http: 'http://127.0.0.1:$port?page=2', contains: second page}
    - wrong: {http: 'http://127.0.0.1:$port/missing'}
    - wrong: {http: 'http://127.0.0.1:$port/', status: 500}
    - wrong: {http: 'http://127.0.0.1:$port/', contains: error}
    - wrong: {http: 'http://127.0.0.1:$port/', query: errors}
    - broken: {http: 'http://127.0.0.1:$port/', contains: jobs, query: errors}
    - {absent: {port: $port.closed}, passes: not, because: a closed port is a real answer}
    - {empty: port, because: a port has no content}
    - {unreadable: port, because: nothing is read from it}
    - {absent: {http: 'http://127.0.0.1:$port.closed/'}, passes: not, because: a closed port is a real answer}
    - absent: {http: 'http://127.0.0.1:$port.closed/', status: 500}
    - absent: {http: 'http://127.0.0.1:$port.closed/', contains: error}
    - absent: {http: 'http://127.0.0.1:$port/missing', contains: error}
    - empty: {http: 'http://127.0.0.1:$port/empty', query: errors}
    - unreadable: {http: 'http://127.0.0.1:$port/cut'}
    - unreadable: {http: 'http://127.0.0.1:$port/cut', contains: error}
    - {unreadable: {http: 'http://127.0.0.1:$port/huge'}, says: past the limit}
    - {sound: {http: 'http://127.0.0.1:$port/latin', contains: total}, accident: undecodable}
    - {unreadable: {http: 'http://127.0.0.1:$port/latin', contains: échec}, is: unknown, accident: undecodable}
    - {unreadable: {http: 'http://127.0.0.1:$port/deep', query: '[0]'}, is: unknown, accident: undecodable}
    - {unreadable: {http: 'http://127.0.0.1:$port/headers'}, is: unknown, accident: undecodable}
    - {unreadable: {http: 'http://127.0.0.1:$port/nan', query: n}, is: fail, accident: lenient-parser}

# Nothing was launched.
- rows:
    - absent: {exit: 0}
    - absent: {processes: 0}
    - absent: {output: ERROR}
    - absent: {output: ERROR, count: 0}
    - absent: {silence: 1h}
    - absent: {usage: app, memory: 1GB}
    - absent: {usage: app, disk: 1GB}
    - absent: {self_contained: .}
    - absent: {screen: green}
    - absent: {js: 'false'}
    - absent: {reloads: 0, since: start}
    - absent: {heap_growth: 1GB}
    - {empty: exit, because: a status has no content}
    - {unreadable: exit, because: Linux always tells how a process ended}
    - {unreadable: processes, because: the supervisor counts them; without it the run is UNKNOWN}
    - {unreadable: output, because: see the column for undecodable text; output that was not kept is in test_unruly_apps.py}
    - {unreadable: silence, because: any byte ends a silence}

- app: [sh, -c, 'exit 0']
  steps: [launch, wait: {exit: 0}]
  rows:
    - sound: {exit: 0}
    - wrong: {exit: 1}
    - {empty: {processes: 1}, passes: not, because: existence is the question}
    - {empty: {output: ERROR}, passes: not, because: the absence of that line was asked for}
    - empty: {metric: '(\d+)', max: 1}
    - empty: {rate: ., per_second: 1}
    - empty: {latency: a, until: b, max: 1s}
    - empty: {paired: a, closed_by: b}
    - empty: {usage: nothing, memory: 1GB}
    - empty: {usage: nothing, cpu: 100}

- app: sh $here/app.sh
  steps: [launch, wait: ready, sleep: 30ms]
  rows:
    - sound: {output: ready}
    - wrong: {output: ready, count: 2}
    - wrong: {output: ready, count: 0}
    - wrong: {exit: 0}
    - sound: {processes: 1}
    - wrong: {processes: 2}
    - wrong: {processes: 1, matching: nothing}
    - sound: {silence: 1h}
    - wrong: {silence: 10ms}
    - {empty: {silence: 10ms, matching: never}, passes: not, because: a silence is what it measures}
    - sound: {metric: 'size (\d+)', min: 1, p50: 2, max: 9}
    - wrong: {metric: 'size (\d+)', max: 8}
    - wrong: {metric: 'size (\d+)', min: 2}
    - wrong: {metric: 'size (\d+)', p50: 1}
    - wrong: {metric: 'size (\d+)', p95: 8}
    - absent: {metric: 'weight (\d+)', max: 1}
    - unreadable: {metric: 'speed (\w+)', max: 1}
    - sound: {rate: 'tick (?P<time>\d+)', per_second: 3}
    - wrong: {rate: 'tick (?P<time>\d+)', per_second: 2}
    - wrong: {rate: 'tick (?P<time>\d+)', per_second: 4..}
    - wrong: {rate: tick, per_second: 0}
    - absent: {rate: tock, per_second: 1}
    - unreadable: {rate: 'speed (?P<time>\w+)', per_second: 1}
    - sound: {latency: 'start (?P<id>\d) at (?P<time>\d+)', until: 'done (?P<id>\d) at (?P<time>\d+)', max: 2s}
    - wrong: {latency: 'start (?P<id>\d) at (?P<time>\d+)', until: 'done (?P<id>\d) at (?P<time>\d+)', max: 1s}
    - {wrong: {latency: 'start (\d) at (?P<time>\d+)', until: 'done (\d) at (?P<time>\d+)', max: 1.5s}, says: max is 2}
    - sound: {latency: '(start) \d at (?P<time>\d+)', until: '(done) \d at (?P<time>\d+)', max: 1.5s}
    - {wrong: {latency: 'open (\d)', until: 'close (\d)', p50: 1h, max: 20ms}, says: never closed}
    - absent: {latency: begin, until: done, max: 1s}
    - absent: {latency: start, until: finish, max: 1s}
    - unreadable: {latency: 'speed (?P<time>\w+)', until: 'tick (?P<time>\d+)', max: 1h}
    - {unreadable: {latency: 'done 0 at (?P<time>\d+)', until: 'tick (?P<time>\d+)', max: 1h}, says: backwards}
    - sound: {paired: 'start (\d)', closed_by: 'done (\d)'}
    - sound: {paired: 'open (\d)', closed_by: 'close (\d)', within: 1h}
    - wrong: {paired: 'open (\d)', closed_by: 'close (\d)'}
    - wrong: {paired: 'open (\d)', closed_by: 'close (\d)', within: 10ms}
    - wrong: {paired: '(open|close) (?P<id>2)', closed_by: '(close) (?P<id>\d)'}
    - wrong: {paired: 'fork (\d)', closed_by: 'join (\d)'}
    - {unreadable: {latency: 'from (?P<time>\S+)', until: 'to (?P<time>\S+)', p50: 1h, max: 1.5s}, says: whole seconds}
    - absent: {paired: 'begin (\d)', closed_by: 'done (\d)'}
    - {unreadable: {paired: 'start(\d*)', closed_by: 'done(\d*)'}, says: matched nothing}
    - sound: {usage: app, memory: 1GB, open_files: 100, disk: 1GB}
    - wrong: {usage: app, memory: 1KB}
    - wrong: {usage: app, memory: 1GB, open_files: 1}
    - wrong: {usage: app, disk: 1}
    - wrong: {usage: app, disk_growth: 1}
    - wrong: {usage: app, memory_growth: 1KB}
    - wrong: {usage: app, cpu: 900..}
    - unreadable: {usage: app, memory_growth: 1GB, since: crash}

- app: sh $data/app/run
  setup:
    - shell: |
        mkdir app lib bare; echo 'echo ready' > lib/functions; echo hello > lib/words
        echo 'read word < lib/words; . "$(dirname "$0")/../lib/functions"' > app/run
  steps: [launch, wait: {exit: 0}]
  rows:
    - sound: {self_contained: app, allow: lib/functions}
    - sound: {self_contained: app, allow: lib/functions, loaded: libc}
    - {wrong: {self_contained: app}, says: 'system: lib/functions$'}
    - wrong: {self_contained: app, allow: lib, loaded: nothing}
    - broken: {self_contained: app, loaded: nothing}
    - {empty: {self_contained: bare}, passes: not, because: 'it borrows all its code, and that was seen'}
    - absent: {self_contained: nope, allow: .}

- app: sh $data/app/run.sh
  setup:
    - shell: |
        mkdir app lib; echo 'echo ready' > lib/plain; echo 'greet() { :; }' > lib/functions
        echo 'for file in lib/*; do . "$file"; done' > app/run.sh
  steps: [launch, wait: {exit: 0}]
  rows:
    - {wrong: {self_contained: app}, says: lib/functions}
    - {unreadable: {self_contained: app, allow: lib/functions}, says: which may be code}

- app: {command: 'true', watch_loads: false}
  steps: [launch, wait: {exit: 0}]
  rows:
    - {unreadable: {self_contained: .}, says: cannot tell}
