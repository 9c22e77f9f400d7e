- app: $python $here/../../../fixtures/page.py $home/profile file://$data/page.html --remote-debugging-port=0
  timeout: 60s
  setup:
    - write: page.html
      text: <h1>Notes</h1><p class=note></p><div class=blank></div><textarea>Dear Ada, hello</textarea><script>document.querySelector('p').append('Buy milk'); throw Error('planted')</script>
  steps:
    - launch
    - wait: {screen: green}
    - snapshot: shown
    - eval: void (window.kept = new ArrayBuffer(8e6))
  rows:
    - sound: {screen: green}
    - wrong: {screen: empty-page, within: 30s}
    - {empty: {screen: green, like: start}, says: was on screen at}
    - sound: {js: 'document.querySelectorAll(".note")'}
    - wrong: {js: 'false'}
    - wrong: {js: '1', equals: 2}
    - {empty: {js: 'document.querySelectorAll(".draft")'}, passes: not, because: existence is the question}
    - {unreadable: {js: 'document.querySelecter(".error")'}, says: threw}
    - unreadable: {js: '() => false'}
    - sound: {element: .note, text: milk}
    - wrong: {element: .note, text: bread}
    - wrong: {element: .note, count: 2}
    - {absent: {element: .draft}, passes: not, because: existence is the question}
    - empty: {element: .blank, text: milk}
    - unreadable: {element: '(('}
    - sound: {restored: dear ada hello}
    - {wrong: {restored: Dear Ada goodbye, within: 1ms}, says: gone}
    - {empty: {restored: Notes Buy milk, within: 1ms}, says: in no field, is: unknown}
    - {unreadable: {restored: dear ada hello, into: '(('}, says: not a CSS selector}
    - sound: {page_errors: 0, allow: planted}
    - wrong: {page_errors: 0}
    - wrong: {page_errors: 0, allow: other}
    - {empty: {page_errors: 0, since: shown}, passes: plain, because: absence was asked for}
    - {unreadable: {page_errors: 0, since: crash}, says: no snapshot}
    - wrong: {reloads: 2, since: start}
    - {empty: {reloads: 0, since: shown}, passes: plain, because: absence was asked for}
    - {unreadable: {reloads: 0}, says: no snapshot}
    - sound: {heap_growth: 100MB, since: shown}
    - wrong: {heap_growth: 1MB, since: shown}
    - {empty: {heap_growth: 100MB}, says: no such page}
    - unreadable: {heap_growth: 100MB, since: crash}

- rows:
    - absent: {element: h1, count: 0}
    - absent: {page_errors: 0}

- app: sleep 600
  timeout: 200ms
  steps: [launch]
  rows:
    - {unreadable: {screen: green, within: 100ms}, is: unknown}
    - {absent: {restored: Dear Ada hello}, is: unknown}
