- app: [sh, -c, 'trap "sleep 0.5; exit" TERM; echo ready; sleep 0.5; echo late; while :; do sleep 0.05; done']
  setup: [write: a, {write: 1.json, text: '{}'}]
  steps: [launch, wait: ready]
  cases:
    run.timeout: [fail.*did not end, pass, {run: sleep 0.5, timeout: 10ms}]
    shell.timeout: [fail.*did not end, pass, {shell: sleep 0.5, timeout: 10ms}]
    expect.timeout: [fail, pass, {expect: {command: sleep 0.5}, timeout: 10ms}]
    wait.timeout: [fail.*timed out, pass, {wait: late, timeout: 10ms}]
    quit.timeout: [fail.*outlived, pass, {quit: , timeout: 10ms}]
    crash.timeout: [unknown.*survived, pass, {crash: main, signal: SIGTERM, timeout: 10ms}, expect: {file: a}]
    repeat.timeout: [fail.*enclosing, pass, {repeat: 2, steps: [sleep: 100ms], timeout: 10ms}]
    watch.timeout: [fail.*enclosing, pass, {watch: {file: a}, for: 200ms, timeout: 10ms}]
    watch.for: [fail, pass, {watch: {not: {output: late}}, for: {either: [20s, 1ms]}}]
    each_manifest.timeout:
      [fail.*enclosing, pass, {each_manifest: '*.json', steps: [sleep: 200ms, run: rm $manifest], timeout: 10ms}]
    start.status: [pass, unknown, {start: 'false', status: 1}, wait: late]

# The app writes a file straight after its marker, unless it is held there.
- app: [sh, -c, 'echo marker; : > after; sleep 600']
  cases:
    wait.exact: [pass, fail, launch, {wait: marker, exact: true}, expect: {command: sleep 0.5}, crash, expect: {file: after, count: 0}]

# Of the app's two processes, only the one called `writer` writes, and only once the file `go` is there.
- app: [sh, -c, 'sh -c "$$SCRIPT" writer & exec sleep 600']
  steps:
    - {launch: , env: {SCRIPT: 'echo ready; until test -e go; do sleep 0.01; done; echo wrote; sleep 600'}}
    - wait: ready
  cases:
    freeze.matching: [pass, fail, {freeze: all, matching: ^sleep 600}, write: go, {wait: wrote, timeout: 2s}]
    thaw.matching: [fail, pass, freeze, {thaw: all, matching: ^sleep 600}, write: go, {wait: wrote, timeout: 2s}]

# The relay stands in for a server that answers each line with its reverse. The app sends it `ab` twice.
- app: [sh, -c, 'printf "ab\nab\n" | "$$0" | cat', $tmp/server]
  steps: [{relay: $tmp/server, command: rev, name: first}]
  cases:
    disrupt.matching: [pass, unknown.*never took, {disrupt: drop, matching: {either: [ab, zz]}}, launch, wait: {exit: 0}]
    disrupt.towards: [unknown.*never took, pass, {disrupt: drop, matching: ab, towards: client}, launch, wait: {exit: 0}]
    disrupt.count: [pass, fail, {disrupt: drop, matching: ab, count: 2}, launch, wait: {exit: 0}, expect: {output: ba, count: 0}]
    disrupt.by: [pass, fail.*too soon, {disrupt: delay, by: {either: [3s, 1ms]}, count: 1}, launch, {wait: ba, takes: 2s..}]
    disrupt.via:
      - pass
      - unknown.*2 relays
      - {relay: $tmp/other, command: cat}
      - {disrupt: drop, matching: ab, via: first}
      - launch
      - wait: {exit: 0}

- app: $python $here/checks/subjects/server.py $port
  steps: [launch, wait: {port: $port}]
  cases:
    relay.to:
      - pass
      - fail
      - {relay: $port.relay, to: {either: [$port, $port.closed]}}
      - run: &get [$python, -c, 'import http.client as h; c = h.HTTPConnection("127.0.0.1", $port.relay); c.request("GET", "/"); c.getresponse()']
    disrupt.spare_new:
      - pass
      - fail
      - {relay: $port.relay, to: $port}
      - {disrupt: cut, matching: GET, spare_new: true}
      - {run: *get, status: 1}
      - run: *get

- app: [sh, -c, 'stty raw; echo ready; head -c 1; sleep 600']
  steps: [launch, wait: ready]
  cases:
    type.terminal: [pass, (fail|unknown), {type: k, terminal: {either: [true, false]}, timeout: 2s}]
    press.terminal: [pass, (fail|unknown), {press: k, terminal: {either: [true, false]}, timeout: 2s}]

# The client holds a connection open through the relay, and says when it is closed.
- app: $python $here/checks/subjects/server.py $port
  steps:
    - launch
    - wait: {port: $port}
    - {relay: $port.relay, to: $port, name: first}
    - name: client
      start:
        - $python
        - -c
        - |
          import contextlib, socket
          peer = socket.create_connection(("127.0.0.1", $port.relay))
          print("open")
          with contextlib.suppress(OSError):
              peer.recv(1)
          print("closed")
    - wait: {output: open, from: client}
  cases:
    suspend.connections: [pass, fail, {suspend: 1h, connections: cut}, &closed {wait: {output: closed, from: client}, timeout: 3s}]
    suspend.via: [pass, unknown.*2 relays, {relay: $port.other, to: $port}, {suspend: 1h, connections: cut, via: first}, *closed]

# The app's empty environment keeps its clock from being moved. It is busy, so it takes a second to be sure of that.
- app: [env, -i, /bin/sh, -c, 'echo ready; while :; do :; done']
  steps: [launch, wait: ready]
  cases:
    suspend.timeout: [unknown.*no proof, unknown.*cannot be moved, {suspend: 1h, timeout: 10ms}]
