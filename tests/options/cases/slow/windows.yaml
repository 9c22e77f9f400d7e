# The page notes what is done to it in `seen`.
- &page
  app: $python $here/../fixtures/page.py $home/profile file://$data/page.html --remote-debugging-port=0
  timeout: 60s
  setup:
    - write: page.html
      text: |
        <h1>Notes</h1> <button>One</button> <button>Two</button> <textarea autofocus></textarea> <textarea id=second></textarea>
        <input type=file> <input type=file id=other> <p id=card style="width: 100px">Card</p> <p id=bin>Bin</p>
        <script>
          var seen = {};
          for (const name of ['mousedown', 'mouseup', 'keyup']) addEventListener(name, event => { seen[name] = event });
          document.querySelector('textarea').focus();
        </script>
  steps: [launch, wait: {screen: green}]
  cases:
    click.text: [pass, fail, {click: button, text: {either: [Two, One]}}, expect: {js: seen.mouseup.target.innerText == 'Two'}]
    click.button: [pass, fail, {click: h1, button: middle}, expect: {js: seen.mousedown.button == 1}]
    click.count: [pass, fail, {click: h1, count: 2}, expect: {js: seen.mouseup.detail == 2}]
    click.at: [pass, fail, {click: h1, at: [2, 2]}, expect: {js: seen.mouseup.offsetX < 5}]
    drag.to: [pass, fail, {drag: '#card', to: {either: ['#bin', h1]}}, expect: {js: seen.mouseup.target.id == 'bin'}]
    drag.by: [pass, fail, {drag: '#card', by: {either: [[40, 0], [9, 0]]}}, expect: {js: seen.mouseup.x - seen.mousedown.x > 30}]
    drag.at: [pass, fail, {drag: '#card', by: [40, 0], at: [2, 2]}, expect: {js: seen.mousedown.x < 20}]
    type.into: [pass, fail, {type: a, into: '#second'}, expect: {js: second.value}]
    upload.into: [pass, fail, {upload: page.html, into: '#other'}, expect: {js: other.files.length}]
    dialog.text: [pass, fail, eval: &ask void setTimeout(() => window.answer = prompt()), {dialog: accept, text: a}, expect: {js: answer}]
    js.equals: [fail, pass, expect: {js: '1', equals: 2}]
    element.text: [fail, pass, expect: {element: h1, text: Other}]
    element.count: [fail, pass, expect: {element: h1, count: 2}]
    screen.shows: [fail, pass, expect: {screen: green, shows: h2, within: 1s}]
    screen.text: [fail, pass, expect: {screen: green, text: Other, within: 1s}]
    screen.terminal: [fail, pass, expect: {screen: green, text: Notes, terminal: true, within: 1s}]
    screen.within: [pass, fail, eval: "void setTimeout(() => card.append(' later'), 6000)", expect: {screen: green, text: later, within: 30s}]
    screen.like:
      - fail
      - pass
      - eval: bin.append(' Some words.'.repeat(999))
      - wait: {screen: green}
      - snapshot: s
      - eval: bin.remove()
      - expect: {screen: green, like: s, within: 1s}
    reloads.since:
      [pass, fail, snapshot: s, eval: void setTimeout(() => location.reload()), wait: {reloads: 1, since: s}, snapshot: t, expect: {reloads: 0, since: {either: [t, s]}}]
    heap_growth.since:
      [pass, fail, snapshot: s, eval: void (window.kept = new ArrayBuffer(8e6)), snapshot: t, expect: {heap_growth: 4MB, since: {either: [t, s]}}]
    heap_growth.node: [unknown.*Node, pass, snapshot: s, expect: {heap_growth: 1GB, since: s, node: true}]
    crash.reason: [fail.*SIGKILL, fail.*SIGTRAP, {crash: renderer, reason: killed}, expect: {screen: green, within: 1s}]

# The app has two windows, each with a renderer of its own. A case acts on one or the other, and looks at the second.
- <<: *page
  steps:
    - {copy: page.html, to: second.html}
    - launch
    - wait: {screen: green}
    - click: h1
    - eval: void open('second.html', '', 'popup,noopener,left=700,top=300,width=500,height=400')
    - wait: {screen: green, window: second}
  cases:
    click.window: [pass, fail, {click: h1, window: &which {either: [second, page]}}, expect: {js: seen.mouseup, window: second}]
    drag.window: [pass, fail, {drag: '#card', by: [9, 0], window: *which}, expect: {js: seen.mouseup, window: second}]
    type.window: [pass, fail, {type: a, into: '#second', window: *which}, expect: {js: second.value, window: second}]
    press.window: [pass, fail, {press: a, window: *which}, expect: {js: seen.keyup, window: second}]
    upload.window: [pass, fail, {upload: page.html, into: '#other', window: *which}, expect: {js: other.files.length, window: second}]
    eval.window: [pass, fail, {eval: window.mark = 1, window: *which}, expect: {js: window.mark, window: second}]
    dialog.window: [pass, (fail|unknown).*no dialog, {eval: *ask, window: second}, {dialog: accept, window: *which, timeout: 3s}]
    crash.window: [fail.*renderer-crashed, pass, {crash: renderer, window: *which}, expect: {screen: green, window: second, within: 1s}]
    freeze.window: [fail.*renderer-frozen, pass, {freeze: renderer, window: *which}, expect: {screen: green, window: second}]
    thaw.window: [pass, fail.*renderer-frozen, freeze: renderer, {thaw: renderer, window: *which}, expect: {screen: green, window: second}]
    js.window: [pass, fail, expect: {js: location.href.endsWith('second.html'), window: *which}]
    element.window: [fail, pass, &remove {eval: bin.remove(), window: second}, expect: {element: '#bin', window: *which}]
    screen.window: [fail, pass, *remove, expect: {screen: green, text: Bin, window: *which, within: 1s}]
    page_errors.window:
      - fail
      - pass
      - {eval: "void setTimeout(() => { throw Error('planted') })", window: second}
      - wait: {page_errors: 1}
      - expect: {page_errors: 0, window: *which}
    reloads.window:
      - fail
      - pass
      - snapshot: s
      - {eval: void setTimeout(() => location.reload()), window: second}
      - wait: {reloads: 1, since: s}
      - expect: {reloads: 0, since: s, window: *which}
    heap_growth.window:
      [fail, pass, snapshot: s, {eval: void (window.kept = new ArrayBuffer(8e6)), window: second}, expect: {heap_growth: 4MB, since: s, window: *which}]

- <<: *page
  steps: [launch, wait: {screen: green}, eval: "void setTimeout(() => { throw Error('planted') })", wait: {page_errors: 1}]
  cases:
    screen.strict: [fail, pass, expect: {screen: green, strict: true, within: 1s}]
    screen.allow: [pass, fail, expect: {screen: green, strict: true, allow: planted, within: 1s}]
    page_errors.allow: [pass, fail, expect: {page_errors: 0, allow: planted}]
    page_errors.since: [pass, fail, snapshot: s, expect: {page_errors: 0, since: s}]

# No browser opens its window within a millisecond.
- <<: *page
  steps: [launch]
  cases:
    click.timeout: [&late (fail|unknown), pass, {click: h1, timeout: 1ms}]
    drag.timeout: [*late, pass, {drag: '#card', by: [9, 0], timeout: 1ms}]
    type.timeout: [*late, pass, {type: a, into: '#second', timeout: 1ms}]
    press.timeout: [*late, pass, {press: a, timeout: 1ms}]
    upload.timeout: [*late, pass, {upload: page.html, timeout: 1ms}]
    eval.timeout: [*late, pass, {eval: '1', timeout: 1ms}]
    freeze.timeout: [*late, pass, {freeze: renderer, timeout: 1ms}]
    thaw.timeout: [*late, pass, {thaw: renderer, timeout: 1ms}]
    dialog.timeout: [*late, pass, wait: {screen: green}, eval: "void setTimeout(alert, 1000)", {dialog: accept, timeout: 1ms}]

# The editor saves 1 s after the last key. With `banner`, it shows the draft again only after a click on Recover.
- app: $python $here/../fixtures/drafts.py --bug=banner --remote-debugging-port=0
  steps: [launch]
  cases:
    draft.into: [unknown, pass, {draft: Dear Ada hello, into: h1, within: 1ms, timeout: 8s}]
    draft.timeout: [unknown, pass, {draft: Dear Ada hello, within: 1ms, timeout: 1ms}]
    draft.within: [pass, fail, {draft: Dear Ada hello, within: {either: [4s, 1ms]}}, expect: {file: draft.txt}]
    restored.into: [fail, pass, {draft: Dear Ada hello, within: 1ms}, expect: {restored: Dear Ada hello, into: input, within: 1ms}]
    restored.answer: [pass, unknown, {draft: Dear Ada hello, within: 3s}, crash, launch, wait: {restored: Dear Ada hello, within: 3s, answer: Recover}]

- app: $python $here/../fixtures/drafts.py --bug=slow --remote-debugging-port=0
  setup: [{write: draft.txt, text: Dear Ada hello}]
  steps: [launch]
  cases:
    restored.within: [fail, pass, wait: {restored: Dear Ada hello, within: 1ms}]

- app: {command: xcalc, display: true}
  steps: [launch, wait: {screen: green}]
  cases:
    quit.close: [pass, fail, {quit: SIGTERM, close: true}, expect: {exit: 0}]
