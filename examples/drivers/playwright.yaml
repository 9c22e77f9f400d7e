name: a note that Playwright wrote survives a kill    # needs: pip install playwright
app: $python $here/../../fixtures/window.py --data $data --remote-debugging-port=0
timeout: 60s
steps:
  - launch
  - run: [$python, $here/write_note.py, $cdp_url, Buy milk]
  - wait: '^saved: Buy milk$'
  - crash
  - launch
  - wait: {screen: green, text: Buy milk}
