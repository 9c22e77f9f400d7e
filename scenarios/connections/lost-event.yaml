name: a job ends on screen though its completion event is lost
vars:
  bug: none                             # try trusts-events
app: $python $here/../../fixtures/job_client.py $port.relay --bug $bug
setup:
  - start: $python $here/../../fixtures/job_server.py $port
    name: server
  - wait: {output: listening, from: server}
  - relay: $port.relay
    to: $port
  - launch
  - wait: '^ready'
steps:
  - disrupt: drop
    matching: '^event: completed'
  - send: "run 3\n"
  - wait: '^job 1 started'
  - wait: '^job 1 completed'
    timeout: 5s
    name: the spinner must end
  - send: "run 3\n"                     # only one event was lost
  - wait: '^job 2 completed'
