# `restored` looks again and again until its timeout. Where every problem is final, its first look is its answer.
- &editor
  app: $python $here/../../../fixtures/page.py $home/profile file://$data/page.html --remote-debugging-port=0
  timeout: 60s
  setup:
    - write: page.html
      text: <h1>Notes</h1><textarea>Dear Ada, hello</textarea><dialog>Recover your work?</dialog>
  steps: [launch, wait: {screen: green}]
  patch: {errors.Unknown.final: {is: true}, errors.Failed.final: {is: true}}
  rows:
    - {absent: {restored: Dear Ada hello, into: h1}, is: unknown, says: h1 is not on screen}
    - {empty: {restored: Dear Ada goodbye}, is: unknown, says: may still fill it}
    - unreadable: {restored: Dear Ada goodbye}
      patch: {screen.fields.FieldsSeen.gap: {is: a frame did not answer}}
      says: a frame did not answer
    - unreadable: {restored: Dear Ada hello}
      patch: {screen.diagnose.diagnosis.Diagnosis.cause: {is: window-unseen}, checks.restored.PATIENCE: 0.2}
      is: unknown
      says: cannot be called green
    - unreadable: {restored: Dear Ada hello}
      patch: {screen.diagnose.diagnosis.Diagnosis.cause: {is: gpu-black}, checks.restored.PATIENCE: 0.2}
      is: fail
      says: the screen is RED

- <<: *editor
  steps: [launch, wait: {screen: green}, eval: document.querySelector('dialog').showModal()]
  rows:
    - {unreadable: {restored: Dear Ada goodbye}, is: unknown, says: waits for an answer}

# The draft is typed and taken away again. A file holds it, and there is a new button.
- <<: *editor
  steps:
    - launch
    - wait: {screen: green}
    - {draft: See you soon, within: 1ms}
    - eval: void (document.body.innerHTML = '<h1>Notes</h1><textarea></textarea><button>Recover</button>')
    - {write: drafts, text: 'See you soon. Kind regards.'}
  patch: {errors.Failed.final: {is: true}, checks.restored._TIME_TO_REACT: 0, checks.restored._LOOK_INTERVAL: 0.02}
  rows:
    - {wrong: {restored: Kind regards, within: 1ms}, says: 'on disk, but not shown'}
    - {unreadable: {restored: See you soon, within: 1ms}, is: unknown, says: a new button may bring it back}
    - unreadable: {restored: Dear Ada goodbye, within: 1ms, answer: Enter}
      patch: {checks.restored._Search._answered: {is: Recover your work}}
      says: after the default answer
    - unreadable: {restored: Dear Ada goodbye, within: 1ms}
      patch: {process.confinement.Confinement.has_refused: {is: true}}
      says: not allowed to write
