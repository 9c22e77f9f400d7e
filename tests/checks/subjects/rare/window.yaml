- &page
  app: $python $here/../../../fixtures/page.py $home/profile file://$data/page.html --remote-debugging-port=0
  timeout: 60s
  setup: [{write: page.html, text: <h1>Notes</h1>}]
  steps:
    - launch
    - wait: {screen: green}
    - snapshot: shown
    - eval: void setTimeout(() => location.reload())
    - wait: {reloads: 1, since: shown}
    - wait: {screen: green}
  rows:
    - {unreadable: {heap_growth: 100MB, since: shown}, says: a new one}
    - wrong: {screen: green, text: Error}
    - broken: {screen: green, shows: .error, text: Notes}
    - unreadable: {js: new Promise(() => location.reload())}

- <<: *page
  steps: [launch, wait: {screen: green}, snapshot: shown, crash: renderer]
  rows:
    - {unreadable: {element: h1, count: 0}, is: unknown}
    - unreadable: {screen: green, text: Error, within: 100ms}
    - {unreadable: {heap_growth: 100MB, since: shown}, says: crashed}

- <<: *page
  steps: [launch, wait: {screen: green}]
  patch: {screen.chromium.look.Look.picture: {is: null}}
  rows:
    - {unreadable: {element: h2, count: 0}, says: is hidden}

- <<: *page
  steps: [launch, wait: {screen: green}]
  patch: {screen.chromium.visit.Visit.gap: {is: a frame did not answer}}
  rows:
    - {unreadable: {element: h2, count: 0}, says: cannot count}

- <<: *page
  setup: [{write: page.html, text: <h1>Notes</h1><button onclick="open('other.html')">Open</button>}, {write: other.html, text: <title>Other</title><h1>Other</h1>}]
  steps:
    - launch
    - click: button
    - wait: {js: 'true', window: Other}
    - snapshot: shown
    - {eval: void setTimeout(() => location.reload()), window: Other}
    - wait: {reloads: 1, since: shown}
    - wait: {js: 'true', window: Other}
  rows:
    - {unreadable: {heap_growth: 100MB, since: shown}, says: a new one}
