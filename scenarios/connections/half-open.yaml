name: an abort gets through though the connection is half open
vars:
  bug: none                             # try patient-abort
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
  - send: "run 10000\n"
  - wait: '^job 1 progress'
  - disrupt: silence                    # as after a change of network: no error, no end, no answer
    matching: '^POST /jobs/1/abort'
    spare_new: true
  - send: "abort\n"
  - wait: '^job 1 aborted'
    takes: ..5s
    name: the abort must not hang
  - wait: {output: job 1 stopped, from: server}
