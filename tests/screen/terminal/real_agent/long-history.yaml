name: a real agent draws its stream as its history grows
matrix: {history: [1000, 10000, 100000]}
timeout: 2m
app:
  command: $here/node_modules/.bin/pi --offline --no-tools --provider mock --model mock --session session.jsonl
  env: {PI_CODING_AGENT_DIR: $data/settings, PI_TELEMETRY: '0'}
setup:
  - write: settings/settings.json
    text: '{"compaction": {"enabled": false}}'
  - write: settings/models.json
    text: >-
      {"providers": {"mock": {"baseUrl": "http://127.0.0.1:$port/v1", "api": "openai-completions", "apiKey": "none",
      "models": [{"id": "mock", "contextWindow": 100000000}]}}}
  - shell: '"$python" "$here/history.py" $history > session.jsonl'
  - {start: $python $here/provider.py $port 60, name: provider}
  - wait: {output: listening, from: provider}
  - launch
  - wait: {on_terminal: line $history of the history}
steps:
  - type: Count.
  - wait: {on_terminal: Count\.}
  - press: Enter
  - wait: {on_terminal: tok60}
  - expect:
      - latency: ^sent (?P<id>\d+)
        from: provider
        until: tok(?P<id>\d+)
        seen_on: terminal
        name: provider to screen
      - {silence: 30s, matching: tok\d+, seen_on: terminal}
