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
  patch: {screen.pages.inspection.Inspection.picture: {is: null}}
  rows:
    - {unreadable: {element: h2, count: 0}, says: is hidden}

- <<: *page
  steps: [launch, wait: {screen: green}]
  patch: {screen.pages.survey.DocumentSurvey.gap: {is: a frame did not answer}}
  rows:
    - {unreadable: {element: h2, count: 0}, says: cannot count}

# Two windows leak, each after another snapshot.
- <<: *page
  app: >-
    $python $here/../../../fixtures/electron/runtime.py $here/../../../fixtures/electron/chat
    --windows=2 --remote-debugging-port=0
  steps:
    - launch
    - wait: {js: typeof chat == 'object', window: Chat main}
    - wait: {js: typeof chat == 'object', window: Chat side}
    - snapshot: shown
    - {eval: void (window.kept = new ArrayBuffer(16e6)), window: Chat side}
    - snapshot: later
    - {eval: void (window.kept = new ArrayBuffer(8e6)), window: Chat main}
  rows:
    - {wrong: {heap_growth: 4MB, since: later}, says: main}
    - {wrong: {heap_growth: 12MB, since: shown}, says: side}
    # WebKit sets these two attributes of a window. All that the checks do with them is the same for every engine.
    - unreadable: {page_errors: 0, allow: .}
      patch: {screen.pages.window.Window.unheard_until: {in_one_window: [Chat side, .inf]}}
      says: before we could attach
    - unreadable: {heap_growth: 100MB}
      patch: {screen.pages.window.Window.renderer_program: WebKitWebProcess}
      says: a WebKit page cannot be measured

# A page that has not painted yet may still turn out green.
- app: sleep 600
  timeout: 200ms
  steps: [launch]
  patch: {screen.diagnose.diagnosis.Diagnosis.cause: {is: loading}}
  rows:
    - {unreadable: {screen: green, within: 100ms}, is: fail}
    - unreadable: {screen: green, within: 100ms}
      patch:
        screen.diagnose.diagnosis.Diagnosis.may_be_meant: {is: true}
        screen.diagnose.diagnosis.Diagnosis.colour: {is: UNKNOWN}
      is: unknown
