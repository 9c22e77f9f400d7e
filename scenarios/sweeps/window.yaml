name: the window comes back, whenever it was killed
vars:
  bug: none                             # try --var bug=saves-in-place
app: $python $here/../../fixtures/window.py --data $data --bug $bug --remote-debugging-port=0
steps:
  - launch
  - type: Buy milk
    into: '#document'
  - wait: '^saved: Buy milk$'
  - crash
  - launch
  - wait: {screen: green, shows: '#document'}
  - expect: {screen: green, text: Buy milk}
    if_seen: '^saved: Buy milk$'
sweep:
  only: $data                           # the document; without this, Chromium's profile is swept too
  ignore:                               # mapped caches and counters: they change all the time, and hold no work
    - $home/.cache
    - $home/**/*Cache
    - $home/**/BrowserMetrics*
