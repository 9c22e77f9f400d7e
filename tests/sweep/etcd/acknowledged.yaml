# etcd-io/etcd#14370: until 3.4.21, a single node could reply before its log was synced.
name: a single etcd node keeps what it acknowledged
vars: {etcd: etcd, keys: 10}
timeout: 60s
app: >-
  $etcd --data-dir db --heartbeat-interval 20 --election-timeout 100
  --listen-client-urls http://127.0.0.1:$port --advertise-client-urls http://127.0.0.1:$port
  --listen-peer-urls http://127.0.0.1:$port.peer
setup:
  - launch
  - wait: serving insecure client requests
steps:
  - run: $python -S $here/client.py 127.0.0.1:$port put $keys
  - crash
  - launch
  - wait: serving insecure client requests
  - expect:
      - acked: '^saved (\S+)'
        listed_by: $python -S $here/client.py 127.0.0.1:$port list
sweep: {faults: [kill, power], budget: 3m}
