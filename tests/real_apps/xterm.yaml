name: xterm.js takes keys as from a real keyboard
app: $python $here/serving.py $data xterm --remote-debugging-port=0
timeout: 60s
steps:
  - launch
  - wait: {screen: green}
  - type: 'A|'
  - press: Control+[
  - press: Alt+.
  - wait: ^sent "A"$
  - wait: ^sent "\|"$
  - wait: ^sent "\\u001b"$
  - wait: ^sent "\\u001b\."$
