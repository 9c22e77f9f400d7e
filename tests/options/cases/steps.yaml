- setup: [{write: a, text: abcd}, write: sub/b]
  cases:
    step.name: ['fail: saving: ', fail, {expect: {file: absent}, name: saving}]
    step.if_seen: [unknown.*never ran, fail, {run: 'false', if_seen: never}]
    write.text: [pass, fail, {write: c, text: x}, expect: {file: c, size: 1}]
    copy.to: [pass, fail, {copy: sub/b, to: c}, expect: {file: c}]
    damage.how: [pass, fail, {damage: a, how: {either: [zero, empty]}}, expect: {file: a, size: 4}]
    damage.bytes: [pass, fail, {damage: a, how: truncate, bytes: 1}, expect: {file: a, size: 3}]
    damage.any: [pass, unknown, {damage: [a, absent], how: empty, any: true}]
    run.status: [pass, fail, {run: 'false', status: 1}]
    run.cwd: [pass, fail, {run: test -e b, cwd: sub}]
    run.env: [pass, fail, {run: printenv GIVEN, env: {GIVEN: 1}}]
    shell.status: [pass, fail, {shell: exit 4, status: 4}]
    shell.cwd: [pass, fail, {shell: test -e b, cwd: sub}]
    shell.env: [pass, fail, {shell: test "$GIVEN", env: {GIVEN: 1}}]
    start.cwd: [pass, fail, {start: ls, cwd: sub, name: c}, wait: {output: '^b$', from: c}]
    start.env: [pass, fail, {start: env, env: {GIVEN: 1}, name: c}, wait: {output: ^GIVEN=1, from: c}]
    start.terminal: [pass, fail, {start: stty size, terminal: 50x7, name: c}, wait: {output: 7 50, from: c}]
    repeat.steps: [pass, fail, {repeat: 2, steps: {either: [run: 'true', run: 'false']}}]
    watch.steps: [fail, pass, {watch: {file: a}, for: 1ms, steps: [run: rm a]}]

- own_work_limit: 0
  setup: [{write: a, text: abcd}]
  cases:
    damage.timeout: [unknown.*ran out of time, pass, {damage: a, how: garbage, timeout: 0}]
    snapshot.timeout: [unknown, pass, write: b, {snapshot: s, timeout: 0}, expect: {unchanged: a, since: s}]

- setup: [{write: 1.json, text: '{"id": 1}'}, {write: 2.json, text: '{"id": 2}'}, write: part-1, write: part-2]
  cases:
    each_manifest.count: [fail, pass, {each_manifest: '*.json', count: 1, steps: [run: rm $manifest]}]
    each_manifest.steps: [pass, fail, {each_manifest: '*.json', steps: {either: [run: rm $manifest, run: 'true']}}]
    each_manifest.owns:
      - fail.*belongs to another
      - pass
      - {each_manifest: '*.json', owns: part-$manifest.id, steps: [run: rm -f $manifest part-1 part-2]}

- app: [sh, -c, 'echo "given $$GIVEN"']
  cases:
    launch.command: [pass, fail, {launch: , command: echo other}, wait: other]
    launch.env: [pass, fail, {launch: , env: {GIVEN: 1}}, wait: given 1]

- app: [sh, -c, 'sleep 601 & exec sleep 600']
  steps: [launch, wait: {processes: 2, matching: ^sleep}]
  cases:
    crash.matching: [pass, fail, {crash: all, matching: '601'}, expect: {processes: 1}]

- app: sleep 600
  steps: [{start: sleep 601, name: c}, launch]
  cases:
    crash.from: [pass, fail, {crash: all, from: c}, expect: {processes: 1}]
    crash.signal: [pass, fail, {crash: all, signal: SIGTERM}, expect: {exit: SIGTERM}]
    quit.signal: [pass, fail, {quit: , signal: SIGHUP}, expect: {exit: SIGHUP}]

- app: echo ready
  steps: [launch, wait: {exit: 0}, {start: sleep 600, name: c}]
  cases:
    freeze.from: [pass, unknown.*nothing to freeze, {freeze: all, from: c}]
    thaw.from: [pass, unknown.*nothing to thaw, {freeze: all, from: c}, {thaw: all, from: c}]
    resize.from: [pass, unknown.*has ended, {resize: 50x7, from: c}]
    wait.takes: [fail.*too soon, pass, {wait: ready, takes: 1h..}]

# The relay stands in for `cat`. The app sends two lines through it, and prints what comes back.
- app: [sh, -c, 'printf "one\none\n" | "$$0" | cat', $tmp/server]
  cases:
    relay.command: [pass, fail, {relay: $tmp/server, command: {either: [rev, cat]}}, launch, wait: eno]
