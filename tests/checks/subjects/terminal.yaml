- app: [sh, -c, 'printf "wiped\033[2J\033[Hshown\n"; read line; echo "$$line"']
  steps: [launch, wait: shown, send: hi, wait: {on_terminal: hi}, send: "\n", wait: {exit: 0}]
  rows:
    - sound: {on_terminal: shown}
    - wrong: {on_terminal: wiped}
    - sound: {terminal_restored: true}
    - {unreadable: {key_to_paint: ., max: 1m}, says: the system echoed}
    - sound: {paint_rate: 100}
    - wrong: {paint_rate: 100..}

- app: [sh, -c, 'stty raw -echo; echo ready; head -c 1; sleep 600']
  steps: [launch, wait: ready, send: k, wait: {on_terminal: k}]
  rows:
    - sound: {key_to_paint: ., max: 1m}
    - wrong: {key_to_paint: ., min: 1m}

- app: [sh, -c, 'stty raw']
  steps: [launch, wait: {exit: 0}]
  rows:
    - empty: {on_terminal: shown}
    - empty: {on_terminal: shown, count: 0}
    - {empty: {terminal_restored: true}, passes: not, because: modes can be lost without a byte of output}
    - empty: {key_to_paint: ., max: 1m}
    - empty: {paint_rate: 100}

- app: {command: echo shown, terminal: false}
  steps: [launch, wait: {exit: 0}]
  rows:
    - unreadable: {on_terminal: shown}
    - unreadable: {terminal_restored: true}
    - unreadable: {key_to_paint: ., max: 1m}
    - unreadable: {paint_rate: 100}

- app: echo shown
  rows:
    - absent: {on_terminal: shown}
    - absent: {terminal_restored: true}
    - absent: {key_to_paint: ., max: 1m}
    - absent: {paint_rate: 100}
