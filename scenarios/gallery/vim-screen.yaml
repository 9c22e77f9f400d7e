# Vim is killed in insert mode, in the middle of a sentence. After vim -r, that sentence is on its screen again,
# and when it quits it leaves the terminal as it found it.
name: vim shows the recovered text
app:
  command: vim --clean --cmd 'set encoding=utf-8 updatetime=200 directory=. shortmess+=F'
  terminal: 120x40
setup:
  - write: notes.txt
    text: "saved long ago\n"
steps:
  - launch: notes.txt
  - wait: {on_terminal: '^saved long ago$'}
  - send: "A, and 日本語 in mid-sent"
  - wait: {on_terminal: '-- INSERT --'}
  - wait: {file: .notes.txt.swp, contains: in mid-sent}
  - crash
  - launch: -r notes.txt
  - wait: {on_terminal: Press ENTER}
  - send: "\r"
  - wait: {on_terminal: '^saved long ago, and 日本語 in mid-sent$'}
  - send: ":q!\r"
  - wait: {exit: 0}
  - expect: terminal_restored
