name: what was typed into Monaco comes back
app: $python $here/serving.py $data monaco --remote-debugging-port=0
timeout: 60s
steps:
  - launch
  - wait: {element: .monaco-editor}
  - type: "Total: 3/4 = 75%!\nsecond linx"
    into: .monaco-editor
  - press: Backspace
  - type: e
  - press: ControlOrMeta+Home
  - type: '# '
  - wait: '^saved: "# Total: 3/4 = 75%!\\nsecond line"$'
  - crash
  - launch
  - wait: {screen: green, text: '# Total: 3/4 = 75%!'}
  - expect: {element: .monaco-editor, text: second line}
