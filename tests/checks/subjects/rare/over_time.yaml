- {app: echo a, steps: [launch, wait: b], gives: 'fail: the app did not print'}

- app: sh $here/app.sh
  patch: {runtime.journal.cursor.Cursor.position: {is: 0}}
  steps: [launch, {wait: never, timeout: 300ms}]
  gives: 'unknown: .*printed faster'

- app: sh $here/app.sh
  steps: [launch, wait: ready, {watch: {usage: app, memory: 1KB}, steps: [sleep: 2s, run: 'false']}]
  gives: 'fail: the app: memory peaked'

- app: sh $here/app.sh
  steps: [launch, wait: ready, {watch: {latency: open 2, until: never, max: 10ms}, for: 1s}]
  gives: 'fail: .*never closed'

- &swept
  sweep: true
  setup: [{write: note, text: old}]
  steps: [shell: echo new > note, crash, expect: {old_or_new: note}]
  gives: 'fail: .*neither old nor new'

- <<: *swept
  steps: [shell: echo new > note, crash, expect: {old_or_new: nope}]
  gives: 'unknown: .*matched no file'

- <<: *swept
  steps: [shell: echo 1; echo new > note, crash, run: echo 1, expect: {metric: '(\d)', scales: 2x}]
  gives: 'unknown: .*`scales` cannot be judged'

- app: [sh, -c, 'for i in $$(seq 9999); do printf "\033[1;1Htok$$i\033[2;1H$$i"; sleep 0.05; printf .; sleep 0.05; done']
  setup: [launch, wait: {on_terminal: tok}]
  steps: [sleep: 1500ms]
  rows:
    - sound: {silence: 1s, matching: 'tok\d+', seen_on: terminal}
    - wrong: {silence: 1s, matching: tok, seen_on: terminal}
    - {unreadable: {silence: 1s, matching: 'tok\d+'}, is: unknown, says: kept being drawn}

- app: [sh, -c, 'while :; do printf "\033[2J\033[Htok"; sleep 0.25; printf "\033[2J\033[Hdialog"; sleep 0.25; done']
  setup: [launch, wait: {on_terminal: tok}]
  steps: [sleep: 1500ms]
  rows:
    - {unreadable: {silence: 1s, matching: tok, seen_on: terminal}, is: unknown, says: vanished and came back}

- app: {command: 'true', terminal: false}
  steps: [launch, wait: {exit: 0}]
  rows:
    - {unreadable: {silence: 1h, seen_on: terminal}, says: has no terminal}

- sweep: true
  app: [sh, -c, 'echo a; echo b > note']
  steps: [launch, wait: {exit: 0}, crash, expect: {silence: 1h, seen_on: terminal}]
  gives: 'unknown: .*does not keep the screen from before'

- &logged
  sweep: true
  app: {command: [sh, -c, 'echo a; echo b; echo c > log'], logs: log}
  steps: [launch, wait: {exit: 0}, crash, expect: {silence: 1h}]
  gives: 'unknown: .*does not keep the times'

- <<: *logged
  steps: [launch, wait: {exit: 0}, crash, expect: {latency: a, until: b, max: 1h}]

- <<: *logged
  steps: [launch, wait: {exit: 0}, crash, expect: {rate: a, per_second: 9}]
