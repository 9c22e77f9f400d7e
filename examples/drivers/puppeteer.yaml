name: a note that Puppeteer wrote survives a kill    # needs: npm install puppeteer-core
app: $python $here/../../fixtures/window.py --data $data --remote-debugging-port=0
timeout: 60s
steps:
  - launch
  - run: [node, $here/write-note.cjs, $cdp_url, Buy milk]
  - wait: '^saved: Buy milk$'
  - crash
  - launch
  - wait: {screen: green, text: Buy milk}
