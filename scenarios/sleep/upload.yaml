name: an upload works after a night's sleep
vars:
  bug: none                             # try expired-token or dead-socket
  syncing: $here/../../fixtures/syncing.py
app: $python $syncing client $port.relay $bug
setup:
  - start: $python $syncing server $port    # the server's clock moves too, so its tokens expire
    name: server
  - wait: {output: listening, from: server}
  - relay: $port.relay
    to: $port
  - launch
  - wait: ^ready
steps:
  - send: "evening\n"
  - wait: ^uploaded evening
  - suspend: 8h
    connections: silence                # a router has forgotten the connection: no error, no end, no answer
  - send: "morning\n"
  - wait: ^(?P<answer>uploaded|refused)
    timeout: 5s
    name: the upload gets an answer
  - expect: {output: ^uploaded morning}
