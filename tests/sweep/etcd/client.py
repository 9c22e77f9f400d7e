"""client.py ADDRESS put COUNT | list: stores keys in etcd, saying so after each reply, or lists them."""

import base64
import http.client
import json
import sys

connection = http.client.HTTPConnection(sys.argv[1], timeout=60)


def ask(what, **fields):
    encoded = {name: base64.b64encode(value.encode()).decode() for name, value in fields.items()}
    connection.request("POST", f"/v3/kv/{what}", json.dumps(encoded))
    reply = connection.getresponse()
    assert reply.status == 200, reply.read()
    return json.load(reply)


if sys.argv[2] == "put":
    for number in range(int(sys.argv[3])):
        ask("put", key=f"k{number}", value="x")
        print(f"saved k{number}", flush=True)
else:
    for pair in ask("range", key="k", range_end="l").get("kvs", []):
        print(base64.b64decode(pair["key"]).decode())
